"""Who is declined, and whose decision turns on a protected column alone."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from cfx.blackbox.box import BlackBox, Outputs
from cfx.constraints.consequences import Consequences
from cfx.errors import CfxError
from cfx.problem.target import Target
from cfx.table.columns import columns_of
from cfx.table.frames import Decoder

ROWS_AT_ONCE = 20_000


def are_declined(box: BlackBox, rows: pd.DataFrame, target: Target) -> np.ndarray:
    """Nobody has yet met a target that is a move from their own prediction."""
    parts = []
    for start in range(0, len(rows), ROWS_AT_ONCE):
        part = rows.iloc[start : start + ROWS_AT_ONCE]
        try:
            predictions = box.predict(part)
        except CfxError as error:
            if not len(blanks := np.argwhere(part.isna())):
                raise
            row, column = part.index[blanks[0, 0]], part.columns[blanks[0, 1]]
            raise CfxError(
                f"An audit needs a decision for every row, and {column} is blank in row "
                f"{row}. {error}"
            ) from error
        goal = target.resolve(box, predictions[0])
        scores = None if target.probability is None else box.score(part)
        parts.append(~goal.judge(Outputs(predictions, scores)).met | target.is_move)
    return np.concatenate(parts)


def flips_with(
    j: int,
    formulas: Consequences,
    groups: pd.Categorical,
    rows: pd.DataFrame,
    box: BlackBox,
    target: Target,
) -> np.ndarray:
    """Whether a row's decision changes with another group's middle value of feature `j`."""
    schema, feature = formulas.schema, formulas.schema.features[j]
    declined, flipped = are_declined(box, rows, target), np.zeros(len(rows), bool)
    codes = feature.encode(columns_of(rows))
    for group in groups.categories:
        members = np.flatnonzero(
            (groups == group) & rows[feature.columns].notna().all(axis=1).to_numpy()
        )
        if not len(members):
            continue
        middle = members[np.argsort(codes[members], kind="stable")[len(members) // 2]]
        other = rows.copy()
        name: Hashable
        for name in feature.columns:
            other[name] = rows[name].iloc[np.full(len(rows), middle)].set_axis(rows.index)
        if formulas.effects:
            whole = formulas.completed(schema.encode(other), schema.encode(rows))
            other = Decoder(schema, columns_of(other)).decode(whole, np.arange(len(rows)))
        flipped |= (groups != group) & (are_declined(box, other, target) != declined)
    return flipped
