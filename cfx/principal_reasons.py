"""`cfx.reasons`."""

import warnings
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import pandas as pd

from cfx.constraints.declared import Constraints
from cfx.errors import CfxError, listing
from cfx.explainer import Explainer, reasoner_of
from cfx.interrupts import interruptible
from cfx.result.tables import labelled

ROWS_NAMED = 5


def reasons(
    explainer: Explainer,
    rows: Any,
    target: Any = None,
    *,
    reference: str = "near_pass",
    n: int = 4,
    constraints: Constraints | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> pd.DataFrame:
    """Why each row is declined: the features in which it falls furthest below the reference rows.

    A feature that cannot change counts like any other, and one that helped is never a reason.

    Parameters
    ----------
    target
        The wanted outcome, as in `Explainer.explain`. Rows that get it have no reasons.
    reference
        "near_pass" compares with the training rows that only just pass, and "all" with all of them.
    n
        The most reasons for one row.
    constraints
        Only their `one_hot` counts: each block is one feature.

    Returns
    -------
    A frame of `query`, `rank`, `feature`, `code`, `value` and `contribution`. The last is the
    feature's Shapley value in the log-odds of the target, and so negative. For a regression it is
    in the prediction. A warning names any declined row that has no reason.

    Examples
    --------
    >>> cfx.reasons(explainer, applicants, "approved", n=3)
    """
    if not isinstance(explainer, Explainer):
        raise CfxError(f"reasons needs a cfx.Explainer, got {type(explainer).__name__}.")
    if not isinstance(constraints, Constraints | None):
        raise CfxError(f"constraints must be a cfx.Constraints, got {constraints!r}.")
    reasoner = reasoner_of(explainer, constraints, reference=reference, n=n)
    with interruptible():
        given, targets = reasoner.setup.questions(rows, target)
        found = reasoner.find(given, targets, progress)
    by_cause = defaultdict(list)
    for position, cause in found.without.items():
        by_cause[cause].append(given.index[position])
    for cause, labels in by_cause.items():
        warnings.warn(
            f"These rows have no reasons, since {cause}: {listing(labels, ROWS_NAMED)}.",
            stacklevel=2,
        )
    return labelled(found.table, given.index)
