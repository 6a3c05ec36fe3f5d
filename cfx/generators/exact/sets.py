"""Compiled: which sets of features are worth a search, closest first.

A bar of merit is lowered step by step. At each step the trees are walked once from the query, for
the leaves that gain something above the bar. With a cost on each change, few of a deep forest's do.
"""

from typing import Any

import numpy as np

from cfx.blackbox.forms.ensemble import LEAF
from cfx.blackbox.forms.nodes import Forest
from cfx.blackbox.forms.walking import leaf_of, stays_left
from cfx.compiling import compiled, helper, inlined
from cfx.generators.exact.boxes import CLOSEST, search_features
from cfx.generators.exact.leaves import LEAVES_TOO_MANY, MOST_CELLS
from cfx.generators.exact.terms import CUT_BY_COST, SAME_MERIT, STOP, Question
from cfx.generators.exact.values import (
    copy_into,
    insert_in_order,
    meets,
    merit,
    must_stop,
    next_value,
    term_of,
)

FREE, CHOSEN = -1, -2  # a feature's state; any other is the depth at which it was ruled out


@compiled
def search_above(
    forest: Forest,
    question: Question,
    bar: float,
    merits: np.ndarray,
    rows: np.ndarray,
    settled: np.ndarray,
) -> None:
    """Lists the best answer of each set of features that has one above the bar, best first.

    `rows` hold changes, with NaN elsewhere. `settled` is a hash table of the sets whose best answer
    is known, or that have none. Each child in the search adds a feature to its parent's set, and
    rules out those of its elder siblings.
    """
    least = _least_terms(question)
    domains, count, margins = question.domains, len(least), len(question.offsets)
    own, leaves, members, gains, needs = _gaining_leaves(
        forest, question, least, max(bar, merits[-1])
    )
    deepest = min(question.max_changes, count) + 1
    state, chosen = np.full(count, FREE), np.zeros(deepest, np.int64)
    children, cursor, ends = (
        np.zeros((deepest, count + 1), np.int64),
        np.zeros(deepest, np.int64),
        np.zeros(deepest + 2, np.int64),
    )
    alive, depth, row = list(range(len(leaves))), 0, np.empty(count)
    ends[1] = len(alive)
    while not must_stop(question, 2 * (ends[depth + 1] - ends[depth]) + count):
        floor = max(bar, merits[-1])
        distance = changed = 0.0
        for j in chosen[:depth]:
            distance, changed = distance + domains[j].weight * least[j], changed + domains[j].weight
        del alive[ends[depth + 1] :]
        with_set, with_more = own.copy(), own.copy()
        by_feature = np.zeros((count, margins))
        _bound(question, leaves, members, gains, needs, least, state, distance, changed, floor,
               question.max_changes - depth, alive, ends[depth], with_set, with_more,
               by_feature)  # fmt: skip
        ends[depth + 2] = len(alive)
        if depth and meets(question, with_set, 0.0):
            _search_set(
                forest, question, np.flatnonzero(state == CHOSEN), floor, merits, rows, settled, row
            )
        cursor[depth], children[depth] = 0, -1
        if depth < deepest - 1 and meets(question, with_more, 0.0):
            _choose_children(question, least, state, distance, changed, max(bar, merits[-1]),
                             question.max_changes - depth, with_set, by_feature,
                             children[depth])  # fmt: skip
        while children[depth, cursor[depth]] < 0:
            for j in children[depth, : cursor[depth]]:
                state[j] = FREE
            if not depth:
                return
            depth -= 1
            state[chosen[depth]] = depth
        chosen[depth] = children[depth, cursor[depth]]
        state[chosen[depth]] = CHOSEN
        cursor[depth] += 1
        depth += 1


@helper
def _least_terms(question: Question) -> np.ndarray:
    least = np.full(len(question.domains), np.inf)
    for j, domain in enumerate(question.domains):
        if domain.movable and (domain.categorical or domain.blank):
            least[j] = 1.0
        elif domain.movable:
            above = next_value(question, j, np.nextafter(domain.start, np.inf), 1) - domain.start
            below = domain.start - next_value(question, j, np.nextafter(domain.start, -np.inf), -1)
            least[j] = term_of(domain, min(above, below)) if min(above, below) < np.inf else np.inf
    return least


