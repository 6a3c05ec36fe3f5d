from pathlib import Path

import pandas as pd
import pytest
from support import Bank, loans, runs_in

from cfx.errors import CfxError
from cfx.jobs import chunks, query_file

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


def test_resume_does_only_the_missing_chunks(cli, monkeypatch):
    explain, seen = chunks.explain_part, []

    def failing_once(explainer, part):
        seen.append(part[0].index[0])
        if len(seen) == 3:
            raise CfxError("The model is down.")
        return explain(explainer, part)

    monkeypatch.setattr(chunks, "explain_part", failing_once)
    job = (*JOB, "queries.path=all.parquet", "out=advice.parquet", "queries.chunk=10")
    assert "resume=true does the rest" in cli(*job, code=1)
    cli(*job, "resume=true")
    assert seen == ["q0", "q10", "q20", "q20"]
    assert pd.read_parquet("advice.parquet")["query"].nunique() == 25
    assert runs_in()[0].data.metrics["batch_queries"] == 25
