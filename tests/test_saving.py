import zipfile

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from support import ROOT, Bank, loans, points, rejected

import cfx
from cfx.generators import GLT
from cfx.generators.frontier.committee import Committee
from cfx.table import outliers
from cfx.tracking.pyfunc import ExplainerModel


def test_a_loaded_explainer_answers_alike_and_refits_nothing(tmp_path, monkeypatch):
    X = loans()
    explainer = cfx.Explainer(Bank(), X, Bank().predict(X), labels={"classes": {"yes": "in"}})
    explainer.save(tmp_path / "saved.cfx")
    names = zipfile.ZipFile(tmp_path / "saved.cfx").namelist()
    assert all(name.endswith((".parquet", ".json")) for name in names)
    with monkeypatch.context() as patch:
        patch.delattr(Committee, "_fit")
        patch.delattr(outliers.OutlierModel, "_density_at")
        loaded = cfx.Explainer.load(tmp_path / "saved.cfx", Bank())
    tables = [its.explain(rejected(), "yes").table() for its in (explainer, loaded)]
    pd.testing.assert_frame_equal(*tables)
    assert "wanted in" in repr(loaded.explain(rejected(1), "yes"))


def test_another_model_or_another_kind_of_file_is_refused(tmp_path):
    X = loans()[["income", "hours"]].to_numpy()
    first, second = (
        RandomForestClassifier(5, random_state=seed).fit(X, points(loans()) > 99) for seed in (0, 1)
    )
    cfx.Explainer(first, X, generator=GLT(l=2)).save(tmp_path / "saved.cfx")
    assert cfx.Explainer.load(tmp_path / "saved.cfx", first).generator == GLT(l=2)
    with pytest.raises(cfx.CfxError, match="made for another model"):
        cfx.Explainer.load(tmp_path / "saved.cfx", second)
    with pytest.raises(cfx.CfxError, match="a saved explainer, not a saved result"):
        cfx.Result.load(tmp_path / "saved.cfx")


def test_format_1_opens():
    explainer = cfx.Explainer.load(ROOT / "tests/stored/explainer_v1.cfx", Bank())
    result = explainer.explain(rejected(), "yes")
    assert result.scores["robust"].all() and (points(result.counterfactuals) > 100).all()


def test_an_explainer_is_an_mlflow_model(tmp_path):
    explainer = cfx.Explainer(Bank(), loans(), generator="nice")
    served = ExplainerModel(explainer, "yes", k=2)
    mlflow.pyfunc.save_model(str(tmp_path / "model"), python_model=served, pip_requirements=[])
    table = mlflow.pyfunc.load_model(str(tmp_path / "model")).predict(rejected())
    expected = explainer.explain(rejected(), "yes", k=2).table()
    assert list(table["changes"]) == list(expected["changes"]) and (points(table) >= 100).all()
    with pytest.raises(mlflow.MlflowException, match="'hours' holds numbers"):
        served.predict(None, rejected().assign(hours="many"))


def test_a_polars_enum_keeps_its_levels_order(tmp_path):
    polars = pytest.importorskip("polars")

    levels = polars.Series("grade", list("abc") * 10, polars.Enum(["c", "a", "b"]))
    X = polars.DataFrame([levels, polars.Series("pay", range(30))])

    def model(rows):
        return (rows["grade"].to_physical() == 0).to_numpy() * 1

    cfx.Explainer(model, X, generator="nice").save(tmp_path / "saved.cfx")
    result = cfx.Explainer.load(tmp_path / "saved.cfx", model).explain(X.head(1), 1, k=1)
    assert list(result.counterfactuals["grade"]) == ["c"]


def test_a_model_with_another_cut_off_is_refused(tmp_path):
    class Stricter(Bank):
        def predict(self, X):
            return np.where(points(X) >= 101, "yes", "no")

    cfx.Explainer(Bank(), loans()).save(tmp_path / "saved.cfx")
    with pytest.raises(cfx.CfxError, match="another cut-off"):
        cfx.Explainer.load(tmp_path / "saved.cfx", Stricter())
