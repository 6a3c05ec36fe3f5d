"""A study's finished runs, sorted into tasks and the methods compared on each."""

import hashlib
import re
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd
from mlflow.entities import Experiment, Run

from cfx.errors import CfxError, unknown
from cfx.jobs.config import GROUPS, INCIDENTAL, REPEAT_KEYS
from cfx.tracking.tracker import Tracker

METHOD_KEYS = ("generator", "budget", "round_values")
# Runs that differ in one of these are different tasks or methods, whatever their settings say.
SETS_APART = {
    "data_hash": ("task", "read different data"),
    "model_hash": ("task", "used different saved models"),
    "query_file_hash": ("task", "read different queries files"),
    "model_code": ("task", "ran different versions of the model's code"),
    "generator_code": ("method", "ran different versions of the generator's code"),
}
LABEL_LENGTH = 40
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
    notes = _notes_on_the_rest(found, finished)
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


def _notes_on_the_rest(found: list[Run], finished: dict[str, Run]) -> list[str]:
    """Why each run that is not among `finished` is left out."""
    counts: Counter[str] = Counter()
    for run in found:
        tags = run.data.tags
        if "cfx.launch" not in tags:
            counts["were not made by cfx"] += 1
        elif "cfx.skipped" in tags:
            counts[f"were skipped ({tags['cfx.skipped'].rstrip('.')})"] += 1
        elif run.info.status != "FINISHED":
            counts["failed or did not finish"] += tags.get("cfx.job") not in finished
        elif finished.get(tags.get("cfx.job", "")) is not run:
            counts["were repeated by a newer run of the same job"] += 1
    return [f"{count} runs {why}, and are left out." for why, count in counts.items() if count]


def _experiment(tracker: Tracker, name: str | None) -> tuple[Experiment, str | None]:
    """The named experiment; with no name, that of the latest sweep, and the sweep's ID."""
    with tracker.errors():
        if name and (experiment := tracker.find_experiment(name)[1]):
            return experiment, None
    ours = tracker.experiments()
    if name:
        raise unknown("study", name, [experiment.name for experiment in ours])
    sweeps = [experiment for experiment in ours if "cfx.latest_launch" in experiment.tags]
    if not sweeps:
        raise CfxError("No sweep has run yet. To compare single runs: python -m cfx compare cfx")
    latest = max(sweeps, key=lambda experiment: experiment.tags["cfx.latest_launch"])
    return latest, latest.tags["cfx.latest_launch"].split()[1]


def _varying(params: pd.DataFrame) -> list[str]:
    """Settings that differ, other than through the choice of their group."""
    params = params.replace(["None", "[]"], "")  # an option that a run predates was not set in it
    keys = []
    for key in sorted(params, key=lambda key: (key not in GROUPS, key)):
        group = key.split(".")[0]
        if group in (*INCIDENTAL, "metrics") or key == "queries.chunk":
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
        if len(value) > LABEL_LENGTH:  # the digest keeps apart what the cut would join
            value = f"…{value[-LABEL_LENGTH:]}#{hashlib.sha256(value.encode()).hexdigest()[:6]}"
        return value if key in GROUPS or not value else f"{short}={value}"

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
    for name, (part, how) in SETS_APART.items():
        hashes = tags.get(f"cfx.{name}", pd.Series("", tags.index))
        mixed = hashes.groupby(runs[part]).transform("nunique") > 1
        if mixed.any():
            runs.loc[mixed, part] += f" {name}=" + hashes[mixed].str[:6]
            notes.append(f"Runs that {how} are kept apart, by their {name}.")
    runs["queries"] = tags["cfx.queries_hash"]
    if (older := runs.duplicated(["task", "method", "repeat"], keep="last")).any():
        notes.append(
            f"{older.sum()} runs have the task, method and seed of a newer one, and are left out. "
            "They differ at most in their metrics, in a secret, or in cfx's version."
        )
    runs = runs[~older]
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
            pd.read_parquet(tracker.fetch(run.info.artifact_uri, file, folder)) for file in files
        ]
