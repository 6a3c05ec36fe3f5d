"""What every generator promises."""

import numpy as np
import pandas as pd
import pytest
from support import GENERATORS, Bank, every_generator, explainer_for, loans, points, rejected

import cfx


def test_the_suite_knows_every_generator():
    exported = [getattr(cfx.generators, name) for name in cfx.generators.__all__]
    classes = {
        c for c in exported if isinstance(c, type) and issubclass(c, cfx.generators.Generator)
    }
    assert classes - {cfx.generators.Generator} == {type(g) for g in GENERATORS.values()}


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


@every_generator
def test_solves_regression(name):
    result = explainer_for(name, points).explain(rejected(2), (110, 130), k=2)
    assert (result.summary["found"] > 0).all()
    assert ((points(result.counterfactuals) >= 110) & (points(result.counterfactuals) <= 130)).all()


@every_generator
@pytest.mark.parametrize("rows", [2, 7, 300])
def test_an_impossible_task_ends_within_its_budget(name, rows):
    result = explainer_for(name, points).explain(
        rejected(2), (900, 901), budget=cfx.Budget(rows=rows)
    )
    assert (result.summary["status"] == "not_found").all()
    assert (result.summary["model_rows"] <= rows).all()
    assert result.counterfactuals.empty


@every_generator
def test_order_and_batching_change_nothing(name):
    explainer, queries = explainer_for(name), rejected()
    forward = explainer.explain(queries, "yes", seed=3).counterfactuals
    backward = explainer.explain(queries[::-1], "yes", seed=3, together=False).counterfactuals
    pd.testing.assert_frame_equal(forward.sort_index(), backward.sort_index())


@every_generator
def test_global_random_state_is_left_alone(name):
    np.random.seed(5)
    explainer_for(name).explain(rejected(1), "yes")
    assert np.random.random() == np.random.RandomState(5).random()


def test_many_searches_share_each_model_call():
    bank = Bank()
    explainer = explainer_for("frontier", bank)
    bank.frames.clear()
    X = loans(300, seed=2)
    result = explainer.explain(X[points(X) < 100].head(100), "yes")
    assert len(bank.frames) <= result.summary["model_calls"].max() < 30


class Careless(cfx.generators.Generator):
    """States one good row, a repeat, one the model rejects and one that breaks a constraint."""

    needs_rounding = False

    def search(self, problem):
        rows = np.tile(problem.x, (4, 1))
        rows[:, 0] = [100, 100, 0, 100]
        rows[3, 1] += 1
        yield rows
        problem.answer(rows)


def test_the_engine_drops_and_counts_what_fails():
    explainer = cfx.Explainer(Bank(), loans(), generator=Careless())
    result = explainer.explain(rejected(1), "yes", constraints=cfx.Constraints(fixed=["hours"]))
    assert result.counterfactuals["income"].tolist() == [100]
    assert result.summary[["status", "rejected"]].to_numpy().tolist() == [["partial", 3]]


class Endless(cfx.generators.Generator):
    def search(self, problem):
        while True:
            yield problem.x[None]


def test_a_budget_of_seconds_stops_an_endless_search():
    explainer = cfx.Explainer(Bank(), loans(), generator=Endless())
    result = explainer.explain(rejected(1), "yes", budget=cfx.Budget(seconds=0.05))
    assert "0.05 seconds ran out" in result.summary["reason"].iloc[0]
