"""The fields of the what-if page."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from cfx.constraints.declared import Constraints
from cfx.constraints.rules import further_columns
from cfx.engine.batch import Batch
from cfx.files.values import json_value
from cfx.meaning.flags import endings, one_hot_blocks
from cfx.result.wording import NO_LEVEL, Wording
from cfx.service.requests import level_in_json
from cfx.table.labels import spoken
from cfx.table.spread import rounded_ends


def model_columns(batch: Batch, words: Wording) -> Iterator[dict[str, Any]]:
    schema, limits = batch.training.schema, batch.limits
    owners = {name: j for j, feature in enumerate(schema.features) for name in feature.columns}
    effects = limits.consequences.effects if limits.consequences else []
    for name, dtype in schema.dtypes.items():
        if (j := owners.get(name)) is None:
            yield plain_column(name, dtype.kind in "fiu", words)
            continue
        feature = schema.features[j]
        levels = feature.levels if len(feature.columns) == 1 else []
        levels = levels or _bands(batch.training.rows[:, j], words.levels(name), feature.kind)
        codes = [*feature.special_codes, *limits.guessed_codes(j)]
        yield plain_column(name, not levels, words) | {
            "levels": [[level_in_json(its), words.value(name, spoken(its))] for its in levels],
            "fixed": not (limits.free[j] or j in limits.clocks),
            "timed": j in limits.clocks,
            "follows": j in effects and j not in limits.clocks,
            "by_formula": j in limits.formula_effects and j not in limits.clocks,
            "whole": feature.kind == "whole",
            "range": None if feature.levels or levels else rounded_ends(feature)[:2],
            "codes": [its for its in codes if abs(its) < float("inf")],
            "meanings": words.levels(name),
        }


def _bands(column: np.ndarray, meanings: dict[str, str], kind: str) -> list[int]:
    """The values of a whole number, if the labels name every one of them."""
    if not meanings or kind != "whole":
        return []
    values = np.unique(column[~np.isnan(column)])
    return list(map(int, values)) if all(spoken(its) in meanings for its in values) else []


def plain_column(name: Hashable, is_number: bool, words: Wording) -> dict[str, Any]:
    """One that the page sends along, and no advice changes."""
    named = {"name": str(name), "label": words.feature(name), "unit": words.unit(name)}
    return named | {"number": is_number, "levels": [], "fixed": True}


def rule_columns(
    batch: Batch, constraints: Constraints, examples: pd.DataFrame | None
) -> dict[Hashable, bool]:
    """The further columns that the rules may read, and whether each holds numbers."""
    schema, found = batch.training.schema, dict[Hashable, bool]()
    for rule in constraints.rules or ():
        if not callable(rule):
            found |= further_columns(rule, schema)
        elif examples is not None:
            found |= {
                n: its.kind in "fiu" for n, its in examples.dtypes.items() if n not in schema.dtypes
            }
    return found


def blocks(batch: Batch, words: Wording) -> Iterator[dict[str, Any]]:
    """Columns that encode one category, stated or plain to see, with each level's values."""
    schema, rows = batch.training.schema, batch.training.rows
    stated = [its.columns for its in schema.features if len(its.columns) > 1]
    seen = [[schema.names[j] for j in its] for its in one_hot_blocks(schema, rows)]
    for columns in (*stated, *seen):
        patterns = batch.training.table[columns].dropna().drop_duplicates()
        patterns = patterns.sort_values(columns, ascending=False)
        names, short = list(map(str, columns)), endings(columns)
        texts = [
            short[i] if words.feature(n) == n else words.feature(n) for i, n in enumerate(names)
        ]
        yield {
            "label": names[0].removesuffix(short[0]).rstrip("_=:.[ ") or " / ".join(names),
            "columns": names,
            "levels": [
                [list(map(json_value, its)), texts[its.index(1)] if 1 in its else NO_LEVEL]
                for its in map(list, patterns.itertuples(index=False))
            ],
        }
