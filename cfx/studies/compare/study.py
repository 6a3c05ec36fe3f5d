"""A study's finished runs, sorted into tasks and the methods compared on each."""

import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.entities import Experiment, Run
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.utils.file_utils import local_file_uri_to_path

from cfx.errors import CfxError, unknown
from cfx.jobs.composing import GROUPS
from cfx.studies.planning import INCIDENTAL, REPEAT_KEYS
from cfx.tracking.tracker import Tracker

METHOD_KEYS = ("generator", "budget", "round_values")
INPUT_HASHES = ("data_hash", "model_hash", "query_file_hash")
MAX_RUNS = 20_000


@dataclass
class Study:
    """All frames but the last three have a row for each run; those have a `run` column."""

    name: str
    runs: pd.DataFrame  # task, method, repeat, id, artifact_uri
    params: pd.DataFrame
    metrics: pd.DataFrame
    varying: list[str]
    notes: list[str]
    by_query: pd.DataFrame
    scores: pd.DataFrame
    trace: pd.DataFrame


def load_study(tracker: Tracker, name: str | None, progress: Callable[[int, int], None]) -> Study:
    experiment, launch = _experiment(tracker, name)
    found = tracker.runs(
        experiment.experiment_id, f"tags.`cfx.launch` = '{launch}'" if launch else ""
    )
    # Of several runs of one job, the newest counts.
    finished = {
        run.data.tags["cfx.job"]: run
        for run in reversed(found)
        if run.info.status == "FINISHED" and "cfx.job" in run.data.tags
    }
    if not 0 < len(finished) <= MAX_RUNS:
        raise CfxError(
            f"{experiment.name} has {len(finished)} finished runs; compare takes 1 to {MAX_RUNS:,}."
        )
    notes = []
    if left := {run.data.tags.get("cfx.job", run.info.run_name) for run in found} - set(finished):
        notes.append(f"{len(left)} jobs failed or did not finish, and are left out.")
    runs = list(finished.values())
    params = pd.DataFrame([run.data.params for run in runs]).fillna("")
    tags = pd.DataFrame([run.data.tags for run in runs]).fillna("")
    varying = _varying(params)
    table = _arranged(params, tags, varying, notes)
    table["id"] = [runs[position].info.run_id for position in table.index]
    table["artifact_uri"] = [runs[position].info.artifact_uri for position in table.index]
    parts: list[list[pd.DataFrame]] = []
    for position in table.index:
        parts.append([part.assign(run=position) for part in _read_tables(tracker, runs[position])])
        progress(len(parts), len(table))
    metrics = pd.DataFrame([run.data.metrics for run in runs])
    details = (pd.concat(frames, ignore_index=True) for frames in zip(*parts, strict=True))
    return Study(
        experiment.name,
        table,
        params.loc[table.index],
        metrics.loc[table.index],
        varying,
        notes,
        *details,
    )


def _experiment(tracker: Tracker, name: str | None) -> tuple[Experiment, str | None]:
    """The named experiment; with no name, that of the latest sweep, and the sweep's ID."""
    with tracker.errors():
        if name and (experiment := tracker.find_experiment(name)[1]):
            return experiment, None
        ours = [e for e in tracker.client.search_experiments() if "cfx.format_version" in e.tags]
    if name:
        raise unknown("study", name, [experiment.name for experiment in ours])
    sweeps = [experiment for experiment in ours if "cfx.latest_launch" in experiment.tags]
    if not sweeps:
        raise CfxError("No sweep has run yet. To compare single runs: python -m cfx compare cfx")
    latest = max(sweeps, key=lambda experiment: experiment.tags["cfx.latest_launch"])
    return latest, latest.tags["cfx.latest_launch"].split()[1]


def _varying(params: pd.DataFrame) -> list[str]:
    """Settings that differ, other than through the choice of their group."""
    params = params.replace("None", "")  # an option that a run predates was not set in it
    keys = []
    for key in sorted(params, key=lambda key: (key not in GROUPS, key)):
        group = key.split(".")[0]
        if group in (*INCIDENTAL, "metrics"):
            continue
        within = [group] if group in GROUPS and key != group else []
        within += ["dataset"] if within == ["constraints"] else []
        distinct = params.groupby(within)[key].nunique().max() if within else params[key].nunique()
        if distinct > 1:
            keys.append(key)
    return keys


def label(params: pd.DataFrame, keys: list[str]) -> pd.Series:
    def part(key: str, value: str) -> str:
        short = key.removeprefix("generator.")
        return value if key in GROUPS or not value else f"{short}={value[-40:]}"

    texts = [" ".join(filter(None, map(part, keys, row))) for row in params[keys].to_numpy()]
    return pd.Series(texts, params.index, dtype=str)


def _arranged(
    params: pd.DataFrame, tags: pd.DataFrame, varying: list[str], notes: list[str]
) -> pd.DataFrame:
    of_method = [key for key in varying if key.split(".")[0] in METHOD_KEYS]
    of_task = [key for key in varying if key not in (*of_method, *REPEAT_KEYS)]
    runs = pd.DataFrame({
        "task": label(params, list(dict.fromkeys(["dataset", *of_task]))),
        "method": label(params, list(dict.fromkeys(["generator", *of_method]))),
        "repeat": label(params, list(REPEAT_KEYS)),
    })  # fmt: skip
    for name in INPUT_HASHES:
        hashes = tags.get(f"cfx.{name}", pd.Series("", tags.index))
        mixed = hashes.groupby(runs["task"]).transform("nunique") > 1
        runs.loc[mixed, "task"] += f" {name}=" + hashes[mixed].str[:6]
        if mixed.any():
            notes.append(
                f"Runs with different {name} values read different files, and are kept apart."
            )
    runs["queries"] = tags["cfx.queries_hash"]
    runs = runs.drop_duplicates(["task", "method", "repeat"], keep="last")
    for task, its in runs.groupby("task"):
        if its.groupby("method")["queries"].agg(frozenset).nunique() > 1:
            notes.append(
                f"On {task}, the methods did not all run on the same queries, so their means are "
                "not comparable. The tests use only the queries that two methods share."
            )
    if len(tags.filter(like="version.").drop_duplicates()) > 1:
        notes.append("The runs were made with different versions of cfx or its libraries.")
    return runs.loc[sorted(runs.index, key=lambda i: _natural(" ".join(runs.loc[i])))]


def _natural(text: str) -> list[Any]:
    """Sorts l=10 after l=9."""
    parts = re.split(r"(\d+(?:\.\d+)?)", text)
    return [float(part) if position % 2 else part for position, part in enumerate(parts)]


def _read_tables(tracker: Tracker, run: Run) -> list[pd.DataFrame]:
    with tracker.errors(), tempfile.TemporaryDirectory() as folder:
        files = ("by_query.parquet", "scores.parquet", "trace.parquet")
        return [
            pd.read_parquet(fetch(tracker, run.info.artifact_uri, file, folder)) for file in files
        ]


def fetch(tracker: Tracker, artifact_uri: str, file: str, folder: str) -> Path:
    """An artifact where it lies, or downloaded into `folder`."""
    if artifact_uri.startswith("file:"):
        return Path(local_file_uri_to_path(artifact_uri)) / file
    return Path(get_artifact_repository(artifact_uri, tracker.uri).download_artifacts(file, folder))
