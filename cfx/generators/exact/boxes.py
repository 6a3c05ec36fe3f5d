"""Compiled: the closest answer inside one box, by splitting it.

A box's cheapest row is the query clipped into it. If that row is an answer, nothing else in the box
is closer. If each tree's best leaf in the box is not enough, the box holds no answer. Otherwise it
is split where that helps most.
"""

import numpy as np

from cfx.blackbox.forms.nodes import LEVELS_PER_WORD, Forest
from cfx.blackbox.forms.walking import leaf_of
from cfx.compiling import compiled, helper, inlined
from cfx.generators.exact import terms
from cfx.generators.exact.leaves import box_cost, places_of, reachable_leaves
from cfx.generators.exact.rules import NONE_BROKEN, first_broken
from cfx.generators.exact.terms import CUT_BY_COST, DOWN, SAME_MERIT, STAY, UP, Question
from cfx.generators.exact.values import (
    copy_into,
    insert_in_order,
    least_term,
    meets,
    merit,
    must_stop,
    next_value,
    sides_within,
    term_of,
)

# What a search is after.
CLOSEST = 0  # the answer of most merit that holds no needless change
ANY = 1  # the first answer that turns up
NEAREST = 2  # the row that misses the target by least
NEARER_BY = 1e-7  # of the last miss
NO_SPLIT = -1


@compiled
def search_features(
    forest: Forest,
    question: Question,
    features: np.ndarray,
    may_stay: bool,
    aim: int,
    level: float,
    row: np.ndarray,
) -> tuple[bool, float]:
    """Searches the rows that change these features, and leaves the best one's changes in `row`.

    `level` is the merit to beat or, for NEAREST, the miss. Returns whether it was beaten, and by
    what level.
    """
    size, found = len(features), False
    masks, lows, highs = np.zeros(size, np.int64), np.zeros(size), np.zeros(size)
    words = np.zeros(size, np.int64)  # a category with many levels is searched a word at a time
    while True:
        for place, j in enumerate(features):
            domain = question.domains[j]
            if domain.categorical:
                masks[place] = question.levels[j, words[place]]
            else:
                lows[place], highs[place] = (
                    next_value(question, j, -np.inf, 1),
                    next_value(question, j, np.inf, -1),
                )
                masks[place] = sides_within(domain, lows[place], highs[place])
            masks[place] |= STAY if may_stay else 0
        if masks.all():
            beaten, level = _search_box(
                forest, question, features, words, masks, lows, highs, aim, level, row
            )
            found |= beaten
        place = 0
        while place < size and not question.levels[features[place], words[place] + 1 :].any():
            words[place], place = 0, place + 1
        if place == size or (found and aim == ANY) or must_stop(question, 1):
            return found, level
        words[place] += 1


