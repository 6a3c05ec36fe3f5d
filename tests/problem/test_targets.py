"""What may be asked for."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from support import Bank, loans, points

import cfx
from cfx.metrics import measure, overshoot
from cfx.result.text import verdict
from cfx.result.wording import Wording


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


@pytest.mark.parametrize(
    ("target", "income", "now", "hours", "chance"),
    [
        # The bank gives 65% at 99.99 + 10 ln(13/7) = 106.18 points.
        (cfx.Target("yes", probability=0.65), 82.5, "no (56.2% chance of yes)", 24, 0.657),
        (cfx.Target("no", at_most=0.35), 82.5, "no (43.8% chance of no)", 24, 0.343),
        (cfx.Target("yes", probability=0.3), 60.0, "no (11.9% chance of yes)", 32, 0.310),
    ],
)
def test_a_cut_off_decides_what_is_shown(target, income, now, hours, chance):
    explainer = cfx.Explainer(Bank(), loans(), generator=cfx.generators.Frontier(robustness=0))
    rules = cfx.Constraints(changeable=["hours"])
    result = explainer.explain(applicants(income=income), target, k=1, constraints=rules)
    (row,) = result.table().to_dict("records")
    assert (row["prediction_before"], row["prediction"], row["hours"]) == ("no", "yes", hours)
    assert row["probability"] == pytest.approx(chance, abs=1e-3) and f"now {now}" in repr(result)


@pytest.mark.parametrize("name", ["frontier", "exact", "glt"])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "kind", [LogisticRegression(max_iter=500), RandomForestClassifier(10, random_state=0)]
)
def test_a_greatest_probability_holds_across_each_range(kind, classes, name):
    X = loans()[["income", "hours"]]
    model = clone(kind).fit(X, np.digitize(points(loans()), [80, 110][: classes - 1]))
    explainer, queries = cfx.Explainer(model, X, generator=name), X[model.predict(X) == 0][:4]
    result = explainer.explain(queries, cfx.Target(0, at_most=0.1), k=2)
    far = result.counterfactuals.copy()
    for change in result.changes.itertuples():
        far.loc[(change.query, change.rank), change.feature] = (
            change.high if change.after > change.before else change.low
        )
    assert result.summary["found"].all()
    assert model.predict_proba(pd.concat([result.counterfactuals, far]))[:, 0].max() <= 0.1
    assert measure(result, explainer, [overshoot]).overall["overshoot_validity"] > 0


@pytest.mark.parametrize(
    ("chance", "target", "said"),
    [
        (0.35017, {"most_probability": 0.35}, "35.02%"),
        (0.35, {"most_probability": 0.35}, "35%"),
        (0.649996, {"least_probability": 0.65}, "64.9996%"),
        (0.4999, {"least_probability": 0}, "49.99%"),
        (0.31234, {"least_probability": 0}, "31.2%"),
    ],
)
def test_a_chance_is_never_rounded_onto_its_cut_off(chance, target, said):
    assert verdict(Wording({}), "a", chance, {"label": "a", **target}) == f"a ({said} chance of a)"
