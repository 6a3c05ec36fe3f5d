"""What a model's outputs tell about it, where its library does not."""

from typing import Any

import numpy as np
import pandas as pd

from cfx.errors import CfxError, listing
from cfx.table.columns import cells_of, frame_of

PROBE_ROWS = 1_000
MAX_GUESSED_CLASSES = 20
ROUNDING_NOISE = 1e-4  # of the outputs' size; single precision varies this much with the batch


def check_class_order(chances: np.ndarray, classes: list[Any], truth: pd.Series) -> None:
    """A function does not say which probability is whose, but the known outcomes can tell."""
    from scipy.stats import mannwhitneyu  # slow to import, and seldom needed

    for label, its in zip(classes, chances.T, strict=True):
        members = truth.isin([label]).to_numpy()
        if members.all() or not members.any():
            continue
        test = mannwhitneyu(its[members], its[~members], alternative="less")
        if test.pvalue < 1e-4 and test.statistic < 0.4 * members.sum() * (~members).sum():
            raise CfxError(
                "The model's probabilities contradict y_train. cfx reads them in the order "
                f"{listing(classes)}, and a single one as that of {classes[-1]!r}. Return them so, "
                "or number the outcomes in the model's order, and check the order of its columns."
            )


def blends_of(sample: pd.DataFrame, predictions: np.ndarray) -> pd.DataFrame:
    """Rows that mix the cells of one row in the commonest class and one outside it."""
    rng = np.random.default_rng(0)
    common = predictions == np.bincount(predictions).argmax()
    sides = (common, common if common.all() else ~common)
    first, second = (rng.choice(np.flatnonzero(side), PROBE_ROWS) for side in sides)
    share = rng.random(PROBE_ROWS)
    blends = {
        name: cells_of(column).take(np.where(rng.random(PROBE_ROWS) < share, first, second))
        for name, column in sample.items()
    }
    return frame_of(blends, sample.index[first])


def are_probabilities(output: np.ndarray) -> bool:
    """One a row must not all be 0 or 1, which would be classes."""
    if output.dtype.kind not in "fiub" or not ((output >= 0) & (output <= 1)).all():
        return False
    return output.ndim == 2 or bool((output % 1).any())


def are_class_scores(output: np.ndarray, y: pd.Series | None) -> bool:
    """Whether several numbers a row can be told from the outputs of several regressions."""
    return are_probabilities(output) or (
        y is not None and holds_classes(y) and y.nunique() == output.shape[1]
    )


def suit_classes(output: np.ndarray, y: pd.Series | None) -> bool:
    """Whether a network's one output a row is a probability or a logit of two classes."""
    if output.ndim == 2 or (y is not None and y.nunique() != 2):
        return False
    return are_probabilities(output) or (y is not None and output.min() < 0 < output.max())


def holds_classes(values: pd.Series) -> bool:
    values = values.dropna().infer_objects()
    if values.dtype.kind not in "fiu":
        return True
    return bool((values % 1 == 0).all()) and values.nunique() <= MAX_GUESSED_CLASSES


def guess_task(output: np.ndarray, y: pd.Series | None) -> str:
    discrete = holds_classes(pd.Series(output)) and (y is None or holds_classes(y))
    return "classification" if discrete or output.dtype.kind not in "fiu" else "regression"


def classes_shown(output: np.ndarray, y: pd.Series | None) -> list[Any]:
    known = [] if y is None else y.dropna().unique().tolist()
    if output.ndim == 2:
        return sorted(known) if len(known) == output.shape[1] else list(range(output.shape[1]))
    seen = pd.unique(output).tolist()
    if output.dtype.kind == "b" or (seen in ([0], [1]) and not known):
        seen = np.array([0, 1]).astype(output.dtype).tolist()
    classes = set(seen) | (set(known) if set(known) & set(seen) else set())
    return sorted(classes, key=lambda label: (str(type(label)), label))


def are_scores(output: np.ndarray) -> bool:
    """Whether a classifier's outputs are degrees of belief, and so cannot be its classes."""
    return are_probabilities(output) or (
        output.dtype.kind == "f"
        and bool((output % 1).any())
        and len(np.unique(output)) > min(MAX_GUESSED_CLASSES, len(output) / 2)
    )


def check_single_score(output: np.ndarray) -> None:
    """One number a row is a probability, or a logit whose sign gives the class."""
    if not are_probabilities(output) and not output.min() < 0 < output.max():
        raise CfxError(
            f"The model returns numbers from {output.min():.4g} to {output.max():.4g}, which do "
            "not say where one class ends. Return probabilities, or set task to 'regression'."
        )


def unlike_rows(first: np.ndarray, second: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Where two outputs for the same rows differ by more than rounding."""
    if first.dtype.kind != "f":
        return first != second
    unlike = np.abs(first - second) > ROUNDING_NOISE * np.abs(scale).max()
    return unlike.reshape(len(first), -1).any(axis=1)
