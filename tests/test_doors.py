"""One job gives the same answers and the same refusals, whichever way it comes in."""

import json
import re
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import polars
import pytest
from fastapi.testclient import TestClient
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import cfx
from cfx.errors import without_quote
from cfx.files.writing import records_of
from cfx.service import create_app

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:divide by zero")]

WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "xlsx": lambda table, path: table.astype({"customer_id": str}).to_excel(path, index=False),
    "parquet": lambda table, path: polars.from_pandas(table).write_parquet(path),
}
QUERIES = 14
COMPARED = [
    "rank", "status", "changes", "prediction_before", "prediction", "reason", "proof", "robust",
    "range_check", "copied", "income", "debt", "region", "owner",
]  # fmt: skip


def people(count, rng):
    return pd.DataFrame({
        "customer_id": 202401010000000000 + rng.permutation(10 * count)[:count],
        "income": rng.lognormal(10.5, 0.4, count).round(2),
        "debt": rng.integers(100, 40_000, count),
        "region": rng.choice(["north", "süd", "east, far"], count),
        "owner": rng.random(count) < 0.5,
    })  # fmt: skip


class Job:
    """Drawn from a seed. Its model takes a logarithm, and so fails on an income of 0."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.table = people(300, rng)
        self.X = self.table.drop(columns="customer_id")
        score = self.X["income"] - self.X["debt"] + 6000 * self.X["owner"]
        self.y = pd.Series(np.where(score + rng.normal(0, 4000, 300) > 22_000, "good", "bad"))
        logs = make_pipeline(FunctionTransformer(np.log), StandardScaler())
        encode = make_column_transformer(
            (logs, ["income", "debt"]), (OneHotEncoder(sparse_output=False), ["region", "owner"])
        )
        last = [HistGradientBoostingClassifier(max_iter=15), LogisticRegression()][seed % 2]
        self.model = make_pipeline(encode, last).fit(self.X, self.y)
        self.queries = people(QUERIES, rng).assign(cap=rng.integers(30_000, 90_000, QUERIES))
        self.queries.loc[rng.integers(QUERIES), "income"] = 0.0
        self.target = [{"label": "good"}, {"label": "bad", "at_most": 0.35}][rng.integers(2)]
        self.rules = ["income <= cap"]
        self.options = {"k": int(rng.integers(1, 4)), "seed": seed}

    def outcomes(self, cli, kind):
        """Each door's table, or the words of its refusal."""
        joblib.dump(self.model, "model.joblib")
        WRITERS[kind](self.table.assign(status=self.y), f"train.{kind}")
        WRITERS[kind](self.queries, f"queries.{kind}")
        explainer = cfx.Explainer(self.model, self.X, self.y)
        explainer.save("explainer.cfx")
        doors = {
            "python": lambda: self.in_python(explainer, self.queries),
            "polars": lambda: self.in_python(explainer, polars.from_pandas(self.queries)),
            "workers": lambda: self.in_python(explainer, self.queries, n_jobs=2),
            "saved": lambda: self.in_python(
                cfx.Explainer.load("explainer.cfx", self.model), self.queries
            ),
            "http": lambda: self.over_http(explainer),
            "command": lambda: self.by_command(cli, kind),
            "chunks": lambda: self.by_command(cli, kind, "queries.chunk=3"),
            "chunks on workers": lambda: self.by_command(cli, kind, "queries.chunk=4", "n_jobs=2"),
        }
        return {name: comparable(door()) for name, door in doors.items()}

    def in_python(self, explainer, queries, **more):
        rules, target = cfx.Constraints(rules=self.rules), cfx.Target(**self.target)
        try:
            result = explainer.explain(queries, target, constraints=rules, **self.options, **more)
        except cfx.CfxError as error:
            return str(error)
        return records_of(result.table())

    def over_http(self, explainer):
        rules, target = cfx.Constraints(rules=self.rules), cfx.Target(**self.target)
        app = create_app(explainer, target, constraints=rules, seconds=600, **self.options)
        reply = TestClient(app, "http://localhost").post(
            "/explain", json={"rows": records_of(self.queries)}
        )
        assert reply.status_code in (200, 422)
        return reply.json()["table" if reply.is_success else "detail"]

    def by_command(self, cli, kind, *more):
        target = ",".join(f"{key}:{value}" for key, value in self.target.items())
        printed = cli(
            "dataset=file", f"dataset.path=train.{kind}", "dataset.outcome=status", "model=saved",
            "model.path=model.joblib", f"queries.path=queries.{kind}", f"target={{{target}}}",
            f"constraints.rules={self.rules}", "metrics=basic", "out=out.json",
            *(f"{key}={value}" for key, value in self.options.items()), *more,
            code=self.exit_code,
        )  # fmt: skip
        if self.exit_code:
            assert not list(Path().glob("out.json*"))
            return printed.partition("Error: ")[2].strip()
        return json.loads(Path("out.json").read_text(encoding="utf-8"))

    exit_code = 0


def comparable(outcome):
    """Doors label a query in their own ways, and only HTTP hides what the model said."""
    if isinstance(outcome, str):
        return re.sub(r"query \d+", "query …", without_quote(outcome))
    return [
        {name: row[name] for name in COMPARED}
        | {"id": str(row["customer_id"]), "reason": without_quote(row["reason"])}
        | {"chance": row["probability"] and round(row["probability"], 9)}
        for row in outcome
    ]


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(WRITERS)))
def test_every_door_gives_the_same_answers(cli, seed, kind):
    job = Job(seed)
    outcomes = job.outcomes(cli, kind)
    rows = outcomes["python"]
    assert {row["id"] for row in rows} == set(job.queries["customer_id"].astype(str))
    assert sum("The model failed" in row["reason"] for row in rows) == 1
    answers = pd.DataFrame([row for row in rows if row["rank"]])
    assert len(answers) >= 3 and (job.model.predict(answers[list(job.X)]) == "good").all()
    for door, outcome in outcomes.items():
        assert outcome == rows, door


def most_rows_fail(job):
    job.queries.loc[5:, "income"] = 0.0


def a_column_arrives_blank(job):
    job.queries["debt"] = np.nan


def rules_contradict(job):
    job.rules = ["debt < 500", "debt > 900"]


@pytest.mark.parametrize(
    ("spoil", "kind", "words"),
    [
        (most_rows_fail, "xlsx", "The model fails on most queries. In query …: "),
        (a_column_arrives_blank, "csv", "debt is blank or new to the model"),
        (rules_contradict, "parquet", "Contradictory rules"),
    ],
)
def test_every_door_gives_the_same_refusal(cli, spoil, kind, words):
    job = Job(1)
    spoil(job)
    job.exit_code = 1
    outcomes = job.outcomes(cli, kind)
    assert words in outcomes["python"]
    for door, outcome in outcomes.items():
        assert outcome == outcomes["python"], door