@helper
def _search_set(
    forest: Forest, question: Question, features: np.ndarray, floor: float,
    merits: np.ndarray, rows: np.ndarray, settled: np.ndarray, row: np.ndarray,
) -> None:  # fmt: skip
    key, place = 0, len(merits) - 1
    for j in features:
        key = (key ^ (key >> 29)) * 0x2545F4914F6CDD1D + j + 1
    if settled[key % len(settled)] == key:
        return
    for listed in range(len(merits)):
        shared = others = 0
        for j in features:
            shared += not np.isnan(rows[listed, j])
        for value in rows[listed]:
            others += not np.isnan(value)
        if shared == others == len(features):
            place, floor = listed, max(floor, merits[listed])
    cut_before, question.control[CUT_BY_COST] = question.control[CUT_BY_COST], 0
    found, level = search_features(forest, question, features, False, CLOSEST, floor, row)
    if found or not question.control[CUT_BY_COST]:
        settled[key % len(settled)] = key
    question.control[CUT_BY_COST] = cut_before or (question.control[CUT_BY_COST] and not found)
    if found:
        while place and merits[place - 1] < level - SAME_MERIT:
            merits[place] = merits[place - 1]
            copy_into(rows[place], rows[place - 1])
            place -= 1
        merits[place] = level
        copy_into(rows[place], row)


