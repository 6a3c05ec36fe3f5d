"""Hydra's own flags and settings do what its documentation says."""

from pathlib import Path

import pandas as pd
import pytest
import yaml
from support import QUICK, artifact, loans, points, runs_in

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("arguments", "printed"),
    [
        ("--cfg job -p generator generator=glt", "l: 5"),
        ("--cfg hydra", "StudySweeper"),
        ("--cfg all", "job_logging"),
        ("--cfg job --resolve seed=4 out=a${seed}.csv", "out: a4.csv"),
        ("--info defaults", "generator/frontier"),
        ("--hydra-help", "--config-name"),
        ("-sc install=bash", "hydra_bash_completion cfx"),
    ],
)
def test_flags_that_only_print(cli, arguments, printed):
    assert printed in cli(*arguments.split())
    assert not runs_in()


def test_tab_completion(cli, monkeypatch):
    monkeypatch.setenv("COMP_LINE", "cfx experiment=gran")
    assert cli("-sc", "query=bash").split() == ["experiment=granularity"]


def test_a_run_folder_of_ones_own_and_working_in_it(cli):
    loans().assign(y=lambda X: points(X) > 100).to_csv("t.csv", index=False)
    own = (*QUICK, "dataset=file", "dataset.path=t.csv", "dataset.outcome=y")
    cli(*own, "hydra.run.dir=here", "hydra.job.chdir=true", "out=${hydra:job.name}.csv")
    assert sorted(path.name for path in Path("here").iterdir()) == [".hydra", "cfx.csv"]
    cli("-m", *own, "seed=0,1", "hydra.sweep.dir=swept", "out=${hydra:runtime.output_dir}/a.csv")
    assert Path("swept/1/a.csv").exists() and len(runs_in()) == 3


def test_a_callback_sees_each_jobs_objective(cli):
    Path("listener.py").write_text(
        "from hydra.experimental.callback import Callback\n"
        "class Listener(Callback):\n"
        "    def on_job_end(self, config, job_return, **_):\n"
        "        print('heard', job_return.return_value)\n"
    )
    printed = cli(*QUICK, "objective=coverage", "+hydra.callbacks.mine._target_=listener.Listener")
    assert "heard 1.0" in printed


def test_a_logged_config_reruns_its_run(cli):
    cli(*QUICK, "generator.l=3", "seed=2")
    cli("-cp", artifact(runs_in()[0], ""), "-cn", "config")
    again, first = runs_in()
    assert again.data.params == first.data.params | {"tracking.experiment": "cfx"}
    assert again.data.metrics["F"] == first.data.metrics["F"]
    assert again.inputs.dataset_inputs[0].dataset.name == "wine"


def test_optuna_tunes_in_the_metrics_own_direction(cli):
    tuning = ("-m", "hydra/sweeper=optuna", "hydra.sweeper.n_trials=4", "hydra.sweeper.n_jobs=1")
    assert "objective=F" in cli(*tuning, code=1)
    space = ("generator=frontier", "generator.robustness=interval(0,1)", "hydra.sweep.dir=swept")
    printed = cli(*tuning, *QUICK, *space, "objective=F")
    best = yaml.safe_load(Path("swept/optimization_results.yaml").read_text())["best_value"]
    cli("compare", "--out", "out")
    runs = pd.read_csv("out/runs.csv")
    assert len(runs) == 4 and best == pytest.approx(runs["F"].max()) and best > runs["F"].min()
    named = [run for run in runs_in() if run.info.run_name.startswith("best: ")]
    assert {run.data.metrics["F"] for run in named} == {best} and named[0].info.run_id in printed


def test_hydras_own_mode_sweeps(cli):
    assert "2 finished" in cli(*QUICK, "seed=0,1", "hydra.mode=MULTIRUN")
