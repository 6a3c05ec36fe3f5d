"""What every generator promises."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from support import GENERATORS, Bank, every_generator, explainer_for, loans, points, rejected

import cfx


def test_the_suite_knows_every_generator():
    tested_apart = {"exact", "wachter", "growing_spheres", "face", "roar"}
    assert set(cfx.generators.BY_NAME) - tested_apart <= set(GENERATORS)


@every_generator
def test_solves_an_easy_mixed_task_and_a_spy_sees_the_rows_reported(name):
    bank = Bank()
    explainer = explainer_for(name, bank)
    explainer.explain(rejected(1), "yes")  # set-up that waits for the target happens here
    bank.frames.clear()
    result = explainer.explain(rejected(), "yes", k=2)
    assert (result.summary["found"] > 0).all()
    assert (points(result.counterfactuals) >= 100).all()
    assert sum(map(len, bank.frames)) == result.summary["model_rows"].sum()
    assert result.scores.groupby("query")["F"].is_monotonic_decreasing.all()


@pytest.mark.parametrize("name", [*GENERATORS, "exact"])
def test_the_public_contract(name):
    cfx.testing.check_generator(GENERATORS.get(name) or cfx.generators.Exact())


class Idle(cfx.generators.Generator):
    def search(self, problem):
        yield problem.x[None]


class Unseeded(cfx.generators.GLT):
    def search(self, problem):
        np.random.random()
        yield from super().search(problem)


@pytest.mark.parametrize(
    ("generator", "promise"), [(Idle(), "answer an easy"), (Unseeded(), "random state")]
)
def test_the_contract_names_a_broken_promise(generator, promise):
    with pytest.raises(AssertionError, match=promise):
        cfx.testing.check_generator(generator)


@every_generator
@pytest.mark.parametrize("rows", [2, 7, 300])
def test_an_impossible_task_ends_within_its_budget(name, rows):
    result = explainer_for(name, points).explain(
        rejected(2), (900, 901), budget=cfx.Budget(rows=rows)
    )
    assert (result.summary["status"] == "not_found").all()
    assert (result.summary["model_rows"] <= rows).all()
    assert result.counterfactuals.empty


@pytest.mark.parametrize("rows", [2, 7, 300])
def test_exact_ends_an_impossible_task_within_its_budget(rows):
    X = loans()[["income", "hours"]]
    explainer = cfx.Explainer(LinearRegression().fit(X, X.sum(axis=1)), X, generator="exact")
    summary = explainer.explain(X[:2], (900, 901), budget=cfx.Budget(rows=rows)).summary
    assert set(summary["proof"]) == {"impossible"} and (summary["model_rows"] <= rows).all()
