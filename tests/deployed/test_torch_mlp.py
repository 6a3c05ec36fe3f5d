"""`model=torch_mlp`."""

import pandas as pd
import pytest
from support import loans, points

import cfx
from cfx.models import TorchMLP
from cfx.table.kinds import infer_kinds

pytestmark = pytest.mark.slow
pytest.importorskip("torch")


@pytest.mark.parametrize("regression", [False, True])
def test_it_is_seeded_readable_and_has_gradients(regression):
    X = loans()
    y, target = (points(X), (100, None)) if regression else (points(X) >= 100, True)
    model, again = (TorchMLP(epochs=40).fit(X, y, infer_kinds(X, {}), regression, 0) for _ in "12")
    assert (model.predict(X) == again.predict(X)).all() and model.score(X, y) > 0.9
    queries = X[abs(points(X) - 75) <= 5][:2]
    exact, wachter = (
        cfx.Explainer(model, X, y, its).explain(queries, target, k=1)
        for its in ("exact", "wachter")
    )
    assert set(exact.summary["proof"]) == {"closest"}
    assert (pd.concat([exact.summary, wachter.summary])["found"] == 1).all()
