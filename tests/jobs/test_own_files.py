"""Jobs on a user's own files and saved models."""

import os
import pickle
import shutil
from pathlib import Path

import joblib
import pandas as pd
import pytest
import sklearn
import skops.io
from sklearn.linear_model import LogisticRegression
from support import artifact, loans, points, runs_in

import cfx

pytestmark = pytest.mark.slow


@pytest.fixture
def own_files(workdir):
    X = loans()[["income", "hours"]]
    y = pd.Series(points(loans()) >= 100).map({True: "yes", False: "no"})
    X.assign(id=range(400), status=y).to_csv("loans.csv", index=False)
    X.assign(id=range(400))[y == "no"].head(4).to_csv("applicants.csv", index=False)
    arguments = (
        "dataset=file dataset.path=loans.csv dataset.outcome=status queries.path=applicants.csv"
    )
    return LogisticRegression().fit(X, y), [*arguments.split(), "metrics=basic", "target=YES"]


@pytest.mark.parametrize("path", ["m.joblib", "m.pkl", "m.skops", "folder", "runs:", "models:"])
def test_saved_models(cli, own_files, path):
    import mlflow.sklearn

    model, arguments = own_files
    joblib.dump(model, "m.joblib")
    Path("m.pkl").write_bytes(pickle.dumps(model))
    skops.io.dump(model, "m.skops")
    if "." not in path:
        mlflow.sklearn.save_model(model, "folder", pip_requirements=[])
    if path.endswith(":"):
        from cfx.tracking.tracker import Tracker

        tracker = Tracker(Path("mlruns"), None)
        with tracker.run(tracker.experiment_id("models"), "model", {}) as run_id:
            tracker.client.log_artifacts(run_id, "folder", "model")
        tracker.client.create_registered_model("credit")
        tracker.client.create_model_version("credit", str(artifact(runs_in()[0], "model")))
        path = f"runs:/{run_id}/model" if path == "runs:" else "models:/credit/1"
    printed = cli(*arguments, "model=saved", f"model.path={path}", "out=advice.parquet")
    advice = pd.read_parquet("advice.parquet")
    assert (model.predict(advice[["income", "hours"]]) == "yes").all()
    assert advice["id"].nunique() == 4
    assert "Whole numbers: hours" in printed and "ID: id" in printed
    metrics = next(run.data.metrics for run in runs_in() if run.data.metrics)
    assert "model_table_score" in metrics and "model_test_score" not in metrics
    assert "MLFLOW_TRACKING_URI" not in os.environ


def test_the_fitted_model_does_not_depend_on_the_queries(cli, own_files):
    pd.read_csv("loans.csv").query("status == 'no'").head(200).to_csv("many.csv", index=False)
    cli(*own_files[1], "model=linear", "generator=nice", "out=few.parquet", "k=1")
    shutil.rmtree("mlruns/cache")
    printed = cli(
        *own_files[1],
        "model=linear",
        "generator=nice",
        "out=many.parquet",
        "k=1",
        "queries.path=many.csv",
    )
    few, many = (pd.read_parquet(f"{n}.parquet")["probability_before"] for n in ("few", "many"))
    assert few.tolist() == many.head(4).tolist()
    assert "rows that the model was trained on" in printed


def test_inputs_are_never_overwritten(cli, own_files):
    own = (
        "dataset._target_=pandas.read_csv",
        "~dataset.name",
        "+dataset.filepath_or_buffer=loans.csv",
    )
    assert "input files" in cli(*own, "+dataset.outcome=status", "out=loans.csv", code=1)
    before = Path("applicants.csv").read_bytes()
    assert "input files" in cli(*own_files[1], "out=./applicants.csv", code=1)
    assert Path("applicants.csv").read_bytes() == before


def test_outcomes_that_are_not_the_models_classes_give_no_false_scores(cli, own_files):
    model, arguments = own_files
    model.classes_ = (model.classes_ == "yes").astype(int)
    joblib.dump(model, "m.joblib")
    printed = cli(*arguments, "model=saved", "model.path=m.joblib", "target=1", "metrics=all")
    assert "are not the model's classes (0, 1)" in printed
    assert not {"model_table_score", "retrain_validity"} & set(runs_in()[0].data.metrics)


def test_lightgbm_with_categories_an_id_of_the_queries_and_a_plain_constraints_file(cli):
    from lightgbm import LGBMClassifier

    X = loans().rename(columns={"hours": "weekly hours"})
    model = LGBMClassifier(verbose=-1).fit(
        X.astype({"education": "category"}), points(loans()) >= 100
    )
    joblib.dump(model, "m.joblib")
    X.to_csv("t.csv", index=False)
    X[points(loans()) < 80].head(2).assign(who=["Ann", "Bo"]).to_csv("q.csv", index=False)
    Path("conf/constraints").mkdir(parents=True)
    Path("conf/constraints/mine.yaml").write_text("fixed: [weekly hours]")
    files = "dataset=file dataset.path=t.csv model=saved model.path=m.joblib queries.path=q.csv"
    printed = cli(*files.split(), "queries.id=who", "constraints=mine", "metrics=basic")
    assert "ID: who" in printed and " Ann " in printed
    assert " → " in printed and "weekly_hours: " not in printed


