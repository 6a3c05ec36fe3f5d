"""Compiled: which sets of features are worth a search.

The trees are walked once from the query, for the leaves that gain something above a bar of merit.
With a cost on each change, few of a deep forest's do. Those leaves bound what each set can gain.
"""

from typing import NamedTuple

import numpy as np

from cfx.blackbox.forms.boxes import ALL_WORDS
from cfx.blackbox.forms.part import bound
from cfx.compiling import compiled, helper, inlined, lean, record_type
from cfx.solver.bounds import score_changes, survey_for
from cfx.solver.boxes import Aim, search_features
from cfx.solver.leaves import reachable_leaves
from cfx.solver.question import SAME_MERIT, Question, meets, must_stop
from cfx.solver.rules import follow_formulas
from cfx.solver.sides import (
    Cost,
    box_of,
    cheapest_point,
    cost_with,
    least_term,
    open_sides,
    too_dear,
)

FREE, CHOSEN, RULED_OUT = range(3)  # a feature's state
NO_CHILD = -1
NO_MERIT = -np.inf
HASH_FACTOR = 0x2545F4914F6CDD1D

# A way to gain on the query's margins: a tree's leaf, or one feature's share of the other part.
GAINER = record_type(
    ("group", "i4"),  # a row has at most one gainer of each group
    ("first", "i4"),  # of its members: the features that it needs changed
    ("end", "i4"),
    ("further", "f8"),  # the distance that it needs, beyond its members' least moves
)


class Best(NamedTuple):
    """The best answer of each of the best sets of features, best first."""

    merits: np.ndarray  # NO_MERIT where there is none yet
    changes: np.ndarray  # with NaN where a feature stays
    settled: np.ndarray  # a hash table of the sets whose best answer is known, or that have none


class Gainers(NamedTuple):
    own: np.ndarray  # the query's margins
    each: np.ndarray
    gains: np.ndarray  # gainers by margins
    members: np.ndarray


class Prospects(NamedTuple):
    """Of the set in hand. Each set writes over the last one's."""

    states: np.ndarray  # of the features
    with_set: np.ndarray  # the highest that each margin can be with this set
    with_more: np.ndarray  # the same with any set that adds to it
    by_feature: np.ndarray  # features by margins: the most that each can add
    shares: np.ndarray  # room for one group's part of that


@compiled
def search_above(question: Question, bar: float, best: Best) -> None:
    """Enters in `best` each set's closest answer, if that has more merit than the bar.

    Each child in the search adds a feature to its parent's set, and rules out its elder siblings'.
    """
    domains, control, goal = question.allowed.domains, question.control, question.margins
    gainers = _gainers(question, max(bar, best.merits[-1]))
    count, margins, deepest = len(domains), len(gainers.own), question.max_changes + 1
    states = np.zeros(count, np.int64)
    prospects = Prospects(
        states, np.empty(margins), np.empty(margins), np.empty((count, margins)), np.zeros(count)
    )
    children, turns = np.empty((deepest, count + 1), np.int64), np.zeros(deepest, np.int64)
    alive, depth = [np.arange(len(gainers.each))], 0  # for each depth, its parent's gainers
    while not must_stop(control, 2 * len(alive[depth]) + count):
        cost = Cost(0.0, 0.0, 0)
        for level in range(depth):
            domain = domains[children[level, turns[level] - 1]]
            cost = cost_with(cost, domain, domain.least, True)
        floor = max(bar, best.merits[-1])
        while len(alive) > depth + 1:  # Numba's `del` of a slice corrupts a list of arrays
            alive.pop()
        alive.append(_affordable(question, gainers, alive[depth], states, cost, floor))
        _add_up(gainers, alive[-1], prospects)
        if depth and meets(prospects.with_set, goal, 0.0):
            _search_set(question, states == CHOSEN, floor, best)
        turns[depth], children[depth] = 0, NO_CHILD
        if depth < deepest - 1 and meets(prospects.with_more, goal, 0.0):
            _choose_children(question, prospects, cost, max(bar, best.merits[-1]), children[depth])
        while children[depth, turns[depth]] == NO_CHILD:
            for j in children[depth, : turns[depth]]:
                states[j] = FREE
            if not depth:
                return
            depth -= 1
            states[children[depth, turns[depth] - 1]] = RULED_OUT
        states[children[depth, turns[depth]]] = CHOSEN
        turns[depth] += 1
        depth += 1


