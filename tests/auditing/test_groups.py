"""What an audit says of small groups, blanks, and rows on which the model fails."""

import numpy as np
import pandas as pd
import pytest

import cfx
from cfx.auditing import flips
from cfx.generators import Frontier
from cfx.jobs.auditing import audit_metrics

CLOSEST = Frontier(robustness=0, plausible=False)


def people(count, **columns):
    pay = np.random.default_rng(0).integers(0, 100, count)
    return pd.DataFrame({"pay": pay, **columns})


def audit_of(decide, X, rows=None, **options):
    explainer = cfx.Explainer(lambda X: decide(X).astype(int), X, generator=CLOSEST)
    return cfx.audit(explainer, X if rows is None else rows, 1, actions=1, **options)


def flipped(audit):
    return audit.groups.set_index("group")["flipped"].to_dict()


def said_of(audit, by):
    return " ".join(line for line in audit.findings if line.startswith(f"By {by},"))


def test_a_small_crossing_is_searched_in_full_and_everyone_is_weighted():
    X = people(2000, visa=(np.arange(2000) < 50) * 1, sex=np.arange(2000) % 2)
    rows = X.assign(pay=X["pay"] // 2)

    def decide(X):
        return (X["pay"] > 70) & ~((X["visa"] == 1) & (X["sex"] == 1))

    audit = audit_of(decide, X, rows, by=["visa", "sex"], sample=110)
    groups = audit.groups.set_index(["by", "group"]).sort_index()
    assert groups.loc[("visa × sex", "1 × 1"), ["searched", "recourse"]].tolist() == [25, 0]
    assert groups.loc[("sex", "1"), "recourse"] == pytest.approx(975 / 1000)
    assert audit_metrics(audit)["recourse_share"] == pytest.approx(1975 / 2000)
    assert "99% of the declined (estimated from a sample of 110)" in audit.findings[0]
    assert audit.findings[-1].endswith("first reasons are “pay” (100%).")
    assert audit.even_result.queries["visa"].mean() < 0.1 < audit.result.queries["visa"].mean()
    gaps = audit.gaps.set_index(["by", "group", "measure"]).sort_index()
    assert gaps.loc[("visa × sex", "1 × 1", "recourse"), "verdict"] == "gap"
    assert "effort was not tested for “1 × 1” (nobody with an answer)" in repr(audit)


def test_only_what_was_tested_is_cleared():
    X = people(200, team=["a", "b"] * 100, site="x")
    X["pay"] = X["pay"].to_numpy()[::2].repeat(2)  # the teams are alike

    def decide(X):
        return X["pay"] > 70

    rows = X.assign(club=np.where(decide(X), "rich", "rest"))
    audit = audit_of(decide, X[["pay"]], rows, by=["team"], sample=10)
    assert said_of(audit, "team") == (
        "By team, only these were tested, with no clear difference: the share declined. "
        "By team, ways back and effort were not tested for “b” (too few in the sample)."
    )
    assert "no gap" in said_of(audit_of(decide, X[["pay"]], rows, by=["team"]), "team")
    audit = audit_of(decide, X[["pay"]], rows, by=["club"], sample=25)
    assert said_of(audit, "club").endswith("not tested for “rich” (nobody declined).")
    audit = audit_of(decide, X[["pay"]], rows, by=["site"], sample=5)
    assert "nothing was tested" in said_of(audit, "site")
    assert "clear_gaps" not in audit_metrics(audit)


@pytest.mark.parametrize(
    ("values", "refused", "limits"),
    [
        ([0, 1, np.nan], np.nan, {}),
        (["f", "m", None], None, {}),
        ([*range(20, 60), np.nan], np.nan, {}),
        ([*range(20, 60), -9], -9, {"special_codes": {"c": [-9]}}),
    ],
)
def test_flips_try_a_blank_and_a_special_code(values, refused, limits):
    X = people(410, c=np.resize(np.array(values), 410))

    def is_odd(X):
        return X["c"].isna() if pd.isna(refused) else X["c"] == refused

    options = {"by": ["c"], "sample": 1, "constraints": cfx.Constraints(**limits)}
    groups = audit_of(lambda X: (X["pay"] > 40) & ~is_odd(X), X, **options).groups
    assert groups["group"].iloc[-1] == ("blank" if pd.isna(refused) else "-9")
    assert groups["flipped"].iloc[-1] == pytest.approx((X["pay"][is_odd(X)] > 40).mean())
    assert groups["flipped"] @ groups["rows"] == pytest.approx((X["pay"] > 40).sum())


def test_flips_try_every_level_of_a_one_hot_block():
    level = np.resize(list("abbbc"), 200)
    X = people(200, **{f"race_{name}": (level == name) * 1 for name in "abc"})
    limits = cfx.Constraints(one_hot=[["race_a", "race_b", "race_c"]])
    options = {"by": ["race_a"], "sample": 1, "constraints": limits}
    audit = audit_of(lambda X: (X["pay"] > 40) & (X["race_c"] == 0), X, **options)
    assert flipped(audit)["1"] == pytest.approx((X["pay"][level == "a"] > 40).mean())


def test_the_flip_sample_keeps_a_small_group(monkeypatch):
    monkeypatch.setattr(flips, "FLIP_ROWS", 100)
    X = people(3000, visa=(np.arange(3000) < 30) * 1)
    audit = audit_of(lambda X: (X["pay"] > 40) & (X["visa"] == 0), X, by=["visa"], sample=1)
    assert flipped(audit)["1"] == pytest.approx((X["pay"][:30] > 40).mean())
    assert "of the decisions (estimated from 100 rows)" in repr(audit)


def test_a_row_that_the_model_cannot_score_is_left_out_and_said():
    X = people(60, team=np.arange(60) % 2)

    def decide(X):
        if (X["pay"] < 0).any():
            raise ValueError("negative pay")
        return X["pay"] > 70

    rows = X.assign(pay=X["pay"].mask(X.index < 2, -1))
    audit = audit_of(decide, X, rows, by=["team"])
    assert audit.groups[["failed", "recourse"]].to_numpy().tolist() == [[1, 1], [1, 1]]
    assert audit.groups["declined"][0] == (X["pay"][2::2] <= 70).mean()
    assert audit.findings[0].startswith("Of 58 rows that the model could score")
    assert audit.findings[1].startswith("The model failed on 2 rows")
    with pytest.raises(cfx.CfxError, match="most rows"):
        audit_of(decide, X, X.assign(pay=X["pay"].mask(X.index < 31, -1)))


def test_a_search_that_the_model_breaks_off_is_not_a_lack_of_recourse(tmp_path):
    X = people(40)

    def decide(X):
        if ((X.index == "odd") & (X["pay"] != 10)).any():
            raise ValueError("this pay is on record")
        return X["pay"] > 70

    audit = audit_of(decide, X, X.assign(pay=10).rename({3: "odd"}))
    assert audit.groups[["failed", "recourse"]].to_numpy().tolist() == [[1, 1]]
    assert "100% of the declined whose search finished" in audit.findings[0]
    assert "failed during the search for 1 declined row" in audit.findings[1]
    assert audit.curve["covered"].item() == 39 / 40 and "failed on 1 row" in audit.notes[1]
    audit.to_file(tmp_path / "reasons.csv")
    assert pd.read_csv(tmp_path / "reasons.csv").query("failed")["query"].tolist() == ["odd"]


def test_the_model_gets_each_rows_own_label():
    X = people(40, age=np.arange(20, 60)).rename(lambda i: f"person{i}")
    X["squared"] = X["age"] ** 2
    labels = set()

    def decide(X):
        labels.update(X.index)
        return (X["pay"] > 70) | (X["squared"] > 2500)

    limits = cfx.Constraints(formulas=["squared = age * age"])
    audit = audit_of(decide, X, by=["age"], constraints=limits)
    labels.clear()
    assert len(audit.groups) and len(audit.reasons) and len(audit.curve)
    assert labels == set(X.index)


def test_a_greatest_probability_decides_who_is_declined():
    X = people(60)
    explainer = cfx.Explainer(lambda X: 1 - (X["pay"] + 0.5) / 100, X, task="classification")
    audit = cfx.audit(explainer, X, cfx.Target(1, at_most=0.35), actions=1, sample=3)
    assert (audit.declined == (X["pay"] < 65)).all()
    assert "do not meet the target of at most 35% chance of class 1." in audit.findings[0]
    raised = X["pay"][audit.declined] + audit.actions["shift"].item()
    assert audit.curve["covered"].item() == (raised >= 65).mean()
