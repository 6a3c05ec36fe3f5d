"""The model's own decisions, where one row that it fails on costs the others nothing."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from cfx.blackbox.box import BlackBox, Outputs
from cfx.errors import ModelFailure
from cfx.problem.target import Target


def own_outputs(box: BlackBox, rows: pd.DataFrame, target: Target) -> Outputs:
    """From the model's `predict`, with its scores only if the target is about them."""
    return Outputs(box.predict(rows), box.score(rows) if target.has_cutoff else None)


def are_declined(
    box: BlackBox, rows: pd.DataFrame, target: Target
) -> tuple[np.ndarray, list[ModelFailure]]:
    """1 or 0 for each row, or blank if the model fails on it; and those failures."""
    goal = target.resolve(box, 0)  # only a move depends on the row's own prediction

    def decide(some: slice) -> np.ndarray:
        met = goal.judge(own_outputs(box, rows.iloc[some], target)).met
        return ~met | target.is_move  # nobody has yet moved from their own prediction

    return despite_failures(box, decide, np.arange(len(rows)))


def despite_failures(
    box: BlackBox, decide: Callable[[slice], np.ndarray], units: np.ndarray
) -> tuple[np.ndarray, list[ModelFailure]]:
    """`decide` for each row, or blank where the model fails; and those failures.

    `units` ascend, and rows with the same number in it are tried and given up together.
    """
    starts = np.append(np.unique(units, return_index=True)[1], len(units))

    def rows_of(stretch: Sequence[int]) -> slice:
        return slice(starts[stretch[0]], starts[stretch[-1] + 1])

    answered, failed = box.in_pieces(lambda its: decide(rows_of(its)), range(len(starts) - 1))
    decisions = np.full(len(units), np.nan)
    for stretch, its in answered:
        decisions[rows_of(stretch)] = its
    return decisions, [failure for _, failure in failed]
