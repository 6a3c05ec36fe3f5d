"""Sweeps, studies and `compare`."""

import os
import shutil
import signal
from pathlib import Path

import pandas as pd
import pytest
from cfx.studies.planning import plan
from scipy import stats
from support import (
    QUICK,
    ROOT,
    artifact,
    free_port,
    listening,
    loans,
    mlflow_server,
    points,
    runs_in,
    started,
    wait_for,
    waiting_process,
    write_gated_generator,
)

from cfx.jobs.config import hydra_ready

# Jobs for one seed and one dataset.
STUDIES = {
    "gp_vs_rf": 2, "granularity": 7, "glt_vs_dice": 28, "baycon_vs_moc": 4, "ablation": 3,
    "optimality": 8, "digits": 6, "leaderboard": 9, "tradeoff": 14,
}  # fmt: skip


def scores(runs):
    return sorted(
        (run.info.run_name, run.data.metrics["F"], run.data.metrics["model_rows"]) for run in runs
    )


@pytest.mark.parametrize(
    "file", sorted((ROOT / "experiments").glob("*.yaml")), ids=lambda f: f.stem
)
def test_every_study_plans_its_jobs(file):
    with hydra_ready():
        jobs = plan([f"experiment={file.stem}", "seed=0", "dataset=german"], multirun=False).jobs
    assert len({job.name for job in jobs}) == len(jobs) == STUDIES[file.stem]
    assert {job.experiment for job in jobs} == {file.stem}


def test_overrides_shrink_a_study_with_arms():
    with hydra_ready():
        shrink = ["experiment=tradeoff", "dataset=wine", "seed=0"]
        jobs = plan(
            [*shrink, "generator=frontier,glt,exhaustive", "generator.robustness=0,1"], False
        ).jobs
    assert [job.name for job in jobs] == [
        "frontier robustness=0",
        "frontier robustness=1",
        "glt",
        "exhaustive",
    ]


def test_compare_matches_the_runs_own_files(cli):
    cli("-m", *QUICK, "seed=0")
    cli("-m", *QUICK, "generator=glt,frontier", "seed=0,1", "queries.n=6")
    printed = cli("compare", "--out", "out")
    assert "4 finished runs. What varies: generator, seed." in printed
    runs = [run for run in runs_in() if run.data.params["queries.n"] == "6"]
    table = pd.read_csv("out/table.csv").set_index("method")
    glt = pd.Series(
        [run.data.metrics["F"] for run in runs if run.data.params["generator"] == "glt"]
    )
    assert table.loc["glt", ["F", "F_std"]].tolist() == pytest.approx([glt.mean(), glt.std()])
    best = pd.concat(
        pd.read_csv(artifact(run, "counterfactuals.csv"))
        .query("rank == 1")
        .assign(by=run.data.params["generator"])
        for run in runs
    ).pivot_table(index="query", columns="by", values="F")
    test = pd.read_csv("out/tests.csv").set_index("metric").loc["F_best"]
    assert (test["better"], test["queries"]) == ("frontier", len(best))
    assert test["p"] == pytest.approx(stats.wilcoxon(best["frontier"], best["glt"]).pvalue)
    listed = pd.read_csv("out/runs.csv").set_index("id")["F"].to_dict()
    assert listed == pytest.approx({run.info.run_id: run.data.metrics["F"] for run in runs})
    assert r"\pm" in Path("out/table.tex").read_text()
    assert {"table.md", "thesis_tests.csv", "best_F_by_rows.png"} <= {
        f.name for f in Path("out").iterdir()
    }


def test_runs_on_different_data_or_queries_are_not_pooled(cli):
    own = ("dataset=file", "dataset.path=a.csv", "dataset.outcome=y", "tracking.experiment=mine")
    for seed in (0, 1):
        loans(seed=seed).assign(y=lambda X: points(X) > 100).to_csv("a.csv", index=False)
        cli(*QUICK, *own, f"seed={seed}")
    cli(*QUICK, *own, "seed=2", "generator=nice")
    printed = cli("compare", "mine", "--out", "out")
    assert "kept apart" in printed and "not all run on the same queries" in printed
    assert pd.read_csv("out/table.csv")["task"].nunique() == 2


