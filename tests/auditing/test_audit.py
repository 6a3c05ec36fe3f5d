"""The bank approves from 100 points: income + hours, 10 for college or owning, 20 for a degree."""

import re

import numpy as np
import pandas as pd
import pytest
from support import Bank, loans, points, runs_in, words_broken

import cfx
from cfx.auditing import actions
from cfx.auditing.applying import Population
from cfx.generators import Frontier
from cfx.jobs.auditing import audit_metrics, write_audit

CLOSEST = Frontier(robustness=0, plausible=False)


@pytest.fixture(scope="module")
def explainer():
    return cfx.Explainer(Bank(), loans(), generator=CLOSEST)


def test_the_actions_figures_are_true_when_replayed_by_hand(explainer):
    rows = loans(200, seed=2)
    limits = cfx.Constraints(fixed=["owner"], increase_only=["hours"])
    audit = cfx.audit(explainer, rows, "yes", actions=3, constraints=limits)
    declined, spans = rows[points(rows) < 100], {"income": (0, 100), "hours": (10, 40)}
    cheapest = np.full(len(declined), np.inf)
    for _, parts in audit.actions.groupby("action"):
        after, effort = declined.copy(), 0
        for part in parts.itertuples():
            if part.feature in spans:
                low, high = spans[part.feature]
                after[part.feature] = (after[part.feature] + part.shift).clip(low, high)
                effort += (after[part.feature] - declined[part.feature]).abs() / (high - low)
            else:
                after[part.feature] = part.level
                effort += declined[part.feature] != part.level
        cheapest = np.fmin(cheapest, np.where(points(after) >= 100, effort, np.inf))
    last = audit.curve.iloc[-1]
    assert audit.actions["action"].max() == 3 and "owner" not in set(audit.actions["feature"])
    assert last["covered"] == np.isfinite(cheapest).mean() == 1
    assert last["effort"] == pytest.approx(cheapest.mean())
    assert last["held_out_covered"] > 0.9 and audit.curve["effort"].is_monotonic_decreasing


def test_a_planted_gap_is_found_at_its_true_size():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"pay": rng.integers(0, 41, 400), "sex": rng.choice(["f", "m"], 400, p=[0.4, 0.6])}
    )
    rows.loc[:9, "pay"] = 100
    rows["shoe"] = rng.choice(["big", "small"], 400)

    def model(X):
        return (X["pay"] >= np.where(X["sex"] == "f", 80, 60)).astype(int)

    explainer = cfx.Explainer(
        model, rows[["pay", "sex"]], generator=CLOSEST, kinds={"pay": "whole"}
    )
    audit = cfx.audit(explainer, rows, 1, by=["sex", "shoe"])
    gaps = audit.gaps.set_index(["by", "measure"]).sort_index()
    effort = gaps.loc[[("sex", "effort")]].iloc[0]
    assert effort["group"] == "f" and effort["verdict"] == "gap"
    assert effort["low"] < 0.2 < effort["high"] < effort["low"] + 0.06
    assert set(gaps.loc["shoe", "verdict"]) == {"no clear gap"}
    assert set(audit.reasons["feature"]) == {"pay"} == set(audit.actions["feature"])
    assert list(audit.groups["by"].unique()) == ["sex", "shoe", "sex × shoe"]
    assert audit.groups.loc[audit.groups["by"] == "shoe", "flipped"].isna().all()


def test_flips_bands_and_small_groups(explainer):
    rows = loans(60, seed=3)
    audit = cfx.audit(explainer, rows, "yes", by=["owner", "hours"], bands={"hours": [13]})
    groups = audit.groups.set_index(["by", "group"])
    renters = rows[~rows["owner"]]
    flipped = ((points(renters) >= 90) & (points(renters) < 100)).mean()
    assert groups.loc[("owner", "False"), "flipped"] == pytest.approx(flipped) != 0
    assert groups.loc[("owner", "False"), "declined"] == (points(renters) < 100).mean()
    assert groups.loc[("hours", "under 13"), "rows"] == (rows["hours"] < 13).sum()
    assert set(audit.gaps.query("by == 'hours'")["verdict"]) == {"too few to tell"}


