"""Advice that was sent, against a new model."""

from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from brute_force import every_row
from readable import fitted
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from support import CLOSEST, ROOT, Bank, applicants, artifact, loans, points, runs_in

import cfx

ONLY_INCOME = cfx.Constraints(fixed=["hours", "education", "owner"])


def stricter(X):
    """School leavers need 110 points now, and owners 80."""
    needed = np.where(X["owner"].astype(bool), 80, np.where(X["education"] == "school", 110, 100))
    return np.where(points(X) >= needed, "yes", "no")


@pytest.fixture(scope="module")
def sent():
    """Incomes of 80, 70 and 70 get them to 100 points. The fourth needs no advice."""
    queries = applicants(
        income=[60, 60, 60, 90.0],
        education=["school", "college", "school", "school"],
        owner=[False, False, True, False],
        region=["north", "north", "=south", "east"],
    ).set_axis(["007", "b", "c", "d"])
    explainer = cfx.Explainer(Bank(), loans(), generator=CLOSEST)
    return explainer.explain(queries, "yes", k=1, constraints=ONLY_INCOME)


@pytest.fixture(scope="module")
def new():
    return cfx.Explainer(stricter, loans(), generator=CLOSEST)


def test_who_is_left_with_none_and_their_new_advice(sent, new):
    check = cfx.recheck(sent, new, by=["region"])
    assert check.scores.index.equals(sent.scores.index)
    assert check.scores["valid"].tolist() == check.scores["range_valid"].tolist()
    assert check.scores["valid"].tolist() == [False, True, True]
    assert check.summary["already_met"].tolist() == [False, False, True]
    assert check.groups.set_index("group")["lost_share"].to_dict() == {"north": 0.5, "=south": 0}
    assert check.result.counterfactuals[["income", "hours"]].values.tolist() == [[90, 20]]
    assert check.table()["new_advice"].str.contains("90").tolist() == [True, False, False]
    assert "2 of 3" in repr(check) and "007" not in check.to_html()


@pytest.mark.parametrize("suffix", ["cfx", "csv", "xlsx", "parquet", "json"])
def test_a_file_gives_the_same(sent, new, suffix, tmp_path):
    path = tmp_path / f"sent.{suffix}"
    (sent.save if suffix == "cfx" else sent.to_file)(path)
    tables = (cfx.recheck(its, new, constraints=ONLY_INCOME).table() for its in (sent, path))
    pd.testing.assert_frame_equal(*tables, check_dtype=False)


def test_a_table_never_gets_advice_without_its_constraints(sent, new, tmp_path):
    sent.to_file(tmp_path / "sent.csv")
    check = cfx.recheck(tmp_path / "sent.csv", new, constraints=cfx.Constraints(max_changes=1))
    assert check.summary["lost"].sum() == 1 and not check.table()["new_advice"].any()
    with pytest.raises(cfx.CfxError, match=r"fixed\. Give them again"):
        _ = check.result


def test_a_table_of_release_0_2_needs_its_target(sent, new, tmp_path):
    sent.table().drop(columns="for_recheck").to_csv(tmp_path / "old.csv", index=False)
    with pytest.raises(cfx.CfxError, match="give the target"):
        cfx.recheck(tmp_path / "old.csv", new)
    check = cfx.recheck(tmp_path / "old.csv", new, target="yes")
    assert check.scores["valid"].tolist() == [False, True, True]


def test_a_given_option_or_target_replaces_only_its_namesake(sent, new):
    check = cfx.recheck(sent, new, constraints=cfx.Constraints(steps={"income": 7}))
    assert check.result.changes[["feature", "after"]].values.tolist() == [["income", 95]]
    firmer = cfx.Target("yes", probability=0.8)
    assert (
        not cfx.recheck(sent, cfx.Explainer(Bank(), loans()), target=firmer).scores["valid"].any()
    )


def test_a_table_that_was_sorted_in_part_is_refused(sent, new, tmp_path):
    table = sent.table().dropna(subset="rank")
    table.assign(for_recheck=table["for_recheck"].array[::-1]).to_csv(
        tmp_path / "a.csv", index=False
    )
    with pytest.raises(cfx.CfxError, match=r"Row 2 of a\.csv does not have the income"):
        cfx.recheck(tmp_path / "a.csv", new)


@pytest.mark.parametrize("suffix", ["xlsx", "json"])
def test_a_table_has_the_same_people_whatever_their_labels_and_columns(suffix, tmp_path):
    X = (loans()[["income", "hours"]] / 7).astype("float32")
    old, new = (cfx.Explainer(lambda X, n=n: X.sum(axis=1) > n, X) for n in (14, 15))
    queries = X[X.sum(axis=1) < 14].iloc[[0, 0, 1, 2, 3]].set_axis([1, 1, 1, 2, 3])
    sent = old.explain(queries.assign(wait="long", cfx_rank="top"), True, k=2)
    sent.to_file(tmp_path / f"sent.{suffix}")
    own, read = (cfx.recheck(its, new, by=["wait"]) for its in (sent, tmp_path / f"sent.{suffix}"))
    assert len(own.summary) == 5 and own.summary.values.tolist() == read.summary.values.tolist()


