"""A model in the table's own features: a sum of trees and one other part, and then a link."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cfx.blackbox.box import Outputs
from cfx.blackbox.forms.ensemble import SINGLE_PRECISION
from cfx.blackbox.forms.link import Link
from cfx.blackbox.forms.network import Network
from cfx.blackbox.forms.nodes import Forest, depth_of
from cfx.blackbox.forms.part import add_scores
from cfx.blackbox.forms.ranks import Ranked, ranked
from cfx.blackbox.forms.scoring import sums_of
from cfx.table.distance import as_rows
from cfx.table.schema import NEW_LEVEL

OFF_GRAIN = 1e-6  # of a grain


@dataclass(frozen=True, eq=False)
class Form:
    encode: Callable[[pd.DataFrame], np.ndarray]  # from queries to their `inputs`
    link: Link
    forest: Forest
    values: np.ndarray  # leaves by outputs
    part: Network | None
    matters: np.ndarray  # which features the model ever looks at
    low: np.ndarray  # between these, it is known what a changed value does
    high: np.ndarray
    grains: np.ndarray  # of the features whose other values are not known; 0 for the rest
    known_levels_only: np.ndarray  # the categories in which a new level has an unknown effect
    precision: float  # of the model's own arithmetic
    size: float  # the most that the terms of a raw score add up to, within the training range
    growth: np.ndarray  # what each feature adds to that, for each unit of its value
    reads_only_features: bool  # and no carried column
    restated: dict[Any, Any] = field(default_factory=dict)  # the solver's, a few for each class

    @cached_property
    def depth(self) -> int:
        return depth_of(self.forest)

    @cached_property
    def most_branches(self) -> int:
        """That can wait at once, in a walk of one tree."""
        return (self.depth + 1) * (int(self.forest.nodes["cut_count"].max(initial=0)) + 2)

    @cached_property
    def _trees(self) -> Ranked:
        return ranked(self.forest, self.values)

    @property
    def is_blurred(self) -> bool:
        """Whether rounding leaves a band of rows along its line that may fall either way."""
        return self.part is not None and self.precision >= SINGLE_PRECISION

    def covers(self, rows: np.ndarray, changed: np.ndarray) -> bool:
        if not self.reaches(rows, changed):
            return False
        return not self.grains.any() or self.on_grain(np.nonzero(changed)[1], rows[changed])

    def reaches(self, rows: np.ndarray, changed: np.ndarray) -> bool:
        """Like `covers`, but a value may lie between two that were tabulated."""
        cells = np.flatnonzero(changed)
        values, features = rows.take(cells), cells % rows.shape[1]
        inside = ((self.low[features] <= values) & (values <= self.high[features])).all()
        return bool(inside) and not self.has_unknown_levels(rows)

    def has_unknown_levels(self, rows: np.ndarray) -> bool:
        features = self.known_levels_only
        return bool(len(features) and (rows[:, features] == NEW_LEVEL).any())

    def on_grain(self, features: Any, values: np.ndarray) -> bool:
        """Whether each value is one that was tabulated, if its feature was."""
        grains = np.broadcast_to(self.grains[features], values.shape)
        values, grains = values[grains > 0], grains[grains > 0]
        nearest = np.round(values / grains) * grains
        same = (np.abs(values - nearest) <= OFF_GRAIN * grains) | (values == np.float32(nearest))
        return bool(same.all())

    def inputs_of(self, queries: pd.DataFrame) -> np.ndarray:
        return as_rows(self.encode(queries))

    def features_of_inputs(self, width: int) -> np.ndarray:
        """The feature behind each input, or 0 for one that is not read."""
        features, tests = np.zeros(width, int), self._trees.tests.nodes
        if self.part is not None:
            effects = np.arange(self.part.effects.slopes.size)
            features[effects] = effects // self.part.effects.slopes.shape[1]
        features[tests["column"]] = tests["feature"]
        return features

    def sums_at(self, inputs: np.ndarray) -> np.ndarray:
        """For rows that are given as their inputs."""
        shape = len(inputs), len(self.matters)
        return self._sums(inputs, np.zeros(shape), np.zeros(shape, bool), np.arange(len(inputs)))

    def outputs_alone(self, rows: np.ndarray) -> Outputs:
        """For rows that it `covers` in every cell, none a blank. It then needs no inputs."""
        owners = np.zeros(len(rows), int)
        return self.outputs(self._no_inputs, rows, np.ones(rows.shape, bool), owners)

    @cached_property
    def _no_inputs(self) -> np.ndarray:
        effects = (len(self.matters) + 1) * self.part.effects.slopes.shape[1] if self.part else 0
        return np.zeros((1, max(effects, self.forest.nodes["column"].max(initial=0) + 1)))

    def outputs(
        self, inputs: np.ndarray, rows: np.ndarray, changed: np.ndarray, owners: np.ndarray
    ) -> Outputs:
        """For rows that differ, where `changed` says, from the queries with these `inputs`."""
        return self.link.outputs(self._sums(inputs, rows, changed, owners))

    def _sums(
        self, inputs: np.ndarray, rows: np.ndarray, changed: np.ndarray, owners: np.ndarray
    ) -> np.ndarray:
        if len(self.forest.roots):
            sums = sums_of(
                self._trees, inputs, as_rows(rows), np.ascontiguousarray(changed), owners
            )
        else:
            sums = np.zeros((len(rows), self.values.shape[1]))
        if self.part is not None:
            add_scores(self.part, inputs, as_rows(np.where(changed, rows, np.nan)), owners, sums)
        return sums