def test_fitted_models_are_reused_until_the_data_or_settings_change(cli, own_files):
    def fitted(*more):
        cli(*own_files[1], "model=linear", *more)
        return len(list(Path("mlruns/cache").glob("*.joblib")))

    assert [fitted(), fitted("generator=glt"), fitted("model.penalty=2"), fitted("seed=1")] == [
        1,
        1,
        2,
        3,
    ]
    Path("loans.csv").write_text(Path("loans.csv").read_text().replace("yes", "no", 1))
    assert fitted() == 4
    for file in Path("mlruns/cache").glob("*.joblib"):
        file.write_text("damaged")
    assert fitted() == 4


def holders_of(text):
    files = [
        *Path().glob("*.html"),
        *(file for file in Path("mlruns").rglob("*") if file.is_file()),
    ]
    holders = {file.name for file in files if text.encode() in file.read_bytes()}
    saved = (cfx.Result.load(file) for file in files if file.suffix == ".cfx")
    return holders | {"result.cfx" for result in saved if text in result.queries.to_csv()}


def test_the_report_and_the_store_hold_only_what_the_model_takes(cli, own_files):
    pd.read_csv("applicants.csv").assign(email="ann@example.org", income=12.345678).to_csv(
        "applicants.csv", index=False
    )
    job = (*own_files[1], "model=linear", "out=a.csv", "k=1")
    cli(*job, "tracking.rows=false")
    assert not holders_of("12.345678") and runs_in()[0].data.metrics["coverage"] == 1
    cli(*job, "report=a.html")
    assert not holders_of("ann@") and "ann@" in Path("a.csv").read_text()
    assert "Read applicants.csv as utf-8" in Path("a.html").read_text()
    assert "Read loans.csv as utf-8" in runs_in()[0].data.tags["cfx.reading"]
    cli(*job, "report=a.html", "keep_columns=[email]")
    assert {"a.html", "queries.csv", "result.cfx"} <= holders_of("ann@")


def test_a_pickle_that_does_not_load_says_what_it_needs(cli, own_files):
    saved = (*own_files[1], "model=saved", "model.path=m.pkl")
    old = pickle.dumps(own_files[0]).replace(sklearn.__version__.encode(), b"0.9.9")
    Path("m.pkl").write_bytes(old.replace(b"LogisticRegression", b"LogisticRegressiom"))
    printed = cli(*saved, code=1)
    assert f"scikit-learn 0.9.9, and this environment has {sklearn.__version__}" in printed
    assert "pip install scikit-learn==0.9.9" in printed
    Path("m.pkl").write_bytes(b"c__main__\nadd_ratio\n.")
    assert "It needs add_ratio, which was defined in a script" in cli(*saved, code=1)
    Path("m.pkl").write_bytes(b"cmy_features\nadd_ratio\n.")
    assert "put my_features.py in this folder" in cli(*saved, code=1)


@pytest.mark.parametrize(
    ("dataset", "model"),
    [
        ("_target_: pandas.read_csv\nfilepath_or_buffer: loans.csv\noutcome: status",
         "_target_: sklearn.tree.DecisionTreeClassifier\nmax_depth: 3"),
        ("_target_: sklearn.datasets.load_breast_cancer\nreturn_X_y: true",
         "_target_: sklearn.pipeline.make_pipeline\n_args_:\n"
         "- _target_: sklearn.preprocessing.StandardScaler\n"
         "- _target_: sklearn.linear_model.LogisticRegression"),
    ],
)  # fmt: skip
def test_a_dataset_or_a_model_is_one_yaml_file(cli, own_files, dataset, model):
    for group, text in (("dataset", dataset), ("model", model)):
        Path("conf", group).mkdir(parents=True)
        Path("conf", group, "mine.yaml").write_text(text)
    cli("dataset=mine", "model=mine", "metrics=basic", "queries.n=2")
    metrics = runs_in()[0].data.metrics
    assert metrics["coverage"] == 1 and metrics["model_test_score"] > 0.8


def test_editing_a_module_that_the_model_imports_refits_it(cli, own_files):
    Path("own_model.py").write_text(
        "from sklearn.tree import DecisionTreeClassifier\nimport own_depth\n"
        "def make():\n    return DecisionTreeClassifier(max_depth=own_depth.DEPTH)\n"
    )
    Path("conf/model").mkdir(parents=True)
    Path("conf/model/mine.yaml").write_text("_target_: own_model.make")
    for depth in ("1", "None"):
        Path("own_depth.py").write_text(f"DEPTH = {depth}\n")
        cli(*own_files[1], "model=mine", "resume=true")
    assert len({run.data.metrics["model_test_f1"] for run in runs_in()}) == 2
