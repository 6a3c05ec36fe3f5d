"""Model families, each a classifier or a regressor as the task requires."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, ClassVar

import pandas as pd
from sklearn import ensemble, linear_model, neural_network, svm
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler, TargetEncoder

from cfx.constraints.declared import as_list
from cfx.errors import CfxError, cause_of, check_counts, check_number

MAX_CELLS = 10_000_000


@dataclass(frozen=True, kw_only=True)
class Recipe(ABC):
    max_rows: int = 50_000  # a larger table is sampled

    scales_outcome: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_counts(self, "max_rows")

    @abstractmethod
    def estimator(self, regression: bool, seed: int) -> Any:
        """The unfitted last step; it receives one-hot categories and numbers scaled to [0, 1]."""

    def rows_used(self, X: pd.DataFrame) -> int:
        return min(len(X), self.max_rows, MAX_CELLS // X.shape[1])

    def sampling_notes(self, X: pd.DataFrame) -> list[str]:
        used = self.rows_used(X)
        return [f"The model learnt from a sample of {used:,} rows."] if used < len(X) else []

    def fit(
        self,
        X: pd.DataFrame,
        y: pd.Series,
        kinds: Mapping[Hashable, str],
        regression: bool,
        seed: int,
    ) -> Pipeline:
        if self.rows_used(X) < len(X):
            X, y = (part.sample(self.rows_used(X), random_state=seed) for part in (X, y))
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)
                return self.tuned(self.pipeline(X, kinds, regression, seed), X, y, seed).fit(X, y)
        except (ValueError, TypeError) as error:
            raise CfxError(f"The model could not be fitted: {cause_of(error)}") from error

    def pipeline(
        self, X: pd.DataFrame, kinds: Mapping[Hashable, str], regression: bool, seed: int
    ) -> Pipeline:
        last = self.estimator(regression, seed)
        if regression and self.scales_outcome:
            last = TransformedTargetRegressor(last, transformer=StandardScaler())
        categorical = [name for name in X if kinds[name] == "categorical"]
        numeric = [name for name in X if kinds[name] in ("numeric", "whole")]
        encode = make_column_transformer(
            (
                OneHotEncoder(handle_unknown="ignore", sparse_output=False, max_categories=100),
                categorical,
            ),
            (make_pipeline(SimpleImputer(strategy="median"), MinMaxScaler()), numeric),
        )
        return Pipeline([("encode", encode), ("model", last)])

    def tuned(self, pipeline: Pipeline, X: pd.DataFrame, y: pd.Series, seed: int) -> Pipeline:
        return pipeline


@dataclass(frozen=True, kw_only=True)
class Forest(Recipe):
    n_estimators: int = 100
    max_depth: int | None = None

    def estimator(self, regression: bool, seed: int) -> Any:
        kind = ensemble.RandomForestRegressor if regression else ensemble.RandomForestClassifier
        return kind(self.n_estimators, max_depth=self.max_depth, random_state=seed)


@dataclass(frozen=True, kw_only=True)
class CategoryForest(Forest):
    """Sees target-encoded categories and no numbers, as DiCE's does in the GLT authors' scripts."""

    def pipeline(
        self, X: pd.DataFrame, kinds: Mapping[Hashable, str], regression: bool, seed: int
    ) -> Pipeline:
        categorical = [name for name in X if kinds[name] == "categorical"]
        encode = make_column_transformer((_InSampleTargetEncoder(), categorical))
        return Pipeline([("encode", encode), ("model", self.estimator(regression, seed))])


class _InSampleTargetEncoder(TargetEncoder):
    """Like the encoder that those scripts use, it does not cross-fit."""

    def fit_transform(self, X: Any, y: Any) -> Any:
        return self.fit(X, y).transform(X)


@dataclass(frozen=True, kw_only=True)
class Boosting(Recipe):
    max_iter: int = 100
    learning_rate: float = 0.1

    def estimator(self, regression: bool, seed: int) -> Any:
        kinds = ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor
        return kinds[regression](
            max_iter=self.max_iter, learning_rate=self.learning_rate, random_state=seed
        )


@dataclass(frozen=True, kw_only=True)
class Linear(Recipe):
    penalty: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("penalty", self.penalty, 0, above=True)

    def estimator(self, regression: bool, seed: int) -> Any:
        if regression:
            return linear_model.Ridge(self.penalty)
        return linear_model.LogisticRegression(C=1 / self.penalty, max_iter=1000)


@dataclass(frozen=True, kw_only=True)
class MLP(Recipe):
    hidden: Any = (100,)
    max_iter: int = 300

    scales_outcome = True

    def estimator(self, regression: bool, seed: int) -> Any:
        kind = neural_network.MLPRegressor if regression else neural_network.MLPClassifier
        return kind(hidden_layer_sizes=self.hidden, max_iter=self.max_iter, random_state=seed)


@dataclass(frozen=True, kw_only=True)
class TorchMLP(Recipe):
    hidden: Any = (64, 32)
    epochs: int = 30
    batch_size: int = 128
    learning_rate: float = 0.003

    scales_outcome = True

    def __post_init__(self) -> None:
        check_counts(self, "max_rows", "epochs", "batch_size")
        check_number("learning_rate", self.learning_rate, 0, above=True)
        for width in as_list(self.hidden):
            check_number("Each width in hidden", width, 1, whole=True)
        if not find_spec("torch"):
            raise CfxError("PyTorch is not installed. In cfx's folder, run: pip install '.[torch]'")

    def estimator(self, regression: bool, seed: int) -> Any:
        from cfx.models.torch_mlp import TorchClassifier, TorchRegressor

        kind = TorchRegressor if regression else TorchClassifier
        return kind(as_list(self.hidden), self.epochs, self.batch_size, self.learning_rate, seed)


@dataclass(frozen=True, kw_only=True)
class SVM(Recipe):
    """C and gamma are chosen by 3-fold cross-validation, as in the BayCon thesis."""

    C: Any = (0.1, 1, 10, 100)
    gamma: Any = ("scale", 0.01, 0.1, 1)
    tuning_rows: int = 2_000
    max_rows: int = 10_000

    scales_outcome = True

    def __post_init__(self) -> None:
        check_counts(self, "max_rows", "tuning_rows")

    def estimator(self, regression: bool, seed: int) -> Any:
        return svm.SVR() if regression else svm.SVC()

    def sampling_notes(self, X: pd.DataFrame) -> list[str]:
        tuning = f"The model was tuned on a sample of {self.tuning_rows:,} rows."
        return super().sampling_notes(X) + ([tuning] if self.tuning_rows < len(X) else [])

    def tuned(self, pipeline: Pipeline, X: pd.DataFrame, y: pd.Series, seed: int) -> Pipeline:
        X, y = (part.sample(min(len(X), self.tuning_rows), random_state=seed) for part in (X, y))
        step = "model__regressor" if hasattr(pipeline[-1], "regressor") else "model"
        grid = {
            f"{step}__{name}": list(values) if pd.api.types.is_list_like(values) else [values]
            for name, values in (("C", self.C), ("gamma", self.gamma))
        }
        search = GridSearchCV(pipeline, grid, cv=3, refit=False, error_score="raise").fit(X, y)
        return pipeline.set_params(**search.best_params_)


@dataclass(frozen=True, kw_only=True)
class OwnEstimator(Recipe):
    """Any unfitted scikit-learn estimator. A pipeline gets the columns as they are."""

    unfitted: Any

    def estimator(self, regression: bool, seed: int) -> Any:
        estimator = clone(self.unfitted)
        unseeded = [
            name for name, value in estimator.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        ]  # fmt: skip
        return estimator.set_params(**dict.fromkeys(unseeded, seed))

    def pipeline(
        self, X: pd.DataFrame, kinds: Mapping[Hashable, str], regression: bool, seed: int
    ) -> Pipeline:
        if isinstance(self.unfitted, Pipeline):
            return self.estimator(regression, seed)
        return super().pipeline(X, kinds, regression, seed)
