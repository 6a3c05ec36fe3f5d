"""Made-up rows for the what-if page, so that it shows no real person."""

import numpy as np
import pandas as pd

from cfx.engine.batch import Batch
from cfx.engine.setup import Setup
from cfx.meaning.flags import one_hot_blocks
from cfx.table.columns import columns_of
from cfx.table.frames import Decoder, conform
from cfx.table.grid import usual_values
from cfx.table.kinds import holds_text

EXAMPLES, DRAWN = 20, 200


def made_up(setup: Setup, batch: Batch) -> pd.DataFrame:
    """Each feature is drawn on its own, at round values. The most plausible rows come first."""
    training, consequences = batch.training, batch.limits.consequences
    schema, rng = training.schema, np.random.default_rng(0)
    rows = np.empty((DRAWN, len(schema)))
    for j, feature in enumerate(schema.features):
        column = training.rows[:, j]
        filled = column[column >= 0] if feature.levels else column[~np.isnan(column)]
        drawn = rng.choice(filled if len(filled) else [feature.low], DRAWN)
        rows[:, j] = drawn if feature.levels else usual_values(feature, drawn)
    for block in one_hot_blocks(schema, training.rows):
        rows[:, block] = np.nan_to_num(rng.choice(training.rows[:, block], DRAWN)).clip(0)
    rows = consequences.worked_out(rows) if consequences else rows
    rows = np.unique(rows[~training.are_records(rows)], axis=0)
    rows = rng.permutation(rows)
    rows = rows[np.argsort(~training.inliers(rows), kind="stable")][:EXAMPLES]
    template = training.table.iloc[:1]
    frame = Decoder(schema, columns_of(conform(template, schema, "the training rows"))).decode(
        rows, np.zeros(len(rows), int)
    )
    for name in schema.carried:
        frame[name] = _stand_in(setup.X[name])
    return frame


def _stand_in(column: pd.Series) -> object:
    """For an ID, a date or free text: a value that says nothing, of a type that a model takes."""
    if column.dtype.kind == "M":
        return pd.Timestamp(column.max().year, 1, 1, tz=column.dt.tz)
    if column.dtype.kind in "fiu":
        return 0
    return "example" if holds_text(column) else None
