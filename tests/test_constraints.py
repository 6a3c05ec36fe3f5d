"""Faults of other tools, 7 to 13: constraints hold."""

import numpy as np
import pandas as pd
import pytest
from support import (
    LEVELS,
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
from cfx import Constraints


def explained(name, queries, target="yes", **constraints):
    result = explainer_for(name).explain(
        queries, target, k=3, constraints=Constraints(**constraints)
    )
    assert_answered(result, name)
    return result.counterfactuals, befores(result)


def applicants(**columns):
    usual = {"income": 60.0, "hours": 20, "education": "school", "owner": False}
    return pd.DataFrame(usual | columns, index=range(max(map(np.size, [1, *columns.values()]))))


@every_generator
def test_07_a_fixed_feature_never_moves(name):
    after, _ = explained(name, applicants(income=70.0), fixed=["income"])
    assert (after["income"] == 70).all()


@every_generator
def test_08_a_value_outside_its_range_stays_or_moves_inside(name):
    after, _ = explained(name, applicants(hours=12), ranges={"income": (50, 75), "hours": (20, 30)})
    assert after["income"].between(50, 75).all()
    assert (after["hours"].between(20, 30) | (after["hours"] == 12)).all()


@every_generator
def test_09_one_way_moves_hold_for_each_row(name):
    queries = applicants(education=LEVELS[1:], income=[50.0, 75.0], hours=[20, 30])
    after, before = explained(
        name, queries, None, increase_only=["education", "hours"], order={"education": LEVELS}
    )
    assert (after["education"].map(LEVELS.index) >= before["education"].map(LEVELS.index)).all()
    assert (after["hours"] >= before["hours"]).all()


@every_generator
def test_10_a_cap_allowed_levels_and_steps_hold(name):
    after, before = explained(
        name,
        applicants(income=62.5),
        max_changes=2,
        allowed={"education": ["college"]},
        steps={"income": 10},
    )
    assert ((after != before).sum(axis=1) <= 2).all()
    assert after["education"].isin(["school", "college"]).all()
    assert ((after["income"] - 62.5) % 10 == 0).all()


@every_generator
@pytest.mark.parametrize(
    "rule", ["income <= 2.5 * hours", lambda X: X["income"] <= 2.5 * X["hours"]]
)
def test_11_rules_across_features_hold(name, rule):
    after, _ = explained(name, applicants(income=50.0, hours=24), rules=[rule])
    assert (after["income"] <= 2.5 * after["hours"]).all()


@every_generator
def test_11_a_one_hot_block_stays_one_hot(name):
    X = pd.get_dummies(loans(), columns=["education"], dtype=int)
    block = [f"education_{level}" for level in LEVELS]
    explainer = explainer_for(name, lambda X: X["education_degree"] == 1, X)
    queries = X[X["education_school"] == 1].head(2)
    result = explainer.explain(queries, True, k=2, constraints=Constraints(one_hot=[block]))
    assert_answered(result, name)
    assert (result.counterfactuals[block] == [0, 0, 1]).all(axis=None)


@every_generator
@pytest.mark.parametrize(("costly", "cheap"), ["ab", "ba"])
def test_12_a_cost_moves_the_answer_to_the_cheap_feature(name, costly, cheap):
    X = pd.DataFrame([(a, b) for a in range(11) for b in range(11)], columns=["a", "b"])
    explainer = explainer_for(name, lambda X: X["a"] + X["b"] >= 12, X)
    result = explainer.explain(
        pd.DataFrame({"a": [4], "b": [4]}), True, k=1, constraints=Constraints(costs={costly: 50})
    )
    moved = (result.counterfactuals.iloc[0] - 4).abs()
    assert moved[cheap] > moved[costly]


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ({"fixed": ["incom"]}, "Did you mean 'income'"),
        ({"ranges": {"hours": (40, 20)}}, "reversed"),
        ({"ranges": {"hours": (20.2, 20.8)}}, "no whole number"),
        ({"ranges": {"education": (0, 1)}}, "categorical"),
        ({"increase_only": ["hours"], "decrease_only": ["hours"]}, "Contradictory"),
        ({"fixed": ["hours"], "changeable": ["hours"]}, "Contradictory"),
        ({"allowed": {"hours": [5]}, "ranges": {"hours": (20, 30)}}, "Contradictory"),
        ({"rules": ["income < hours", "hours < income"]}, "Contradictory"),
        ({"increase_only": ["education"]}, "order"),
        ({"allowed": {"education": ["phd"]}}, "college, degree, school"),
        ({"steps": {"hours": 0}}, "above 0"),
        ({"one_hot": [["income", "hours"]]}, "not one-hot"),
        ({"rules": ["wage < 3"]}, "wage"),
        ({"rules": ["income +"]}, "not a condition"),
        ({"rules": ["len(income) > 1"]}, "not a number"),
        ({"rules": ["income.real > 1"]}, "not a number"),
        ({"rules": [lambda X: X["nothing"]]}, "must take a frame"),
    ],
)
def test_13_mistakes_are_named(constraints, message):
    with pytest.raises(cfx.CfxError, match=message):
        explainer_for("frontier").explain(
            rejected(1), "yes", constraints=Constraints(**constraints)
        )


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


def test_nothing_to_change_is_a_reason_not_an_error():
    result = explainer_for("frontier").explain(
        rejected(1), "yes", constraints=Constraints(changeable=[])
    )
    assert "nothing to change" in result.summary["reason"].item()


@pytest.mark.parametrize(
    ("target", "low", "high"),
    [
        (cfx.Target(higher_by="10%"), 88, np.inf),
        (cfx.Target(lower_by=(5, 8)), 72, 75),
        (cfx.Target(higher_by=("25%", "50%")), 100, 120),
        ((None, 70), -np.inf, 70),
    ],
)
def test_targets_relative_to_the_prediction(target, low, high):
    result = cfx.Explainer(points, loans()).explain(applicants(), target)  # 80 points now
    assert result.targets.iloc[0].tolist() == pytest.approx([low, high])
    assert result.scores["prediction"].between(low, high).all()
    assert len(result.scores)


@pytest.mark.parametrize(
    "rule",
    [
        "30 <= hours <= 31 and education == 'college'",
        lambda X: X["hours"].between(30, 31) & (X["education"] == "college"),
    ],
)
def test_a_rule_that_the_query_breaks_is_met_on_the_way(rule):
    result = explainer_for("frontier").explain(
        rejected(8), "yes", k=1, constraints=Constraints(rules=[rule])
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
