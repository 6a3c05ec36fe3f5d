"""Users' tables go in as they are."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from support import (
    CLOSEST,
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


@every_generator
def test_blanks_are_accepted_and_whole_numbers_stay_whole(name):
    X = loans()
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.1)
    queries = X[X.isna().any(axis=1) & (points(X) < 95) & (points(X) > 60)].head(4)
    result = explainer_for(name, X=X).explain(queries, "yes", k=2)
    assert_answered(result, name)
    assert not (result.counterfactuals.isna() & befores(result).notna()).any(axis=None)
    assert (result.counterfactuals["hours"].dropna() % 1 == 0).all()


@every_generator
@pytest.mark.parametrize(
    "dtypes",
    [
        {"income": "float32", "hours": "uint8", "education": "category", "owner": "bool"},
        {"income": "Float64", "hours": "Int32", "education": "object", "owner": "boolean"},
    ],
)
def test_the_model_gets_its_own_dtypes_at_every_call(name, dtypes):
    X, bank = loans().astype(dtypes), Bank()
    result = explainer_for(name, bank, X).explain(rejected(2), "yes", k=2)
    assert_answered(result, name)
    for frame in [*bank.frames, result.counterfactuals]:
        pd.testing.assert_series_equal(frame.dtypes, X.dtypes)


@every_generator
def test_ids_dates_and_free_text_are_carried(name):
    X = loans().assign(
        customer_id=range(400),
        day=pd.date_range("2020", periods=400),
        note=[f"note {i}" for i in range(400)],
    )
    explainer = explainer_for(name, X=X)
    result = explainer.explain(X[(points(X) < 95) & (points(X) > 70)].head(2), "yes", k=2)
    carried = ["customer_id", "day", "note"]
    assert [name for name, kind in explainer.kinds.items() if kind == "carried"] == carried
    assert_answered(result, name)
    pd.testing.assert_frame_equal(result.counterfactuals[carried], befores(result)[carried])


@every_generator
def test_unseen_levels_values_out_of_range_and_shuffled_columns(name):
    X = loans().astype({"education": "category"})
    queries = pd.DataFrame(
        {"owner": False, "education": ["apprentice", "school"], "hours": [20, 7], "income": 70.0}
    )
    result = explainer_for(name, X=X).explain(queries, "yes", k=2)
    assert_answered(result, name)
    assert list(result.counterfactuals) == list(X)
    assert (points(result.counterfactuals) >= 100).all()
    assert result.counterfactuals["education"].notna().all()


SHAPES = {
    "all categorical": (loans()[["education", "owner"]], lambda X: X["education"] == "degree"),
    "one feature": (loans()[["hours"]], lambda X: X["hours"] > 30),
    "constant column": (loans()[["hours"]].assign(one=1.0, same="x"), lambda X: X["hours"] > 30),
    "array": (loans()[["income", "hours"]].to_numpy(), lambda X: X[:, 0] + X[:, 1] > 90),
    "repeated labels": (loans().set_axis([7] * 400), lambda X: X["hours"] > 30),
}


@every_generator
@pytest.mark.parametrize("shape", SHAPES)
def test_any_shape_of_table(name, shape):
    X, model = SHAPES[shape]
    if (name, shape) == ("dice_genetic", "all categorical"):
        with pytest.raises(cfx.CfxError, match="needs a numeric feature"):
            explainer_for(name, model, X).explain(X.head(9), True)
        return
    result = explainer_for(name, model, X).explain(X[~np.asarray(model(X))][:2], True, k=2)
    assert_answered(result, name)
    rows = result.counterfactuals
    assert model(rows.to_numpy() if shape == "array" else rows).all()
    assert len(result.table()) == result.summary["found"].clip(1).sum()


def test_levels_given_as_another_type_are_recognised():
    queries = rejected(2)
    result = explainer_for("frontier").explain(queries.astype({"owner": str}), "yes")
    pd.testing.assert_frame_equal(result.queries, queries, check_names=False)


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
        lambda X: X.assign(income=X["income"].map(Decimal)),
        lambda X: X.astype({"hours": pd.SparseDtype(int)}),
        lambda X: X.assign(tags=[["a"]] * len(X), band=pd.cut(X["hours"], [0, 20, 50])),
        lambda X: X.assign(CustomerNumber=range(len(X))),
    ],
)
def test_unusual_columns(convert, tmp_path):
    rules = cfx.Constraints(changeable=["income", "hours"])
    explainer = explainer_for("frontier", X=convert(loans()))
    result = explainer.explain(convert(rejected(2)), "yes", k=1, constraints=rules)
    assert result.summary["found"].tolist() == [1, 1]
    assert explainer.kinds.get("CustomerNumber", "carried") == "carried"
    result.to_file(tmp_path / "r.parquet")
    result.save(tmp_path / "r.cfx")


def test_what_cannot_change_is_not_held_against_an_answer():
    queries = rejected(2).assign(hours=[-40, 20], education=["school", "apprentice"], sex="f")
    rules = cfx.Constraints(fixed=["hours", "education", "sex"], ranges={"income": (0, 200)})
    result = explainer_for("frontier").explain(queries, "yes", k=1, constraints=rules)
    assert result.summary["found"].tolist() == [1, 1]


@pytest.mark.parametrize("generator", [CLOSEST, "exhaustive"])
def test_a_query_far_beyond_the_training_range_gets_the_shortest_move(generator):
    X = loans()[["income"]]
    explainer = cfx.Explainer(
        lambda rows: (rows["income"] <= 60).to_numpy(), X, generator=generator
    )
    result = explainer.explain(pd.DataFrame({"income": [250.0]}), True, k=1)
    assert result.counterfactuals["income"].tolist() == [60]
    assert result.scores["S_x"].tolist() == [0]


def test_dates_given_as_text_reach_the_model_as_dates():
    X = loans().assign(day=pd.Timestamp("2024-01-31"))
    explainer = cfx.Explainer(lambda rows: points(rows) + rows["day"].dt.month > 100, X)
    result = explainer.explain(rejected().assign(day="2024-03-01"), True, k=1)
    assert result.counterfactuals["day"].dt.month.tolist() == [3, 3, 3]
    with pytest.raises(cfx.CfxError, match=r"holds dates.*'1/3/24'"):
        explainer.explain(rejected().assign(day="1/3/24"), True)


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("index", range(400), "carried"), ("customerID", [7, 8, 9, 10] * 100, "carried"),
        ("opened", ["05-Jan-24", "17-Feb-24"] * 200, "carried"),
        ("opened", ["Jan 5, 2024", "March 3, 2023"] * 200, "carried"),
        ("opened", [20240105, 20231130] * 200, "carried"),
        ("month", ["Jan", "Feb"] * 200, "categorical"),
        ("index", np.linspace(0.5, 9, 400), "numeric"), ("region_id", [1, 2] * 200, "whole"),
    ],
)  # fmt: skip
def test_what_a_column_is_taken_for(name, cells, kind):
    assert explainer_for("glt", X=loans().assign(**{name: cells})).kinds[name] == kind


@every_generator
def test_a_number_with_few_values_keeps_to_them(name):
    X = loans().assign(hours=lambda X: np.array([10, 20, 45, 70])[X["hours"] % 4])
    query = X[(X["hours"] == 10) & (points(X) > 75) & (points(X) < 95)].head(2)
    result = explainer_for(name, X=X).explain(query, "yes", k=3)
    assert_answered(result, name)
    assert set(result.counterfactuals["hours"]) <= {10, 20, 45, 70}


def test_the_user_may_free_a_number_with_few_values():
    X = pd.DataFrame({"a": [0, 100] * 20})

    def answer(constraints=None, **options):
        explainer = cfx.Explainer(lambda X: X["a"] >= 30, X, generator="exhaustive", **options)
        return (
            explainer.explain(X.head(1), True, k=1, constraints=constraints)
            .counterfactuals["a"]
            .item()
        )

    assert (answer(), answer(kinds={"a": "whole"}), answer(cfx.Constraints(steps={"a": 20}))) == (
        100,
        30,
        40,
    )


def test_polars_frames_and_records():
    polars = pytest.importorskip("polars")
    X = polars.from_pandas(loans())
    explainer = cfx.Explainer(lambda rows: rows.select(polars.col("hours") > 30).to_series(), X)
    for queries in (
        X.filter(polars.col("hours") == 20).head(1),
        [loans().iloc[0].to_dict() | {"hours": 20}],
    ):
        assert explainer.explain(queries, True, k=1).counterfactuals["hours"].item() > 30


@pytest.mark.parametrize("columns", [["income"], ["income", "hours", "education", "owner"]])
def test_a_result_keeps_its_queries_when_the_users_frame_changes(columns):
    X = loans()[columns]
    queries = X[X["income"] < 50].head(2).assign(branch=[1.5, 2.5])
    before = queries.copy(deep=True)
    result = cfx.Explainer(lambda rows: rows["income"] > 60, X).explain(queries, True)
    queries.loc[:, ["income", "branch"]] = -1.0
    assert result.queries.to_numpy().tolist() == before.to_numpy().tolist()


def test_columns_with_two_levels_of_names_keep_them():
    X = pd.concat({"pay": loans()[["income", "hours"]].astype(float)}, axis=1)
    explainer = cfx.Explainer(lambda rows: rows["pay"].sum(axis=1) > 120, X, generator="nice")
    answers = explainer.explain(X[X["pay"].sum(axis=1) < 100].head(1), True).counterfactuals
    assert len(answers) and (answers["pay"].sum(axis=1) > 120).all()


def test_a_sparse_further_column_can_be_saved(tmp_path):
    queries = rejected(2).assign(visits=pd.arrays.SparseArray([0, 3]))
    cfx.Explainer(Bank(), loans(), generator="nice").explain(queries).save(tmp_path / "r.cfx")
    assert cfx.Result.load(tmp_path / "r.cfx").queries["visits"].tolist() == [0, 3]
