"""statsmodels' linear and generalised linear models, with or without a formula."""

import ast
from functools import partial
from typing import Any

import numpy as np

from cfx.blackbox.adapters import Statsmodels
from cfx.blackbox.adapters.base import as_numbers
from cfx.blackbox.adapters.statsmodels import columns_in
from cfx.blackbox.forms.ensemble import DOUBLE_PRECISION, SQUARE, Ensemble
from cfx.blackbox.forms.origins import MONOTONE, Origin
from cfx.blackbox.forms.trust import Unreadable, library_class
from cfx.blackbox.forms.wiring import Signal

# By the class of the model or, for a GLM, of its link.
LINKS = {
    **dict.fromkeys(("OLS", "WLS", "GLS", "QuantReg", "RLM", "Identity"), "identity"),
    **dict.fromkeys(("Poisson", "Log"), "exponential"),
    "Logit": "logistic",
    "Probit": "probit",
    "CLogLog": "cloglog",
    "MNLogit": "softmax",
}


def read(adapter: Statsmodels, origins: list[Origin]) -> Ensemble:
    results, model = getattr(adapter.model, "_results", adapter.model), adapter.model.model
    kinds = [library_class(its, "statsmodels") for its in (adapter.model, results, model)]
    if kinds[-1] and kinds[-1].__name__ == "GLM":
        kinds.append(library_class(model.family.link, "statsmodels"))
    if None in kinds or kinds[-1].__name__ not in LINKS:  # type: ignore[union-attr]
        raise Unreadable(f"cfx does not read this {type(model).__name__}, or its link")
    link = LINKS[kinds[-1].__name__]  # type: ignore[union-attr]
    weights = np.asarray(results.params, float).reshape(len(model.exog_names), -1)
    weights = np.pad(weights, ((0, 0), (int(link == "softmax"), 0)))  # for the first class
    if adapter.design is not None:
        return _of_formula(adapter, origins, weights, link)
    constant = adapter.missing_constant(len(origins))
    signal = Signal.inputs(len(origins)).times(np.delete(weights, constant, axis=0))
    return (
        signal.plus(weights[constant].sum(axis=0))
        .ended(link)
        .ensemble(as_numbers, origins, DOUBLE_PRECISION)
    )


def _of_formula(
    adapter: Statsmodels, origins: list[Origin], weights: np.ndarray, link: str
) -> Ensemble:
    """Each factor's columns are inputs, and a term of two factors multiplies them."""
    design, by_name = adapter.design, dict(zip(adapter.columns or (), origins, strict=True))
    if not hasattr(design, "term_codings"):
        raise Unreadable("cfx reads the formulas of patsy, and not those of formulaic")
    terms = [its for subterms in design.term_codings.values() for its in subterms]
    coded = [
        (design.factor_infos[f], its.contrast_matrices.get(f)) for its in terms for f in its.factors
    ]
    widths = [
        info.num_columns if coding is None else coding.matrix.shape[1] for info, coding in coded
    ]
    encode = partial(_encode, coded)
    behind = [
        its
        for (info, _), n in zip(coded, widths, strict=True)
        for its in [_origin(info, by_name)] * n
    ]
    inputs, pickers = (
        Signal.inputs(sum(widths)),
        np.split(np.eye(sum(widths)), np.cumsum(widths)[:-1], axis=1),
    )
    frame = getattr(adapter.model.model.data, "frame", None)
    sizes = (
        np.ones(len(inputs))
        if frame is None
        else np.abs(encode(frame.dropna(subset=list(by_name)))).max(axis=0)
    )
    total = inputs.times(np.zeros((len(inputs), weights.shape[1])))
    for term, its in zip(
        terms, np.split(weights, np.cumsum([t.num_columns for t in terms])[:-1]), strict=True
    ):
        factors = [pickers.pop(0) for _ in term.factors]
        if len(factors) > 2:
            raise Unreadable("its formula multiplies three factors, where cfx reads pairs")
        if len(factors) == 2:
            total = total.plus(_products(inputs, sizes, *factors, weights=its))
        else:
            total = total.plus(inputs.times(factors[0] @ its) if factors else its[0])
    return total.ended(link).ensemble(encode, behind, DOUBLE_PRECISION)


def _products(
    inputs: Signal, sizes: np.ndarray, left: np.ndarray, right: np.ndarray, *, weights: np.ndarray
) -> Signal:
    """u·v is ((u + v)² - (u - v)²) / 4. Both are first scaled to about 1, or one would drown."""
    first, second = np.tile(left, right.shape[1]), np.repeat(right, left.shape[1], axis=1)
    scales = [np.where(sizes @ its > 0, sizes @ its, 1) for its in (first, second)]
    first, second, weights = (
        first / scales[0],
        second / scales[1],
        weights * np.c_[scales[0] * scales[1]] / 4,
    )
    squares = inputs.times(np.hstack([first + second, first - second])).activated(SQUARE)
    return squares.times(np.vstack([weights, -weights]))


def _origin(info: Any, by_name: dict[str, Origin]) -> Origin:
    code = ast.parse(info.factor.code, mode="eval").body
    if len(names := [name for name in columns_in(info.factor.code) if name in by_name]) != 1:
        raise Unreadable(f"cfx cannot tell that {info.factor.code} treats each column alone")
    origin, bare = by_name[names[0]], (names[0], f"Q({names[0]!r})")
    if info.type == "numerical" and ast.unparse(code) in bare:
        return origin
    for function, domain in MONOTONE.items():
        if ast.unparse(code) in (f"np.{function.__name__}({its})" for its in bare):
            return origin.bent(*domain)
    return origin.mapped()


def _encode(coded: list[tuple[Any, Any]], rows: Any) -> np.ndarray:
    from patsy import NAAction
    from patsy.categorical import categorical_to_int

    columns = []
    for info, coding in coded:
        values = info.factor.eval(info.state, rows)
        if coding is not None:
            values = coding.matrix[
                np.asarray(categorical_to_int(values, info.categories, NAAction()))
            ]
        columns.append(np.asarray(values, float).reshape(len(rows), -1))
    return np.hstack(columns)
