"""The share of answers that stay valid when the black box is retrained on a resample."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cfx.blackbox.adapters import adapter_for
from cfx.blackbox.box import BlackBox
from cfx.blackbox.probing import PROBE_ROWS, ROUNDING_NOISE, blends_of
from cfx.errors import CfxError, ModelFailure, cause_of, check_counts
from cfx.interrupts import raise_if_interrupted
from cfx.metrics.case import Case, Values

RESAMPLE_ROWS = 30_000
ALL_ROWS = None  # in place of a draw: the refit that should give the model itself again
# Two fits on unrelated samples lie √2 times as far apart as a resample lies from its sample.
FURTHEST_FROM_REFIT = 1.5
# Weights shift all ratings one way, which shows in their mean long before it shows row by row.
FURTHEST_ON_AVERAGE = 3
FEWEST_REFITS = 5  # to tell how far chance goes


@dataclass(frozen=True, kw_only=True)
class RetrainValidity:
    """Absent for a model that cannot be refitted, or that a refit does not reproduce."""

    resamples: int = 5

    def __post_init__(self) -> None:
        check_counts(self, "resamples")

    def __call__(self, case: Case) -> Values:
        if not len(case.result.counterfactuals):
            return {}
        rows = case.result.counterfactuals
        try:
            draws = range(max(self.resamples, FEWEST_REFITS))
            again, *refits = (_refit(case, draw) for draw in (ALL_ROWS, *draws))
            _check_reproduced(case, again, refits)
            still = [
                case.meets(box, rows, np.arange(len(rows))) for box in refits[: self.resamples]
            ]
        except CfxError as error:
            case.notes.append(f"retrain_validity is left out: {error}")
            return {}
        if len(case.setup.X) > RESAMPLE_ROWS:
            case.notes.append(f"Retrained models learn from resamples of {RESAMPLE_ROWS:,} rows.")
        return {"retrain_validity": case.mean_by_query(np.mean(still, axis=0))}


def _refit(case: Case, draw: int | None) -> BlackBox:
    model = case.fitted(("retrained", draw), partial(_fitted, case, draw), of_model=True)
    return case.setup.box.around(adapter_for(model))


def _fitted(case: Case, draw: int | None) -> Any:
    X, y, box = case.setup.X, case.setup.y, case.setup.box
    if y is None:
        raise CfxError("it needs the training rows' outcomes.")
    known, rng = np.flatnonzero(y.notna()), np.random.default_rng(draw or 0)
    rows = rng.choice(known, min(len(known), RESAMPLE_ROWS), replace=draw is not ALL_ROWS)
    rows = np.sort(rows) if draw is ALL_ROWS else rows
    try:
        return box.adapter.refitted(box.input_for(X.iloc[rows]), y.iloc[rows])
    except Exception as error:
        raise_if_interrupted(error)
        raise CfxError(f"the model cannot be refitted ({cause_of(error)[:200]}).") from error


def _check_reproduced(case: Case, again: BlackBox, refits: list[BlackBox]) -> None:
    """The model must lie no further from its refit on all rows than chance would put it.

    They are compared on blends of rows, since on its own rows a forest repeats the outcomes.
    """
    box, table = case.setup.box.metered(), case.training.table
    rows = blends_of(table, np.zeros(len(table), int))
    try:
        own = _ratings(box, rows)
    except ModelFailure:  # it takes only consistent rows
        rows = table[case.training.scored()].iloc[:PROBE_ROWS]
        own = _ratings(box, rows)
    reference = _ratings(again, rows)

    def squared_distances(ratings: pd.DataFrame) -> np.ndarray:
        """Row by row, and between the means."""
        shifts = ratings.sub(reference, fill_value=0).to_numpy()
        return np.array([np.mean(shifts**2), np.mean(shifts.mean(axis=0) ** 2)])

    by_chance = np.mean([squared_distances(_ratings(refit, rows)) for refit in refits], axis=0)
    rounding = (ROUNDING_NOISE * own.abs().to_numpy().max()) ** 2
    furthest = np.square([FURTHEST_FROM_REFIT, FURTHEST_ON_AVERAGE]) * by_chance + rounding
    if (squared_distances(own) > furthest).any():
        raise CfxError(
            "a refit on the training rows does not give this model again. It may have been fitted "
            "with sample weights, or on other rows."
        )


def _ratings(box: BlackBox, rows: pd.DataFrame) -> pd.DataFrame:
    """A column for each class that the model knows, or one of predicted numbers."""
    outputs = box.ask(rows)
    if box.regression:
        return pd.DataFrame(outputs.predictions)
    votes = outputs.predictions[:, None] == np.arange(len(box.classes))
    return pd.DataFrame(
        votes if outputs.scores is None else outputs.scores, None, box.classes, float
    )
