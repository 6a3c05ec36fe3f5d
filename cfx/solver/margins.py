"""States a goal as margins on a form's raw scores.

The model's own arithmetic rounds, so a row within `noise` of a line may fall on either side.
Lenient margins count such rows in, and so lose no answer. Strict ones hold only for sure answers.
"""

from collections.abc import Iterable

import numpy as np
from scipy.linalg import block_diag
from scipy.special import logit

from cfx.blackbox.forms.ensemble import LEAF
from cfx.blackbox.forms.form import Form
from cfx.problem.target import ClassGoal, Goal
from cfx.solver.curves import NO_MIX, lines_under_curves
from cfx.solver.question import CURVE, GROUP, Line, Margins

SUREST = 1000  # log-odds at which a probability is exactly 0 or 1
EXACT_VOTE = 1024  # leaves whose shares are multiples of 1/1024 add up with no rounding


def can_state(goal: Goal, form: Form) -> bool:
    """False for the goals on three or more classes that no set of margins expresses."""
    if form.link.curves:
        return isinstance(goal, ClassGoal)
    if not isinstance(goal, ClassGoal) or form.values.shape[1] <= 2:
        return True
    if goal.sign < 0:
        return form.link.name != "softmax" and not goal.needs_decision
    return form.link.name != "softmax" or not goal.needs_decision or (goal.probability or 0) > 0.5


def margins_of(goal: Goal, form: Form, noise: float, *, strict: bool) -> Margins:
    link, lean = form.link, -1 if strict else 1
    mix = NO_MIX
    if link.curves and isinstance(goal, ClassGoal):
        (lines, mix), softmax = lines_under_curves(goal, form, lean), False
    else:
        lines, softmax = _lines(goal, form, lean)
    weights, offsets, tie_wins = map(np.array, zip(*lines, strict=True))
    noises, doubts = noise * np.abs(weights).sum(axis=1), np.zeros(len(lines))
    if _counts_votes(form):
        # Ties are common and exact. Only a leaf whose shares round puts one in doubt.
        doubts = 2 * lean * noises * (tie_wins == strict)
    shifts = noises * (np.where(tie_wins, 1, -1) if _counts_votes(form) else lean)
    offsets = offsets + weights @ link.offsets + shifts
    weights = link.scale * weights
    key = weights.tobytes(), doubts.tobytes()
    if key not in form.restated:
        form.restated[key] = _gains(form, weights, doubts)
    gains, tree_tops = form.restated[key]
    groups = np.array([(0, len(lines), 0, len(mix.curves), mix.level, softmax)], GROUP)
    return Margins(offsets, gains, tree_tops, weights, groups, mix.curves, mix.knots)


def all_of(each: list[Margins], joint: Form) -> Margins:
    """Several models' margins, on their joint form."""
    if len(each) == 1:
        return each[0]
    offsets, gains, tree_tops, weights, groups, curves, knots = zip(*each, strict=True)
    key = tuple(its.tobytes() for its in (*weights, *tree_tops))
    if key not in joint.restated:
        joint.restated[key] = block_diag(*gains), block_diag(*tree_tops)
    all_groups, all_curves = (
        np.concatenate(groups, dtype=GROUP),
        np.concatenate(curves, dtype=CURVE),
    )
    for name in ("first", "end"):  # each now counts from after the earlier models' own
        all_groups[name] += _starts(map(len, offsets))
        all_groups[f"{name}_curve"] += _starts(map(len, curves))
        all_curves[name] += _starts(its.shape[1] for its in knots).repeat(list(map(len, curves)))
    all_gains, all_tops = joint.restated[key]
    return Margins(
        np.concatenate(offsets),
        all_gains,
        all_tops,
        block_diag(*weights),
        all_groups,
        all_curves,
        np.hstack(knots),
    )


def _starts(sizes: Iterable[int]) -> np.ndarray:
    return np.cumsum([0, *sizes])[:-1]


