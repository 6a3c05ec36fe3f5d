"""For a model that fails on mixes of two rows: what each feature loses the query, on its own."""

from collections.abc import Sequence

import numpy as np

from cfx.engine.batch import Batch
from cfx.reasoning.scale import Scale
from cfx.table.distance import differs

DONORS = 8


def swapped_values(batch: Batch, i: int, references: np.ndarray, scale: Scale) -> np.ndarray:
    """For each feature, the query's score less its mean with a few reference rows' values.

    The batch's formulas follow each swap, and a swap on which the model fails is left out.
    """
    x, limits = batch.decoder.matrix[i], batch.limits
    donors = references[np.linspace(0, len(references) - 1, DONORS).round().astype(int)]
    usable = ~np.isnan(donors) & ~(limits.schema.categorical & (donors < 0))
    usable[:, limits.formula_effects] = False
    donor, j = np.nonzero(usable & differs(donors, x))
    rows = np.tile(x, (1 + len(j), 1))
    rows[1 + np.arange(len(j)), j] = donors[donor, j]

    def score(some: Sequence[int]) -> np.ndarray:
        return scale.of_outputs(batch.ask(rows[list(some)], np.full(len(some), i), on_form=False))

    scores, gains = np.full(len(rows), np.nan), np.where(usable, 0.0, np.nan)
    for some, its in batch.box.in_pieces(score, range(len(rows)))[0]:
        scores[list(some)] = its
    gains[donor, j] = scores[0] - scores[1:]
    return np.nansum(gains, axis=0) / np.maximum((~np.isnan(gains)).sum(axis=0), 1)
