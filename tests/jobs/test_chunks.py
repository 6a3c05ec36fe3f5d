from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from support import Bank, artifact, loans, runs_in

import cfx
from cfx import call
from cfx.errors import CfxError
from cfx.jobs import chunks, query_file
from cfx.jobs.outputs import claimed

pytestmark = pytest.mark.slow

JOB = (
    "dataset=file", "dataset.path=loans.csv", "dataset.outcome=verdict", "model=linear",
    "target=yes", "generator=nice", "k=2", "metrics=basic",
)  # fmt: skip
READERS = {"csv": pd.read_csv, "parquet": pd.read_parquet, "json": pd.read_json}


@pytest.fixture(autouse=True)
def files(workdir):
    loans().assign(verdict=Bank().predict(loans())).to_csv("loans.csv", index=False)
    queries = loans(25, seed=5).sort_values("income").assign(id=[f"q{i}" for i in range(25)])
    queries.set_index("id").to_parquet("all.parquet")
    queries.to_csv("all.csv", index=False)


@pytest.mark.parametrize(
    ("source", "kind"), [("parquet", "parquet"), ("csv", "csv"), ("parquet", "json")]
)
def test_chunks_give_the_same_file(cli, source, kind, monkeypatch):
    cli(*JOB, f"queries.path=all.{source}", f"out=whole.{kind}")
    monkeypatch.setattr(query_file, "BLOCK_CELLS", 30)
    cli(*JOB, f"queries.path=all.{source}", f"out=parts.{kind}", "queries.chunk=4")
    whole, parts = (READERS[kind](f"{name}.{kind}") for name in ("whole", "parts"))
    assert parts["query"].nunique() == 25 and set(parts["status"]) >= {"found", "already_met"}
    pd.testing.assert_frame_equal(
        *(t.astype(object).where(t.notna(), None) for t in (whole, parts))
    )
    assert not list(Path().glob("*.chunks-*"))


NIGHT = (*JOB, "queries.path=all.parquet", "out=advice.parquet", "queries.chunk=10")


def fail_at_chunk(monkeypatch, number, failure):
    """Gives the list to which each chunk's first ID is added."""
    explain, seen = call._explain_part, []

    def failing_once(shared, work):
        seen.append(work[0].queries.index[0])
        if len(seen) == number:
            raise failure
        return explain(shared, work)

    monkeypatch.setattr(call, "_explain_part", failing_once)
    return seen


def test_resume_does_only_the_missing_chunks(cli, monkeypatch):
    seen = fail_at_chunk(monkeypatch, 3, CfxError("The model is down."))
    assert "resume=true does the rest" in cli(*NIGHT, code=1)
    cli(*NIGHT, "resume=true")
    assert seen == ["q0", "q10", "q20", "q20"]
    assert pd.read_parquet("advice.parquet")["query"].nunique() == 25
    assert len(cfx.Result.load(artifact(runs_in()[0], "result.cfx")).summary) == 25


def test_chunks_log_the_figures_of_the_whole_run(cli):
    cli(*JOB, "queries.path=all.parquet", "out=whole.parquet")
    cli(*NIGHT)
    parts, whole = (
        {name: value for name, value in run.data.metrics.items() if not name.startswith("time")}
        for run in runs_in()
    )
    assert parts == pytest.approx(whole) and parts["batch_queries"] == 25


def test_a_sample_says_that_it_is_one_and_coverage_is_everyones(cli, monkeypatch, page):
    monkeypatch.setattr(chunks, "FEWEST_KEPT", 10)
    queries = pd.read_csv("all.csv")
    queries.assign(cap=[0] * 15 + [100] * 10).to_csv("all.csv", index=False)
    capped = ("queries.path=all.csv", "constraints.rules=['income <= cap']", "report=r.html")
    assert "for 25 queries" in cli(*NIGHT, *capped)
    status = pd.read_parquet("advice.parquet").groupby("query")["status"].first()
    (run,) = runs_in()
    helped = status[status != "already_met"] != "not_found"
    assert run.data.metrics["coverage"] == pytest.approx(helped.mean()) and 0 < helped.mean() < 1
    assert "random sample of 10" in run.data.tags["cfx.notes"]
    held = set(cfx.Result.load(artifact(run, "result.cfx")).summary.index)
    assert len(held) == 10 and held != set(queries["id"][:10])
    page.goto(Path("r.html").resolve().as_uri())
    notice = "only 10 of the batch's 25 queries, drawn at random. All of them are in advice.parquet"
    assert notice in page.locator("header").inner_text()
    page.locator("#find").fill("nobody")
    assert notice in page.locator("#showing").inner_text()