def test_every_declined_row_has_reasons_and_a_searched_one_its_way_out(explainer, tmp_path):
    rows = pd.DataFrame(
        {"income": [60.0, 0.0], "hours": [25, 10], "education": "school", "owner": False},
        ["ann", "bob"],
    )
    limits = cfx.Constraints(fixed=["income"])
    audit = cfx.audit(explainer, rows, "yes", constraints=limits)
    plain = cfx.reasons(explainer, rows, "yes")
    pd.testing.assert_frame_equal(audit.reasons[list(plain)], plain)
    ways = audit.reasons.set_index(["query", "feature"])
    assert ways.loc[("ann", "education"), ["enough_alone", "share_alone"]].tolist() == [
        "degree",
        0.5,
    ]
    assert ways.loc[("bob", "income"), ["rank", "share_alone"]].tolist() == [1, 0]
    cfx.audit(explainer, rows, "yes", constraints=limits, sample=1).to_file(tmp_path / "why.csv")
    written = pd.read_csv(tmp_path / "why.csv")
    assert written["feature"].tolist() == plain["feature"].tolist() and not written["failed"].any()
    assert written.groupby("query")["share_alone"].count().astype(bool).sum() == 1


def test_the_memo_opens_with_both_rates_names_its_sources_and_prints(page):
    X = pd.DataFrame(
        {"pay": np.tile([10, 20, 60, 70], 100), "team": np.repeat(["a", "b"], [240, 160])}
    )
    model = lambda rows: (rows["pay"] > np.where(rows["team"] == "a", 15, 65)) * 1  # noqa: E731
    words = {"features": {"pay": "monthly pay"}, "classes": {1: "approved"}}
    limits = cfx.Constraints(increase_only=["pay"])
    audit = cfx.audit(
        cfx.Explainer(model, X, generator=CLOSEST, labels=words),
        X, 1, by=["team"], actions=1, sample=60, seed=7, constraints=limits,
    )  # fmt: skip
    page.set_content(audit.to_html(facts={"Data": "<i>2026</i>"}))
    first, second, third = page.locator(".summary li").all_inner_texts()
    assert "180 (45%) do not get approved" in first and "monthly pay" in third
    assert "75% against 25%, a gap of 50 points" in second
    assert "67% of the declined with “b” would be accepted, against 0%" in second
    text = page.inner_text("body")
    for fact in (
        "<i>2026</i>",
        "robustness=0",
        "Random seed\n7",
        cfx.__version__,
        "may only rise: monthly pay",
    ):
        assert fact in text
    assert not re.search(
        r"\b(recourse|flipped|covered)\b|\de-\d|\b0\.5\b",
        second + page.inner_text("table >> nth=1"),
    )
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 658, "height": 1000})  # A4, less its margins
    assert page.evaluate("document.documentElement.scrollWidth") <= 658
    assert words_broken(page) == []
    titles = [axes.get_title("left") for axes in audit.plot().axes]
    assert titles[0] == "Gap in the share declined" and titles[-1] == "Whom each action helps"
    assert "<table" in audit._repr_html_() and "75% against 25%" in audit._repr_html_()


def test_the_report_holds_no_row_unless_asked_and_shows_text_as_text(explainer, page):
    rows = loans(80, seed=4).assign(team=["<b>$x$</b>", "b"] * 40).rename(lambda i: f"person{i}")
    audit = cfx.audit(explainer, rows, "yes", actions=2, by=["team"], sample=30)
    assert "person" not in audit.to_html() and "person" in audit.to_html(rows=True)
    page.set_viewport_size({"width": 390, "height": 800})
    page.set_content(audit.to_html())
    text = page.inner_text("body")
    assert "<b>$x$</b>" in text and "random sample of 30" in text
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": None}, "needs the wanted class"),
        ({"by": ["sx"]}, "column in by"),
        ({"by": ["education"], "bands": {"education": [1]}}, "column of numbers"),
        ({"actions": 0}, "actions"),
    ],
)
def test_bad_questions_are_refused_at_once(explainer, options, message):
    with pytest.raises(cfx.CfxError, match=message):
        cfx.audit(explainer, loans(20), **{"target": "yes"} | options)


