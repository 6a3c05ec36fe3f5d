"""XGBoost's estimators and boosters."""

import json
from collections.abc import Hashable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow

from cfx.blackbox.adapters.base import (
    Adapter,
    Coding,
    Converter,
    Method,
    as_categories,
    is_category,
)

LABEL_OBJECTIVES = ("binary:hinge", "multi:softmax")
RAW_OBJECTIVE = "binary:logitraw"  # under which `predict_proba` gives margins


class XGBoost(Adapter):
    @property
    def _is_booster(self) -> bool:
        return not hasattr(self.model, "get_booster")

    @cached_property
    def booster(self) -> Any:
        return self.model if self._is_booster else self.model.get_booster()

    @cached_property
    def objective(self) -> str:
        return json.loads(self.booster.save_config())["learner"]["objective"]["name"]

    @property
    def columns(self) -> list[str] | None:
        return self.booster.feature_names

    @property
    def width(self) -> int | None:
        return self.booster.num_features()

    @property
    def task(self) -> str | None:
        classifies = self._is_booster and self.objective.startswith(("binary:", "multi:"))
        return "classification" if classifies else super().task or "regression"

    @property
    def probabilities(self) -> Method | None:
        return None if self.objective in (RAW_OBJECTIVE, "binary:hinge") else super().probabilities

    @property
    def decision_values(self) -> Method | None:
        raw = not self._is_booster and self.objective == RAW_OBJECTIVE
        return partial(self.model.predict, output_margin=True) if raw else None

    @property
    def predict(self) -> Method:
        return self._predict_by_booster if self._is_booster else self.model.predict

    def _predict_by_booster(self, rows: Any) -> Any:
        from xgboost import DMatrix

        # The columns are in the booster's order already, and an array has no names to check.
        output = self.booster.predict(
            DMatrix(rows, enable_categorical=True), validate_features=False
        )
        return output.astype(int) if self.objective in LABEL_OBJECTIVES else output

    def codings(self, columns: Sequence[Hashable]) -> dict[Hashable, Coding]:
        kinds = zip(columns, self.booster.feature_types or (), strict=False)
        positions = {name: j for j, (name, kind) in enumerate(kinds) if kind == "c"}
        stored: list[Any] = []
        if positions and hasattr(self.booster, "get_categories"):  # from XGBoost 3.1
            categories = self.booster.get_categories(export_to_arrow=True)
            stored = [] if categories.empty() else categories.to_arrow()
        return {
            name: Coding(_levels(stored[j][1]) if stored else ()) for name, j in positions.items()
        }

    def unfitted(self) -> tuple[Any, dict[str, Any]]:
        model, options = super().unfitted()
        if best := self.booster.attr("best_iteration"):
            model.set_params(n_estimators=int(best) + 1, early_stopping_rounds=None, callbacks=None)
        return model, options

    def converter(self, table: pd.DataFrame) -> Converter | None:
        """A model that kept no levels goes by codes, which pandas gives in sorted order."""
        return as_categories({
            name: coding.levels or sorted(table[name].dropna().unique())
            for name, coding in self.codings(list(table)).items()
            if not is_category(table[name]) and (coding.levels or table[name].dtype.kind == "O")
        })  # fmt: skip


def _levels(stored: Any) -> list[Any]:
    """None of them if any is not ASCII, since XGBoost then cuts their bytes at the wrong places."""
    if stored is None:
        return []
    is_text = pyarrow.types.is_string(stored.type) or pyarrow.types.is_large_string(stored.type)
    damaged = is_text and not all(map(bytes.isascii, stored.cast(pyarrow.binary()).to_pylist()))
    return [] if damaged else stored.to_pylist()


def load_file(path: Path) -> Any:
    """An estimator's file comes back as an estimator, which keeps to its best iteration."""
    import xgboost

    booster = xgboost.Booster(model_file=path)
    kind = json.loads(booster.attr("scikit_learn") or "{}").get("_estimator_type")
    if kind not in ("classifier", "regressor"):
        return booster
    estimator = xgboost.XGBClassifier() if kind == "classifier" else xgboost.XGBRegressor()
    estimator.load_model(path)
    return estimator.set_params(enable_categorical=True)
