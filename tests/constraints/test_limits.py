"""Constraints hold, with every generator."""

import pandas as pd
import pytest
from support import (
    LEVELS,
    applicants,
    assert_answered,
    every_generator,
    explained,
    explainer_for,
    loans,
    rejected,
)

import cfx
from cfx import Constraints


@every_generator
def test_a_fixed_feature_never_moves(name):
    after, _ = explained(name, applicants(income=70.0), fixed=["income"])
    assert (after["income"] == 70).all()


@every_generator
def test_a_value_outside_its_range_stays_or_moves_inside(name):
    after, _ = explained(name, applicants(hours=12), ranges={"income": (50, 75), "hours": (20, 30)})
    assert after["income"].between(50, 75).all()
    assert (after["hours"].between(20, 30) | (after["hours"] == 12)).all()


@every_generator
def test_one_way_moves_hold_for_each_row(name):
    queries = applicants(education=LEVELS[1:], income=[50.0, 75.0], hours=[20, 30])
    after, before = explained(
        name, queries, None, increase_only=["education", "hours"], order={"education": LEVELS}
    )
    assert (after["education"].map(LEVELS.index) >= before["education"].map(LEVELS.index)).all()
    assert (after["hours"] >= before["hours"]).all()


@every_generator
def test_a_cap_allowed_levels_and_steps_hold(name):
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
def test_a_one_hot_block_stays_one_hot(name):
    X = pd.get_dummies(loans(), columns=["education"], dtype=int)
    block = [f"education_{level}" for level in LEVELS]
    explainer = explainer_for(name, lambda X: X["education_degree"] == 1, X)
    queries = X[X["education_school"] == 1].head(2)
    result = explainer.explain(queries, True, k=2, constraints=Constraints(one_hot=[block]))
    assert_answered(result, name)
    assert (result.counterfactuals[block] == [0, 0, 1]).all(axis=None)


@every_generator
@pytest.mark.parametrize(("costly", "cheap"), ["ab", "ba"])
def test_a_cost_moves_the_answer_to_the_cheap_feature(name, costly, cheap):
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
def test_mistakes_are_named(constraints, message):
    with pytest.raises(cfx.CfxError, match=message):
        explainer_for("frontier").explain(
            rejected(1), "yes", constraints=Constraints(**constraints)
        )


def test_nothing_to_change_is_a_reason_not_an_error():
    result = explainer_for("frontier").explain(
        rejected(1), "yes", constraints=Constraints(changeable=[])
    )
    assert "nothing to change" in result.summary["reason"].item()


@pytest.mark.parametrize("option", [{"allowed": {"total": [1, 900]}}, {"steps": {"total": 5}}])
def test_a_formulas_feature_takes_no_list_of_values(option):
    table = loans().assign(total=lambda rows: 2 * rows["income"])
    explainer = cfx.Explainer(lambda rows: (rows["total"] > 1e9).astype(int), table)
    constraints = cfx.Constraints(formulas=["total = 2 * income"], **option)
    with pytest.raises(cfx.CfxError, match="which a formula sets"):
        explainer.explain(table[:1], 1, constraints=constraints)