@helper
def _gainers(question: Question, bar: float) -> Gainers:
    domains, gains = question.allowed.domains, question.margins.gains
    trees = len(question.forest.roots)
    box = box_of(np.ones(len(domains), np.bool_), domains, question.levels)  # places are features
    box.words[:] = ALL_WORDS
    survey = survey_for(question, box)
    open_sides(domains, box, True)
    follow_formulas(question.rules, domains, box, survey.stack)
    leaves = reachable_leaves(question, box, bar, True)
    score_changes(question, survey)
    cheapest_point(domains, box, survey.point)
    count, size = len(leaves.reached), leaves.reached[-1].end if len(leaves.reached) else 0
    each, members = np.zeros(count + len(domains), GAINER), np.empty(size + len(domains), np.int64)
    added = np.zeros((len(each), gains.shape[1]))
    for i, leaf in enumerate(leaves.reached):
        each[i].group, each[i].first, each[i].end = leaf.tree, leaf.first, leaf.end
        for at in range(leaf.first, leaf.end):
            need, domain = leaves.needs[at], domains[leaves.needs[at].place]
            members[at] = need.place
            each[i].further += domain.weight * (
                least_term(domain, need.mask, need.low, need.high) - domain.least
            )
        for margin in range(gains.shape[1]):
            added[i, margin] = (
                gains[leaf.leaf, margin] - gains[survey.point_leaves[leaf.tree], margin]
            )
    for margin, weights in enumerate(question.margins.weights):
        bound(question.part, question.inputs, box, survey.point, weights, survey.reaches[margin])
    for j, domain in enumerate(domains):
        gaining = False
        for margin in range(gains.shape[1]):
            added[count, margin] = survey.reaches[margin, j].rise
            gaining |= added[count, margin] > 0
        each[count].group, each[count].first = trees + j, size + j
        each[count].end = size + j + (not domain.follows)
        members[size + j], count = j, count + gaining
    return Gainers(survey.at_point, each[:count], added, members)


@helper
def _affordable(
    question: Question,
    gainers: Gainers,
    alive: np.ndarray,
    states: np.ndarray,
    cost: Cost,
    bar: float,
) -> np.ndarray:
    """Those of `alive` that this set, or one that adds to it, can reach above the bar."""
    domains, kept, count = question.allowed.domains, np.empty(len(alive), np.int64), 0
    for number in alive:
        gainer, possible = gainers.each[number], True
        its_cost = Cost(cost.distance + gainer.further, cost.changed, cost.changes)
        for at in range(gainer.first, gainer.end):
            j = gainers.members[at]
            possible &= states[j] != RULED_OUT
            if states[j] == FREE:
                its_cost = cost_with(its_cost, domains[j], domains[j].least, True)
        kept[count] = number
        count += possible and not too_dear(its_cost, bar, question.max_changes, question.control)
    return kept[:count]


@lean
def _add_up(gainers: Gainers, alive: np.ndarray, prospects: Prospects) -> None:
    for margin, own in enumerate(gainers.own):
        prospects.with_set[margin] = prospects.with_more[margin] = own
    prospects.by_feature[:] = 0.0
    first = 0
    for end in range(1, len(alive) + 1):
        if end == len(alive) or gainers.each[alive[end]].group != gainers.each[alive[first]].group:
            for margin in range(len(gainers.own)):
                _add_group(gainers, alive[first:end], margin, prospects)
            first = end


