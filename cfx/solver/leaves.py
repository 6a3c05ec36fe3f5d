"""Compiled: the leaves that a box's rows can reach without costing too much."""

from typing import Any, NamedTuple

import numpy as np

from cfx.blackbox.forms.boxes import ALL_WORDS, STAY, Box
from cfx.blackbox.forms.ensemble import LEAF
from cfx.blackbox.forms.nodes import Forest
from cfx.blackbox.forms.walking import leaf_of, stays_left
from cfx.compiling import helper, inlined, lean, record_type
from cfx.solver.question import OUT_OF_MEMORY, Question, must_stop
from cfx.solver.sides import (
    Cost,
    box_cost,
    cost_with,
    narrowed_cost,
    set_side,
    too_dear,
    ways_within,
    with_sides,
)

FIRST_ROOM, MOST_ROOM = 1024, 1 << 24  # needs; the second bounds memory

REACHED = record_type(
    ("tree", "i4"),
    ("leaf", "i4"),  # its row in `Margins.gains`
    ("first", "i4"),  # of its needs
    ("end", "i4"),
)
# A side of the box, as far as it leads to a leaf.
NEED = record_type(("place", "i8"), ("mask", "i8"), ("low", "f8"), ("high", "f8"))
# A way down a tree that is still to be taken. It narrows one side.
BRANCH = record_type(
    ("place", "i8"),
    ("mask", "i8"),
    ("low", "f8"),
    ("high", "f8"),
    ("node", "i8"),
    ("depth", "i8"),  # how many sides the way to it had narrowed
    ("distance", "f8"),
    ("changed", "f8"),
    ("changes", "i8"),  # its Cost
)


class Leaves(NamedTuple):
    reached: np.ndarray
    needs: np.ndarray


class _Walk(NamedTuple):
    box: Box  # narrowed along the way
    bar: float
    gaining: bool
    waiting: np.ndarray  # branches
    trail: np.ndarray  # the sides as they were before each narrowing
    written_by: np.ndarray  # for each place, the last leaf that has a need for it
    unchanged: np.ndarray  # the query's changes, which are none


@helper
def reachable_leaves(question: Question, box: Box, bar: float, gaining: bool) -> Leaves:
    """Tree by tree. With `gaining`, only those that add to a margin of the query's, and only
    their needs for a feature to be acted on."""
    room, tree, count = FIRST_ROOM + 4 * len(question.forest.roots), 0, 0
    leaves = Leaves(np.empty(room, REACHED), np.empty(room, NEED))
    waiting = np.empty(question.most_branches, BRANCH)
    trail = np.empty(question.most_branches, NEED)
    unchanged = np.full(len(box.places), np.nan)
    while True:
        own, written_by = with_sides(box, box.sides.copy()), np.full(len(box.sides), -1)
        walk = _Walk(own, bar, gaining, waiting, trail, written_by, unchanged)
        tree, count = _walk_trees(question, walk, tree, leaves, count)
        if room >= MOST_ROOM and tree < len(question.forest.roots):
            question.control[0].stop = OUT_OF_MEMORY
        if tree == len(question.forest.roots) or must_stop(question.control, 0):
            return Leaves(leaves.reached[:count], leaves.needs)
        room *= 4
        larger = Leaves(np.empty(room, REACHED), np.empty(room, NEED))
        for i in range(len(leaves.needs)):
            larger.reached[i], larger.needs[i] = leaves.reached[i], leaves.needs[i]
        leaves = larger


@lean
def _walk_trees(
    question: Question, walk: _Walk, first: int, leaves: Leaves, count: int
) -> tuple[int, int]:
    """Returns the first tree that did not fit, and the number of leaves before it."""
    forest, margins, sides = question.forest, question.margins, walk.box.sides
    whole = box_cost(question.allowed.domains, walk.box)
    for tree in range(first, len(forest.roots)):
        root, before, own = forest.roots[tree], count, 0
        if walk.gaining:
            own = leaf_of(forest, root, question.inputs, walk.unchanged)
            if not _exceeds(margins.tree_tops[tree], margins.gains[own]):
                continue
        _set_branch(walk.waiting[0], root, 0, whole)
        walk.waiting[0].place, waiting, depth, work = -1, 1, 0, 0
        while waiting:
            waiting -= 1
            branch = walk.waiting[waiting]
            _undo(walk, depth, branch.depth)
            depth, cost = branch.depth, Cost(branch.distance, branch.changed, branch.changes)
            if branch.place >= 0:
                _set_need(walk.trail[depth], branch.place, sides[branch.place])
                set_side(sides[branch.place], branch.mask, branch.low, branch.high)
                depth += 1
            at, steps = _next_fork(question, walk, branch.node, cost)
            node, work = forest.nodes[at], work + steps + 4
            if node.left != LEAF:
                waiting = _fork(question, walk, node, cost, depth, waiting)
            elif not walk.gaining or _exceeds(margins.gains[node.right], margins.gains[own]):
                start = leaves.reached[count - 1].end if count else 0
                if count == len(leaves.reached) or start + depth > len(leaves.needs):
                    return tree, before
                leaf = leaves.reached[count]
                leaf.tree, leaf.leaf, leaf.first, leaf.end = tree, node.right, start, start
                _write_needs(question.allowed.domains, walk, depth, leaves, count)
                count += 1
        _undo(walk, depth, 0)
        if must_stop(question.control, work):
            return tree, before
    return len(forest.roots), count


