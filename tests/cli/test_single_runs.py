"""Single runs from the command line."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import QUICK, ROOT, artifact, runs_in

import cfx
from cfx.cli.commands import jobs_of
from cfx.generators import BY_NAME
from cfx.jobs.config import GROUPS, build
from cfx.tracking.ui import server_environment

pytestmark = pytest.mark.slow

REQUIRED = {"file": ["dataset.path=a.csv"], "saved": ["model.path=a.pkl"]}


def test_the_main_job(cli, workdir):
    printed = cli("generator=glt", "generator.l=5")
    assert "Query " in printed and " → " in printed
    assert len(printed.splitlines()) < 36 and max(map(len, printed.splitlines())) <= 100
    (run,) = runs_in()
    metrics = run.data.metrics
    assert run.info.status == "FINISHED"
    assert (run.data.params["generator.l"], run.data.params["seed"]) == ("5", "0")
    assert {"S_x", "S_y", "S_f", "F", "time_total", "time_first", "time_best", "model_rows"} <= set(
        metrics
    )
    assert (metrics["coverage"], metrics["n_counterfactuals"]) == (1, 5)
    assert metrics["data_fidelity"] >= 0.99  # the paper's Table 6
    assert metrics["judge/bayes/weight"] == pytest.approx(0.70, abs=0.03)  # its Table 4
    assert {"cfx.data_hash", "version.scikit-learn"} <= set(run.data.tags)
    assert len(pd.read_csv(artifact(run, "counterfactuals.csv"))) == 50
    assert len(pd.read_csv(artifact(run, "queries.csv"))) == 10
    assert artifact(run, "config.yaml").exists() and artifact(run, "report.html").exists()
    assert [path.name for path in workdir.iterdir()] == ["mlruns"]


@pytest.mark.parametrize("group", GROUPS)
def test_every_yaml_instantiates(group):
    for file in (ROOT / "conf" / group).glob("*.yaml"):
        (job,) = jobs_of([f"{group}={file.stem}", *REQUIRED.get(file.stem, [])])
        assert job.choices[group] == file.stem
        if group == "generator":
            assert build(group, job.config[group]) == BY_NAME[file.stem]()


@pytest.mark.parametrize("model", ["rf", "svm", "gb", "linear", "mlp"])
@pytest.mark.parametrize(("dataset", "least"), [("wine", 0.85), ("diabetes_progression", 0.15)])
def test_every_model_follows_the_task(cli, model, dataset, least):
    cli(f"dataset={dataset}", f"model={model}", "metrics=basic", "queries.n=2")
    metrics = runs_in()[0].data.metrics
    assert metrics["model_test_score"] > least
    assert metrics["coverage"] == 1


def test_baycon_logs_its_rounds_as_steps(cli):
    from cfx.tracking.tracker import Tracker

    cli(*QUICK, "generator=baycon", "generator.max_rounds=3")
    client, run_id = Tracker(Path("mlruns"), None).client, runs_in()[0].info.run_id
    assert [point.step for point in client.get_metric_history(run_id, "surrogate_error")] == [
        1,
        2,
        3,
    ]
    assert len(client.get_metric_history(run_id, "best_F")) == 5


def test_actionable_constraints(cli):
    cli("constraints=actionable", "metrics=basic", "model=linear")
    changes = cfx.Result.load(artifact(runs_in()[0], "result.cfx")).changes
    assert len(changes) and not changes["feature"].isin(["age", "personal_status", "purpose"]).any()
    (adult,) = jobs_of(["dataset=adult", "constraints=actionable"])
    assert "race" in adult.config["constraints"]["fixed"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("generator=gtl", "Did you mean 'glt'"),
        ("generator=glt generator.ll=5", "Did you mean 'generator.l'"),
        ("generator=glt +generator.ll=5", "Did you mean 'generator.l'"),
        ("generator=glt generator.l=five", "l must be a whole number"),
        ("generator=glt generator.l=3,4", "Add -m"),
        ("-m generator=glt,baycon generator.l=5", "option of generator=baycon"),
        ("-m experiment=digits,ablation", "one experiment at a time"),
        ("-m seed=0,1 out=a.csv", "overwrite each other"),
        ("genrator=glt", "Did you mean 'generator'"),
        ("+sed=1", "Did you mean 'seed'"),
        ("budget.rows=-1", "budget.rows must be"),
        ("queries.n=0", "queries.n must be"),
        ("out=a.docx", ".csv"),
        ("dataset=file", "dataset.path must be given"),
        ("dataset=file dataset.path=absent.csv", "absent.csv"),
        ("dataset=wine constraints=actionable", "declared for german and adult"),
        ("dataset=wine model=linear target=>50K", "class_0, class_1, class_2"),
        ("dataset=wine model.n_estimators=many", "n_estimators"),
        ("constraints.fixed=[v(g)]", "inner quotes"),
        ("generator._target_=no.such.Thing", "Cannot load"),
        ("constraints.fixed=[age] constraints.fixed=[job]", "given twice"),
        ("model.path=m.pkl", "needs model=saved"),
        ("model=saved model.path=123", "model.path must be"),
        ("tracking.folder=123", "tracking.folder must be"),
        ("comapre", "Did you mean 'compare'"),
        ("--nonsense", "--help"),
        ("compare", "No sweep"),
    ],
)
def test_a_mistake_gets_one_clear_line(cli, arguments, message):
    printed = cli(*arguments.split(), code=1)
    assert message in printed
    assert len(printed.strip().splitlines()) == 1


def test_help_explains_the_groups(cli):
    printed = cli("--help")
    assert all(
        word in printed for word in ("generator:", "baycon", "gp_vs_rf", "joblib", "examples")
    )


def test_a_users_own_files_win(cli):
    Path("conf/generator").mkdir(parents=True)
    Path("conf/generator/glt.yaml").write_text("_target_: cfx.generators.GLT\nl: 7\n")
    Path("experiments").mkdir()
    Path("experiments/digits.yaml").write_text("defaults:\n  - override /generator: glt\nk: 9\n")
    printed = cli("experiment=digits", "--cfg", "job")
    assert "l: 7" in printed and "k: 9" in printed


def test_resume_rewrites_an_output_that_another_job_replaced(cli):
    cli(*QUICK, "out=a.csv")
    first = Path("a.csv").read_bytes()
    Path("a.csv").chmod(0o600)
    assert "already finished" in cli(*QUICK, "out=a.csv", "resume=true")
    cli(*QUICK, "out=a.csv", "k=1")
    cli(*QUICK, "out=a.csv", "resume=true")
    assert Path("a.csv").read_bytes() == first
    assert Path("a.csv").stat().st_mode & 0o777 == 0o600


def test_a_default_run_opens_no_connection_and_telemetry_is_off(workdir):
    code = (
        "import os, sys\n"
        "def refuse(event, details):\n"
        "    if event in ('socket.connect', 'socket.getaddrinfo', 'socket.sendto'):\n"
        "        print(event, details); os._exit(9)\n"
        "sys.addaudithook(refuse)\n"
        "import cfx\n"
        "assert not {'mlflow', 'hydra'} & set(sys.modules)\n"
        "from cfx.cli.main import main\n"
        "main(['metrics=closeness', 'queries.n=1'])\n"
        "assert os.environ['MLFLOW_DISABLE_TELEMETRY'] == 'true'\n"
    )
    # MLflow turns telemetry off by itself wherever it sees pytest or CI.
    ended = subprocess.run(
        [sys.executable, "-c", code], env={"HOME": str(workdir)}, capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
    environment = server_environment()
    assert (environment["MLFLOW_DISABLE_TELEMETRY"], environment["MLFLOW_MODEL_CATALOG_URI"]) == (
        "true",
        "",
    )
    assert environment["PATH"] == str(Path(sys.executable).parent)
