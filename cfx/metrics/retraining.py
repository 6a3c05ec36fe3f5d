"""The share of answers that stay valid when the black box is retrained on a resample."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from cfx.blackbox.adapters import adapter_for
from cfx.blackbox.box import BlackBox
from cfx.engine.refits import ALL_ROWS, check_reproduced, refitted
from cfx.errors import CfxError, check_counts
from cfx.metrics.case import Case, Values

RESAMPLE_ROWS = 30_000
FEWEST_REFITS = 5  # to tell how far chance goes


@dataclass(frozen=True, kw_only=True)
class RetrainValidity:
    """The share of answers that stay valid when the model is refitted on resampled rows.

    Absent for a model that cannot be refitted, or that a refit does not reproduce.
    """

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
            check_reproduced(case.setup, again, refits)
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
    fit = partial(refitted, case.setup, draw, most=RESAMPLE_ROWS)
    return case.setup.box.around(adapter_for(case.fitted(("retrained", draw), fit, of_model=True)))
