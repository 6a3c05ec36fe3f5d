"""From the command line to a list of jobs, all checked before any of them runs."""

import hashlib
import itertools
import os
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hydra.core.override_parser.types import Override
from omegaconf import DictConfig, OmegaConf

from cfx.errors import CfxError, listing
from cfx.runs.composing import GROUPS, LAUNCHERS, compose, parse, resolved
from cfx.runs.secrets import public
from cfx.runs.settings import Settings

MAX_JOBS = 10_000
# Options that say where and how a job runs, not what it computes.
INCIDENTAL = ("hydra", "resume", "tracking", "out", "report", "arms", "experiment")
Grid = dict[str, list[str]]


@dataclass(frozen=True)
class Job:
    """Plain data, so that it can travel to a worker."""

    config: dict[str, Any]
    public_config: dict[str, Any]
    choices: dict[str, str]
    name: str
    experiment: str
    launch: str  # shared by the jobs of one command
    varying: list[str]
    server: str | None
    in_sweep: bool


@dataclass(frozen=True)
class Plan:
    jobs: list[Job]
    launcher: dict[str, Any]


def plan(
    arguments: Sequence[str], multirun: bool, progress: Callable[[int, int], None] | None = None
) -> Plan:
    given = _grid(parse(arguments))
    if len(given.get("experiment", "1")) > 1:
        raise CfxError("Run one experiment at a time: each has a sweep of its own.")
    study = compose([f"{key}={given[key][0]}" for key in given if key.lstrip("+") == "experiment"])
    params = OmegaConf.to_container(study.hydra.sweeper.params or DictConfig({}))
    assert isinstance(params, dict)
    base = _grid(parse([f"{key!s}={value}" for key, value in params.items()]))
    arms = [_grid(parse(line.split())) for line in study.get("arms") or ()]
    swept = [key for key, values in given.items() if len(values) > 1]
    if swept and not (multirun or base or arms):
        raise CfxError(
            f"{swept[0]} has several values. Add -m to sweep them, or write a list as [a,b]."
        )
    points = _points(base, arms, given)
    in_sweep = multirun or bool(base or arms)
    varying = [
        k for k in dict.fromkeys(itertools.chain(*points)) if len({p.get(k) for p in points}) > 1
    ]
    launch, jobs = uuid.uuid4().hex, []
    for point in points:
        config = compose([f"{key}={value}" if value else key for key, value in point.items()])
        job = _job(config, launch, in_sweep)
        jobs.append(replace(job, name=_name(job, [key for key in varying if key in point])))
        if progress:
            progress(len(jobs), len(points))
    jobs = list({repr(job.config): job for job in jobs}.values())
    for option in ("out", "report"):
        paths = [job.config[option] for job in jobs if job.config[option]]
        if len(set(paths)) < len(paths):
            raise CfxError(
                f"Jobs of this sweep would overwrite each other's {option}. Put what varies in "
                f"its name, as in '{option}=seed${{seed}}{Path(paths[0]).suffix}'."
            )
    experiment = _experiment(jobs[0], config, given, varying)
    return Plan(
        [replace(job, experiment=experiment, varying=varying) for job in jobs],
        resolved(config.hydra.launcher),
    )


def _grid(overrides: Sequence[Override]) -> Grid:
    grid = {}
    for override in overrides:
        if not override.is_sweep_override():
            values = ["" if override.is_delete() else override.get_value_element_as_str()]
        elif override.is_discrete_sweep():
            values = list(itertools.islice(override.sweep_string_iterator(), MAX_JOBS + 1))
        else:
            raise CfxError(f"Sweep {override.key_or_group} over a list of values or a range().")
        grid[override.get_key_element()] = values
    return grid


def _points(base: Grid, arms: list[Grid], given: Grid) -> list[dict[str, str]]:
    """Each arm crossed with the study's sweep.

    A group chosen on the command line selects among the arms. Any other option that arms set is
    replaced in those arms only.
    """
    of_arms = {key for arm in arms for key in arm}
    chosen = [key for key in given if key in of_arms and key in GROUPS]
    grids = []
    for arm in arms:
        kept = {key: [v for v in given[key] if v in arm.get(key, given[key])] for key in chosen}
        own = {key: values for key, values in given.items() if key in arm or key not in of_arms}
        if all(kept.values()):
            grids.append(base | arm | own | kept)
    for key in chosen:  # a choice that no arm has joins the study at its defaults
        covered = {value for grid in grids for value in grid[key]}
        if new := [value for value in given[key] if value not in covered]:
            grids.append(base | given | {key: new})
    points = itertools.chain.from_iterable(
        (dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values()))
        for grid in grids or [base | given]
    )
    listed = list(itertools.islice(points, MAX_JOBS + 1))
    if len(listed) > MAX_JOBS:
        raise CfxError(f"A sweep takes at most {MAX_JOBS:,} jobs.")
    return listed


def _job(config: DictConfig, launch: str, in_sweep: bool) -> Job:
    own = OmegaConf.masked_copy(
        config, [str(key) for key in config if key not in ("hydra", "arms")]
    )
    values = resolved(own)
    Settings.of(values)
    if not str(config.hydra.launcher.get("_target_")).startswith("cfx."):
        raise CfxError(f"hydra/launcher must be one of: {listing(LAUNCHERS)}.")
    return Job(
        config=values,
        public_config=public(values, OmegaConf.to_container(own)),
        choices={group: str(config.hydra.runtime.choices.get(group)) for group in GROUPS},
        name="",
        experiment="",
        launch=launch,
        varying=[],
        server=values["tracking"]["uri"] or os.environ.get("MLFLOW_TRACKING_URI") or None,
        in_sweep=in_sweep,
    )


def _name(job: Job, keys: list[str]) -> str:
    def value(key: str) -> Any:
        node: Any = job.public_config
        for part in key.split("."):
            node = node.get(part) if isinstance(node, dict) else None
        return node

    parts = [
        job.choices[key] if key in GROUPS else f"{key.rpartition('.')[2]}={value(key)}"
        for key in (key.lstrip("+~") for key in keys or ["dataset", "model", "generator"])
    ]
    return " ".join(parts)[:250]


def _experiment(job: Job, config: DictConfig, given: Grid, varying: list[str]) -> str:
    """A sweep gets an experiment of its own, which a rerun with more values finds again."""
    named = job.public_config["tracking"]["experiment"] or config.hydra.runtime.choices.get(
        "experiment"
    )
    if named or not job.in_sweep:
        return str(named or "cfx")
    fixed = sorted(
        (key, values)
        for key, values in given.items()
        if key not in varying and not key.lstrip("+").startswith(INCIDENTAL)
    )
    digest = hashlib.sha256(repr(fixed).encode()).hexdigest()[:6]
    return "-".join(["sweep", *sorted(key.lstrip("+") for key in varying), digest])
