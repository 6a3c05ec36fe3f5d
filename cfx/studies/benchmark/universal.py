"""The Universal Counterfactual Benchmark (Mazzine and Martens, 2021), from a folder of its tasks.

Each has a network with one hidden layer, queries that want the other class, and the best published
scores for each query. Distances are over the network's own inputs.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder

from cfx.constraints.declared import Constraints
from cfx.errors import CfxError, Unsupported, cause_of
from cfx.explainer import Explainer
from cfx.files.writing import check_format, write_table
from cfx.jobs.job import Job
from cfx.jobs.settings import Settings
from cfx.studies.compare.sections import rounded
from cfx.terminal import activity, say, show_table

SCORED_PLACES = 4  # the benchmark rounds inputs to these before it measures
AS_CLOSE = 1.01
BEYOND_RANGE = 10  # its numbers are standardised, and its entrants were held to no range
CAPTION = (
    "Means over queries and seeds. With distance=l2: coverage, the L2 of answers and of the best "
    "entrant's, and the share of queries within 1% of that. With distance=changes: the share of "
    "inputs unchanged, the best entrant's, and the share of queries at least as sparse"
)


class Task:
    def __init__(self, folder: Path) -> None:
        self.name = folder.name
        try:
            self.X, queries = (
                pd.read_parquet(folder / f"{its}.parquet") for its in ("train", "queries")
            )
            self.y = self.X.pop("outcome").astype(int)
            self.queries, self.best = queries[list(self.X)], queries[["best_l2", "best_sparsity"]]
            with np.load(folder / "network.npz") as network:
                self.model = _model_of(dict(network), self.X)
        except (OSError, KeyError, ValueError) as error:
            raise CfxError(f"Cannot read the task in {folder}: {cause_of(error)}") from error

    def constraints(self, distance: str) -> Constraints:
        """Under which cfx's distance is the benchmark's. A new level changes two inputs."""
        costs, ranges = {}, {}
        for name, encoder, _ in self.model[0].transformers_:
            column = self.X[name]
            costs[name] = (1 + isinstance(encoder, OneHotEncoder)) ** (
                0.5 if distance == "l2" else 1
            )
            if column.dtype.kind == "f":
                ranges[name] = column.min() - BEYOND_RANGE, column.max() + BEYOND_RANGE
                costs[name] *= (np.ptp(column) or 1) if distance == "l2" else 1
        return Constraints(
            distance=distance, costs=costs, ranges=ranges, sensible=False, drop_relations=["all"]
        )

    def moves_of(self, answers: pd.DataFrame) -> pd.DataFrame:
        """Of each input, for answers that are indexed like their queries."""
        if answers.empty:
            return pd.DataFrame(index=answers.index, columns=[0], dtype=float)
        after, before = (
            self.model[0].transform(rows).astype(float).round(SCORED_PLACES)
            for rows in (answers, self.queries.loc[answers.index])
        )
        return pd.DataFrame(after - before, answers.index)


def _model_of(network: dict[str, np.ndarray], X: pd.DataFrame) -> Pipeline:
    names = pd.Series(network["inputs"]).str.partition("=")
    steps = []
    for name, its in names.groupby(0, sort=False):
        levels = OneHotEncoder(categories=[its[2].tolist()], sparse_output=False)
        steps.append((name, levels if its[1].iloc[0] else "passthrough", [name]))
    encode = ColumnTransformer(steps)
    inputs = encode.fit_transform(X).astype(float)
    classifier = MLPClassifier(network["b1"].shape).partial_fit(inputs[:1], [0], classes=[0, 1])
    second_less_first = np.array([[-1.0], [1.0]])  # a softmax of two is a logistic function of this
    classifier.coefs_ = [network["w1"].astype(float), network["w2"] @ second_less_first]
    classifier.intercepts_ = [network["b1"].astype(float), network["b2"] @ second_less_first]
    return make_pipeline(encode, classifier)


def run_universal(folder: Path, jobs: list[Job], out: Path | None) -> None:
    if out:
        check_format(out)
    tasks = [Task(file.parent) for file in sorted(folder.glob("*/network.npz"))]
    if not tasks:
        raise CfxError(
            f"{folder} has no task: a folder with network.npz, train.parquet and queries.parquet."
        )
    parts = list[pd.DataFrame]()
    with activity("Benchmarking") as progress:
        for done, (job, task) in enumerate((job, task) for job in jobs for task in tasks):
            progress(done, len(jobs) * len(tasks))
            method = " ".join(its for its in job.name.split() if not its.startswith("seed="))
            method = (
                method
                if "generator" in " ".join(job.membership.varying)
                else job.choices["generator"]
            )
            try:
                scores = pd.DataFrame(dict(_scores(task, Settings.of(job.config))))
                parts.append(scores.assign(method=method, task=task.name, seed=job.config["seed"]))
            except Unsupported as reason:
                say(f"{method} skips {task.name}: {reason}")
    if not parts:
        raise CfxError("The generator fits none of the tasks.")
    table = pd.concat(parts).rename_axis("query").reset_index()
    if out:
        write_table(table, out)
    both = pd.concat([table, table.assign(task="all")]).drop(columns=["query", "seed"])
    means = (
        both.groupby(["method", "task"], sort=False)
        .mean()
        .sort_index(level="method", sort_remaining=False, kind="stable")
    )
    show_table(rounded(means.reset_index()), CAPTION)


def _scores(task: Task, settings: Settings) -> Iterator[tuple[str, Any]]:
    """For each query. One with no answer is neither as close nor as sparse as the best."""
    explainer = Explainer(task.model, task.X, task.y, settings.generator)
    queries, best = (its.iloc[: settings.queries.n] for its in (task.queries, task.best))
    for distance in ("l2", "changes"):
        options: dict[str, Any] = {
            "k": 1,
            "constraints": task.constraints(distance),
            "ranges": False,
        }
        result = explainer.explain(queries, **settings.explain_options() | options)
        moves = task.moves_of(result.counterfactuals.droplevel("rank"))
        if distance == "l2":
            lengths = np.sqrt((moves**2).sum(axis=1)).reindex(queries.index)
            yield from {
                "coverage": lengths.notna(),
                "l2": lengths,
                "best_l2": best["best_l2"],
            }.items()
            yield "as_close", lengths <= AS_CLOSE * best["best_l2"]
            yield "seconds", result.summary["seconds"].rename_axis(None)
        else:
            kept = (moves == 0).mean(axis=1).reindex(queries.index)
            yield from {"sparsity": kept, "best_sparsity": best["best_sparsity"]}.items()
            yield "as_sparse", (kept - best["best_sparsity"]).round(SCORED_PLACES) >= 0