def test_small_runs_of_the_special_studies(cli):
    cli("experiment=digits", "model=linear", "generator=glt", "metrics=basic", "queries.n=2")
    assert "pictures_glt.png" in cli("compare")
    small = ("seed=0", "dataset=diabetes_progression", "model=linear", "queries.n=1")
    cli(
        "experiment=optimality",
        *small,
        "generator=exhaustive,frontier",
        "constraints.max_changes=1",
    )
    cli("compare", "optimality", "--out", "out")
    assert pd.read_csv("out/table.csv")["at_optimum"].tolist() == [1, 1]
    cli("experiment=baycon_vs_moc", *small, "budget.rows=400")
    assert "thesis's own test" in cli("compare", "baycon_vs_moc")
    assert runs_in()[0].data.metrics["n_queries"] == 4  # one row, four targets


def test_a_failing_job_is_recorded_and_the_rest_go_on(cli):
    printed = cli("-m", *QUICK, "generator=exhaustive,glt", code=1)
    assert "1 of 2 jobs failed" in printed
    ended = {run.info.status: run for run in runs_in()}
    assert "max_rows" in ended["FAILED"].data.tags["cfx.error"]
    assert ended["FINISHED"].info.run_name == "glt"


def test_resume_runs_only_what_is_missing(cli):
    cli("-m", *QUICK, "generator.l=2,3")
    assert "2 skipped, 1 finished" in cli(
        "-m", *QUICK, "generator.l=2,3,10", "seed=0", "resume=true"
    )
    assert sorted(run.data.metrics["setting.generator.l"] for run in runs_in()) == [2, 3, 10]
    assert "against_generator.l.png" in cli("compare", "--out", "out")
    assert pd.read_csv("out/table.csv")["method"].tolist() == ["glt l=2", "glt l=3", "glt l=10"]


def test_eight_workers_on_an_empty_store_equal_the_serial_sweep(cli):
    sweep = ("-m", *QUICK, "generator.l=range(1,9)")
    parallel = ("hydra/launcher=joblib", "hydra.launcher.n_jobs=8", "tracking.folder=new")
    with started("-m", "cfx", *sweep, *parallel) as process:
        assert process.wait() == 0, Path("process.log").read_text()
    cli(*sweep)
    assert scores(runs_in("new")) == scores(runs_in())


def test_dask_with_a_server_and_a_worker_killed_midway(cli):
    shutil.copytree("mlruns", "served")
    sweep = ("-m", *write_gated_generator(), "generator.l=1,2,3,4")
    port, loopback = (
        free_port(),
        ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"),
    )
    address = f"tcp://127.0.0.1:{port}"
    worker = (
        "-m",
        "distributed.cli.dask_worker",
        address,
        *loopback,
        "--nthreads",
        1,
        "--no-nanny",
    )
    with (
        started("-m", "distributed.cli.dask_scheduler", "--port", port, *loopback, log="dask.log"),
        started(*worker, log="dask.log") as first,
        started(*worker, log="dask.log") as second,
        mlflow_server("served") as (server, _),
    ):
        wait_for(lambda: listening(port))
        with_password = server.replace("//", "//ann:hunter2@")
        remote = (
            "hydra/launcher=dask",
            f"hydra.launcher.address={address}",
            f"tracking.uri={with_password}",
        )
        with started("-m", "cfx", *sweep, *remote) as process:
            victim = waiting_process()
            assert victim in (first.pid, second.pid)
            os.kill(victim, signal.SIGKILL)
            Path("open").touch()
            assert process.wait() == 0, Path("process.log").read_text()
        on_cluster = runs_in(server=server)
        assert "4 finished runs" in cli("compare", f"tracking.uri={with_password}")
    cli(*sweep)
    assert scores(on_cluster) == scores(runs_in())
    written = [Path("process.log"), Path("dask.log"), *Path("served").rglob("*.*")]
    assert not [file for file in written if file.is_file() and b"hunter2" in file.read_bytes()]


def test_the_ui_shows_a_sweeps_runs_and_their_report(cli, page):
    cli("-m", *QUICK, "generator.l=3,4")
    run = runs_in()[0]
    with mlflow_server() as (server, _):
        link = next(word for word in Path("ui.log").read_text().split() if "workflowType" in word)
        page.set_default_timeout(90_000)
        page.goto(link)
        for name in ("l=3", "l=4"):
            page.get_by_text(name, exact=True).first.wait_for()
        page.goto(
            f"{server}/#/experiments/{run.info.experiment_id}/runs/{run.info.run_id}/artifacts/report.html"
        )
        assert "2 queries" in page.frame_locator("iframe").locator("#showing").inner_text()
