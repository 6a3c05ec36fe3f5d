"""Scores of rows that take each factor from one of several real rows.

A factor is a feature, or a carried column: a date or a postcode can count against a person too.
"""

from collections.abc import Hashable
from typing import Protocol

import numpy as np
import pandas as pd

from cfx.blackbox.box import BlackBox
from cfx.blackbox.forms.form import Form
from cfx.reasoning.scale import Scale
from cfx.table.columns import columns_of, frame_of
from cfx.table.labels import holds_containers
from cfx.table.schema import Schema

INPUTS_AT_ONCE = 500_000

Factors = dict[Hashable, list[Hashable]]  # each one's columns


def factors_of(schema: Schema, box: BlackBox | None) -> Factors:
    """With the model itself, also what no form reads. The index comes last, and has no column."""
    factors: Factors = {feature.name: feature.columns for feature in schema.features}
    if box:
        factors |= {name: [name] for name in schema.carried}
        factors |= {"the row's index": []} if box.reads_index else {}
    return factors


def fingerprints(rows: pd.DataFrame, factors: Factors) -> np.ndarray:
    """Rows by factors. Cells that differ have different numbers."""
    prints = np.zeros((len(rows), len(factors)), np.uint64)
    for j, names in enumerate(factors.values()):
        for column in [rows[name] for name in names] or [rows.index.to_series()]:
            cells = column.map(repr) if holds_containers(column) else column
            hashes = pd.util.hash_pandas_object(cells, index=False).to_numpy()
            prints[:, j] = prints[:, j] * np.uint64(3) + hashes
    return prints


class Mixer(Protocol):
    def __call__(self, sources: np.ndarray, owners: np.ndarray) -> np.ndarray:
        """`sources` has a real row for each factor of each mix, and `owners` one for its label."""


class OnTheModel:
    def __init__(self, box: BlackBox, scale: Scale, factors: Factors, rows: pd.DataFrame) -> None:
        self._box, self._scale = box, scale
        self._cells, self._labels = columns_of(rows), rows.index
        self._factor_of = {name: j for j, names in enumerate(factors.values()) for name in names}

    def __call__(self, sources: np.ndarray, owners: np.ndarray) -> np.ndarray:
        mixed = {
            name: its.take(sources[:, self._factor_of[name]]) for name, its in self._cells.items()
        }
        rows = frame_of(
            mixed, self._labels.take(sources[:, -1] if self._box.reads_index else owners)
        )
        return self._scale.of_outputs(self._box.ask(rows))


class OnTheForm:
    """Far quicker. Each of a form's inputs comes from one feature, so the inputs mix as well."""

    def __init__(self, form: Form, scale: Scale, *inputs: np.ndarray) -> None:
        self._form, self._scale, joined = form, scale, np.vstack(inputs)
        features = form.features_of_inputs(joined.shape[1])
        starts = np.flatnonzero(np.diff(features, prepend=-1))
        blocks = map(np.ascontiguousarray, np.split(joined, starts[1:], axis=1))
        self._blocks = list(zip(features[starts].tolist(), blocks, strict=True))
        self._rows_at_once = max(INPUTS_AT_ONCE // joined.shape[1], 1)

    def __call__(self, sources: np.ndarray, owners: np.ndarray) -> np.ndarray:
        sums = []
        for start in range(0, len(sources), self._rows_at_once):
            some = sources[start : start + self._rows_at_once]
            mixed = np.hstack([block.take(some[:, j], axis=0) for j, block in self._blocks])
            sums.append(self._form.sums_at(mixed))
        return self._scale.of_sums(self._form.link, np.vstack(sums))
