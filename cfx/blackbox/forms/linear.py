"""A linear model as a small tree for each feature, plus slopes, so that one search serves both."""

from dataclasses import dataclass

import numpy as np

from cfx.blackbox.forms.ensemble import LEAF
from cfx.blackbox.forms.nodes import NODE, Forest, as_words
from cfx.blackbox.forms.tracing import Tracer
from cfx.table.schema import Schema

STRAIGHT_WITHIN = 1e-6  # of the effect's size; single precision bends a line less


@dataclass(frozen=True)
class Linear:
    """Feature j's tree has leaf j for "stays", which is worth 0 until a query fills it in."""

    coefficients: np.ndarray
    owners: np.ndarray
    slopes: np.ndarray  # features by outputs
    moved_leaves: np.ndarray  # for each feature, the first leaf for "moves"
    tabulated: dict[int, np.ndarray]  # numbers whose effect is curved, and where it is known

    def own_effects(self, inputs: np.ndarray) -> np.ndarray:
        """Of queries' features as they are; the last entry is that of the carried columns."""
        effects = np.zeros((len(inputs), len(self.slopes) + 1, self.coefficients.shape[1]))
        np.add.at(
            effects.swapaxes(0, 1), self.owners, inputs.T[:, :, None] * self.coefficients[:, None]
        )
        return effects


def as_trees(
    coefficients: np.ndarray, schema: Schema, tracer: Tracer
) -> tuple[Forest, np.ndarray, Linear]:
    builder = _Builder(len(schema), coefficients.shape[1])
    slopes, tabulated, moved_leaves = np.zeros((len(schema), coefficients.shape[1])), {}, []
    for j, probes in enumerate(tracer.probes):
        columns = np.flatnonzero(tracer.owners == j)
        effects = tracer.landings[: len(probes), columns] @ coefficients[columns]
        if not schema.categorical[j]:
            inner = np.isin(probes, tracer.inner[j])
            ends = np.flatnonzero(inner)[[0, -1]]
            slope = (effects[ends[1]] - effects[ends[0]]) / (np.ptp(probes[ends]) or 1)
            level = effects[ends[0]] - slope * probes[ends[0]]
            size = np.abs(effects) + np.abs(effects[inner]).max()
            if (np.abs(level + np.outer(probes, slope) - effects) <= STRAIGHT_WITHIN * size).all():
                slopes[j], probes, effects = slope, probes[:1], level[None]
            else:
                probes, effects = probes[inner], effects[inner]
                tabulated[j] = probes
        moved_leaves.append(len(builder.values))
        builder.add_feature(j, schema.categorical[j], probes, effects)
    linear = Linear(coefficients, tracer.owners, slopes, np.array(moved_leaves), tabulated)
    return builder.forest(), np.array(builder.values), linear


class _Builder:
    def __init__(self, features: int, outputs: int) -> None:
        self.nodes, self.roots = list[dict[str, float]](), list[int]()
        self.cuts, self.words = list[float](), list[int]()
        self.values = list(np.zeros((features, outputs)))

    def add_feature(
        self, j: int, categorical: bool, values: np.ndarray, effects: np.ndarray
    ) -> None:
        def test(left_of: int | None, left: int, right: int) -> int:
            """Values before position `left_of` go left. If that is None, only the query's own."""
            first = len(self.words if categorical else self.cuts)
            if categorical:
                self.words += as_words(np.arange(len(values)) < (left_of or 0)).tolist()
            elif left_of:
                self.cuts.append((values[left_of - 1] + values[left_of]) / 2)
            return self._add(
                left=left, right=right, first=first, feature=j, categorical=categorical,
                cut_count=bool(left_of), low_left=bool(left_of), threshold=np.inf, blank_left=True,
            )  # fmt: skip

        def subtree(start: int, end: int) -> int:
            if end - start == 1:
                self.values.append(effects[start])
                return self._add(left=LEAF, right=len(self.values) - 1)
            middle = (start + end) // 2
            return test(middle, subtree(start, middle), subtree(middle, end))

        self.roots.append(test(None, self._add(left=LEAF, right=j), subtree(0, len(values))))

    def _add(self, **fields: float) -> int:
        self.nodes.append(fields)
        return len(self.nodes) - 1

    def forest(self) -> Forest:
        nodes = np.array(
            [tuple(its.get(name, 0) for name in NODE.names or ()) for its in self.nodes], NODE
        )
        words = np.array(self.words, np.int64)
        return Forest(
            nodes,
            np.array(self.roots),
            np.array(self.cuts, float),
            words,
            np.zeros(1, int),
            np.empty(0),
        )
