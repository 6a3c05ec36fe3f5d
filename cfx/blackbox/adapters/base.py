"""What cfx needs to know of a model, and the answers for a plain function or object."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cfx.errors import CfxError, listing

Method = Callable[[Any], Any]
Converter = Callable[[pd.DataFrame], pd.DataFrame]


@dataclass(frozen=True)
class Coding:
    """A column that the model treats as a category."""

    levels: Sequence[Any] = ()  # empty where the model does not keep them
    direct: bool = True  # False if an earlier step may have rewritten the cells


class Adapter:
    """Whatever is None is unknown, and is then worked out from the model's outputs."""

    # True for a network, whose scores are those of classes if the known outcomes are classes.
    follows_outcomes = False

    def __init__(self, model: Any, adapt: Callable[[Any], "Adapter"]) -> None:
        self.model, self.adapt = model, adapt  # `adapt` serves the models inside this one

    @property
    def columns(self) -> list[str] | None:
        """The names that it was fitted on, in its order."""
        names = getattr(self.model, "feature_names_in_", None)
        return None if names is None else [str(name) for name in names]

    @property
    def optional_columns(self) -> list[str]:
        """Those of `columns` that it can do without."""
        return []

    @property
    def width(self) -> int | None:
        return getattr(self.model, "n_features_in_", None)

    @property
    def classes(self) -> list[Any] | None:
        classes = getattr(self.model, "classes_", None)
        return None if classes is None or not len(classes) else np.asarray(classes).tolist()

    @property
    def task(self) -> str | None:
        return "classification" if self.classes or self.probabilities else None

    @property
    def predict(self) -> Method:
        """Gives a label, a number, or class probabilities for each row."""
        return getattr(self.model, "predict", None) or self.probabilities or self.model

    @property
    def probabilities(self) -> Method | None:
        return getattr(self.model, "predict_proba", None)

    @property
    def decision_values(self) -> Method | None:
        """A score for each class, or one for the second of two."""
        return getattr(self.model, "decision_function", None)

    def codings(self, columns: Sequence[Hashable]) -> dict[Hashable, Coding]:
        """Its categories among `columns`, which name its inputs in order."""
        return {}

    def converter(self, table: pd.DataFrame) -> Converter | None:
        """Gives frames like `table` the dtypes that the library insists on."""
        return None

    def refitted(self, X: Any, y: pd.Series) -> Any:
        """A new model with the same settings. May raise whatever the library raises."""
        model, options = self.unfitted()
        return model.fit(X, y, **options)

    def unfitted(self) -> tuple[Any, dict[str, Any]]:
        """A copy to fit, and the options of its `fit`.

        A model that stopped early gets the number of rounds at which it stopped.
        """
        from sklearn.base import clone

        return clone(self.model), {}

    def columns_among(self, available: Sequence[Hashable], source: str) -> list[Hashable] | None:
        """The table's own names for the model's columns, in the model's order."""
        if self.columns is None:
            return None
        # XGBoost joins a name's levels with spaces, and LightGBM stores spaces as underscores.
        spelled: dict[str, Hashable] = {
            " ".join(map(str, name)): name for name in available if isinstance(name, tuple)
        }
        spelled |= {str(name).replace(" ", "_"): name for name in available}
        spelled |= {str(name): name for name in available}
        absent = [name for name in self.columns if name not in spelled]
        if missing := [name for name in absent if name not in self.optional_columns]:
            raise CfxError(f"The model needs columns that {source} lacks: {listing(missing)}.")
        return [spelled[name] for name in self.columns if name not in absent]


def as_numbers(rows: Any) -> np.ndarray:
    """A frame, a sparse matrix or an array, as an array of floats."""
    if hasattr(rows, "toarray"):
        return rows.toarray().astype(float)
    if hasattr(rows, "iloc"):
        try:
            return rows.to_numpy(float, na_value=np.nan)
        except ValueError as error:
            text = listing(pd.DataFrame(rows).select_dtypes(exclude=["number", "bool"]))
            raise ValueError(f"it takes only numbers, so encode {text} first") from error
    return np.asarray(rows, float)


def as_outputs(output: np.ndarray, rows: int) -> np.ndarray:
    """A network's, with a row for each row, and with probabilities for their logarithms."""
    output = output.reshape(rows, -1)
    are_logs = (
        output.shape[1] > 1 and output.max() <= 0 and np.allclose(np.exp(output).sum(axis=1), 1)
    )
    return np.exp(output) if are_logs else output


def unless_numbered(names: Sequence[str] | None, prefix: str) -> list[str] | None:
    """None for the names that a library makes up when it is fitted on an array."""
    if not names or list(names) == [f"{prefix}{i}" for i in range(len(names))]:
        return None
    return list(names)


def as_categories(levels: dict[Hashable, Sequence[Any]]) -> Converter | None:
    """Gives these columns the category dtype. New levels follow the known ones."""

    def coded(column: pd.Series) -> pd.Categorical:
        known = pd.Index(levels[column.name])
        new = pd.Index(list(column.dropna().unique())).difference(known, sort=False)
        return pd.Categorical(column, known.append(new) if len(new) else known)

    def convert(frame: pd.DataFrame) -> pd.DataFrame:
        frame = frame.copy(deep=False)
        for name in levels:
            frame[name] = coded(frame[name])
        return frame

    return convert if levels else None


def is_category(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)
