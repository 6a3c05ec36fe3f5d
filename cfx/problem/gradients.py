"""How far rows are past the target, and the slope of that in each number."""

from collections.abc import Callable, Generator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import logit, logsumexp

from cfx.blackbox.box import Outputs
from cfx.blackbox.forms.derivatives import differentiated
from cfx.blackbox.forms.form import Form
from cfx.constraints.space import Space
from cfx.errors import CfxError, Unsupported
from cfx.problem.target import ClassGoal, Goal, Outcome
from cfx.problem.training import Training

DIFFERENCE = 1e-3  # of a number's range, to each side
SUREST = 1 - 1e-12  # in place of a probability of 1


class Gradients(NamedTuple):
    margins: np.ndarray  # in log-odds, a raw score or the outcome's unit; negative for a miss
    slopes: np.ndarray  # rows by features; 0 for a category or a blank


Asking = Generator[np.ndarray, Outcome, Gradients]


def gradients_at(
    rows: np.ndarray,
    training: Training,
    space: Space,
    goal: Goal,
    inputs: Callable[[Form], np.ndarray],
) -> Asking:
    rows, form = np.asarray(rows, float), training.form()
    if rows.shape[1:] != space.x.shape:
        raise CfxError(f"Gradients need rows of {len(space.x)} features, got shape {rows.shape}.")
    if form and len(form.forest.roots):
        raise Unsupported("This method needs gradients, and a model of trees has none.")
    whole = np.where(space.schema.whole, rows.round(), rows)
    has_more = space.limits.consequences or training.others.challengers
    if form and not has_more and form.reaches(rows, space.changed(rows) | (form.grains > 0)):
        yield np.concatenate([whole, whole])  # a backward pass is charged like a forward one
        margins, slopes = differentiated(
            form, inputs(form), rows, space.changed(rows), partial(_margins, goal)
        )
    else:
        margins, slopes = yield from _by_differences(whole, space, goal)
    return Gradients(margins, np.where(space.schema.categorical | np.isnan(rows), 0, slopes))


def _by_differences(rows: np.ndarray, space: Space, goal: Goal) -> Asking:
    schema = space.schema
    numbers = space.movable[~schema.categorical[space.movable]]
    step = np.where(schema.whole, np.ceil(DIFFERENCE * schema.span), DIFFERENCE * schema.span)
    ends = np.array(
        [
            np.fmin(rows, np.fmax(rows - step, space.reach[0])),
            np.fmax(rows, np.fmin(rows + step, space.reach[1])),
        ]
    )
    ends = np.where(np.isnan(rows), np.nan, np.where(schema.whole, ends.round(), ends))
    moves = np.arange(len(space.x)) == numbers[:, None, None]
    probes = np.where(moves, ends[:, None], rows).reshape(-1, len(space.x))
    outcome = yield np.concatenate([rows, probes])
    if isinstance(goal, ClassGoal) and outcome.scores is None:
        raise Unsupported("This method needs gradients, and the model gives only its decisions.")
    margins, slopes = margins_in(outcome, goal), np.zeros(rows.shape)
    below, above = margins[len(rows) :].reshape(2, len(numbers), len(rows))
    widths = (ends[1] - ends[0])[:, numbers]
    slopes[:, numbers] = (above - below).T / np.where(widths > 0, widths, np.inf)
    return Gradients(margins[: len(rows)], slopes)


def margins_in(outcome: Outcome, goal: Goal) -> np.ndarray:
    """Like `progress`, but in true log-odds wherever no probability is exactly 0."""
    if not isinstance(goal, ClassGoal) or outcome.scores is None or not goal.box.has_probabilities:
        return outcome.progress
    with np.errstate(all="ignore"):
        margins = _margins(goal, np.log(outcome.scores))
    own, *challengers = outcome.margins.T
    return np.min([np.where(np.isfinite(margins), margins, own), *challengers], axis=0)


def margin_unit(training: Training) -> float:
    """What a margin of 1 in log-odds is to a classifier: for a regression, the outcome's spread."""
    return (
        training.shared("margin unit", lambda: training.truth().std() or 1.0)
        if training.regression
        else 1.0
    )


def _margins(goal: Goal, strengths: np.ndarray) -> np.ndarray:
    if not isinstance(goal, ClassGoal):
        return goal.judge(Outputs(strengths[:, 0])).progress
    if goal.probability is None:
        return goal.lead(strengths)
    odds = strengths[:, goal.position] - logsumexp(np.delete(strengths, goal.position, 1), axis=1)
    return goal.sign * (odds - logit(np.clip(goal.probability, 1 - SUREST, SUREST)))
