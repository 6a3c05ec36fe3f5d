"""Answers are true, failure informs, and results serve."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from support import (
    CLOSEST,
    GENERATORS,
    ROOT,
    Bank,
    assert_answered,
    befores,
    every_generator,
    explainer_for,
    loans,
    points,
    rejected,
)

import cfx
from cfx.files.reading import read_table
from cfx.files.terms import Conventions

NUMBERS = loans()[["income", "hours"]]


@every_generator
def test_rows_meet_the_target_after_saving_and_reloading(name, tmp_path):
    result = explainer_for(name).explain(rejected(2), "yes", k=2)
    result.save(tmp_path / "r.cfx")
    tables = [cfx.Result.load(tmp_path / "r.cfx").counterfactuals]
    for suffix in ("csv", "xlsx", "parquet"):
        result.to_file(tmp_path / f"r.{suffix}")
        tables.append(read_table(tmp_path / f"r.{suffix}").typed({}, Conventions()))
    for table in tables:
        assert Bank().predict(table).tolist() == ["yes"] * len(result.scores) != []


@every_generator
def test_cut_offs_and_least_probabilities_count(name):
    y = points(loans()) > 100
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.3).fit(NUMBERS, y)
    explainer = explainer_for(name, model, NUMBERS)
    for wanted in (True, False):
        result = explainer.explain(NUMBERS[model.predict(NUMBERS) != wanted].head(2), wanted, k=2)
        assert_answered(result, name)
        assert (result.scores["prediction"] == wanted).all()
        assert result.scores.empty or (model.predict(result.counterfactuals) == wanted).all()
    three = LogisticRegression(max_iter=500).fit(
        NUMBERS, np.digitize(NUMBERS.sum(axis=1), [55, 95])
    )
    result = explainer_for(name, three, NUMBERS).explain(
        NUMBERS[three.predict(NUMBERS) == 0].head(2), cfx.Target(1, probability=0.9), k=2
    )
    assert_answered(result, name)
    assert result.scores.empty or (three.predict_proba(result.counterfactuals)[:, 1] >= 0.9).all()


def test_a_low_cut_off_is_used_to_the_full():
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.3)
    model.fit(NUMBERS, points(loans()) > 100)
    result = cfx.Explainer(model, NUMBERS, generator=CLOSEST).explain(
        NUMBERS[~model.predict(NUMBERS)].head(3), True, k=1
    )
    assert result.scores["probability"].between(0.3, 0.35).all()


@every_generator
def test_unchanged_cells_are_exact(name):
    extra = {"big": 2**53 + 1, "long": 0.1234567890123456, "flag": False, "blank": np.nan}
    X = loans().assign(**extra)
    X.loc[::2, "blank"] = 1.0
    result = explainer_for(name, X=X).explain(
        rejected(2).assign(**extra), "yes", k=2, constraints=cfx.Constraints(fixed=list(extra))
    )
    assert_answered(result, name)
    pd.testing.assert_frame_equal(
        result.counterfactuals[list(extra)], befores(result)[list(extra)], check_exact=True
    )
    assert set(result.counterfactuals["big"].tolist()) <= {2**53 + 1}


@every_generator
def test_each_row_flips_to_its_own_other_class(name):
    X = loans(60, seed=1)
    queries = pd.concat([rejected(1), X[(points(X) > 105) & (points(X) < 125)].head(1)])
    result = explainer_for(name).explain(queries, k=1)
    assert Bank().predict(result.counterfactuals).tolist() == ["yes", "no"]


@every_generator
def test_tiny_outcomes_are_not_rounded_away(name):
    result = explainer_for(name, lambda X: points(X) / 20_000).explain(
        rejected(1), (0.0055, 0.0065)
    )
    assert_answered(result, name)
    assert result.scores["prediction"].between(0.0055, 0.0065).all()
    assert "wanted 0.0055 to 0.0065" in repr(result)


@every_generator
def test_an_impossible_row_a_met_one_and_an_easy_one(name):
    explainer, queries = explainer_for(name, points), rejected(3)
    budget = cfx.Budget(rows=6000)
    result = explainer.explain(queries, [(900, 901), (0, 100), (110, 130)], k=2, budget=budget)
    assert result.summary["status"].tolist()[:2] == ["not_found", "already_met"]
    assert (result.summary["model_rows"] <= 6000).all()
    assert result.summary["reason"].iloc[0].startswith("Found none: ")
    assert (result.miss_scores["S_y"] < 1).all()
    alone = explainer.explain(queries.tail(1), (110, 130), k=2, budget=budget)
    pd.testing.assert_frame_equal(result.counterfactuals, alone.counterfactuals)


def test_the_nearest_miss_is_labelled_as_one():
    rules = cfx.Constraints(changeable=["hours"])
    result = cfx.Explainer(points, loans()).explain(rejected(1), (900, 901), constraints=rules)
    assert result.nearest_misses["hours"].tolist() == [40]
    assert "Nearest miss, not valid" in repr(result)
    assert result.table()["hours"].isna().all()


@pytest.mark.slow
def test_the_same_seed_gives_the_same_rows_in_another_process():
    code = (
        "from support import *\n"
        "for name in GENERATORS:\n"
        "    result = explainer_for(name).explain(rejected(1), seed=7)\n"
        "    print(result.counterfactuals.to_csv(), end='')"
    )
    there = subprocess.run(
        [sys.executable, "-c", code], cwd=ROOT / "tests", capture_output=True, text=True
    )
    here = [explainer_for(name).explain(rejected(2), seed=7) for name in GENERATORS]
    assert there.stdout == "".join(r.counterfactuals[r.owners == 0].to_csv() for r in here), (
        there.stderr
    )


@every_generator
def test_answers_are_distinct_and_a_shortfall_is_stated(name):
    X = loans()[["education", "owner"]].astype({"owner": int})
    query = pd.DataFrame({"education": ["school"], "owner": [0]})
    result = explainer_for(name, lambda X: X["education"] == "degree", X).explain(query, True, k=5)
    assert_answered(result, name)
    assert not result.counterfactuals.duplicated().any()
    assert result.summary["status"].item() in ("partial", "not_found")
    assert result.summary["reason"].item().startswith("Found ")


def test_one_table_joins_on_the_users_id():
    queries = rejected(2).assign(customer=["007", "008"], status="theirs")
    table = cfx.Explainer(Bank(), loans()).explain(queries, "yes", k=1).table()
    shown = table[["customer", "status", "cfx_status", "prediction_before", "prediction"]]
    assert shown.to_numpy().tolist() == [
        [c, "theirs", "found", "no", "yes"] for c in ("007", "008")
    ]
