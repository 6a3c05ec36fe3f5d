"""The contract that every generator must keep, to run on one of your own."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from cfx.constraints.declared import Constraints
from cfx.engine.budget import Budget
from cfx.errors import Unsupported
from cfx.explainer import Explainer
from cfx.generators import Generator
from cfx.result.result import Result

PASS_MARK = 100


def check_generator(generator: Generator) -> None:
    """Tries a generator on small tasks. Raises AssertionError, naming any promise that it breaks.

    A check whose task the generator declines, through `objection` or `Unsupported`, is passed
    over, but it must accept at least one.

    Examples
    --------
    >>> cfx.testing.check_generator(cfx.generators.GLT(l=3))
    """
    declined = []
    for check in CHECKS:
        try:
            check(generator)
        except Unsupported as reason:
            declined.append(reason)
    _require(len(declined) < len(CHECKS), f"accept some task ({declined and declined[0]})")


def _require(kept: object, promise: str) -> None:
    if not kept:
        raise AssertionError(f"A generator must {promise}.")


def _require_answers(result: Result, kind: str) -> None:
    how = result.queries.join(result.summary[["status", "model_rows", "reason"]])
    _require(
        result.summary["found"].all(),
        f"answer an easy {kind} task. A linear model wants income + hours + 20 for a degree to "
        f"reach {PASS_MARK}, and these queries ended so:\n{how.to_string()}\nFind out why",
    )


def _task(generator: Generator, regression: bool = False) -> tuple[Explainer, pd.DataFrame]:
    """A linear model of points, and three rows that a single change could take to the mark."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({
        "income": rng.integers(0, 201, 400) / 2,
        "hours": rng.integers(10, 41, 400),
        "degree": rng.choice(["none", "some"], 400),
    })  # fmt: skip
    points = X["income"] + X["hours"] + 20 * (X["degree"] == "some")
    y = points if regression else points >= PASS_MARK
    encode = make_column_transformer((OneHotEncoder(), ["degree"]), remainder=StandardScaler())
    model = make_pipeline(encode, LinearRegression() if regression else LogisticRegression())
    return Explainer(model.fit(X, y), X, y, generator), X[points.between(75, 90)].head(3)


def _solves_classification(generator: Generator) -> None:
    explainer, queries = _task(generator)
    _require_answers(explainer.explain(queries, True, k=2), "classification")


def _solves_regression(generator: Generator) -> None:
    explainer, queries = _task(generator, regression=True)
    _require_answers(explainer.explain(queries, (PASS_MARK, PASS_MARK + 30), k=2), "regression")


def _keeps_constraints(generator: Generator) -> None:
    explainer, queries = _task(generator)
    summary = explainer.explain(queries, True, constraints=Constraints(fixed=["degree"])).summary
    broke = summary["reason"].str.contains("broke a constraint")
    _require((summary["found"] > 0)[broke].all(), "search inside the constraints")


def _stops_with_its_budget(generator: Generator) -> None:
    explainer, queries = _task(generator)
    for rows in (2, 7, 300):
        used = explainer.explain(queries, True, budget=Budget(rows=rows)).summary["model_rows"]
        _require((used <= rows).all(), "stop cleanly wherever a budget ends its search")


def _depends_on_seed_and_query_alone(generator: Generator) -> None:
    explainer, queries = _task(generator)
    before = np.random.get_state()
    forward = explainer.explain(queries, True, seed=3).counterfactuals
    backward = explainer.explain(queries[::-1], True, seed=3, together=False).counterfactuals
    untouched = all(map(np.array_equal, before, np.random.get_state()))
    _require(untouched, "leave the global random state alone, and draw from problem.rng")
    _require(
        forward.sort_index().equals(backward.sort_index()),
        "give a query the same answers in any batch: draw from problem.rng, and keep no state",
    )


CHECKS: tuple[Callable[[Generator], None], ...] = (
    _solves_classification,
    _solves_regression,
    _keeps_constraints,
    _stops_with_its_budget,
    _depends_on_seed_and_query_alone,
)
