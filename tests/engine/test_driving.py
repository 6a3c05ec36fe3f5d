"""The engine shares calls, keeps budgets and verifies."""

import importlib
import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numba.core.compiler_lock import global_compiler_lock
from support import Bank, explainer_for, loans, points, rejected

import cfx
from cfx.generators import Generator


def test_many_searches_share_each_model_call():
    bank = Bank()
    explainer = explainer_for("frontier", bank)
    bank.frames.clear()
    X = loans(300, seed=2)
    result = explainer.explain(X[points(X) < 100].head(100), "yes")
    assert len(bank.frames) < 30 < result.summary["model_calls"].sum()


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


@pytest.mark.parametrize("failure", [TimeoutError, KeyboardInterrupt])
def test_a_late_failure_keeps_the_finished_answers(failure):
    X, ended = loans(1500, seed=2), [0]

    def model(rows):
        if ended[0] >= 400:
            raise failure
        return points(rows) >= 100

    explainer, queries = (
        cfx.Explainer(model, loans(), generator="nice"),
        X[points(X) < 100].head(800),
    )
    with pytest.raises((cfx.CfxError, KeyboardInterrupt)) as stop:
        explainer.explain(queries, True, k=1, progress=lambda done, _: ended.__setitem__(0, done))
    kept = stop.value.result
    assert 400 - 128 < len(kept.summary) < 800
    assert (points(kept.counterfactuals) >= 100).tolist() == [True] * len(kept.summary)
    assert kept.queries.equals(queries.loc[kept.summary.index])


def test_a_search_cut_short_says_so():
    result = explainer_for("baycon").explain(rejected(1), "yes", k=1, budget=cfx.Budget(rows=100))
    assert result.summary[["status", "cut_short"]].iloc[0].tolist() == ["found", True]
    assert result.summary["reason"].item().startswith("Cut short: the budget of 100 model rows")


def test_no_model_call_outlasts_the_budget(monkeypatch):
    clock = [0.0]

    def slow(rows):
        clock[0] += len(rows) * 0.5
        return points(rows) >= 100

    monkeypatch.setattr("time.perf_counter", lambda: clock[0])
    result = explainer_for("baycon", slow).explain(
        rejected(1), True, k=1, budget=cfx.Budget(seconds=20)
    )
    assert 15 < result.summary["seconds"].item() <= 20


def test_threads_share_an_explainer():
    explainer, queries = cfx.Explainer(Bank(), loans()), [rejected(8).iloc[[i]] for i in range(8)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(explainer.explain, queries))
    for query, result in zip(queries, together, strict=True):
        alone = cfx.Explainer(Bank(), loans()).explain(query)
        assert result.counterfactuals.equals(alone.counterfactuals)


def test_work_that_is_done_once_is_off_a_querys_clock(monkeypatch):
    now, ticks = [0.0], itertools.count(step=1e-9)
    monkeypatch.setattr("time.perf_counter", lambda: now[0] + next(ticks))

    def wait(seconds):
        now[0] += seconds

    class Slow(Generator):
        def search(self, problem):
            problem.training.shared("slow", lambda: wait(100))
            with global_compiler_lock:  # as while Numba compiles
                wait(100)
            wait(3)
            yield problem.x[None]

    importlib.import_module("cfx.compiling")
    result = cfx.Explainer(Bank(), loans(), generator=Slow()).explain(rejected(1), "yes")
    assert result.summary["seconds"].item() == pytest.approx(3)
    assert not result.summary["cut_short"].item()