@inlined
def _add_group(gainers: Gainers, group: np.ndarray, margin: int, prospects: Prospects) -> None:
    """A gainer that needs several more features credits each with an equal share."""
    states, shares, now, most = prospects.states, prospects.shares, 0.0, 0.0
    for number in group:
        gain = gainers.gains[number, margin]
        most = max(most, gain)
        if gain > now and not _free_members(gainers, number, states):
            now = gain
    prospects.with_set[margin] += now
    prospects.with_more[margin] += most
    for crediting in (False, True):
        for number in group if most > now else group[:0]:
            gain = gainers.gains[number, margin] - now
            if gain <= 0:
                continue
            share = 0.0 if crediting else gain / _free_members(gainers, number, states)
            for at in range(gainers.each[number].first, gainers.each[number].end):
                j = gainers.members[at]
                prospects.by_feature[j, margin] += shares[j] * crediting
                shares[j] = 0.0 if crediting else max(shares[j], share)


@inlined
def _free_members(gainers: Gainers, number: int, states: np.ndarray) -> int:
    count = 0
    for at in range(gainers.each[number].first, gainers.each[number].end):
        count += states[gainers.members[at]] == FREE
    return count


@lean
def _choose_children(
    question: Question, prospects: Prospects, cost: Cost, bar: float, children: np.ndarray
) -> None:
    """The features worth adding, those that could add most to the worst margin first."""
    worst, count, lightest, shortest = 0, 0, np.inf, np.inf
    for margin, value in enumerate(prospects.with_set):
        worst = margin if value < prospects.with_set[worst] else worst
    offers, control, most = prospects.by_feature[:, worst], question.control, question.max_changes
    for j, domain in enumerate(question.allowed.domains):
        if (
            prospects.states[j] == FREE
            and domain.free
            and not too_dear(cost_with(cost, domain, domain.least, True), bar, most, control)
        ):
            at, count = count, count + 1
            while at and offers[children[at - 1]] < offers[j]:
                children[at], at = children[at - 1], at - 1
            children[at] = j
            lightest = min(lightest, domain.fee)
            shortest = min(shortest, domain.weight * domain.least)
    affordable = 1
    for more in range(2, count + 1):
        distance = cost.distance + more * shortest
        changed = min(cost.changed + more * lightest, 1.0)
        if too_dear(Cost(distance, changed, cost.changes + more), bar, most, control):
            break
        affordable = more
    for place in range(count):
        reach = prospects.with_set[worst]
        for j in children[place : min(place + affordable, count)]:
            reach += offers[j]
        if reach < 0:
            children[place] = NO_CHILD
            return


@helper
def _search_set(question: Question, chosen: np.ndarray, floor: float, best: Best) -> None:
    key, place, control = np.int64(0), len(best.merits) - 1, question.control[0]
    for j, is_chosen in enumerate(chosen):
        key = (key ^ (key >> 29)) * HASH_FACTOR + j + 1 if is_chosen else key
    if best.settled[key % len(best.settled)] == key:
        return
    for listed, changes in enumerate(best.changes):
        same = True
        for j, value in enumerate(changes):
            same &= chosen[j] == (value == value)
        if same:
            place, floor = listed, max(floor, best.merits[listed])
    row, cut_before, control.cut_by_cost = np.empty(len(chosen)), control.cut_by_cost, False
    found, aim = search_features(
        question, chosen, Aim(True, False, floor + SAME_MERIT, 0.0, 0.0), row
    )
    if (found or not control.cut_by_cost) and not must_stop(question.control, 0):
        best.settled[key % len(best.settled)] = key
    control.cut_by_cost = cut_before or (control.cut_by_cost and not found)
    while found:
        moves_up = place > 0 and best.merits[place - 1] < aim.bar - 2 * SAME_MERIT
        best.merits[place] = best.merits[place - 1] if moves_up else aim.bar - SAME_MERIT
        for j in range(len(row)):
            best.changes[place, j] = best.changes[place - 1, j] if moves_up else row[j]
        found, place = moves_up, place - 1