@helper
def _search_box(
    forest: Forest, question: Question, features: np.ndarray, words: np.ndarray,
    masks: np.ndarray, lows: np.ndarray, highs: np.ndarray, aim: int, level: float, row: np.ndarray,
) -> tuple[bool, float]:  # fmt: skip
    size, domains, found = len(features), question.domains, False
    bar, slack = (-np.inf, level) if aim == NEAREST else (level + SAME_MERIT, 0.0)
    places, has_rules = places_of(features, len(domains)), len(question.program) > 0
    if has_rules and first_broken(question, places[:-1], words, masks, lows, highs) != NONE_BROKEN:
        return False, level
    leaves, leaf_lows, leaf_highs = reachable_leaves(
        forest, question, features, words, masks, lows, highs, bar
    )
    # Each box's leaves follow its parent's in one list.
    alive = list(range(len(leaves)))
    waiting = [(masks.copy(), lows.copy(), highs.copy(), 0, len(leaves))]
    point_masks, point = np.zeros(size, np.int64), np.zeros(size)
    tops, at_point = np.empty(len(question.offsets)), np.empty(len(question.offsets))
    best_leaves = np.empty((len(forest.roots), len(tops)), np.int64)
    point_leaves, changes = np.empty(len(forest.roots), np.int64), np.full(len(domains) + 1, np.nan)
    while waiting:
        masks, lows, highs, start, end = waiting.pop()
        if must_stop(question, (end - start) * (1 + size // 2) + 20):
            break
        distance, changed = box_cost(question, features, masks, lows, highs)
        count = size - (masks & STAY).sum()
        if merit(distance, changed) <= bar:
            question.control[CUT_BY_COST] = 1
            continue
        if count > question.max_changes:
            continue
        if (
            has_rules
            and first_broken(question, places[:-1], words, masks, lows, highs) != NONE_BROKEN
        ):
            continue
        unsided = _cheapest_point(question, features, masks, lows, highs, point_masks, point)
        del alive[end:]
        room = question.max_changes - count
        if not _sift(question, features, leaves, leaf_lows, leaf_highs, masks, lows, highs,
            point_masks, point,
                     bar, room, alive, start, best_leaves, point_leaves, tops,
                     at_point):  # fmt: skip
            continue
        place, value = _follow_slopes(
            question, features, masks, lows, highs, point, bar, slack, tops, at_point
        )
        if not meets(question, tops, slack):
            continue
        part, is_answer = 0, unsided == NO_SPLIT and meets(question, at_point, slack)
        if unsided != NO_SPLIT:
            place, part = unsided, DOWN
        elif is_answer:
            place = NO_SPLIT
            _write_changes(question, features, words, point_masks, point, changes)
            broken = (
                first_broken(question, places[:-1], words, point_masks, point, point)
                if has_rules
                else NONE_BROKEN
            )
            needless = NO_SPLIT
            if broken == NONE_BROKEN and aim == CLOSEST:
                needless = needless_change(
                    forest, question, features, words, point_masks, point, changes
                )
            if broken != NONE_BROKEN:
                place, value = _split_for_rule(
                    question, broken, places, masks, lows, highs, point_masks
                )
            elif needless != NO_SPLIT:
                # The rest of the box goes further still than that shorter answer, bar other levels.
                for other in range(size):
                    if (
                        other != needless
                        and domains[features[other]].categorical
                        and masks[other] != point_masks[other]
                    ):
                        place = other
            else:
                found = True
                copy_into(row, changes)
                if aim == ANY or (aim == NEAREST and meets(question, at_point, 0.0)):
                    return True, 0.0
                if aim == CLOSEST:
                    level = merit(distance, changed)
                    bar = level + SAME_MERIT
                else:
                    level = miss_of(question, at_point)
                    slack = level * (1 - NEARER_BY)
                    waiting.append((masks, lows, highs, end, len(alive)))
        else:
            blocked, blocked_value, part = _most_blocking(
                question,
                features,
                leaves,
                leaf_lows,
                leaf_highs,
                masks,
                point_masks,
                point,
                best_leaves,
                point_leaves,
                int(at_point.argmin()),
            )
            if blocked != NO_SPLIT:
                place, value = blocked, blocked_value
        if place != NO_SPLIT:
            by_slope = not is_answer and not part and question.slopes.any()
            halves = _halves(
                question,
                features[place],
                masks[place],
                lows[place],
                highs[place],
                part or point_masks[place],
                value,
            )
            for mask, low, high in halves if by_slope or aim != CLOSEST else halves[::-1]:
                if mask:
                    box = masks.copy(), lows.copy(), highs.copy()
                    box[0][place], box[1][place], box[2][place] = mask, low, high
                    waiting.append((box[0], box[1], box[2], end, len(alive)))
    return found, level


@inlined
def _cheapest_point(
    question: Question, features: np.ndarray, masks: np.ndarray, lows: np.ndarray,
    highs: np.ndarray,
    point_masks: np.ndarray, point: np.ndarray,
) -> int:  # fmt: skip
    """Fills in the point, unless a number that moves has yet to choose a side. Returns that one."""
    unsided = NO_SPLIT
    for place, j in enumerate(features):
        mask, domain = masks[place], question.domains[j]
        point_masks[place] = mask & -mask
        point[place] = domain.start if mask & STAY else lows[place] if mask == UP else highs[place]
        one_sided = (mask == UP and lows[place] >= domain.start) or (
            mask == DOWN and highs[place] < domain.start
        )
        on_start = point[place] == domain.start and not domain.blank
        if not domain.categorical and not mask & STAY and (on_start or not one_sided):
            unsided = place
    return unsided


@helper
def _sift(
    question: Question, features: np.ndarray, leaves: np.ndarray, leaf_lows: np.ndarray,
    leaf_highs: np.ndarray,
    masks: np.ndarray, lows: np.ndarray, highs: np.ndarray, point_masks: np.ndarray,
    point: np.ndarray,
    bar: float, room: int, alive: list[int], start: int,
    best_leaves: np.ndarray, point_leaves: np.ndarray, tops: np.ndarray, at_point: np.ndarray,
) -> bool:  # fmt: skip
    """Adds the parent's leaves that are in the box to `alive`, and sums the best and the point's.

    False if some tree has none.
    """
    gains, domains = question.gains, question.domains
    best_leaves[:], point_leaves[:] = -1, -1
    for position in range(start, len(alive)):
        leaf = alive[position]
        distance, changed, more, holds_point, inside = 0.0, 0.0, 0, True, True
        for place in range(len(features)):
            domain, own = domains[features[place]], leaves[leaf, 2 + place]
            mask, low, high = own & masks[place], 0.0, 0.0
            if not domain.categorical:
                low, high = (
                    max(leaf_lows[leaf, place], lows[place]),
                    min(leaf_highs[leaf, place], highs[place]),
                )
                mask &= STAY | sides_within(domain, low, high)
                holds_point &= point_masks[place] == STAY or low <= point[place] <= high
            if not mask:
                inside = False
                break
            holds_point &= own & point_masks[place] != 0
            if not mask & STAY:
                distance += domain.weight * least_term(domain, mask, low, high)
                changed, more = changed + domain.weight, more + (masks[place] & STAY)
        if not inside or more > room:
            continue
        if merit(distance, changed) <= bar:
            question.control[CUT_BY_COST] = 1
            continue
        alive.append(leaf)
        tree = leaves[leaf, 0]
        if holds_point:
            point_leaves[tree] = leaf
        for margin in range(len(tops)):
            best = best_leaves[tree, margin]
            if best < 0 or gains[leaves[leaf, 1], margin] > gains[leaves[best, 1], margin]:
                best_leaves[tree, margin] = leaf
    for margin in range(len(tops)):
        tops[margin] = at_point[margin] = question.offsets[margin]
        for tree in range(len(point_leaves)):
            if best_leaves[tree, margin] < 0:
                return False
            tops[margin] += gains[leaves[best_leaves[tree, margin], 1], margin]
            at_point[margin] += gains[leaves[point_leaves[tree], 1], margin]
    return True


@helper
def _follow_slopes(
    question: Question, features: np.ndarray, masks: np.ndarray, lows: np.ndarray,
    highs: np.ndarray,
    point: np.ndarray, bar: float, slack: float, tops: np.ndarray, at_point: np.ndarray,
) -> tuple[int, float]:  # fmt: skip
    """Adds a linear model's slopes to the sums. Returns where to split so as to gain from them.

    Buying each margin at the best rate first, as in a fractional knapsack, bounds its cost.
    """
    split, split_value, worst = NO_SPLIT, np.nan, np.inf
    if not question.slopes.any():
        return split, split_value
    distance, changed = box_cost(question, features, masks, lows, highs)
    for margin in range(len(tops)):
        offers = [(0.0, 0.0, 0)] * 0  # price for each unit of gain, gain, place
        for place, j in enumerate(features):
            domain, slope = question.domains[j], question.slopes[j, margin]
            if not slope or masks[place] == STAY:
                continue
            far = highs[place] if slope > 0 else lows[place]
            tops[margin] += slope * (point[place] - domain.start)
            at_point[margin] += slope * (point[place] - domain.start)
            gain = slope * (far - point[place])
            if gain > 0:
                further = term_of(domain, abs(far - domain.start)) - term_of(
                    domain, abs(point[place] - domain.start)
                )
                sided = (
                    masks[place] != DOWN | UP
                    and (far - point[place]) * (point[place] - domain.start) >= 0
                )
                insert_in_order(
                    offers, (domain.weight * further / gain if sided else 0.0, gain, place)
                )
        needed, price = -tops[margin] - slack, 0.0
        if (
            offers
            and at_point[margin] < worst
            and (at_point[margin] + slack < 0 or question.softmax)
        ):
            _, most, split = offers[0]
            worst, share = at_point[margin], min(needed / most, 1.0) if needed > 0 else 0.5
            split_value = point[split] + share * most / question.slopes[features[split], margin]
        for rate, offered, _ in offers:
            price, needed = price + rate * min(offered, max(needed, 0.0)), needed - offered
            tops[margin] += offered
        if needed <= 0 and merit(distance + price, changed) <= bar:
            question.control[CUT_BY_COST], tops[margin] = 1, -np.inf
    return split, split_value


@helper
def _most_blocking(
    question: Question, features: np.ndarray, leaves: np.ndarray, leaf_lows: np.ndarray,
    leaf_highs: np.ndarray,
    masks: np.ndarray, point_masks: np.ndarray, point: np.ndarray, best_leaves: np.ndarray,
    point_leaves: np.ndarray, worst: int,
) -> tuple[int, float, int]:  # fmt: skip
    """The feature that keeps the point from most gain: with the median value needed, or a mask."""
    for offset in range(best_leaves.shape[1] if question.softmax else 1):
        margin, blocked = (worst + offset) % best_leaves.shape[1], np.zeros(len(features))
        needs = [(0, 0.0, 0)] * 0
        for tree, own in enumerate(point_leaves):
            leaf = best_leaves[tree, margin]
            gain = question.gains[leaves[leaf, 1], margin] - question.gains[leaves[own, 1], margin]
            for place in range(len(features) if gain > 0 else 0):
                value = min(max(point[place], leaf_lows[leaf, place]), leaf_highs[leaf, place])
                by_mask = not leaves[leaf, 2 + place] & point_masks[place]
                if by_mask or (
                    value != point[place]
                    and point_masks[place] != STAY
                    and not question.domains[features[place]].categorical
                ):
                    blocked[place] += gain
                    needs.append((place, value, masks[place] & ~leaves[leaf, 2 + place]))
        if needs:
            chosen = int(blocked.argmax())
            its = needs[:0]
            for need in needs:
                if need[0] == chosen:
                    insert_in_order(its, need)
            _, value, part = its[len(its) // 2]
            by_levels = question.domains[features[chosen]].categorical and not masks[chosen] & STAY
            return chosen, value, part if by_levels else point_masks[chosen]
    return NO_SPLIT, np.nan, 0


@helper
def _split_for_rule(
    question: Question,
    start: int,
    places: np.ndarray,
    masks: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    point_masks: np.ndarray,
) -> tuple[int, float]:
    """Of the broken rule's features, one with several bits, or else the widest number."""
    split, widest = NO_SPLIT, 0.0
    for step in question.program[start:]:
        if step.code == terms.END:
            break
        reads_cell = step.code in (terms.CELL, terms.LEVEL) and step.place < len(question.domains)
        place = places[step.place] if reads_cell else -1
        if place < 0 or masks[place] == STAY:
            continue
        domain = question.domains[step.place]
        width = (
            np.inf
            if masks[place] != point_masks[place]
            else (highs[place] - lows[place]) * domain.weight / domain.span
        )
        if width > widest:
            split, widest = place, width
    return split, (lows[split] + highs[split]) / 2


@helper
def _halves(
    question: Question, j: int, mask: int, low: float, high: float, part: int, value: float
) -> list[tuple[int, float, float]]:
    """The half with the cheapest point first: by the bits in `part`, or else short of `value`."""
    domain = question.domains[j]
    if domain.categorical or mask & STAY:
        return [(part, low, high), (mask & ~part, low, high)]
    start = domain.start
    if mask == DOWN | UP or (low <= start <= high and not (domain.blank and low == start)):
        below = next_value(question, j, min(high, np.nextafter(start, -np.inf)), -1)
        above = next_value(
            question, j, max(low, start if domain.blank else np.nextafter(start, np.inf)), 1
        )
        halves = [
            (DOWN if below >= low else 0, low, below),
            (UP if above <= high else 0, above, high),
        ]
        return halves if start - below < above - start else halves[::-1]
    sign = 1 if mask == UP else -1
    near, far = (low, high) if sign > 0 else (high, low)
    value = sign * min(max(sign * value, np.nextafter(sign * near, np.inf)), sign * far)
    onward = next_value(question, j, value, sign)
    short = next_value(question, j, np.nextafter(value, -sign * np.inf), -sign)
    return [
        (mask if sign * short >= sign * near else 0, min(near, short), max(near, short)),
        (mask, min(onward, far), max(onward, far)),
    ]


@inlined
def _write_changes(
    question: Question,
    features: np.ndarray,
    words: np.ndarray,
    masks: np.ndarray,
    point: np.ndarray,
    changes: np.ndarray,
) -> None:
    for place, j in enumerate(features):
        level = words[place] * LEVELS_PER_WORD + np.rint(np.log2(masks[place])) - 1
        changes[j] = (
            np.nan
            if masks[place] == STAY
            else level
            if question.domains[j].categorical
            else point[place]
        )


@compiled
def margins_of(forest: Forest, question: Question, changes: np.ndarray) -> np.ndarray:
    margins = question.offsets.copy()
    for root in forest.roots:
        leaf = leaf_of(forest, root, question.inputs, changes)
        for margin in range(len(margins)):
            margins[margin] += question.gains[leaf, margin]
    for j, domain in enumerate(question.domains):
        for margin in range(len(margins) if changes[j] == changes[j] else 0):
            margins[margin] += question.slopes[j, margin] * (changes[j] - domain.start)
    return margins


@helper
def needless_change(
    forest: Forest,
    question: Question,
    features: np.ndarray,
    words: np.ndarray,
    masks: np.ndarray,
    point: np.ndarray,
    changes: np.ndarray,
) -> int:
    """The place of a change without which the row is an answer too."""
    for place in range(len(features) if len(features) > 1 else 0):
        fewer, fewer_masks = changes.copy(), masks.copy()
        fewer[features[place]], fewer_masks[place] = np.nan, STAY
        if meets(question, margins_of(forest, question, fewer), 0.0):
            places = places_of(features, len(question.domains))[:-1]
            if first_broken(question, places, words, fewer_masks, point, point) == NONE_BROKEN:
                return place
    return NO_SPLIT


@compiled
def miss_of(question: Question, margins: np.ndarray) -> float:
    worst, total = -np.inf, 0.0
    for margin in margins:
        worst, total = max(worst, -margin), total + np.exp(-margin)
    return np.log(total) if question.softmax else worst