def test_a_finished_job_clears_what_another_left(cli, monkeypatch):
    fail_at_chunk(monkeypatch, 2, KeyboardInterrupt())
    cli(*NIGHT, code=130)
    assert list(Path().glob("advice.parquet.chunks-*")) and runs_in()[0].info.status == "KILLED"
    Path("advice.parquet.chunks-mine").mkdir()
    cli(*NIGHT, "k=1", "queries.chunk=100")
    left = {file.name for file in Path().iterdir()} - {"loans.csv", "all.csv", "all.parquet"}
    assert left == {"mlruns", "advice.parquet", "advice.parquet.chunks-mine"}


@pytest.mark.parametrize("name", ["advice.parquet", "r.html"])
def test_two_jobs_cannot_share_a_file(cli, name):
    with claimed(name):
        assert f"Another job is writing {name}" in cli(*NIGHT, "report=r.html", code=1)
    assert not runs_in()


def test_repeated_ids_are_named_in_any_chunk(cli):
    pd.read_csv("all.csv").replace({"q24": "q1"}).to_csv("all.csv", index=False)
    assert "id repeats in 1 of the queries, as in rows 3 and 26" in cli(
        *NIGHT, "queries.path=all.csv"
    )


def test_an_edit_to_any_file_that_a_job_reads_makes_another_job(cli):
    files = {
        "labels.yaml": "classes: {'yes': in}",
        "on_import.txt": "1",
        "on_build.txt": "2",
        "named.txt": "3",
    }
    for name, text in files.items():
        Path(name).write_text(text)
    Path("conf/model").mkdir(parents=True)
    Path("conf/model/mine.yaml").write_text("{_target_: mine.make, note: named.txt}")
    Path("mine.py").write_text(
        "import numpy as np\n"
        "first = int(open('on_import.txt').read())\n"
        "def make(note):\n"
        "    line = 60 + first + int(open('on_build.txt').read())\n"
        "    return lambda rows: np.where(rows['income'] > line, 'yes', 'no')\n"
    )
    job = (*NIGHT, "model=mine", "labels=labels.yaml", "resume=true")
    cli(*job)
    assert "already finished" in cli(*job)
    for name, text in files.items():
        Path(name).write_text(text + " ")
        assert "already finished" not in cli(*job), name


class Scorecard:
    def __setstate__(self, state):
        self.line = int(Path("line.txt").read_text())

    def predict(self, rows):
        return np.where(rows["income"] > self.line, "yes", "no")


def test_a_file_that_a_saved_model_opens_is_part_of_the_job(cli):
    Path("line.txt").write_text("60")
    model = Scorecard()
    model.line = 0
    joblib.dump(model, "card.joblib")
    job = (*NIGHT, "model=saved", "model.path=card.joblib", "resume=true")
    cli(*job)
    assert "already finished" in cli(*job)
    Path("line.txt").write_text("70")
    assert "already finished" not in cli(*job)


def test_all_chunks_write_dates_and_numbers_alike(cli):
    days = pd.to_datetime(["2020-01-01 00:00"] * 20 + ["2020-01-02 10:30"] * 4 + [None])
    queries = pd.read_parquet("all.parquet").assign(applied=days)
    queries.assign(hours=queries["hours"] + np.arange(25) // 24 / 2).to_parquet("all.parquet")
    cli(*JOB, "queries.path=all.parquet", "out=whole.csv")
    cli(*JOB, "queries.path=all.parquet", "out=parts.csv", "queries.chunk=4")
    whole, parts = (pd.read_csv(f"{name}.csv", dtype=str) for name in ("whole", "parts"))
    assert parts[["applied", "hours"]].equals(whole[["applied", "hours"]])
    assert parts["applied"][0] == "2020-01-01 00:00:00"
