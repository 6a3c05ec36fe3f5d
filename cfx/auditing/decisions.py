"""The model's own decisions, where one row that it fails on costs the others nothing."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from cfx.blackbox.box import BlackBox, Outputs
from cfx.errors import CfxError
from cfx.problem.target import Target

FAILURES_THAT_SHOW_A_RATE = 200


def own_outputs(box: BlackBox, rows: pd.DataFrame, target: Target) -> Outputs:
    """From the model's `predict`, with its scores only if the target is about them."""
    return Outputs(box.predict(rows), None if target.probability is None else box.score(rows))


def are_declined(box: BlackBox, rows: pd.DataFrame, target: Target) -> np.ndarray:
    """1 or 0 for each row, and blank if the model fails on it."""
    goal = target.resolve(box, 0)  # only a move depends on the row's own prediction

    def decide(some: np.ndarray) -> np.ndarray:
        met = goal.judge(own_outputs(box, rows.iloc[some], target)).met
        return ~met | target.is_move  # nobody has yet moved from their own prediction

    return despite_failures(decide, np.arange(len(rows)))


def despite_failures(decide: Callable[[np.ndarray], np.ndarray], units: np.ndarray) -> np.ndarray:
    """`decide`, which takes ascending positions, for each row; blank where the model fails.

    A call that fails is halved until a single unit is left. Rows of one unit, by their number in
    `units`, stay together. If most units fail, so does the whole.
    """
    decisions, total = np.full(len(units), np.nan), len(np.unique(units))
    waiting, rng, failed, passed = [np.arange(len(units))], np.random.default_rng(0), 0, 0
    while waiting:
        some = waiting.pop()
        part = np.unique(units[some])
        try:
            decisions[some] = decide(some)
            passed += len(part)
        except CfxError as error:
            if len(part) > 1:  # random halves, so that the first failures show how common they are
                half = np.isin(units[some], rng.permutation(part)[::2])
                waiting += [some[half], some[~half]]
                continue
            failed += 1
            if failed > total / 2 or failed > max(passed, FAILURES_THAT_SHOW_A_RATE):
                raise CfxError(f"An audit needs a decision for most rows. {error}") from error
    return decisions
