"""A study's finished runs, read from the store."""

import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import pandas as pd
from mlflow.entities import Experiment, Run

from cfx.errors import CfxError, listing, unknown
from cfx.metrics.directions import OURS, SIGNS
from cfx.studies.compare import naming
from cfx.tracking.tracker import Tracker, logged_name

MAX_RUNS = 20_000


@dataclass(frozen=True)
class Selection:
    """Which methods and tasks to compare, by name or pattern, and what to call the methods."""

    methods: Sequence[str] = ()
    tasks: Sequence[str] = ()
    names: Sequence[str] = ()  # each is OLD=NEW


@dataclass
class Study:
    """All frames but the last three have a row for each run; those have a `run` column."""

    name: str
    runs: pd.DataFrame  # task, method, repeat, id, artifact_uri
    params: pd.DataFrame
    logged: pd.DataFrame  # the runs' own metrics
    metrics: pd.DataFrame  # the same, as they are compared
    varying: list[str]
    terms: list[str]  # sentences on what all methods faced
    notes: list[str]  # warnings
    own: list[str]  # the user's metrics
    signs: dict[str, int]  # 1 where a metric is better higher, and -1 where lower
    by_query: pd.DataFrame
    scores: pd.DataFrame
    trace: pd.DataFrame


def load_study(
    tracker: Tracker, name: str | None, selection: Selection, progress: Callable[[int, int], None]
) -> Study:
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
    tags = pd.DataFrame([run.data.tags for run in runs]).fillna("")
    terms = naming.terms_in(tags)
    params = naming.as_in_force(pd.DataFrame([run.data.params for run in runs]).fillna(""), terms)
    varying = naming.varying_keys(params)
    table = _selected(naming.arranged(params, tags, varying, notes), selection)
    names = _new_names(table["method"], selection.names)
    table = table.assign(method=table["method"].replace(names))
    params, tags, terms = (its.loc[table.index] for its in (params, tags, terms))
    notes += _notes_on_likeness(table, tags)
    table["id"] = [runs[position].info.run_id for position in table.index]
    table["artifact_uri"] = [runs[position].info.artifact_uri for position in table.index]
    parts: list[list[pd.DataFrame]] = []
    for position in table.index:
        parts.append([part.assign(run=position) for part in _read_tables(tracker, runs[position])])
        progress(len(parts), len(table))
    metrics = pd.DataFrame([runs[position].data.metrics for position in table.index], table.index)
    own = {
        key.removeprefix("cfx.better."): its[its != ""].iloc[-1]
        for key, its in tags.filter(regex=r"^cfx\.better\.").items()
        if (its != "").any()
    }
    by_query, scores, trace = (
        pd.concat(its, ignore_index=True) for its in zip(*parts, strict=True)
    )
    said = naming.shared_terms(params, terms, varying)
    hidden = [old for old in names if " " in old or any(old in its.split() for its in said)]
    return Study(
        name=experiment.name,
        runs=table,
        params=params,
        logged=metrics,
        metrics=metrics.copy(),
        varying=varying,
        terms=[*said, *(f"{names[old]} is {old}." for old in hidden)],
        notes=notes,
        own=list(own),
        signs={name: SIGNS[way] for name, way in (OURS | own).items() if way in SIGNS},
        by_query=by_query,
        scores=scores,
        trace=trace,
    )


def _selected(runs: pd.DataFrame, selection: Selection) -> pd.DataFrame:
    """In the order of the patterns."""
    for part, patterns in (("method", selection.methods), ("task", selection.tasks)):
        chosen = [name for pattern in patterns for name in _named(runs[part], pattern)]
        if chosen:
            places = runs[part].map({name: chosen.index(name) for name in chosen})
            runs = runs.loc[places.dropna().sort_values(kind="stable").index]
    return runs.iloc[pd.factorize(runs["task"])[0].argsort(kind="stable")]


def _named(labels: pd.Series, pattern: str) -> list[str]:
    """A first word, such as a generator, stands for all names that start with it."""
    names = list(labels.unique())
    if matches := _matching(names, pattern):
        return matches
    raise unknown(str(labels.name), pattern, names)


def _matching(names: Sequence[str], pattern: str) -> list[str]:
    if pattern in names:
        return [pattern]
    return [its for its in names if fnmatchcase(its, pattern) or its.split()[0] == pattern]


def _new_names(methods: pd.Series, wanted: Sequence[str]) -> dict[str, str]:
    """Both sides may hold a `=`, so OLD is the longest start that names a method."""
    names, known = dict[str, str](), list(methods.unique())
    for text in wanted:
        starts = [text[:at] for at, sign in enumerate(text) if sign == "="]
        old = next((its for its in starts[::-1] if _matching(known, its)), starts[-1])
        names |= dict.fromkeys(_named(methods, old), text[len(old) + 1 :])
    if methods.replace(names).nunique() < methods.nunique():
        raise CfxError(
            f"--rename would give two methods one name. They are: {listing(methods.unique())}."
        )
    return names


def _notes_on_likeness(runs: pd.DataFrame, tags: pd.DataFrame) -> list[str]:
    notes = [
        f"On {task}, the methods did not all run on the same queries, so their means are "
        "not comparable. The tests use only the queries that two methods share."
        for task, its in runs.groupby("task")
        if its.groupby("method")["queries"].agg(frozenset).nunique() > 1
    ]
    if len(tags.filter(like="version.").drop_duplicates()) > 1:
        notes.append("The runs were made with different versions of cfx or its libraries.")
    return notes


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


def _read_tables(tracker: Tracker, run: Run) -> list[pd.DataFrame]:
    with tracker.errors(), tempfile.TemporaryDirectory() as folder:
        files = ("by_query.parquet", "scores.parquet", "trace.parquet")
        return [
            pd.read_parquet(tracker.fetch(run.info.artifact_uri, file, folder)).rename(
                columns=logged_name
            )
            for file in files
        ]
