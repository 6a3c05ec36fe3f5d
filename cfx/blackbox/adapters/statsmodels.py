"""statsmodels' fitted results. A binomial model is a classifier."""

import ast
import re
from collections.abc import Hashable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from cfx.blackbox.adapters.base import Adapter, Coding, Method, as_numbers
from cfx.errors import CfxError

CLASSIFIERS = {"BinaryModel", "MultinomialModel", "OrderedModel", "Binomial"}


class Statsmodels(Adapter):
    @cached_property
    def _unfitted(self) -> Any:
        if not hasattr(self.model, "params"):
            raise CfxError("Give cfx the result of the statsmodels model's fit(), not the model.")
        return self.model.model

    @cached_property
    def design(self) -> Any:
        """That of its formula, if it has one."""
        if not getattr(self._unfitted, "formula", None):
            return None
        data = self._unfitted.data
        return getattr(data, "model_spec", None) or data.design_info

    @cached_property
    def columns(self) -> list[str] | None:
        if self.design is None:
            names = self._unfitted.exog_names
            is_frame = hasattr(self._unfitted.data.orig_exog, "columns") or hasattr(
                self.model.params, "index"
            )
            return list(map(str, names)) if is_frame else None
        if not hasattr(self.design, "factor_infos"):
            return sorted(self.design.required_variables)
        names = sorted(
            {its for factor in self.design.factor_infos for its in columns_in(factor.code)}
        )
        known = getattr(self._unfitted.data, "frame", None)
        return names if known is None else [str(its) for its in known if its in names]

    @property
    def optional_columns(self) -> list[str]:
        return ["const"] if self.design is None and self._constant else []

    @property
    def _constant(self) -> list[int]:
        """The place of the column of ones, if `add_constant` named one."""
        return [j for j, name in enumerate(self._unfitted.exog_names) if name == "const"]

    def missing_constant(self, width: int) -> list[int]:
        return self._constant if width < len(self._unfitted.exog_names) else []

    @property
    def task(self) -> str | None:
        parts = self._unfitted, getattr(self._unfitted, "family", None)
        names = {kind.__name__ for part in parts for kind in type(part).__mro__}
        return "classification" if names & CLASSIFIERS else "regression"

    @property
    def classes(self) -> list[Any] | None:
        """A GLM whose formula has levels on its left gives the probability of the first one."""
        names = self._unfitted.endog_names
        found = [re.search(r"\[(.*)\]$", its) for its in names] if isinstance(names, list) else []
        if len(found) != 2 or not all(found) or not hasattr(self._unfitted, "family"):
            return None
        return [_level(its[1], self._unfitted) for its in found[::-1] if its]

    def codings(self, columns: Sequence[Hashable]) -> dict[Hashable, Coding]:
        codes = [its.code for its in getattr(self.design, "factor_infos", ())]
        found = (re.fullmatch(r"C\((\w+|Q\(['\"].*?['\"]\))(,.*)?\)", code) for code in codes)
        return {name: Coding() for its in found if its for name in columns_in(its[1])}

    @property
    def predict(self) -> Method:
        return self._predict

    def _predict(self, rows: Any) -> np.ndarray:
        if self.design is not None:
            return np.asarray(self.model.predict(rows.reset_index(drop=True)))
        numbers = as_numbers(rows)
        return self.model.predict(
            np.insert(numbers, self.missing_constant(numbers.shape[1]), 1, axis=1)
        )


def columns_in(code: str) -> list[str]:
    """The names that a factor of a formula reads, apart from those of functions and modules."""
    nodes = list(ast.walk(ast.parse(code.strip(), mode="eval")))
    called = [its.func for its in nodes if isinstance(its, ast.Call)]
    called += [
        its.value
        for its in nodes
        if isinstance(its, ast.Attribute) and ast.unparse(its.value) in ("np", "numpy")
    ]
    names = [its.id for its in nodes if isinstance(its, ast.Name) and its not in called]
    quoted = (
        its.args[0] for its in nodes if isinstance(its, ast.Call) and ast.unparse(its.func) == "Q"
    )
    return list(
        dict.fromkeys(names + [str(its.value) for its in quoted if isinstance(its, ast.Constant)])
    )


def _level(text: str, model: Any) -> Any:
    """The outcome's own value for a level that a column's name spells."""
    with suppress(AttributeError, KeyError, StopIteration):
        outcome = model.data.frame[columns_in(model.formula.partition("~")[0])[0]]
        return next(its for its in outcome.drop_duplicates().tolist() if str(its) == text)
    return {"True": True, "False": False}.get(text, text)