@helper
def _gaining_leaves(
    forest: Forest, question: Question, least: np.ndarray, bar: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The query's own margins, then the leaves that add to one of them.

    For each leaf: its tree and its stretch of `members`, the features that it needs changed; its
    gains; and for each member, how far it must move beyond its least move.
    """
    nodes, domains, inputs = forest.nodes, question.domains, question.inputs
    margins, unchanged = len(question.offsets), np.full(len(least) + 1, np.nan)
    own, slope_gains = question.offsets.copy(), _slope_gains(question)
    leaves, members, gains, needs = [0] * 0, [0] * 0, [0.0] * 0, [0.0] * 0
    term, path = np.zeros(len(least)), np.zeros(len(least) + 1, np.int64)
    waiting, trail = [(0, 0, 0, 0.0, 0, 0.0, 0.0)] * 0, [(0, 0.0)] * 0
    for tree, root in enumerate(forest.roots):
        base, work = question.gains[leaf_of(forest, root, inputs, unchanged)], 0
        can_gain = False
        for margin in range(margins):
            own[margin] += base[margin]
            can_gain |= base[margin] < question.tree_tops[tree, margin]
        if can_gain:
            waiting.append((root, 0, -1, 0.0, 0, 0.0, 0.0))
        while waiting:
            at, depth, j, new_term, size, distance, changed = waiting.pop()
            while len(trail) > depth:
                undone, was = trail.pop()
                term[undone] = was
            if j >= 0:
                path[size - 1 if term[j] == 0 else -1] = j
                trail.append((j, term[j]))
                term[j] = new_term
            node = nodes[at]
            while node.left != LEAF:
                left, j, work = stays_left(forest, node, inputs), node.feature, work + 1
                if j >= 0 and least[j] < np.inf and (term[j] or size < question.max_changes):
                    weight, new = domains[j].weight, term[j] == 0
                    # The least move already rules out most turns, and is cheaper to test.
                    further = max(term[j], least[j])
                    if merit(distance + weight * (further - term[j]), changed + weight * new) > bar:
                        further = max(further, _term_to_go(forest, question, node, not left))
                    cost = distance + weight * (further - term[j]), changed + weight * new
                    if further < np.inf and merit(cost[0], cost[1]) > bar:
                        other = node.right if left else node.left
                        waiting.append(
                            (other, len(trail), j, further, size + new, cost[0], cost[1])
                        )
                    elif further < np.inf:
                        question.control[CUT_BY_COST] = 1
                node = nodes[node.left if left else node.right]
            gaining = False
            for margin in range(margins):
                gain = question.gains[node.right, margin] - base[margin]
                for j in path[:size]:
                    gain += slope_gains[j, margin]
                gains.append(gain)
                gaining |= gain > 0
            if not gaining:
                del gains[-margins:]
                continue
            leaves.append(tree)
            leaves.append(len(members))
            leaves.append(len(members) + size)
            for j in path[:size]:
                members.append(j)
                needs.append(domains[j].weight * (term[j] - least[j]))
        if len(members) > MOST_CELLS:
            question.control[STOP] = LEAVES_TOO_MANY
        if must_stop(question, work):
            break
    count = len(leaves) // 3
    return (
        own,
        np.array(leaves).reshape(count, 3),
        np.array(members),
        np.array(gains).reshape(count, margins),
        np.array(needs),
    )


@helper
def _slope_gains(question: Question) -> np.ndarray:
    gains = np.zeros((len(question.slopes), question.slopes.shape[1]))
    for j, domain in enumerate(question.domains):
        for margin in range(gains.shape[1]):
            slope = question.slopes[j, margin]
            gains[j, margin] = (
                slope * ((domain.high if slope > 0 else domain.low) - domain.start)
                if slope
                else 0.0
            )
    return gains


@inlined
def _term_to_go(forest: Forest, question: Question, node: Any, left: bool) -> float:
    """The least term with which the node's feature can go this way; infinite if it cannot."""
    domain: Any = question.domains[node.feature]
    if node.categorical:
        for word in range(domain.end_piece):
            bits = forest.level_bits[node.first + word]
            if question.levels[node.feature, word] & (bits if left else ~bits):
                return 1.0
        return np.inf
    distance = np.inf
    for part in range(node.low_left != left, node.cut_count + 1, 2):
        low = max(domain.low, forest.cuts[node.first + part - 1]) if part else domain.low
        high = (
            min(domain.high, forest.cuts[node.first + part])
            if part < node.cut_count
            else domain.high
        )
        if low <= high:
            distance = min(distance, max(low - domain.start, domain.start - high, 0.0))
    return term_of(domain, distance) if distance < np.inf else np.inf


@helper
def _bound(
    question: Question, leaves: np.ndarray, members: np.ndarray, gains: np.ndarray,
    needs: np.ndarray,
    least: np.ndarray, state: np.ndarray, distance: float, changed: float, bar: float, room: int,
    alive: list[int], start: int, with_set: np.ndarray, with_more: np.ndarray,
    by_feature: np.ndarray,
) -> None:  # fmt: skip
    """Keeps the parent's leaves that this set, or one that adds to it, can reach above the bar.

    Adds up the most that the set can gain, that any larger set can, and that each feature can add:
    a leaf that needs several more features credits each with an equal share.
    """
    domains, end = question.domains, len(alive)
    for position in range(start, end):
        leaf, moved, touched, more = alive[position], distance, changed, 0
        for i in range(leaves[leaf, 1], leaves[leaf, 2]):
            j = members[i]
            moved += needs[i]
            if state[j] == FREE:
                moved, touched, more = (
                    moved + domains[j].weight * least[j],
                    touched + domains[j].weight,
                    more + 1,
                )
            elif state[j] != CHOSEN:
                more = room + 1
        if more <= room and merit(moved, touched) > bar:
            alive.append(leaf)
        elif more <= room:
            question.control[CUT_BY_COST] = 1
    shares, credited = np.zeros(len(least)), [0] * 0
    first = end
    while first < len(alive):
        last = first
        while last < len(alive) and leaves[alive[last], 0] == leaves[alive[first], 0]:
            last += 1
        for margin in range(len(with_set)):
            now = best = 0.0
            for position in range(first, last):
                leaf = alive[position]
                best = max(best, gains[leaf, margin])
                if gains[leaf, margin] > now and not _free_members(leaves, members, state, leaf):
                    now = gains[leaf, margin]
            with_set[margin] += now
            with_more[margin] += best
            for position in range(first, last if best > now else first):
                leaf = alive[position]
                if gains[leaf, margin] > now:
                    share = (gains[leaf, margin] - now) / _free_members(
                        leaves, members, state, leaf
                    )
                    for j in members[leaves[leaf, 1] : leaves[leaf, 2]]:
                        if state[j] == FREE and share > shares[j]:
                            credited.append(j)
                            shares[j] = share
            while credited:
                j = credited.pop()
                by_feature[j, margin], shares[j] = by_feature[j, margin] + shares[j], 0.0
        first = last


@inlined
def _free_members(leaves: np.ndarray, members: np.ndarray, state: np.ndarray, leaf: int) -> int:
    count = 0
    for i in range(leaves[leaf, 1], leaves[leaf, 2]):
        count += state[members[i]] == FREE
    return count


@helper
def _choose_children(
    question: Question, least: np.ndarray, state: np.ndarray, distance: float, changed: float,
    bar: float,
    room: int, with_set: np.ndarray, by_feature: np.ndarray, children: np.ndarray,
) -> None:  # fmt: skip
    """The features worth adding, those that could add most first."""
    worst, offers = with_set.argmin(), [(0.0, 0)] * 0
    lightest = shortest = np.inf
    for j, domain in enumerate(question.domains):
        if state[j] != FREE or least[j] == np.inf:
            continue
        if merit(distance + domain.weight * least[j], changed + domain.weight) > bar:
            insert_in_order(offers, (-by_feature[j, worst], j))
            lightest, shortest = (
                min(lightest, domain.weight),
                min(shortest, domain.weight * least[j]),
            )
        else:
            question.control[CUT_BY_COST] = 1
    affordable = 1
    while affordable < min(room, len(offers)):
        more = affordable + 1
        if merit(min(distance + more * shortest, 1.0), min(changed + more * lightest, 1.0)) <= bar:
            question.control[CUT_BY_COST] = 1
            break
        affordable = more
    for place, (_, j) in enumerate(offers):
        reach = with_set[worst]
        for loss, _ in offers[place : place + affordable]:
            reach -= loss
        if reach < 0:
            return
        children[place] = j
