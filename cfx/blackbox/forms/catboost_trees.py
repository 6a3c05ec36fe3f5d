"""CatBoost's symmetric trees.

A test of categories compares a statistic of a few inputs with a border. The model itself is asked
which way each combination of those inputs goes, and the test becomes a small tree of plain ones.
"""

import json
import math
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cfx.blackbox.adapters import CatBoost
from cfx.blackbox.adapters.base import as_numbers
from cfx.blackbox.forms.ensemble import LEAF, Ensemble, Fork, Tree, grown_tree, in_double_precision
from cfx.blackbox.forms.link import Link, class_link
from cfx.blackbox.forms.origins import Origin
from cfx.blackbox.forms.trust import Unreadable

LOG_LOSSES = ("Poisson", "Tweedie")
MOST_LEAVES = 300_000  # once the tests of combinations are written out

# An input and a border of it, which has a lower and a higher side; or a category and None.
Variable = tuple[int, float | None]


class Test(NamedTuple):
    variables: tuple[Variable, ...]
    passes: np.ndarray  # an axis for each variable


def read(adapter: CatBoost, origins: list[Origin]) -> Ensemble:
    model = adapter.model
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise Unreadable("cfx does not read CatBoost's text and embedding features")
    levels = {j: origins[j].levels for j in model.get_cat_feature_indices()}
    if not all(levels.values()):
        raise Unreadable("its categories must be features of their own that no step has changed")
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(f"{folder}/model.json", format="json")
        content = json.loads(Path(folder, "model.json").read_bytes())
    if "oblivious_trees" not in content:
        raise Unreadable("of CatBoost's trees, cfx reads the symmetric ones, which are its default")
    scale, offsets = content["scale_and_bias"]
    trees = _Trees(model, content, levels).all(scale)
    loss = content["model_info"].get("params", {}).get("loss_function", {}).get("type")
    link = _link(adapter, loss, np.zeros(trees[0].values.shape[1]) + (offsets or 0))
    encode = partial(_with_codes, levels) if levels else as_numbers
    return Ensemble(encode, origins, link, trees, takes_new_levels=not levels)


def _link(adapter: CatBoost, loss: str, offsets: np.ndarray) -> Link:
    if adapter.task != "classification":  # only the regressor's `predict` undoes a logarithm
        undoes = loss in LOG_LOSSES and hasattr(adapter.model, "score")
        return Link("exponential" if undoes else "identity", offsets)
    threshold = adapter.model.get_probability_threshold() if adapter.probabilities else 0.5
    name = "logistic" if loss == "MultiClassOneVsAll" else class_link(len(offsets))
    return Link(name, offsets, cutoff=None if threshold == 0.5 else (1, threshold))


def _with_codes(levels: dict[int, tuple[Any, ...]], rows: Any) -> np.ndarray:
    columns = enumerate(column for _, column in pd.DataFrame(rows).items())
    return np.column_stack([
        pd.Index(levels[j]).get_indexer(its.astype(object)) if j in levels else as_numbers(its)
        for j, its in columns
    ]).astype(float)  # fmt: skip


