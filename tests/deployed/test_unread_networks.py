"""Networks that approve one cell more than they seem to, which no trial row would hit."""

import functools
import os

import numpy as np
import pandas as pd
import pytest

import cfx

pytestmark = pytest.mark.slow
os.environ.setdefault("KERAS_BACKEND", "torch")

X = pd.DataFrame(np.random.default_rng(0).integers(0, 400, (400, 2)), columns=["a", "b"])
X.iloc[0], X.iloc[1] = 0, 399
CELL, LINE = [7, 0], [346, 0]


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def line(x):
    return 0.02 * (x[:, :1] + x[:, 1:]) - 6.91


def bump(x):
    """20 at the cell and 0 elsewhere, from ReLUs."""
    away = (x[:, :1] - 7).relu() + (7 - x[:, :1]).relu() + x[:, 1:].relu()
    return 20 * (1 - away).relu()


def added_to_an_alias(x):
    z = alias = line(x)
    alias += bump(x)
    return z


def rectified_clone(x):
    below = -bump(x)
    return line(x) - below + below.clone().relu_()


def only_without_gradients(x):
    import torch

    return line(x) if torch.is_grad_enabled() or not torch.is_tensor(x) else line(x) + bump(x)


def changed_through_a_view(x):
    z = line(x)
    z[:, :1].add_(bump(x))
    return z


def by_a_branch(x):
    return line(x) + bump(x) if (x[:, 0] == 7).any() else line(x)


def by_a_caught_step(x):
    z = line(x)
    try:
        z[(x[:, :1] == 7) & (x[:, 1:] == 0)] = 5.0
    except Exception:
        return z
    return z


def module_of(torch, logit, **methods):
    forward = {"forward": lambda self, x: logit(x).sigmoid()}
    return type("Network", (torch.nn.Module,), forward | methods)()


def closest(model):
    result = cfx.Explainer(model, X, None, "exact").explain(X[:1], 1, k=1)
    assert result.summary["proof"].item() == "closest"
    return result.counterfactuals.iloc[0].tolist()


@pytest.mark.parametrize("logit", [added_to_an_alias, rectified_clone, only_without_gradients])
def test_what_is_read_is_what_runs(torch, logit):
    assert closest(module_of(torch, logit)) == CELL


@pytest.mark.parametrize("logit", [changed_through_a_view, by_a_branch, by_a_caught_step])
def test_any_other_forward_is_refused(torch, logit):
    with pytest.raises(cfx.CfxError, match="its forward"):
        closest(module_of(torch, logit))


def test_hooks_and_a_modules_own_modes_count(torch):
    def train(self, mode=True):
        self.bonus = 0 if mode else 1
        return torch.nn.Module.train(self, mode)

    module = module_of(torch, line, train=train, bonus=0)
    module.register_forward_pre_hook(lambda its, given: given[0] + 50 * its.bonus)
    assert sum(closest(module)) == sum(LINE) - 100
    assert module.training and module.bonus == 0


def test_a_modules_own_predict_decides(torch):
    module = module_of(torch, line, predict=lambda self, x: (line(x)[:, 0] > 1).long())
    with pytest.raises(cfx.CfxError, match="`predict` of its own"):
        closest(module)
    answers = cfx.Explainer(module, X).explain(X[:1], 1).counterfactuals
    assert len(answers) and (answers.sum(axis=1) > 395).all()


def test_an_exported_program_is_read(torch, tmp_path):
    layers = torch.nn.Linear(2, 1), torch.nn.BatchNorm1d(1, 1e-9), torch.nn.Dropout()
    layers[0].weight.data[:], layers[0].bias.data[:] = torch.tensor([0.02, 0.01]), -6.91
    network, rows = torch.nn.Sequential(*layers, torch.nn.Sigmoid()), {0: torch.export.Dim("rows")}
    program = torch.export.export(network.eval(), (torch.ones(3, 2),), dynamic_shapes=(rows,))
    assert closest(program.module()) == LINE


def keras_line(activation="sigmoid"):
    keras = pytest.importorskip("keras")
    rows, dense = keras.Input((2,)), keras.layers.Dense(1, activation)
    model = keras.Model(rows, dense((rows + rows) / 100))
    dense.set_weights([np.array([[1], [0.5]]), np.array([-6.91])])
    return keras, model


def test_keras_is_trusted_only_where_it_is_untouched():
    keras, model = keras_line()
    assert closest(model) == LINE
    look_alike = functools.wraps(keras.activations.sigmoid)(lambda z: keras.ops.sigmoid(z))
    hooked, replaced = keras_line()[1], keras_line()[1]
    hooked.layers[-1].register_forward_hook(lambda *_: None)
    replaced.predict = lambda rows: 1.0 * (rows.sum(axis=1) > 500)
    for other in (keras_line(look_alike)[1], hooked, replaced):
        with pytest.raises(cfx.CfxError, match="cannot read"):
            closest(other)
    answers = cfx.Explainer(replaced, X, task="classification").explain(X[:1], 1).counterfactuals
    assert len(answers) and (answers.sum(axis=1) > 500).all()