def test_a_range_is_tried_as_it_was_sent_beyond_the_new_training_rows():
    X = loans()[["income", "hours"]]
    sent = cfx.Explainer(lambda X: X["hours"] > 15, X).explain(X[X["hours"] < 15][:1], True, k=1)
    new = cfx.Explainer(
        lambda X: ~X["hours"].between(30, 35) & (X["hours"] > 12), X[X["hours"] < 25]
    )
    assert cfx.recheck(sent, new).scores[["valid", "range_valid"]].values.tolist() == [
        [True, False]
    ]


def test_with_the_same_model_all_holds(sent):
    check = cfx.recheck(sent, cfx.Explainer(Bank(), loans()))
    assert check.scores["range_valid"].all() and check.result.table().empty


def test_new_advice_prefers_what_the_person_was_told():
    old = cfx.Explainer(Bank(), loans(), generator=CLOSEST)
    fixed = cfx.Constraints(fixed=["income", "education", "owner"])
    told = old.explain(applicants(income=75.0), "yes", k=1, constraints=fixed)
    new = cfx.Explainer(stricter, loans(), generator=CLOSEST)
    free = cfx.Constraints(fixed=["education", "owner"])
    afresh = new.explain(applicants(income=75.0), "yes", k=1, constraints=free)
    assert afresh.changes["feature"].tolist() == ["income"]
    renewed = cfx.recheck(told, new, constraints=free).result
    assert renewed.changes[["feature", "after"]].values.tolist() == [["hours", 35]]


@pytest.mark.parametrize("readable", [True, False])
def test_ranges_hold_just_where_every_row_in_them_does(readable):
    (old, X), (model, _) = fitted("forest", 0), fitted("forest", 0)
    model.fit(X[::2], old.predict(X[::2]))
    sent = cfx.Explainer(old, X, generator=CLOSEST).explain(X[old.predict(X) == 0][:25], 1, k=2)
    check = cfx.recheck(sent, cfx.Explainer(model if readable else model.predict_proba, X))
    rows, expected = every_row(X), []
    declined = rows[model.predict(rows) == 0]
    for label, answer in sent.counterfactuals.iterrows():
        inside = declined == answer
        for its in sent.changes.dropna(subset="low").itertuples():
            if (its.query, its.rank) == label:
                inside[its.feature] = declined[its.feature].between(its.low, its.high)
        expected.append(not inside.all(axis=1).any())
    assert check.scores["range_valid"].tolist() == expected
    assert 0 < sum(expected) < check.scores["valid"].sum()
    assert ("proved" in set(check.scores["range_check"])) == readable


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_a_result_of_every_format(version):
    path = ROOT / f"tests/stored/result_v{version}.cfx"
    result = cfx.Result.load(path)
    X = pd.concat([result.queries, result.counterfactuals] * 10, ignore_index=True)
    X, (label,) = X[result.counterfactuals.columns], result.targets["label"].unique()
    (name, after), *_ = result.changes[["feature", "after"]].values
    other = result.summary["prediction"].iloc[result.owners[0]]
    for same, differs in ((label, other), (other, label)):
        model = lambda rows: np.where(rows[name] == after, same, differs)  # noqa: B023, E731
        check = cfx.recheck(path, cfx.Explainer(model, X, generator="nice"))
        assert check.scores["valid"].iloc[0] == (same == label)


@pytest.mark.slow
def test_the_command_logs_a_run_a_table_and_a_page(cli):
    X = loans().assign(paid=lambda X: np.where(points(X) >= 100, "yes", "no"))
    X.to_csv("loans.csv", index=False)
    job = ("dataset=file", "dataset.path=loans.csv", "dataset.outcome=paid", "metrics=basic")
    cli(
        *job,
        "model=linear",
        "model.also=[gb]",
        "target=yes",
        "generator.robustness=0",
        "k=1",
        "out=a.csv",
    )
    encode = make_column_transformer((OneHotEncoder(), ["education"]), remainder=StandardScaler())
    model = make_pipeline(encode, LogisticRegression())
    model.fit(loans(), np.where(points(X) >= np.where(X["owner"], 95, 125), "yes", "no"))
    joblib.dump(model, "new.joblib")
    said = cli(
        "recheck", "a.csv", *job, "model=saved", "model.path=new.joblib", "recheck.by=[owner]",
        "out=b.csv", "recheck.new=c.csv", "report=b.html",
    )  # fmt: skip
    answers, table = pd.read_csv("a.csv").dropna(subset="rank"), pd.read_csv("b.csv")
    assert table["valid"].tolist() == list(model.predict(answers[X.columns[:-1]]) == "yes")
    assert set(model.predict(pd.read_csv("c.csv")[X.columns[:-1]])) == {"yes"}
    (run,) = (its for its in runs_in() if "valid_share" in its.data.metrics)
    assert 0 < run.data.metrics["valid_share"] == table["valid"].mean() < 1
    assert "still hold" in said and "Who is left" in Path("b.html").read_text()
    assert artifact(run, "recheck.csv").exists()
