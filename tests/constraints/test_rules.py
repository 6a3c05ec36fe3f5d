"""Rules across features."""

import numpy as np
import pandas as pd
import pytest
from support import (
    CLOSEST,
    LEVELS,
    Bank,
    applicants,
    every_generator,
    explained,
    explainer_for,
    loans,
    rejected,
)

import cfx
from cfx import Constraints


@every_generator
@pytest.mark.parametrize(
    "rule", ["income <= 2.5 * hours", lambda X: X["income"] <= 2.5 * X["hours"]]
)
def test_rules_across_features_hold(name, rule):
    after, _ = explained(name, applicants(income=50.0, hours=24), rules=[rule])
    assert (after["income"] <= 2.5 * after["hours"]).all()


def test_a_rule_is_never_run_as_python(tmp_path):
    rules = Constraints(rules=[f"open({str(tmp_path / 'made')!r}, 'w') == 1"])
    with pytest.raises(cfx.CfxError, match="Cannot use the rule"):
        explainer_for("frontier").explain(rejected(1), "yes", constraints=rules)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("rule", "holds"),
    [
        ("`income` - old(income) <= 10", [True, False, True]),
        ("if education == 'degree' then hours >= 30", [True, False, True]),
        ("education in ['college', 'degree'] or not owner == True", [True, True, False]),
        ("education > old(education)", [True, True, False]),
        ("15 < hours <= income / 3", [True, True, False]),
    ],
)
def test_the_rule_language(rule, holds):
    rows = applicants(
        income=[70.0, 80, 60], hours=[20, 25, 30], education=LEVELS[1:] + LEVELS[:1], owner=True
    )
    rules = Constraints(rules=[rule], order={"education": LEVELS})
    judged = cfx.evaluate(
        explainer_for("glt"), applicants(), rows, "yes", constraints=rules, metrics=()
    )
    assert judged.scores["allowed"].tolist() == holds


@pytest.mark.parametrize("name", ["frontier", "baycon", "glt", "moc"])
def test_searches_stay_inside_the_constraints_and_keep_an_equation(name):
    X = loans().assign(total=lambda X: X["income"] + X["hours"])
    bank = Bank()
    explainer = explainer_for(name, bank, X)
    bank.frames.clear()
    rules = Constraints(fixed=["owner", "education"], rules=["income + hours == total"])
    result = explainer.explain(applicants(total=80.0), "yes", constraints=rules)
    seen = pd.concat(bank.frames)
    assert result.summary["found"].item() > 0
    assert not seen["owner"].any()
    assert name == "moc" or np.allclose(seen["income"] + seen["hours"], seen["total"])


@pytest.mark.parametrize(
    "rule",
    [
        "30 <= hours <= 31 and education == 'college'",
        lambda X: X["hours"].between(30, 31) & (X["education"] == "college"),
    ],
)
def test_a_rule_that_the_query_breaks_is_met_on_the_way(rule):
    result = explainer_for("frontier").explain(
        rejected(8), "yes", k=1, constraints=Constraints(rules=[rule], sensible=not callable(rule))
    )
    assert result.counterfactuals["education"].tolist() == ["college"] * 8


def test_a_blank_leaves_a_rule_undecided_but_a_new_level_does_not():
    rules = Constraints(fixed=["education"], rules=["education == 'school'"])
    result = explainer_for("frontier").explain(
        applicants(education=[None, "other"]), "yes", k=1, constraints=rules
    )
    assert result.summary["status"].tolist() == ["found", "not_found"]


@pytest.mark.parametrize(
    "rule",
    [
        "income <= 2 * cap",
        "if plan == 'basic' then income <= 70",
        lambda rows: rows["income"] <= 2 * rows["cap"],
    ],
)
def test_a_rule_reads_columns_that_the_model_does_not_take(rule):
    queries = applicants(cap=[35, 50], plan=["Basic", "gold"])
    constraints = Constraints(changeable=["income"], rules=[rule])
    result = explainer_for("frontier").explain(queries, "yes", k=1, constraints=constraints)
    assert result.summary["found"].tolist() == [0, 1]  # both need an income of 80


def test_a_level_outside_the_order_is_no_way_round_a_rule():
    constraints = Constraints(
        changeable=["education"],
        order={"education": ["school", "degree"]},
        rules=["education <= 'school'"],
    )
    result = explainer_for("frontier").explain(
        applicants(income=70.0), "yes", constraints=constraints
    )
    assert result.summary["status"].tolist() == ["not_found"]


def test_a_rule_holds_on_any_of_very_many_features():
    """A rule is run only on rows that change its features, which 63 bits keep track of."""
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 100, (300, 70))).add_prefix("x")
    rules = cfx.Constraints(rules=["x66 <= old(x66) + 5"])
    explainer = cfx.Explainer(lambda rows: rows["x66"] + rows["x3"] > 150, X, generator=CLOSEST)
    query = X.head(1).assign(x3=70, x66=60)
    answers = explainer.explain(query, True, constraints=rules).counterfactuals
    assert len(answers) and (answers["x66"] <= 65).all() and (answers["x3"] >= 86).all()
