"""What a model reveals about the columns it was fitted on."""

from collections.abc import Hashable
from typing import Any

import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

WRAPPED = (
    "estimator",
    "estimator_",
    "best_estimator_",
    "regressor_",
    "estimators_",
    "calibrated_classifiers_",
)


def fitted_columns(model: Any) -> list[Hashable] | None:
    names = getattr(model, "feature_names_in_", None)
    return None if names is None else [str(name) for name in names]


def takes_categories(model: Any) -> bool:
    """Whether this is LightGBM fitted on pandas categories, whose codes it matches up itself."""
    return bool(getattr(getattr(model, "booster_", None), "pandas_categorical", None))


def fitted_levels(model: Any, columns: list[Hashable] | None = None) -> dict[Hashable, list[Any]]:
    """The levels of each input column that goes straight into a category encoder."""
    columns = fitted_columns(model) or columns
    if isinstance(model, Pipeline):
        steps = [step for _, step in model.steps if not isinstance(step, SimpleImputer)]
        return fitted_levels(steps[0], columns) if steps else {}
    if isinstance(model, ColumnTransformer):
        parts = [fitted_levels(part) for _, part, _ in getattr(model, "transformers_", ())]
        return {name: levels for part in parts for name, levels in part.items()}
    if not hasattr(model, "categories_"):  # perhaps a wrapper: calibrated, tuned, voting, …
        inner = [getattr(model, name, None) for name in WRAPPED]
        members = [m for one in inner for m in (one[:10] if isinstance(one, list) else [one])]
        parts = [fitted_levels(member, columns) for member in members if member is not None]
        return {name: levels for part in parts for name, levels in part.items()}
    categories = model.categories_
    if columns is None or len(categories) != len(columns):
        return {}
    pairs = zip(columns, categories, strict=True)
    return {name: [v for v in levels.tolist() if pd.notna(v)] for name, levels in pairs}
