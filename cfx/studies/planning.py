"""From the command line to a list of jobs, all checked before any of them runs."""

import copy
import hashlib
import itertools
import os
import re
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from cfx.errors import CfxError
from cfx.jobs.composing import GROUPS, compose, parse, resolved
from cfx.jobs.settings import Settings
from cfx.secrets import public, redact, scrub
from cfx.studies.grids import Grid, Point, grid_of, points_of

# Options that say where and how a job runs, not what it computes.
INCIDENTAL = ("hydra", "resume", "tracking", "out", "report", "arms", "experiment")
REPEAT_KEYS = ("seed", "split_seed")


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

    def safe(self, text: str) -> str:
        """Text without anything that the public config hides."""
        return scrub(redact(text, self.config, self.public_config))


@dataclass(frozen=True)
class Plan:
    jobs: list[Job]
    launcher: dict[str, Any]


def plan(
    arguments: Sequence[str], multirun: bool, progress: Callable[[int, int], None] | None = None
) -> Plan:
    given = grid_of(arguments)
    base, arms = _study_grids(given)
    in_sweep = multirun or bool(base or arms)
    for key, values in given.items():
        if len(values) > 1 and not in_sweep:
            raise CfxError(f"{key} has several values. Add -m to sweep them, or write [a,b].")
    points = points_of(base, arms, given)
    keys = dict.fromkeys(itertools.chain(*points))
    varying = [key for key in keys if len({point.get(key) for point in points}) > 1]
    launch, composed = uuid.uuid4().hex, dict[str, DictConfig]()
    jobs: dict[str, Job] = {}  # by config, since arms may overlap
    for done, point in enumerate(points, 1):
        own, hydra = _compose_point(point, varying, composed)
        config = resolved(own)
        Settings.of(config)
        shown = public(config, OmegaConf.to_container(own))
        choices = {group: str(hydra.runtime.choices.get(group)) for group in GROUPS}
        named = shown["tracking"]["experiment"] or hydra.runtime.choices.get("experiment")
        jobs[repr(config)] = Job(
            config=config,
            public_config=shown,
            choices=choices,
            name=_name(shown, choices, [key for key in varying if key in point]),
            experiment=str(named or (_sweep_name(given, varying) if in_sweep else "cfx")),
            launch=launch,
            varying=varying,
            server=config["tracking"]["uri"] or os.environ.get("MLFLOW_TRACKING_URI") or None,
            in_sweep=in_sweep,
        )
        if progress:
            progress(done, len(points))
    _refuse_shared_outputs(list(jobs.values()))
    return Plan(list(jobs.values()), resolved(hydra.launcher))


def _study_grids(given: Grid) -> tuple[Grid, list[Grid]]:
    """The sweep and the arms of the chosen experiment, or of the main config."""
    if len(given.get("experiment", ())) > 1:
        raise CfxError("Run one experiment at a time: each has a sweep of its own.")
    study = compose([f"experiment={name}" for name in given.get("experiment", ())])
    params = study.hydra.sweeper.params or {}
    arms = [grid_of(line.split()) for line in study.get("arms") or ()]
    return grid_of([f"{key}={value}" for key, value in params.items()]), arms


def _compose_point(
    point: Point, varying: list[str], composed: dict[str, DictConfig]
) -> tuple[DictConfig, DictConfig]:
    """The job's config and Hydra's. Points that differ only in numbers are composed once."""
    numbers = [
        k
        for k in varying
        if k not in GROUPS and re.fullmatch(r"[\w.]+=[\d.]+", f"{k}={point.get(k)}")
    ]
    shape = repr(point | dict.fromkeys(numbers, ""))
    if shape not in composed:
        composed[shape] = compose(
            [f"{key}={value}" if value else key for key, value in point.items()]
        )
    whole = composed[shape]
    own = OmegaConf.masked_copy(whole, [str(key) for key in whole if key not in ("hydra", "arms")])
    own = copy.deepcopy(own)
    for override in parse([f"{key}={point[key]}" for key in numbers]):
        OmegaConf.update(own, override.key_or_group, override.value())
    return own, whole.hydra


def _refuse_shared_outputs(jobs: list[Job]) -> None:
    for option in ("out", "report"):
        paths = [job.config[option] for job in jobs if job.config[option]]
        if len(set(paths)) < len(paths):
            raise CfxError(
                f"Jobs of this sweep would overwrite each other's {option}. Put what varies in "
                f"its name, as in '{option}=seed${{seed}}{Path(paths[0]).suffix}'."
            )


def _name(config: dict[str, Any], choices: dict[str, str], keys: list[str]) -> str:
    def value(key: str) -> Any:
        node: Any = config
        for part in key.split("."):
            node = node.get(part) if isinstance(node, dict) else None
        return node

    parts = [
        choices[key] if key in GROUPS else f"{key.rpartition('.')[2]}={value(key)}"
        for key in (key.lstrip("+~") for key in keys or ["dataset", "model", "generator"])
    ]
    return " ".join(parts)[:250]


def _sweep_name(given: Grid, varying: list[str]) -> str:
    """A sweep's own experiment, which a rerun with more values or seeds finds again."""
    varying = [key for key in varying if key not in REPEAT_KEYS]
    fixed = sorted(
        (key, values)
        for key, values in given.items()
        if key not in (*varying, *REPEAT_KEYS) and not key.lstrip("+").startswith(INCIDENTAL)
    )
    digest = hashlib.sha256(repr(fixed).encode()).hexdigest()[:6]
    return "-".join(["sweep", *sorted(key.lstrip("+") for key in varying), digest])
