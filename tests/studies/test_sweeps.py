"""Sweeps and studies."""

from pathlib import Path

import pandas as pd
import pytest
from support import QUICK, ROOT, runs_in

from cfx.cli.commands import jobs_of
from cfx.tracking.tracker import Tracker

pytestmark = pytest.mark.slow

# Jobs for one seed and one dataset.
STUDIES = {
    "gp_vs_rf": 12, "granularity": 14, "glt_vs_dice": 31, "baycon_vs_moc": 4, "ablation": 12,
    "advice": 4, "assumptions": 4, "augmentation": 18, "prototypes": 12,
    "optimality": 8, "digits": 8, "leaderboard": 14, "holds": 3, "tradeoff": 14,
}  # fmt: skip


@pytest.mark.parametrize(
    "file", sorted((ROOT / "experiments").glob("*.yaml")), ids=lambda f: f.stem
)
def test_every_study_plans_its_jobs(file):
    jobs = jobs_of([f"experiment={file.stem}", "seed=0", "dataset=german"])
    assert len({job.name for job in jobs}) == len(jobs) == STUDIES[file.stem]
    assert {job.experiment for job in jobs} == {file.stem}


def test_overrides_shrink_a_study_with_arms():
    shrink = ["experiment=tradeoff", "dataset=wine", "seed=0"]
    jobs = jobs_of([*shrink, "generator=frontier,glt,exhaustive", "generator.robustness=0,1"])
    assert [job.name for job in jobs] == [
        "frontier robustness=0",
        "frontier robustness=1",
        "glt",
        "exhaustive",
    ]


def test_a_failing_job_is_recorded_and_the_rest_go_on(cli):
    printed = cli("-m", *QUICK, "target=absent,class_1", code=1)
    assert "1 of 2 jobs failed" in printed
    ended = {run.info.status: run for run in runs_in()}
    assert "Unknown target" in ended["FAILED"].data.tags["cfx.error"]
    assert ended["FINISHED"].info.run_name == "target=class_1"


def test_a_generator_that_does_not_fit_is_skipped_with_its_reason(cli):
    printed = cli("-m", *QUICK, "generator=exhaustive,glt")
    assert "1 skipped, 1 finished" in printed and "max_rows" in printed
    assert "1 runs were skipped (The exhaustive search" in cli("compare")
    assert "max_rows" in cli(*QUICK, "generator=exhaustive", code=1)


def test_a_sweep_takes_globs_and_options_that_only_its_generators_have():
    jobs = jobs_of(["generator=glob(dice_*)", "generator.max_calls=7"])
    assert [(job.name, job.config["generator"]["max_calls"]) for job in jobs] == [
        ("dice_genetic", 7), ("dice_kdtree", 7),
    ]  # fmt: skip


@pytest.mark.parametrize("edited", ["mine.py", "helper.py"])
def test_edited_code_makes_another_job(cli, edited):
    Path("helper.py").write_text("L = 2\n")
    Path("mine.py").write_text(
        "import helper\nfrom cfx.generators import GLT\nclass Mine(GLT):\n    pass\n"
    )
    sweep = ("-m", *QUICK, "generator._target_=mine.Mine", "resume=true")
    assert "1 finished" in cli(*sweep) and "1 skipped" in cli(*sweep)
    Path(edited).write_text(Path(edited).read_text() + "MORE = 1\n")
    assert "1 finished" in cli(*sweep)
    name = runs_in()[0].info.experiment_id
    printed = cli(
        "compare", Tracker(Path("mlruns"), None).client.get_experiment(name).name, "--out", "out"
    )
    assert "different versions of the generator's code" in printed
    assert pd.read_csv("out/table.csv")["method"].nunique() == 2


def test_resume_runs_only_what_is_missing(cli):
    cli("-m", *QUICK, "generator.l=2,3")
    assert "2 skipped, 1 finished" in cli(
        "-m", *QUICK, "generator.l=2,3,10", "seed=0", "resume=true"
    )
    assert sorted(run.data.metrics["setting.generator.l"] for run in runs_in()) == [2, 3, 10]
    assert "against_generator.l.png" in cli("compare", "--out", "out")
    assert pd.read_csv("out/table.csv")["method"].tolist() == ["glt l=2", "glt l=3", "glt l=10"]
