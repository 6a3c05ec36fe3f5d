"""What may be asked for."""

import numpy as np
import pandas as pd
import pytest
from support import (
    Bank,
    loans,
    points,
)

import cfx


def applicants(**columns):
    usual = {"income": 60.0, "hours": 20, "education": "school", "owner": False}
    return pd.DataFrame(usual | columns, index=range(max(map(np.size, [1, *columns.values()]))))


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


def test_a_least_probability_alone_decides():
    # The bank gives 30% at 99.99 + 10 ln(3/7) = 91.52 points.
    explainer = cfx.Explainer(Bank(), loans(), generator=cfx.generators.Frontier(robustness=0))
    rules = cfx.Constraints(changeable=["hours"])
    result = explainer.explain(
        applicants(income=[75.0, 60.0]), cfx.Target("yes", probability=0.3), k=1, constraints=rules
    )
    assert result.summary["status"].tolist() == ["already_met", "found"]
    assert result.counterfactuals["hours"].tolist() == [32]
