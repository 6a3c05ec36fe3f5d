"""PyTorch, Keras, ONNX and statsmodels, each judged through its own library's calls."""

import os
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from brute_force import check_against_brute_force
from readable import JOBS, fitted, library, task
from scipy.special import expit, softmax

import cfx

pytestmark = pytest.mark.slow
os.environ.setdefault("KERAS_BACKEND", "torch")


def numbered(words):
    X, y = task(words, 0)
    return X.assign(job=X["job"].map(JOBS.index)), y


def judge_of(outputs, words):
    """`outputs` gives predictions, or probabilities: of each class, or of the second."""
    if "amounts" in words:
        return SimpleNamespace(predict=lambda rows: np.ravel(outputs(rows)).astype(float))

    def chances(rows):
        its = np.asarray(outputs(rows), float).reshape(len(rows), -1)
        return np.hstack([1 - its, its]) if its.shape[1] == 1 else its

    return SimpleNamespace(
        predict=lambda rows: chances(rows).argmax(axis=1),
        predict_proba=chances,
        classes_=range(3 if "three" in words else 2),
    )


def check(model, outputs, X, y, words):
    explainer = cfx.Explainer(model, X, y, "exact", kinds={"job": "categorical"})
    check_against_brute_force(explainer, judge_of(outputs, words), X, 0)


