"""CatBoost's estimators, and its general model class."""

import json
from collections.abc import Hashable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from cfx.blackbox.adapters.base import Adapter, Coding, Converter, Method, unless_numbered

CLASS_LOSSES = ("Logloss", "CrossEntropy", "MultiClass", "MultiClassOneVsAll")
LOGGING_SETTINGS = ("verbose", "silent", "verbose_eval")
ROUND_SETTINGS = (
    "n_estimators", "num_boost_round", "num_trees", "eta", "use_best_model",
    "early_stopping_rounds", "od_type", "od_wait", "od_pval",
)  # fmt: skip


def _classifies(model: Any) -> bool:
    if hasattr(model, "predict_proba"):
        return True
    # A sum of models has no settings of its own, and keeps only its loss.
    about = model.get_metadata()
    settings = json.loads(about["params"]) if "params" in list(about.keys()) else {}
    return settings.get("loss_function", {}).get("type") in CLASS_LOSSES


class CatBoost(Adapter):
    @property
    def columns(self) -> list[str] | None:
        return unless_numbered(self.model.feature_names_, "")

    @property
    def width(self) -> int | None:
        return len(self.model.feature_names_ or ()) or None

    @property
    def task(self) -> str | None:
        return "classification" if _classifies(self.model) else "regression"

    @property
    def predict(self) -> Method:
        if _classifies(self.model) and not hasattr(self.model, "predict_proba"):
            return partial(self.model.predict, prediction_type="Probability")
        return self.model.predict

    def codings(self, columns: Sequence[Hashable]) -> dict[Hashable, Coding]:
        coded = self.model.get_cat_feature_indices()
        return {name: Coding() for j, name in enumerate(columns) if j in coded}

    def converter(self, table: pd.DataFrame) -> Converter | None:
        """It refuses codes held as floats, which is how a column with a blank is read."""
        coded = list(self.codings(list(table)))

        def convert(frame: pd.DataFrame) -> pd.DataFrame:
            floats = [name for name in coded if frame[name].dtype.kind == "f"]
            return frame.astype(dict.fromkeys(floats, int)) if floats else frame

        return convert if coded else None

    def unfitted(self) -> tuple[Any, dict[str, Any]]:
        # scikit-learn cannot clone it, since it copies the list of categorical features.
        settings = self.model.get_params()
        for name in (*LOGGING_SETTINGS, *ROUND_SETTINGS, "cat_features"):
            settings.pop(name, None)
        settings |= {
            "iterations": self.model.tree_count_,
            "learning_rate": self.model.learning_rate_,
        }
        quiet = {"allow_writing_files": False, "logging_level": "Silent"}
        coded = self.model.get_cat_feature_indices()
        return type(self.model)(**settings | quiet), {"cat_features": coded}


def load_file(path: Path) -> Any:
    import catboost

    form = "json" if path.suffix.lower() == ".json" else "cbm"
    model = catboost.CatBoost().load_model(str(path), form)
    return (
        catboost.CatBoostClassifier().load_model(str(path), form) if _classifies(model) else model
    )
