"""An analyst's whole job: a table with IDs, booleans and blanks, a pipeline, and a workbook."""

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from cfx.datasets import load

pytestmark = pytest.mark.slow

APPLICANTS = 200


def test_advice_for_a_workbook_of_applicants_is_valid_and_keeps_the_constraints(cli):
    german, rng = load("german"), np.random.default_rng(0)
    X = german.X.assign(own_telephone=german.X["own_telephone"] == "yes")
    for column in ("age", "savings_status"):
        X[column] = X[column].mask(rng.random(len(X)) < 0.05)
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    levels = make_column_selector(dtype_exclude=["number", "bool"])
    encode = make_column_transformer((one_hot, levels), remainder="passthrough")
    model = make_pipeline(encode, HistGradientBoostingClassifier()).fit(X, german.y)
    joblib.dump(model, "model.joblib")
    X.assign(applicant_id=range(1000), status=german.y).to_csv("loans.csv", index=False)
    new = X.sample(4000, replace=True, random_state=0).assign(duration=rng.integers(12, 60, 4000))
    new = new[model.predict(new) == "bad"].head(APPLICANTS)
    new.index = pd.Index([f"A{i:04}" for i in range(APPLICANTS)], name="applicant_id")
    new.to_excel("applicants.xlsx")

    cli(
        *["dataset=file", "dataset.path=loans.csv", "dataset.outcome=status", "model=saved"],
        *["model.path=model.joblib", "queries.path=applicants.xlsx", "target=good", "k=3"],
        "constraints.fixed=[age,personal_status,foreign_worker,credit_history,purpose]",
        "constraints.decrease_only=[credit_amount]",
        "constraints.max_changes=3",
        "metrics=basic",
        "out=advice.xlsx",
    )

    advice = pd.read_excel("advice.xlsx")
    assert set(advice["applicant_id"]) == set(new.index)
    options = advice.dropna(subset="rank").set_index("applicant_id")
    assert options.index.nunique() > 0.95 * APPLICANTS
    assert set(model.predict(options[X.columns].astype({"own_telephone": bool}))) == {"good"}
    before = new.loc[options.index]
    assert options["age"].equals(before["age"]) and before["age"].isna().any()
    assert (options["credit_amount"] <= before["credit_amount"]).all()
    assert options["changed"].max() <= 3