@pytest.mark.slow
def test_the_command_is_swept_and_logged(cli):
    cli("audit", "-m", "model=linear", "queries.n=40", "audit.by=[age]", "audit.actions=1,2")
    runs = runs_in()
    assert sorted(run.data.params["audit.actions"] for run in runs) == ["1", "2"]
    assert all(0 < run.data.metrics["actions_covered"] <= 1 for run in runs)


def test_flips_follow_formulas_and_actions_keep_to_values_that_exist():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(20, 60, 200), "term": rng.choice([12, 24, 48, 96], 200)})
    X["squared"] = X["age"] ** 2
    explainer = cfx.Explainer(lambda X: ((X["squared"] >= 1600) | (X["term"] > 50)).astype(int), X)
    limits = cfx.Constraints(formulas=["squared = age * age"])
    audit = cfx.audit(
        explainer, X, 1, actions=1, by=X.columns[:1], bands={"age": 40}, constraints=limits
    )
    assert audit.groups["flipped"][0] == (X["term"][X["age"] < 40] < 50).mean()
    assert audit.actions["shift"].item() >= 84  # from 12, anything less would land in a gap


def test_actions_are_measured_on_all_the_declined_or_name_their_sample(explainer, monkeypatch):
    monkeypatch.setattr(actions, "CHOSEN_ON", 10)
    monkeypatch.setattr(actions, "POSED_AT_ONCE", 70)
    rows, only_income = loans(400, seed=5), cfx.Constraints(changeable=["income"])
    declined, options = rows[points(rows) < 100], {"constraints": only_income, "sample": 5}
    audit = cfx.audit(explainer, rows, "yes", actions=1, **options)
    raised = (declined["income"] + audit.actions["shift"].item()).clip(upper=100)
    helped = (points(declined.assign(income=raised)) >= 100).mean()
    assert audit.curve["covered"].item() == audit.action_summary["covered"].item() == helped < 1
    assert audit.effort_curve["covered"].iloc[-1] == helped
    assert audit_metrics(audit)["actions_rows"] == len(declined)
    assert "of the declined (estimated from a sample of 5)" in audit.findings[0]
    monkeypatch.setattr(actions, "MEASURED_ON", 50)
    audit = cfx.audit(explainer, rows, "yes", actions=1, **options)
    assert all("of a random 50 of the declined" in line for line in audit.findings[1:3])


def test_one_row_is_spoken_of_as_one(explainer):
    rows = loans(50)
    audit = cfx.audit(explainer, rows[points(rows) < 100].head(1), "yes", actions=1)
    assert audit.findings[0].startswith("Of 1 row, 1 (100%) does not get yes.")
    assert "1 rows" not in repr(audit) and "1 declined rows" not in repr(audit)


def test_a_move_beyond_the_range_is_the_same_effort_in_every_table():
    X = pd.DataFrame({"pay": np.arange(101)})
    explainer = cfx.Explainer(lambda X: (X["pay"] >= 0).astype(int), X, generator=CLOSEST)
    audit = cfx.audit(explainer, pd.DataFrame({"pay": [-500]}), 1, actions=1)
    assert audit.groups["effort"].item() == 1
    limits = cfx.Constraints(ranges={"pay": (-1000, 100)})
    batch = cfx.audit(
        explainer, pd.DataFrame({"pay": [-500]}), 1, constraints=limits
    ).searches.batch
    efforts = Population(batch, cfx.Target(1)).efforts(np.array([[550.0]]), on_form=False)
    assert efforts.item() == 1


def test_a_report_written_twice_is_drawn_once(explainer, monkeypatch, tmp_path):
    drawn = []
    monkeypatch.setattr("cfx.auditing.page.as_svg", lambda figure: drawn.append(figure) or "")
    audit = cfx.audit(explainer, loans(20), "yes", actions=1)
    audit.to_html(rows=True)
    write_audit(tmp_path, audit, {}, rows=False)
    assert len(drawn) == 1 == (tmp_path / "audit.html").read_text("utf-8").count("<img")
