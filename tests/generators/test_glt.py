"""GLT."""

import pytest
from support import Bank, befores, loans, points, rejected

import cfx
from cfx.generators import GLT
from cfx.generators.glt.prototypes import PROTOTYPE_RULES


def explain(generator, queries=None, model=None, **options):
    queries = rejected() if queries is None else queries
    return cfx.Explainer(model or Bank(), loans(), generator=generator).explain(
        queries, "yes", **options
    )


@pytest.mark.parametrize("rule", PROTOTYPE_RULES)
def test_glt_fills_each_row_from_one_prototype_and_the_query(rule):
    result = explain(GLT(l=2, prototypes=rule))
    prototypes = loans()[points(loans()) >= 100].to_numpy()
    assert len(result.counterfactuals) == 15
    for row, query in zip(
        result.counterfactuals.to_numpy(), befores(result).to_numpy(), strict=True
    ):
        assert ((prototypes == row) | (row == query)).all(axis=1).any()


def test_glt_rules_trade_closeness_for_confidence():
    confident, near = (
        explain(GLT(prototypes=rule)).scores for rule in ("confident_central", "nearest")
    )
    assert confident["probability"].mean() > near["probability"].mean()
    assert confident["S_x"].mean() < near["S_x"].mean()


def test_whole_records_are_passed_over_or_named():
    def copies(result):
        return len(result.counterfactuals.merge(loans().drop_duplicates()))

    assert len(explain(GLT()).scores) == 15 and copies(explain(GLT())) == 0
    explainer = cfx.Explainer(Bank(), loans(), generator=GLT(allow_copies=True))
    result = explainer.explain(rejected(), "yes")
    assert result.scores["copied"].sum() == copies(result) > 5
    assert "whole record" in repr(result) and "someone else's record" in result.about["notes"][0]
    measured = cfx.metrics.measure(result, explainer, [cfx.metrics.copies])
    assert measured.overall["copied_share"] == pytest.approx(copies(result) / 15)
