"""The share of answers that stay valid when the black box is retrained on a resample."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from cfx.blackbox.adapters import adapter_for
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
        setup = case.setup
        if not len(case.result.counterfactuals):
            return {}
        try:
            refits = [
                case.fitted(("retrained", draw), partial(_refit, case, draw), of_model=True)
                for draw in range(self.resamples)
            ]
        except CfxError as error:
            case.notes.append(f"retrain_validity is left out: {error}")
            return {}
        if len(setup.X) > RESAMPLE_ROWS:
            case.notes.append(f"Retrained models learn from resamples of {RESAMPLE_ROWS:,} rows.")
        rows = case.result.counterfactuals
        boxes = (setup.box.around(adapter_for(model)) for model in refits)
        still = [case.meets(box, rows, np.arange(len(rows))) for box in boxes]
        return {"retrain_validity": case.mean_by_query(np.mean(still, axis=0))}


def _refit(case: Case, draw: int) -> Any:
    X, y, box = case.setup.X, case.setup.y, case.setup.box
    if y is None:
        raise CfxError("it needs the training rows' outcomes.")
    known = np.flatnonzero(y.notna())
    rows = np.random.default_rng(draw).choice(known, min(len(known), RESAMPLE_ROWS))
    try:
        return box.adapter.refitted(box.input_for(X.iloc[rows]), y.iloc[rows])
    except Exception as error:
        raise CfxError(f"the model cannot be refitted ({cause_of(error)[:200]}).") from error
