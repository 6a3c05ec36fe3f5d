"""Compiled: how far an answer's numbers may go on together, with the target proved to hold."""

import numpy as np

from cfx.blackbox.forms.nodes import LEVELS_PER_WORD, Forest
from cfx.compiling import compiled, helper
from cfx.generators.exact.leaves import reachable_leaves
from cfx.generators.exact.terms import DOWN, UP, WORK_LEFT, Question
from cfx.generators.exact.values import meets, must_stop

FINEST_SHARE = 1e-3  # of a feature's range; a slope's box is not split further


@compiled
def prove_reaches(
    forest: Forest,
    question: Question,
    changed: np.ndarray,
    near: np.ndarray,
    far: np.ndarray,
    work: int,
) -> None:
    """For each answer in `near`, with that much work, pulls its row of `far` back."""
    width = near.shape[1]
    features, starts, ends = np.empty(width, np.int64), np.empty(width), np.empty(width)
    for answer in range(len(near)):
        size, has_range = 0, False
        for j in range(width):
            if changed[answer, j]:
                features[size], starts[size], ends[size] = j, near[answer, j], far[answer, j]
                size, has_range = size + 1, has_range or far[answer, j] != near[answer, j]
        if has_range:
            question.control[WORK_LEFT] = work
            _prove_reach(forest, question, features[:size], starts[:size], ends[:size])
            for place in range(size):
                far[answer, features[place]] = ends[place]


@helper
def _prove_reach(
    forest: Forest, question: Question, features: np.ndarray, near: np.ndarray, far: np.ndarray
) -> None:
    """Pulls `far` back until every row between it and `near` is shown to meet the target.

    Boxes are split, nearest first, until the worst leaves still suffice. A box in which that cannot
    be shown is cut off, along the number in which it lies furthest out.
    """
    size, domains, gains = len(features), question.domains, question.gains
    masks, words = np.full(size, UP | DOWN), np.zeros(size, np.int64)
    lows, highs, signs = np.empty(size), np.empty(size), np.empty(size)
    for place, j in enumerate(features):
        lows[place], highs[place] = min(near[place], far[place]), max(near[place], far[place])
        signs[place] = 1.0 if far[place] >= near[place] else -1.0
        if domains[j].categorical:
            words[place], masks[place] = (
                int(near[place]) // LEVELS_PER_WORD,
                2 << int(near[place]) % LEVELS_PER_WORD,
            )
    leaves, leaf_lows, leaf_highs = reachable_leaves(
        forest, question, features, words, masks, lows, highs, -np.inf
    )
    whole_walk = not must_stop(question, 0)
    alive, waiting = list(range(len(leaves))), [(lows, highs, 0, len(leaves))]
    worst = np.empty((len(forest.roots), len(question.offsets)))
    while waiting:
        lows, highs, start, end = waiting.pop()
        empty = False
        for place in range(size):
            lows[place] = max(lows[place], min(near[place], far[place]))
            highs[place] = min(highs[place], max(near[place], far[place]))
            empty |= lows[place] > highs[place]
        if empty:
            continue
        del alive[end:]
        worst.fill(np.inf)
        split, cut, off_centre = -1, 0.0, np.inf
        for position in range(start, end):
            leaf, inside = alive[position], True
            for place in range(size):
                inside &= (
                    leaf_lows[leaf, place] <= highs[place]
                    and lows[place] <= leaf_highs[leaf, place]
                )
            if not inside:
                continue
            alive.append(leaf)
            for margin in range(worst.shape[1]):
                worst[leaves[leaf, 0], margin] = min(
                    worst[leaves[leaf, 0], margin], gains[leaves[leaf, 1], margin]
                )
            for place in range(size):
                edge, width = leaf_highs[leaf, place], highs[place] - lows[place]
                if edge < highs[place]:
                    away = (
                        abs(edge - lows[place] - width / 2) / width
                        - width / domains[features[place]].span
                    )
                    if away < off_centre:
                        split, cut, off_centre = place, edge, away
        margins, widest = question.offsets.copy(), FINEST_SHARE
        for margin in range(len(margins)):
            for tree in range(len(worst)):
                margins[margin] += worst[tree, margin]
            for place, j in enumerate(features):
                slope, share = (
                    question.slopes[j, margin],
                    (highs[place] - lows[place]) / domains[j].span,
                )
                margins[margin] += slope * (
                    (lows[place] if slope > 0 else highs[place]) - domains[j].start
                )
                if slope and share > widest and off_centre == np.inf:
                    split, cut, widest = place, (lows[place] + highs[place]) / 2, share
        if whole_walk and meets(question, margins, 0.0):
            continue
        if split >= 0 and not must_stop(question, (end - start) * size):
            lower, upper = (
                (lows.copy(), highs.copy(), end, len(alive)),
                (lows.copy(), highs.copy(), end, len(alive)),
            )
            lower[1][split], upper[0][split] = cut, np.nextafter(cut, np.inf)
            waiting.append(upper if signs[split] > 0 else lower)
            waiting.append(lower if signs[split] > 0 else upper)
            continue
        furthest, most, first = -1, 0.0, 0.0
        for place, j in enumerate(features):
            edge = lows[place] if signs[place] > 0 else highs[place]
            out = abs(edge - near[place]) / max(abs(near[place] - domains[j].start), 1e-300)
            if out > most:
                furthest, most, first = place, out, edge
        if furthest < 0:
            for place in range(size):
                far[place] = near[place]
            return
        far[furthest] = np.nextafter(first, near[furthest])