class _Trees:
    def __init__(
        self, model: Any, content: dict[str, Any], levels: dict[int, tuple[Any, ...]]
    ) -> None:
        self._model, self._levels, self._trees = model, levels, content["oblivious_trees"]
        info = content["features_info"]
        numbers, categories = (
            info.get("float_features") or [],
            info.get("categorical_features") or [],
        )
        self._blank_left = np.ones(len(numbers) + len(categories), bool)
        for its in numbers:
            self._blank_left[its["flat_feature_index"]] = its["nan_value_treatment"] != "AsTrue"

        def variable(element: dict[str, Any]) -> Variable:
            if "cat_feature_index" in element:
                return categories[element["cat_feature_index"]]["flat_feature_index"], None
            border = float(np.float32(element["border"]))
            return numbers[element["float_feature_index"]]["flat_feature_index"], border

        # Splits are numbered through the numbers' borders, the one-hot levels, and the statistics'.
        first = sum(
            len(its.get("borders") or its.get("values") or ()) for its in numbers + categories
        )
        statistics = [its["elements"] for its in info.get("ctrs") or () for _ in its["borders"]]

        def variables(split: dict[str, Any]) -> tuple[Variable, ...]:
            is_statistic = split["split_type"] == "OnlineCtr"
            elements = statistics[split["split_index"] - first] if is_statistic else [split]
            return tuple(dict.fromkeys(map(variable, elements)))

        self._variables = [list(map(variables, its["splits"] or ())) for its in self._trees]

    def _size(self, variable: Variable) -> int:
        return len(self._levels[variable[0]]) if variable[1] is None else 2

    def all(self, scale: float) -> list[Tree]:
        pairs = zip(self._trees, self._variables, strict=True)
        leaves = [
            scale * np.reshape(its["leaf_values"], (2 ** len(tests), -1)) for its, tests in pairs
        ]
        if not self._levels:
            return list(map(self._of_numbers, self._variables, leaves))
        if sum(map(self._most_leaves, self._variables)) > MOST_LEAVES:
            raise Unreadable(
                "its trees test too many combinations of categories; with "
                "max_ctr_complexity=1 they test none"
            )
        return list(map(self._written_out, self._tests(), leaves))

    def _most_leaves(self, tests: list[tuple[Variable, ...]]) -> int:
        joint = {its for variables in tests if len(variables) > 1 for its in variables}
        alone = [variables for variables in tests if not joint >= set(variables)]
        return math.prod(map(self._size, joint)) * 2 ** len(alone)

    def _of_numbers(self, tests: list[Any], leaves: np.ndarray) -> Tree:
        """Each level has one test, and the first test sets the lowest bit of the leaf's number."""
        columns, borders = map(
            np.array, zip(*(its[0] for its in tests[::-1]), (0, 0.0), strict=True)
        )
        level = np.repeat(np.arange(len(tests) + 1), 2 ** np.arange(len(tests) + 1))
        left = np.where(level < len(tests), 2 * np.arange(len(level)) + 1, LEAF)
        column, values = columns[level], np.pad(leaves, ((len(leaves) - 1, 0), (0, 0)))
        return Tree(
            left,
            left + 1,
            column,
            in_double_precision(borders)[level],
            self._blank_left[column],
            values,
        )

    def _tests(self) -> list[list[Test]]:
        asked = defaultdict[tuple[Variable, ...], list[tuple[int, int]]](list)
        for tree, tests in enumerate(self._variables):
            for bit, variables in enumerate(tests):
                asked[variables].append((tree, bit))
        found: dict[tuple[int, int], Test] = {}
        for variables, places in asked.items():
            shape = list(map(self._size, variables))
            if variables[0][1] is not None and len(variables) == 1:
                found |= dict.fromkeys(places, Test(variables, np.array([False, True])))
                continue
            leaves = self._model.calc_leaf_indexes(self._combinations(variables), thread_count=1)
            for tree, bit in places:
                found[tree, bit] = Test(
                    variables, (leaves[:, tree] >> bit & 1).astype(bool).reshape(shape)
                )
        return [
            [found[tree, bit] for bit in range(len(its))]
            for tree, its in enumerate(self._variables)
        ]

    def _combinations(self, variables: tuple[Variable, ...]) -> pd.DataFrame:
        """Of two borders of one number, no row has the sides that contradict each other."""
        grid = np.indices(list(map(self._size, variables))).reshape(len(variables), -1)
        columns: dict[int, Any] = {
            j: np.full(grid.shape[1], self._levels[j][0], object)
            if j in self._levels
            else np.full(grid.shape[1], -np.inf)
            for j in range(len(self._blank_left))
        }
        for (j, border), sides in zip(variables, grid, strict=True):
            if border is None:
                columns[j] = np.array(self._levels[j], object)[sides]
            else:
                above = np.nextafter(np.float32(border), np.float32(np.inf))
                columns[j] = np.maximum(columns[j], np.where(sides, above, -np.inf))
        for j in self._levels:  # as the adapter hands them over
            columns[j] = np.array(
                [int(v) if isinstance(v, float) else v for v in columns[j]], object
            )
        return pd.DataFrame(columns).set_axis(self._model.feature_names_, axis=1)

    def _written_out(self, tests: list[Test], leaves: np.ndarray) -> Tree:
        def expand(state: tuple[int, int, dict[Variable, np.ndarray]]) -> Any:
            """A state has the next test, the leaf's bits so far, and the sides that are left."""
            bit, leaf, left = state
            for variables, passes in tests[bit:]:
                for axis, variable in enumerate(variables):
                    passes = passes.take(left[variable], axis) if variable in left else passes
                if passes.any() != passes.all():
                    return self._fork(variables, passes, (bit, leaf, left))
                bit, leaf = bit + 1, leaf | int(passes.flat[0]) << bit
            return leaves[leaf]

        return grown_tree((0, 0, {}), expand)

    def _fork(self, variables: tuple[Variable, ...], passes: np.ndarray, state: Any) -> Fork:
        """On the first variable that matters: the sides that act like its first one go left."""
        for axis, variable in enumerate(variables):  # noqa: B007
            by_side = np.moveaxis(passes, axis, 0).reshape(passes.shape[axis], -1)
            if not (alike := (by_side == by_side[0]).all(axis=1)).all():
                break
        (j, border), (bit, leaf, left) = variable, state
        sides = left.get(variable, np.arange(len(alike)))
        test = (
            sides[alike].astype(float)
            if border is None
            else float(in_double_precision(np.array(border)))
        )
        halves = ((bit, leaf, left | {variable: sides[its]}) for its in (alike, ~alike))
        return Fork(j, test, self._blank_left[j], *halves)
