"""`cfx compare`."""

from pathlib import Path

import pandas as pd
import pytest
from scipy import stats
from support import QUICK, artifact, loans, points, runs_in

pytestmark = pytest.mark.slow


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
    assert table.loc["glt", ["F_all", "F_all_std"]].tolist() == pytest.approx(
        [glt.mean(), glt.std()]
    )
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


def test_no_run_is_dropped_in_silence_and_no_old_plot_stays(cli, monkeypatch):
    tail = "alcohol,malic_acid,alcalinity_of_ash,nonflavanoid_phenols"
    Path("out").mkdir()
    for name in ("against_generator.l.png", "mine.png"):
        Path("out", name).touch()
    sweep = ("-m", *QUICK, f"constraints.fixed=[{tail}],[ash,{tail}]", "tracking.experiment=lists")
    cli(*sweep)
    cli(*sweep)
    assert "2 runs were repeated by a newer run" in cli("compare", "lists", "--out", "out")
    assert pd.read_csv("out/runs.csv")["task"].nunique() == 2
    assert Path("out/mine.png").exists() and not Path("out/against_generator.l.png").exists()
    for wanted in ("class_1", "class_2"):
        monkeypatch.setenv("WANTED", wanted)
        cli(*QUICK, "target=${oc.env:WANTED}")
    cli("compare", "cfx", "--out", "out")
    assert len(pd.read_csv("out/runs.csv")) == 2
