"""`cfx draft`, and the labels of German credit."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

pytestmark = pytest.mark.slow

ODD = 'use: "${oc.env:HOME}" #1'
JOB = ("dataset=file", "dataset.path=t.csv", "dataset.outcome=status", "model=linear", "target=yes")


def test_a_draft_runs_as_it_is_written_and_keeps_edits(cli):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {name: rng.integers(0, 60, 600) for name in ("MSinceLate", ODD, "bureau_score")}
    )
    X["Age"], X["sex"] = rng.integers(20, 70, 600), rng.choice(["f", "m"], 600)
    X["savings"] = rng.choice(["high", "low", "medium"], 600)
    status = np.where(X["MSinceLate"] - X[ODD] + rng.normal(0, 9, 600) > 0, "yes", "no")
    X.loc[:50, "MSinceLate"] = -7
    X.assign(status=status).to_csv("t.csv", index=False)
    assert "constraints=draft labels=draft_labels.yaml" in cli("draft", *JOB)
    text = Path("conf/constraints/draft.yaml").read_text()
    draft = yaml.safe_load(text)
    assert set(draft["fixed"]) == {"bureau_score", "sex"} and text.count("# moves in") == 6
    assert dict(draft["clocks"]) == pytest.approx({"MSinceLate": 1, "Age": 1 / 12})
    assert draft["special_codes"] == [["MSinceLate", [-7]]] and len(draft["decrease_only"]) == 1
    assert draft["order"] == [["savings", ["low", "medium", "high"]]]
    printed = cli(
        *JOB, "constraints=draft", "labels=draft_labels.yaml", "metrics=basic", "out=a.csv"
    )
    assert f"decrease only: {ODD}" in printed and pd.read_csv("a.csv")["wait"].max() > 0
    assert "may hold your edits" in cli("draft", *JOB, code=1)


def test_a_draft_makes_a_total_follow_and_fixes_the_past(cli):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {name: rng.integers(1, 60, 600) for name in ("count", "price", "SickDaysLastYear")}
    )
    X["total bill"] = X["count"] * X["price"]
    X["emp_length"] = rng.choice(["<1", "1 to 4", "4+"], 600)
    X.assign(status=np.where(X["total bill"] > 700, "yes", "no")).to_csv("t.csv", index=False)
    cli("draft", *JOB)
    draft = yaml.safe_load(Path("conf/constraints/draft.yaml").read_text())
    assert draft["formulas"] == ["`total bill` = count * price"]
    assert set(draft["fixed"]) == {"SickDaysLastYear", "emp_length"}
    cli(*JOB, "constraints=draft", "metrics=basic", "queries.n=5", "out=a.csv")
    advice = pd.read_csv("a.csv")
    assert (advice["total bill"] == advice["count"] * advice["price"]).all()


def test_german_credit_is_shown_in_its_true_meanings(cli):
    Path("own.yaml").write_text("features: {checking_status: account}")
    job = ("model=linear", "metrics=basic", "constraints.changeable=[checking_status]", "k=1")
    cli(*job, "labels=own.yaml", "out=a.csv")
    advice = pd.read_csv("a.csv").query("checking_status == 'no checking'")
    assert len(advice) and advice["changes"].str.match("account: .* → 200 DM or more").all()
