"""scikit-learn's estimators, pipelines and wrappers, and imbalanced-learn's pipelines."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import OneToOneFeatureMixin, OutlierMixin, is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import FeatureUnion, Pipeline

from cfx.blackbox.adapters.base import Adapter, Coding, Converter, Method
from cfx.errors import CfxError

# Where wrappers keep the fitted models that get their input, the likeliest first.
WRAPPED = ("best_estimator_", "calibrated_classifiers_", "estimators_", "regressor_", "estimator_")
MEMBERS_READ = 10
OUTLIER_CLASSES = [-1, 1]

Names = Sequence[Hashable]  # for each input of a step, the table's column behind it, or None


def steps_of(pipeline: Pipeline) -> list[Any]:
    """The steps that a row passes through. A sampler acts only while fitting."""
    return [
        step
        for _, step in pipeline.steps
        if step not in (None, "passthrough") and not hasattr(step, "fit_resample")
    ]


def members_of(model: Any) -> list[Any]:
    """The fitted models inside a wrapper that get its input as it is."""
    if isinstance(model, Pipeline):
        return steps_of(model)[:1]
    if isinstance(model, FeatureUnion):
        return [part for _, part in model.transformer_list if not isinstance(part, str)]
    if hasattr(model, "estimators_features_"):  # bagging gives each member some of the columns
        return []
    for name in (*WRAPPED, "estimator"):
        inner = vars(model).get(name) if hasattr(model, "__dict__") else None
        if inner is not None and not isinstance(inner, np.ndarray):
            return inner[:MEMBERS_READ] if isinstance(inner, list) else [inner]
    return []


def last_estimator(model: Any) -> Any:
    """The estimator whose outputs a pipeline or a wrapper of one model hands on."""
    inner = steps_of(model)[-1:] if isinstance(model, Pipeline) else members_of(model)
    return last_estimator(inner[0]) if len(inner) == 1 else model


def _is_frozen(model: Any) -> bool:
    frozen = type(model).__name__ == "FrozenEstimator" or getattr(model, "cv", None) == "prefit"
    inner = steps_of(model)[-1:] if isinstance(model, Pipeline) else members_of(model)
    return frozen or any(map(_is_frozen, inner))


class ScikitLearn(Adapter):
    @property
    def _members(self) -> list[Adapter]:
        return [self.adapt(member) for member in members_of(self.model)]

    @property
    def columns(self) -> list[str] | None:
        # A wrapper repeats the names that LightGBM makes up, and lacks those that CatBoost keeps.
        named = (member.columns for member in self._members if member.columns)
        made_up = super().columns == [f"Column_{i}" for i in range(self.width or 0)]
        return (None if made_up else super().columns) or next(named, None)

    @property
    def _detects_outliers(self) -> bool:
        return isinstance(last_estimator(self.model), OutlierMixin | LocalOutlierFactor)

    @property
    def classes(self) -> list[Any] | None:
        return OUTLIER_CLASSES if self._detects_outliers else super().classes

    @property
    def task(self) -> str | None:
        if known := super().task:
            return known
        last = last_estimator(self.model)
        if isinstance(self.model, Pipeline) and last is not self.model:
            return self.adapt(last).task
        return "regression" if is_regressor(self.model) else None

    @property
    def decision_values(self) -> Method | None:
        shape = getattr(last_estimator(self.model), "decision_function_shape", None)
        pairwise = shape == "ovo" and len(self.classes or ()) > 2  # scores of pairs, not classes
        return None if pairwise else super().decision_values

    def converter(self, table: pd.DataFrame) -> Converter | None:
        return next(filter(None, (member.converter(table) for member in self._members)), None)

    def unfitted(self) -> tuple[Any, dict[str, Any]]:
        if _is_frozen(self.model):
            raise CfxError("it wraps a frozen model, which fitting leaves as it is")
        if hasattr(self.model, "best_estimator_"):  # a search's choice is part of the settings
            return self.adapt(self.model.best_estimator_).unfitted()
        model, options = super().unfitted()
        if hasattr(self.model, "regressor_"):
            model.regressor, options = self.adapt(self.model.regressor_).unfitted()
        if isinstance(model, Pipeline):
            name, last = self.model.steps[-1]
            unfitted, its_options = self.adapt(last).unfitted()
            model.steps[-1] = name, unfitted
            options = {f"{name}__{option}": value for option, value in its_options.items()}
        return model, options

    def codings(self, columns: Names) -> dict[Hashable, Coding]:
        model = self.model
        if isinstance(model, Pipeline):
            return self._pipeline_codings(columns)
        if isinstance(model, ColumnTransformer):
            parts = [
                self.adapt(part).codings(its) for _, part, its in parts_of(model, columns) if its
            ]
        elif len(getattr(model, "categories_", ())) == len(columns):
            levels = ([v for v in its.tolist() if pd.notna(v)] for its in model.categories_)
            parts = [dict(zip(columns, map(Coding, levels), strict=True))]
        elif getattr(model, "is_categorical_", None) is not None:  # histogram boosting
            flags = zip(columns, model.is_categorical_, strict=False)
            parts = [{name: Coding() for name, flag in flags if flag}]
        else:
            parts = [member.codings(columns) for member in self._members]
        return {name: coding for part in parts for name, coding in part.items() if name is not None}

    def _pipeline_codings(self, columns: Names) -> dict[Hashable, Coding]:
        found: dict[Hashable, Coding] = {}
        inputs, direct = columns, True
        for step in steps_of(self.model):
            adapter = self.adapt(step)
            if names := adapter.columns:
                traced = inputs if len(inputs) == len(names) else [None] * len(names)
                inputs = [n if n in columns else t for n, t in zip(names, traced, strict=True)]
            for name, coding in adapter.codings(inputs).items() if inputs else ():
                found.setdefault(name, replace(coding, direct=coding.direct and direct))
            inputs, direct = _outputs(step, inputs), direct and isinstance(step, SimpleImputer)
        return found


def parts_of(transformer: ColumnTransformer, columns: Sequence[Any]) -> list[tuple[str, Any, Any]]:
    """Each part's name, its fitted step, and the table's columns that it gets."""
    if getattr(transformer, "n_features_in_", None) != len(columns):
        return []
    inputs = pd.Series(columns, getattr(transformer, "feature_names_in_", None), dtype=object)

    def chosen(selection: Any) -> Names:
        if isinstance(selection, slice):
            return inputs[selection].tolist()
        keys = np.atleast_1d(np.array(selection if np.isscalar(selection) else list(selection)))
        if not keys.size:
            return []
        return (inputs.iloc[keys] if keys.dtype.kind in "iub" else inputs.loc[keys]).tolist()

    return [(name, part, chosen(selection)) for name, part, selection in transformer.transformers_]


def _outputs(step: Any, inputs: Names) -> Names:
    """The table's column behind each output of a step; none at all where that is unknown."""
    if isinstance(step, OneToOneFeatureMixin | SimpleImputer):
        return inputs
    outputs: list[Hashable] = []
    for name, _, its in parts_of(step, inputs) if isinstance(step, ColumnTransformer) else ():
        width = step.output_indices_[name].stop - step.output_indices_[name].start
        outputs += its if width == len(its) else [None] * width
    return outputs
