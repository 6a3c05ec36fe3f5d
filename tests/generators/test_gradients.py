"""`problem.gradients`, against derivatives worked out by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import cfx

rng = np.random.default_rng(0)
X = pd.DataFrame({
    "pay": rng.integers(1000, 9000, 300),
    "rate": rng.random(300).round(3),
    "job": rng.choice(["a", "b"], 300),
})  # fmt: skip
POINTS = X["pay"] / 2000 - 3 * X["rate"] + (X["job"] == "a")
QUERY = X.loc[[POINTS.idxmin()]].assign(pay=2000, rate=0.8)


class Asker(cfx.generators.Generator):
    def search(self, problem):
        self.reply = yield from problem.gradients(problem.x[None])


def asked(model, target, **options):
    asker = Asker()
    summary = cfx.Explainer(model, X, generator=asker).explain(QUERY, target, **options).summary
    return getattr(asker, "reply", None), summary.iloc[0]


def fitted(last, y, pay=StandardScaler()):  # noqa: B008
    steps = (pay, ["pay"]), ("passthrough", ["rate"]), (OneHotEncoder(), ["job"])
    return make_pipeline(make_column_transformer(*steps), last).fit(X, y)


@pytest.mark.parametrize("wanted", [False, True])
def test_a_linear_models_are_its_weights_in_the_tables_units(wanted):
    model = fitted(LogisticRegression(C=1e4), (POINTS > 2) == wanted)  # so sure that 1 − p is 0
    (margins, slopes), _ = asked(model, wanted)
    sign = 2 * wanted - 1
    weights = sign * model[-1].coef_[0]
    assert margins == pytest.approx(sign * model.decision_function(QUERY))
    assert slopes[0] == pytest.approx([weights[0] / X["pay"].std(ddof=0), weights[1], 0])


def test_they_follow_a_logarithm_and_a_targets_direction():
    model = fitted(LinearRegression(), -POINTS, FunctionTransformer(np.log))
    (margins, slopes), _ = asked(model, (None, -3))
    assert margins == pytest.approx(-3 - model.predict(QUERY))
    assert slopes[0, :2] == pytest.approx(-model[-1].coef_[:2] / [2000, 1])


def test_they_hold_beyond_the_values_that_were_tabulated():
    model, asker = fitted(LinearRegression(), POINTS, FunctionTransformer(np.log)), Asker()
    cfx.Explainer(model, X, generator=asker).explain(QUERY.assign(pay=900_000), (99, None))
    assert asker.reply.slopes[0, 0] == pytest.approx(model[-1].coef_[0] / 900_000, 1e-3)


@pytest.mark.filterwarnings("ignore:Stochastic")
@pytest.mark.parametrize(("activation", "rows"), [("relu", 2), ("tanh", 5)])
def test_a_networks_match_backpropagation_and_are_charged(activation, rows):
    network = MLPClassifier((8,), activation, max_iter=60, learning_rate_init=0.03, random_state=0)
    model = fitted(network, pd.qcut(POINTS, 3, labels=False))
    entering = (model[0].transform(QUERY) @ network.coefs_[0] + network.intercepts_[0])[0]
    units, gates = (
        (entering.clip(0), entering > 0)
        if rows == 2
        else (np.tanh(entering), np.cosh(entering) ** -2)
    )
    logs = log_softmax(units @ network.coefs_[1] + network.intercepts_[1])
    rival = logs[:2].argmax()
    by_input = network.coefs_[0] @ (gates * (network.coefs_[1][:, 2] - network.coefs_[1][:, rival]))
    (margins, slopes), summary = asked(model, 2)
    assert margins == pytest.approx(logs[2] - logs[rival])
    assert slopes[0] == pytest.approx([by_input[0] / X["pay"].std(ddof=0), by_input[1], 0], 1e-3)
    assert summary["model_rows"] == rows + 2 + 2 * (rows > 2)  # with the query's, and a miss's


def test_a_model_that_gives_only_decisions_has_none():
    with pytest.raises(cfx.errors.Unsupported, match="only its decisions"):
        asked(lambda rows: np.where(rows["pay"] > 5000, "yes", "no"), "yes")