@inlined
def _next_fork(question: Question, walk: _Walk, at: int, cost: Cost) -> tuple[int, int]:
    """Goes the query's own way, as long as no other can be afforded. Also counts the steps."""
    forest, box, steps = question.forest, walk.box, 0
    node = forest.nodes[at]
    while node.left != LEAF:
        place = box.places[node.feature]
        if place >= 0 and box.sides[place].mask != STAY:
            domain = question.allowed.domains[node.feature]
            moved = cost_with(cost, domain, domain.least, True)
            if not box.sides[place].mask & STAY or not too_dear(
                moved, walk.bar, question.max_changes, question.control
            ):
                break
        at = node.left if stays_left(forest, node, question.inputs) else node.right
        node, steps = forest.nodes[at], steps + 1
    return at, steps


@inlined
def _fork(question: Question, walk: _Walk, node: Any, cost: Cost, depth: int, waiting: int) -> int:
    """Adds a branch for each way of a category, or each stretch between a number's cuts."""
    forest, place = question.forest, walk.box.places[node.feature]
    domain, side = question.allowed.domains[node.feature], walk.box.sides[place]
    own_left, stay = stays_left(forest, node, question.inputs), side.mask & STAY
    for part in range(2 if node.categorical else max(node.cut_count + 1, 2)):
        low, high = side.low, side.high
        if node.categorical:
            left = part == 0
            mask = side.mask & _levels_going(forest, walk.box, node, left) & ~STAY
        else:
            left = node.low_left != (part % 2 == 1)
            if 0 < part <= node.cut_count:
                low = max(low, np.nextafter(forest.cuts[node.first + part - 1], np.inf))
            if part < node.cut_count:
                high = min(high, forest.cuts[node.first + part])
            mask = side.mask & ways_within(domain, low, high) if part <= node.cut_count else 0
        if left == own_left:
            mask, stay = mask | stay, 0
        its_cost = narrowed_cost(cost, domain, side, mask, low, high)
        if mask and not too_dear(its_cost, walk.bar, question.max_changes, question.control):
            branch, waiting = walk.waiting[waiting], waiting + 1
            _set_branch(branch, node.left if left else node.right, depth, its_cost)
            set_side(branch, mask, low, high)
            branch.place = place
    return waiting


@inlined
def _levels_going(forest: Forest, box: Box, node: Any, left: bool) -> int:
    word, flip = box.words[box.places[node.feature]], 0 if left else -1
    if word != ALL_WORDS:
        return forest.level_bits[node.first + word] ^ flip
    for word, allowed in enumerate(box.levels[node.feature]):
        if allowed and allowed & (forest.level_bits[node.first + word] ^ flip):
            return -1
    return 0


@inlined
def _write_needs(domains: np.ndarray, walk: _Walk, depth: int, leaves: Leaves, number: int) -> None:
    leaf = leaves.reached[number]
    for narrowed in walk.trail[:depth]:
        place, side = narrowed.place, walk.box.sides[narrowed.place]
        idle = walk.gaining and (side.mask & STAY or domains[walk.box.features[place]].follows)
        if walk.written_by[place] != number and not idle:
            _set_need(leaves.needs[leaf.end], place, side)
            walk.written_by[place], leaf.end = number, leaf.end + 1


@inlined
def _undo(walk: _Walk, depth: int, to_depth: int) -> None:
    for step in range(depth - 1, to_depth - 1, -1):
        was = walk.trail[step]
        set_side(walk.box.sides[was.place], was.mask, was.low, was.high)


@inlined
def _set_need(need: Any, place: int, side: Any) -> None:
    need.place, need.mask, need.low, need.high = place, side.mask, side.low, side.high


@inlined
def _set_branch(branch: Any, node: int, depth: int, cost: Cost) -> None:
    branch.node, branch.depth = node, depth
    branch.distance, branch.changed, branch.changes = cost


@inlined
def _exceeds(gains: np.ndarray, others: np.ndarray) -> bool:
    for margin in range(len(gains)):  # noqa: SIM110
        if gains[margin] > others[margin]:
            return True
    return False