def torch_network(words):
    """Briefly trained, and left in training mode. With three classes it has a skip connection."""
    torch, (X, y) = library("torch"), numbered(words)
    nn, outputs = torch.nn, 3 if "three" in words else 1
    torch.manual_seed(0)

    class Skipping(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second, self.last = nn.Linear(4, 8), nn.Linear(8, 8), nn.Linear(8, 3)
            self.register_buffer("spread", torch.tensor([1.0, 9, 1, 1]))

        def forward(self, x):
            hidden = torch.relu(self.first((x - 1) / self.spread))
            return self.last(hidden + nn.functional.leaky_relu(self.second(hidden))).softmax(1)

    layers = [nn.BatchNorm1d(4), nn.Linear(4, 10), nn.ReLU(), nn.Dropout(0.1), nn.Linear(10, 1)]
    network = Skipping() if outputs == 3 else nn.Sequential(*layers, *[nn.Sigmoid()] * (not words))
    rows = torch.tensor(X.to_numpy("float32"))
    wanted = torch.tensor(np.eye(3)[y] if outputs == 3 else y.to_numpy(float)[:, None]).float()
    steps = torch.optim.Adam(network.parameters(), 0.05)
    for _ in range(120):
        steps.zero_grad()
        nn.functional.mse_loss(network(rows), wanted).backward()
        steps.step()
    return network, X, y


def evaluated(network):
    import copy

    torch, own = library("torch"), copy.deepcopy(network).eval()
    return lambda rows: own(torch.tensor(rows.to_numpy("float32"))).detach().numpy()


@pytest.mark.parametrize("words", ["", "three", "amounts"])
def test_pytorch_is_proved_and_left_as_it_was(words):
    network, X, y = torch_network(words)
    before = {name: its.clone() for name, its in network.state_dict().items()}
    check(network, evaluated(network), X, y, words)
    assert all(its.training for its in network.modules())
    assert all(its.equal(before[name]) for name, its in network.state_dict().items())


@pytest.mark.parametrize(("words", "link"), [("", expit), ("three", lambda z: softmax(z, axis=1))])
def test_logits_are_classes_where_the_outcomes_are(words, link):
    torch, (X, _) = library("torch"), numbered(words)
    torch.manual_seed(0)
    network = torch.nn.Sequential(
        torch.nn.Linear(4, 6), torch.nn.ReLU(), torch.nn.Linear(6, 3 if words else 1)
    )
    network[2].bias.data -= network(torch.tensor(X.to_numpy("float32"))).mean(0).data
    decided = judge_of(lambda rows: link(evaluated(network)(rows)), words).predict
    result = cfx.Explainer(network, X, decided(X), "exact").explain(X[decided(X) != 1][:9], 1, k=1)
    assert set(result.summary["proof"]) == {"closest"}
    assert (decided(result.counterfactuals) == 1).all()
    chances = judge_of(lambda rows: link(evaluated(network)(rows)), words).predict_proba
    expected = chances(result.counterfactuals)[:, 1]
    assert result.scores["probability"].tolist() == pytest.approx(expected, abs=1e-6)


def test_a_fine_grid_in_single_precision_is_proved_to_within_the_stated_gap():
    torch, X = library("torch"), pd.DataFrame({"pay": np.arange(0, 3_000_001, 1500)})
    X.loc[1, "pay"] += 1
    network = torch.nn.Sequential(torch.nn.Linear(1, 1), torch.nn.Sigmoid())
    network[0].weight.data[:], network[0].bias.data[:] = 3e-6, -6  # which is 0 at 2,000,000
    result = cfx.Explainer(network, X, None, "exact").explain(X[:1], 1, k=1)
    assert result.summary["proof"].item() == "closest" and result.summary["gap"].item() <= 2e-5
    assert 0 <= result.counterfactuals["pay"].item() - 2_000_000 <= 60


def test_a_forward_that_was_not_read_is_served_and_never_proved():
    torch, (network, X, y) = library("torch"), torch_network("")

    class WithPolicy(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.network = network

        def forward(self, x):
            return self.network(x) + (x[:, [1]] == 1000)

    with pytest.raises(cfx.CfxError, match="its forward uses eq"):
        cfx.Explainer(WithPolicy(), X, y, "exact")
    result = cfx.Explainer(WithPolicy(), X, y).explain(X[y == 0].head(5), 1)
    assert len(result.scores) and set(result.summary["proof"]) == {""}
    assert "proved" not in set(result.scores["range_check"])


def keras_network(words):
    keras, (X, y) = library("keras"), numbered(words)
    keras.utils.set_random_seed(1)
    layers, scaling = keras.layers, keras.layers.Normalization()
    scaling.adapt(X.to_numpy("float32"))
    last = {"": (1, "sigmoid"), "three": (3, "softmax"), "amounts": (1, None)}[words]
    hidden = [layers.Dense(10, "relu"), layers.BatchNormalization(), layers.Dropout(0.1)]
    model = keras.Sequential([keras.Input((4,)), scaling, *hidden, layers.Dense(*last)])
    model.compile(keras.optimizers.Adam(0.1), "mse")
    wanted = np.eye(3)[y] if words == "three" else y.to_numpy(float)
    model.fit(X.to_numpy("float32"), wanted, epochs=30, batch_size=len(X), verbose=0)
    return model, X, y


@pytest.mark.parametrize("words", ["", "three", "amounts"])
def test_keras(words):
    model, X, y = keras_network(words)
    check(model, lambda rows: model.predict(rows.to_numpy(float), 10**5, 0), X, y, words)


def exported(network, path):
    torch = library("torch")
    rows = {"x": {0: "rows"}}
    torch.onnx.export(
        network.eval(), torch.ones(2, 4), path, input_names=["x"], dynamic_axes=rows, dynamo=False
    )
    return path


@pytest.mark.parametrize("words", ["", "three", "amounts"])
def test_onnx_from_pytorch(words, tmp_path):
    network, X, y = torch_network(words)
    session = library("onnxruntime").InferenceSession(exported(network, tmp_path / "m.onnx"))
    check(session, lambda rows: session.run(None, {"x": rows.to_numpy("float32")})[0], X, y, words)


@pytest.mark.parametrize(
    ("name", "words"),
    [("perceptron", ""), ("deep perceptron, three", "three"), ("perceptron amounts", "amounts"),
     ("logistic, three", "three"), ("imputed logistic", "blanks")],
)  # fmt: skip
def test_onnx_from_a_pipeline(name, words):
    skl2onnx, (model, X) = library("skl2onnx"), fitted(name, 0)
    kinds = {"pay": "float32", "years": "float32", "loans": "float32", "job": object}
    graph = skl2onnx.to_onnx(model, X.astype(kinds)[:1]).SerializeToString()
    session = library("onnxruntime").InferenceSession(graph)

    def outputs(rows):
        feeds = {column: rows[[column]].to_numpy(kind) for column, kind in kinds.items()}
        return pd.DataFrame(session.run(None, feeds)[-1]).to_numpy()

    check(session, outputs, X, None, words)


@pytest.mark.parametrize(
    ("fitting", "formula", "words"),
    [
        ("logit", "y ~ pay + years + loans + job", ""),
        (
            "probit",
            "y ~ np.log1p(pay) + bs(years, 4, lower_bound=0, upper_bound=29) + loans + job",
            "",
        ),
        ("Binomial", "y ~ pay * job + years * loans + I(pay ** 2)", ""),
        ("Poisson", "y ~ pay + years + loans + C(job, Sum)", "amounts"),
        ("mnlogit", "y ~ pay + years + loans + job", "three"),
        ("ols", "y ~ pay * years + loans + job", "amounts"),
    ],
)
def test_statsmodels_with_a_formula(fitting, formula, words):
    api, (X, y) = library("statsmodels.api"), task(words, 0)
    family = {"family": getattr(api.families, fitting)()} if fitting.istitle() else {}
    model = getattr(api.formula, "glm" if family else fitting)(formula, X.assign(y=y), **family)
    results = model.fit()
    check(results, results.predict, X, None, words)


def test_rows_that_a_formula_cannot_score_are_found_in_a_few_calls():
    api, (X, y) = library("statsmodels.api"), task("blanks", 0)
    X, y = pd.concat([X] * 10, ignore_index=True), np.tile(y, 10)
    results, calls = api.formula.logit("y ~ pay + job", X.assign(y=y)).fit(), []
    cfx.Explainer(lambda rows: calls.append(1) or results.predict(rows), X, task="classification")
    assert len(calls) < X["pay"].isna().sum()


def test_statsmodels_with_a_constant():
    api, (X, y) = library("statsmodels.api"), numbered("")
    results = api.GLM(y, api.add_constant(X), api.families.Binomial()).fit()
    check(
        results, lambda rows: results.predict(api.add_constant(rows, has_constant="add")), X, y, ""
    )


def test_a_table_that_has_the_constant_keeps_it():
    api, (X, y) = library("statsmodels.api"), numbered("")
    results = api.Logit(y, table := api.add_constant(X)).fit()
    result = cfx.Explainer(results, table, y, "exact").explain(
        table[results.predict() < 0.5][:3], 1
    )
    assert len(result.scores) and (results.predict(result.counterfactuals) > 0.5).all()


def save_torch(path):
    network, X, y = torch_network("")
    exported(network, path) if path.suffix == ".onnx" else library("torch").save(network, path)
    return X, y


def save_keras(path):
    model, X, y = keras_network("")
    model.save(path)
    return X, y


@pytest.mark.parametrize(
    ("file", "save"), [("m.onnx", save_torch), ("m.pt", save_torch), ("m.keras", save_keras)]
)
def test_files_on_the_command_line(cli, tmp_path, file, save):
    X, y = save(tmp_path / file)
    X.assign(y=y).to_csv("t.csv", index=False)
    table = ("dataset=file", "dataset.path=t.csv", "dataset.outcome=y", "metrics=basic")
    model = ("model=saved", f"model.path={tmp_path / file}")
    cli(*table, *model, "generator=exact", "queries.n=4", "k=1", "out=a.csv")
    assert pd.read_csv("a.csv")["proof"].tolist() == ["closest"] * 4
