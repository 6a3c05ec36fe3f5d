"""Answers that survive a stated share of refits.

Some refits steer the search: their mean rating must clear the line by z of their standard
deviations. A search exploits them, so z is set on other refits, by a rehearsal on training rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtri

from cfx.blackbox.box import BlackBox
from cfx.constraints.declared import Constraints
from cfx.generators.frontier.opinions import Opinion
from cfx.problem.others import AskOthers
from cfx.problem.problem import Problem
from cfx.problem.target import ClassGoal, Goal, Target
from cfx.problem.training import Training

SPREAD_ROWS, REHEARSED_ROWS = 300, 80
REHEARSALS = 4
SPARE = 0.02  # is added to the share that was asked for, since the rehearsal is only a sample
NEAR_ENOUGH = 0.15  # in z
LONGEST_STEP, MOST_DEVIATIONS = 1.5, 6.0
FEWEST_ANSWERS = 5
REHEARSED_MOVE = 0.5  # of a regression's outcome, in its standard deviations


@dataclass(frozen=True, eq=False)
class Steering:
    """Rates rows by each refit's margin for a class or, with no goal, by its prediction."""

    refits: list[BlackBox]
    goal: ClassGoal | None

    def rate(self, rows: np.ndarray, ask: AskOthers) -> np.ndarray:
        outputs = zip(self.refits, ask(self.refits), strict=True)
        return np.column_stack([
            self.goal.on(box).judge(its).progress if self.goal else its.predictions
            for box, its in outputs
        ])  # fmt: skip


def refits_opinion(problem: Problem, deviations: float) -> Opinion:
    training, goal = problem.training, problem.goal
    if isinstance(goal, ClassGoal):
        panel, usual = training.for_goal(goal, "steering", partial(_steering, training, goal))
    else:
        panel, usual = training.shared("steering", partial(_steering, training, None))

    def margins(ratings: np.ndarray, own: np.ndarray) -> np.ndarray:
        # So few refits give a rough variance, which the usual one steadies.
        mean, room = (
            ratings.mean(axis=1),
            deviations * np.sqrt((ratings.var(axis=1, ddof=1) + usual) / 2),
        )
        sides = [mean] if isinstance(goal, ClassGoal) else [mean - goal.low, goal.high - mean]
        return np.column_stack([own, np.min(sides, axis=0) - room])

    return Opinion(panel, margins)


def _steering(training: Training, goal: ClassGoal | None) -> tuple[Steering, float]:
    """With the refits' usual variance, on rows that need advice."""
    panel, positions = (
        Steering(training.others.steering, goal),
        _in_need(training, goal, SPREAD_ROWS),
    )
    rows = training.table.iloc[positions]
    ratings = panel.rate(training.rows[positions], lambda boxes: [its.ask(rows) for its in boxes])
    return panel, float(ratings.var(axis=1, ddof=1).mean())


def _in_need(training: Training, goal: ClassGoal | None, count: int) -> np.ndarray:
    """Positions of random training rows: those that miss the goal, if any do."""
    rows = training.scored()
    if goal and (missing := rows & ~goal.judge(training.outputs()).met).any():
        rows = missing
    return np.random.default_rng(0).permutation(np.flatnonzero(rows))[:count]


def rehearsed_deviations(
    training: Training,
    goal: Goal,
    structure: Constraints,
    holds: float,
    generator_at: Callable[[float], Any],
) -> float:
    """The least z that was tried at which the unseen refits accept enough answers."""
    assert training.others.rehearse is not None
    if isinstance(goal, ClassGoal):
        goal = ClassGoal(goal.box, goal.position, None if goal.sign > 0 else 0.5, goal.sign)
        target = Target(goal.label, at_most=goal.probability)
    else:
        way = "higher_by" if goal.heading[1] > 0 else "lower_by"
        target = Target(**{way: REHEARSED_MOVE * float(training.truth().std())})
    rows = training.table.iloc[
        _in_need(training, goal if isinstance(goal, ClassGoal) else None, REHEARSED_ROWS)
    ]
    aim, least = holds + min(SPARE, (1 - holds) / 2), max(float(ndtri(holds)), 0.0) / 2
    z, enough = 2 * least, list[float]()
    for _ in range(REHEARSALS):
        shares = training.others.rehearse(generator_at(z), rows, target, structure)["holds"]
        if len(shares) < FEWEST_ANSWERS:
            break
        verdicts = len(shares) * len(training.others.unseen)
        short = float(ndtri(aim) - ndtri(shares.mean().clip(1 / verdicts, 1 - 1 / verdicts)))
        enough += [z] * (short <= 0)
        if -NEAR_ENOUGH <= short <= 0 or (short < 0 and z == least):
            break
        step = np.clip(short + NEAR_ENOUGH / 2, -LONGEST_STEP, LONGEST_STEP)
        z = float(np.clip(z + step, least, MOST_DEVIATIONS))
    return min(enough, default=z)
