"""Compiled: the leaves that a query can reach, within a box and above a bar of merit."""

import numpy as np

from cfx.blackbox.forms.ensemble import LEAF
from cfx.blackbox.forms.nodes import Forest
from cfx.blackbox.forms.walking import stays_left
from cfx.compiling import helper, inlined
from cfx.generators.exact.terms import CUT_BY_COST, STAY, STOP, Question
from cfx.generators.exact.values import least_term, merit, must_stop, sides_within

MOST_CELLS = 12_000_000  # of the leaves' boxes, which bounds memory
LEAVES_TOO_MANY = 2  # a value of STOP


@helper
def reachable_leaves(
    forest: Forest, question: Question, features: np.ndarray, words: np.ndarray,
    masks: np.ndarray, lows: np.ndarray, highs: np.ndarray, bar: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    """For each leaf: its tree, its number and its box's masks; its lows; its highs."""
    nodes, domains, size = forest.nodes, question.domains, len(features)
    places = places_of(features, len(domains))
    masks, lows, highs = masks.copy(), lows.copy(), highs.copy()
    found, found_lows, found_highs = [0] * 0, [0.0] * 0, [0.0] * 0
    # Each branch still to walk narrows one feature of the box. The trail undoes that.
    waiting = [(0, 0, 0, 0, 0.0, 0.0, 0.0, 0.0)] * 0
    trail = [(0, 0, 0.0, 0.0)] * 0
    distance, changed = box_cost(question, features, masks, lows, highs)
    for tree, root in enumerate(forest.roots):
        waiting.append((root, 0, -1, 0, 0.0, 0.0, distance, changed))
        work = 0
        while waiting:
            at, depth, place, mask, low, high, moved, touched = waiting.pop()
            while len(trail) > depth:
                undone, masks_was, lows_was, highs_was = trail.pop()
                masks[undone], lows[undone], highs[undone] = masks_was, lows_was, highs_was
            if place >= 0:
                trail.append((place, masks[place], lows[place], highs[place]))
                masks[place], lows[place], highs[place] = mask, low, high
            node = nodes[at]
            while node.left != LEAF and (
                places[node.feature] < 0 or masks[places[node.feature]] == STAY
            ):
                node = nodes[node.left if stays_left(forest, node, question.inputs) else node.right]
                work += 1
            work += 4
            if node.left == LEAF:
                found.append(tree)
                found.append(node.right)
                for i in range(size):
                    found.append(masks[i])
                    found_lows.append(lows[i])
                    found_highs.append(highs[i])
                continue
            place, domain = places[node.feature], domains[node.feature]
            mask, own_left = masks[place], stays_left(forest, node, question.inputs)
            term, stay = least_term(domain, mask, lows[place], highs[place]), mask & STAY
            # A category has a part for each way, and a number one between each two cuts.
            parts = 2 if node.categorical else max(node.cut_count + 1, 2)
            for part in range(parts):
                low, high = lows[place], highs[place]
                if node.categorical:
                    left, bits = part == 0, forest.level_bits[node.first + words[place]]
                    within = mask & (bits if left else ~bits) & ~STAY
                else:
                    left = node.low_left != (part % 2 == 1)
                    if 0 < part <= node.cut_count:
                        low = max(low, np.nextafter(forest.cuts[node.first + part - 1], np.inf))
                    if part < node.cut_count:
                        high = min(high, forest.cuts[node.first + part])
                    within = mask & sides_within(domain, low, high) if part <= node.cut_count else 0
                if left == own_left:
                    within, stay = within | stay, 0
                if not within:
                    continue
                now_moved = moved + domain.weight * (least_term(domain, within, low, high) - term)
                now_touched = touched + (domain.weight if mask & ~within & STAY else 0.0)
                if merit(now_moved, now_touched) <= bar:
                    question.control[CUT_BY_COST] = 1
                    continue
                child = node.left if left else node.right
                waiting.append(
                    (child, len(trail), place, within, low, high, now_moved, now_touched)
                )
        if len(found_lows) > MOST_CELLS:
            question.control[STOP] = LEAVES_TOO_MANY
        if must_stop(question, work):
            break
    count = len(found) // (size + 2)
    return (
        np.array(found).reshape(count, size + 2),
        np.array(found_lows).reshape(count, size),
        np.array(found_highs).reshape(count, size),
    )


@helper
def places_of(features: np.ndarray, count: int) -> np.ndarray:
    """Each feature's place in a box, or -1. The spare entry serves tests that have no feature."""
    places = np.full(count + 1, -1)
    for place, j in enumerate(features):
        places[j] = place
    return places


@inlined
def box_cost(
    question: Question, features: np.ndarray, masks: np.ndarray, lows: np.ndarray, highs: np.ndarray
) -> tuple[float, float]:
    """The least weighted distance, and weight of changes, of any row in a box."""
    distance = changed = 0.0
    for place, j in enumerate(features):
        domain = question.domains[j]
        distance += domain.weight * least_term(domain, masks[place], lows[place], highs[place])
        changed += 0.0 if masks[place] & STAY else domain.weight
    return distance, changed
