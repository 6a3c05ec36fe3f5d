"""The share of answers that stay valid when the black box is retrained on a resample."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from cfx.errors import CfxError, cause_of, check_counts
from cfx.metrics.case import Case, Values

RESAMPLE_ROWS = 30_000


@dataclass(frozen=True, kw_only=True)
class RetrainValidity:
    """Absent for a model that cannot be refitted, such as a plain function."""

    resamples: int = 5

    def __post_init__(self) -> None:
        check_counts(self, "resamples")

    def __call__(self, case: Case) -> Values:
        explainer, result = case.explainer, case.result
        if explainer.y is None or not hasattr(explainer.model, "get_params"):
            case.notes.append("retrain_validity needs outcomes and a model that can be refitted.")
            return {}
        if not len(result.counterfactuals):
            return {}
        if len(explainer.X) > RESAMPLE_ROWS:
            case.notes.append(f"Retrained models learn from resamples of {RESAMPLE_ROWS:,} rows.")
        recipe = clone(explainer.model)
        still = [
            _meets(case, case.fitted(("retrained", recipe, draw), lambda: _refit(case, draw)))  # noqa: B023
            for draw in range(self.resamples)
        ]
        return {"retrain_validity": case.mean_by_query(np.mean(still, axis=0))}


def _input(case: Case, frame: Any) -> Any:
    return frame.to_numpy() if case.explainer.takes_arrays else frame


def _refit(case: Case, draw: int) -> Any:
    X, y = case.explainer.X, case.explainer.y
    assert y is not None
    known = np.flatnonzero(y.notna())
    rows = np.random.default_rng(draw).choice(known, min(len(known), RESAMPLE_ROWS))
    try:
        return clone(case.explainer.model).fit(_input(case, X.iloc[rows]), y.iloc[rows])
    except Exception as error:
        raise CfxError(f"The model could not be retrained: {cause_of(error)}") from error


def _meets(case: Case, model: Any) -> np.ndarray:
    rows = _input(case, case.result.counterfactuals)
    targets = case.result.targets.iloc[case.result.owners]
    predicted = np.ravel(model.predict(rows))
    if "low" in targets:
        return (targets["low"].to_numpy() <= predicted) & (predicted <= targets["high"].to_numpy())
    met = predicted == targets["label"].to_numpy()
    if targets["least_probability"].any():
        wanted = np.asarray(model.classes_) == targets[["label"]].to_numpy()
        chance = (model.predict_proba(rows) * wanted).sum(axis=1)
        met &= chance >= targets["least_probability"].to_numpy()
    return met
