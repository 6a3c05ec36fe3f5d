"""LightGBM's estimators and boosters. Both go by position, and never check a frame's names."""

from collections.abc import Hashable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from cfx.blackbox.adapters.base import (
    Adapter,
    Coding,
    Converter,
    Method,
    as_categories,
    is_category,
    unless_numbered,
)

CLASS_OBJECTIVES = ("binary", "multiclass", "multiclassova")
EARLY_STOPPING = (
    "early_stopping_round",
    "early_stopping_rounds",
    "early_stopping",
    "n_iter_no_change",
)
ROUND_COUNTS = ("n_estimators", "num_iterations", "num_boost_round", "num_trees", "num_rounds")


class LightGBM(Adapter):
    @property
    def _is_booster(self) -> bool:
        return hasattr(self.model, "dump_model")

    @cached_property
    def booster(self) -> Any:
        return self.model if self._is_booster else self.model.booster_

    @cached_property
    def _header(self) -> dict[str, str]:
        """From its text form, since its JSON breaks on names with tabs or backslashes."""
        lines = self.booster.model_to_string(num_iteration=1).partition("\n\n")[0].split("\n")
        return dict(line.split("=", 1) for line in lines if "=" in line)

    @property
    def objective(self) -> str:
        return self._header.get("objective", "custom").split()[0]

    @property
    def takes_roots(self) -> bool:
        return "sqrt" in self._header.get("objective", "").split()

    @property
    def columns(self) -> list[str] | None:
        return unless_numbered(self.booster.feature_name(), "Column_")

    @property
    def width(self) -> int | None:
        return self.booster.num_feature()

    @property
    def task(self) -> str | None:
        classifies = self._is_booster and self.objective in CLASS_OBJECTIVES
        return "classification" if classifies else super().task or "regression"

    @property
    def _gives_raw_scores(self) -> bool:
        """With a loss of the user's own, a classifier's `predict` gives logits, and a warning."""
        return bool(self.classes) and callable(self.model.objective_)

    @property
    def probabilities(self) -> Method | None:
        return None if self._gives_raw_scores else super().probabilities

    @property
    def decision_values(self) -> Method | None:
        if self._gives_raw_scores:
            return partial(self.model.predict, raw_score=True)
        # One-against-all outputs do not add up to 1, so they are no class probabilities.
        separate = self._is_booster and self.objective == "multiclassova"
        return self.model.predict if separate else None

    @property
    def predict(self) -> Method:
        return self._top_class if self.decision_values else self.model.predict

    def _top_class(self, rows: Any) -> np.ndarray:
        assert self.decision_values is not None
        scores = self.decision_values(rows)
        positions = scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(int)
        return self.model.classes_[positions] if self.classes else positions

    @property
    def _categorical(self) -> list[int]:
        infos = self._header["feature_infos"].split()  # such as [0:199], none, or codes as -1:0:1
        return [j for j, info in enumerate(infos) if info != "none" and not info.startswith("[")]

    def codings(self, columns: Sequence[Hashable]) -> dict[Hashable, Coding]:
        names = [columns[j] for j in self._categorical if j < len(columns)]
        stored = self.booster.pandas_categorical or []
        levels = stored if len(stored) == len(names) else [()] * len(names)
        return dict(zip(names, map(Coding, levels), strict=True))

    def converter(self, table: pd.DataFrame) -> Converter | None:
        """It keeps the levels of its category columns in order, but not those columns' names."""
        waiting = list(self.booster.pandas_categorical or ())
        worded = [column.dtype.kind == "O" for _, column in table.items()]
        levels = {}
        for j, (name, column) in enumerate(table.items()):
            spare = len(waiting) > sum(worded[j:])
            coded = spare and j in self._categorical and column.isin(waiting[0]).any()
            if waiting and (worded[j] or coded):
                levels[name] = waiting.pop(0)
        return as_categories({n: its for n, its in levels.items() if not is_category(table[n])})

    def unfitted(self) -> tuple[Any, dict[str, Any]]:
        model = clone(self.model)
        stopping = [name for name in EARLY_STOPPING if name in model.get_params()]
        model.set_params(**dict.fromkeys(stopping, 0))
        if rounds := self.booster.best_iteration:
            names = [name for name in ROUND_COUNTS if name in model.get_params()]
            model.set_params(**dict.fromkeys(names, rounds))
        return model, {"categorical_feature": self._categorical or "auto"}


def load_file(path: Path) -> Any:
    import lightgbm

    return lightgbm.Booster(model_file=path)