def doubt_of(form: Form, noise: float) -> float:
    """A row whose lenient margins are all above this holds its strict ones too."""
    if len(form.link.curves) > 1:  # their sum says too little of each margin
        return np.inf
    return 4 * noise * (1 + _counts_votes(form) * len(form.forest.roots))


def _counts_votes(form: Form) -> bool:
    return bool(form.link.voters) and form.link.classifies


def _lines(goal: Goal, form: Form, lean: int) -> tuple[list[Line], bool]:
    """With whether they are those of a softmax."""
    link = form.link
    if not isinstance(goal, ClassGoal):
        ends = ((1.0, link.inverse(goal.low)), (-1.0, link.inverse(goal.high)))
        offsets = ((sign, max(-sign * end, -1e300)) for sign, end in ends)
        return [Line(np.array([sign]), its) for sign, its in offsets if its < np.inf], False
    if goal.probability is None:
        return _decision_lines(form, goal.position, lean), False
    softmax = link.name == "softmax" and form.values.shape[1] > 2
    lines = _cutoff_lines(form, goal.position, goal.probability, goal.sign, lean, tie_wins=True)
    if goal.needs_decision and not softmax:  # there, a probability over a half decides too
        lines += _decision_lines(form, goal.position if goal.sign > 0 else 1 - goal.position, lean)
    return lines, softmax


def _decision_lines(form: Form, side: int, lean: int) -> list[Line]:
    """That the model itself decides for this class."""
    link, unit = form.link, np.eye(form.values.shape[1])
    if link.cutoff:
        named, least = link.cutoff
        sign = 1 if named == side else -1
        return _cutoff_lines(form, named, least, sign, lean, tie_wins=named == side)
    if len(unit) > 1:
        return [Line(unit[side] - unit[r], 0.0, side < r) for r in range(len(unit)) if r != side]
    sign = 2 * side - 1
    even = 0.5 * (link.has_probabilities or link.name != "identity")
    return [Line(unit[0] * sign, -sign * link.inverse(even), not side)]


def _cutoff_lines(
    form: Form, named: int, cutoff: float, sign: int, lean: int, *, tie_wins: bool
) -> list[Line]:
    """That the score of a class is above a cut-off or, with a sign of -1, below it."""
    link, unit = form.link, np.eye(form.values.shape[1])
    if _counts_votes(form):
        share = round(cutoff * link.voters * EXACT_VOTE) / EXACT_VOTE / link.voters
        tie_wins = tie_wins if share == cutoff else sign * (share - cutoff) > 0
    if link.name == "identity" and len(unit) > 1:
        return [Line(sign * unit[named], -sign * cutoff, tie_wins)]
    if link.name == "identity":  # there is one score, which is the second class's
        line = cutoff if named else link.has_probabilities - cutoff
        sign *= 2 * named - 1
        return [Line(sign * unit[0], -sign * line, tie_wins)]
    if len(unit) == 1 and not named:
        cutoff, sign = 1 - cutoff, -sign
    # Near 0 and 1, a probability's last digit is a long way in log-odds.
    chance = np.clip(cutoff - sign * lean * form.precision, 0, 1)
    line = np.clip(
        logit(chance) if link.name == "softmax" else link.inverse(chance), -SUREST, SUREST
    )
    if link.name != "softmax":
        return [Line(sign * unit[min(named, len(unit) - 1)], -sign * line)]
    return [
        Line(sign * (unit[named] - its), -sign * line) for r, its in enumerate(unit) if r != named
    ]


def _gains(form: Form, weights: np.ndarray, doubts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    gains, forest = form.values @ weights.T, form.forest
    if doubts.any():
        gains += np.outer((form.values * EXACT_VOTE % 1).any(axis=1), doubts)
    first_leaves = np.concatenate([[0], np.cumsum(forest.nodes["left"] == LEAF)])[forest.roots]
    return gains, np.maximum.reduceat(gains, first_leaves) if len(gains) else gains
