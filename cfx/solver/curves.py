"""States a goal for a calibrated or averaged model, whose probability is a sum of rising curves."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cfx.blackbox.forms.form import Form
from cfx.problem.target import ClassGoal
from cfx.solver.question import CURVE, Line

FARTHEST = 1e6  # of a raw score: a margin that asks no more than this asks nothing
ROUNDING = 1e-9  # of a margin that is so far from 0
HALVINGS = 75


class Mix(NamedTuple):
    """Rising curves, their knots, and the level that their sum must reach."""

    curves: np.ndarray
    knots: np.ndarray
    level: float


NO_MIX = Mix(np.zeros(0, CURVE), np.zeros((2, 0)), 0.0)


def lines_under_curves(goal: ClassGoal, form: Form, lean: int) -> tuple[list[Line], Mix]:
    """A line for each curve, at the least that its score needs if all the others do their best."""
    key = goal.position, goal.probability, goal.sign, goal.needs_decision
    known = form.restated.get(lean)  # only the last is kept, since requests bring any number
    if not known or known[0] != key:
        known = form.restated[lean] = key, _stated(goal, form, lean)
    return known[1]


def _stated(goal: ClassGoal, form: Form, lean: int) -> tuple[list[Line], Mix]:
    curves, way = form.link.curves, goal.sign * (2 * goal.position - 1)
    named, own = form.link.cutoff or (0, 0.5)  # a tie goes to the first class
    cutoffs = [(goal.position, goal.probability, True)] if goal.probability is not None else []
    if goal.probability is None or goal.needs_decision:
        cutoffs.append((named, own, (way > 0) == named))
    level, is_strict = max((way * (p if side else 1 - p), not tie) for side, p, tie in cutoffs)
    unit = np.eye(len(curves))
    if len(curves) == 1:
        # A flat stretch of an isotonic curve may lie on the cut-off, and is then a true tie.
        is_flat = np.count_nonzero(way * curves[0].knots[1] == level) > 1
        needed = np.nextafter(level, 2) if is_strict else level
        needed = needed if is_flat else level - lean * form.precision
        return [Line(way * unit[0], -_least(curves[0], way, needed))], NO_MIX
    level -= lean * (form.precision + ROUNDING)
    bests = np.array([min(way * its(way * FARTHEST), its.weight * (way > 0)) for its in curves])
    least = [
        _least(its, way, level - bests.sum() + best - ROUNDING)
        for its, best in zip(curves, bests, strict=True)
    ]
    least = [min(its, FARTHEST) for its in least]
    records, ends = np.zeros(len(curves), CURVE), np.cumsum([its.knots.shape[1] for its in curves])
    for name in ("weight", "slope", "shift", "logistic_first", "logistic_after"):
        records[name] = [getattr(its, name) for its in curves]
    records["origin"], records["way"] = way * np.array(least), way
    records["first"][1:], records["end"] = ends[:-1], ends
    lines = [
        Line(way * its, lean * ROUNDING - floor) for its, floor in zip(unit, least, strict=True)
    ]
    return lines, Mix(records, np.hstack([its.knots for its in curves]), float(level))


def _least(curve: Callable[[float], Any], way: int, needed: float) -> float:
    """The least of way · raw score at which way · curve reaches what is needed."""
    low, high = -FARTHEST, FARTHEST
    if way * curve(way * high) < needed:
        return 1e300
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        low, high = (low, middle) if way * curve(way * middle) >= needed else (middle, high)
    return high
