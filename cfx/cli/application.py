"""The Hydra application: `cfx` with overrides, and any of Hydra's own flags."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import hydra
from hydra._internal.utils import get_args_parser
from hydra.types import RunMode
from omegaconf import DictConfig

from cfx.cli.overview import overview
from cfx.cli.parsing import Parser
from cfx.errors import CfxError, first_line, unknown
from cfx.jobs.config import CODE_FOLDER, GROUPS
from cfx.studies import hydra_setup
from cfx.studies.grids import Grid, grid_of
from cfx.studies.launch import Launch
from cfx.studies.overrides import CONFIG_ERRORS, explained, explanation, parse
from cfx.terminal import say

# What decides whether there is a sweep, and of what.
SHAPES_A_SWEEP = (
    "experiment",
    "arms",
    "objective",
    "hydra/sweeper",
    "hydra.sweeper",
    "hydra.searchpath",
    "hydra.mode",
)


def run(arguments: list[str], commands: tuple[str, ...]) -> None:
    given = Parser(prog="cfx", add_help=False, parents=[get_args_parser()]).parse_intermixed_args(
        arguments
    )
    flags = [argument for argument in arguments if argument not in given.overrides]
    if word := next((word for word in given.overrides if word.isalpha()), None):
        raise unknown("command", word, commands)
    if given.config_path:  # Hydra would look beside cfx's own code
        given.config_path = str(Path(given.config_path).resolve())
        flags += ["--config-path", given.config_path]
        if (stored := Path(given.config_path, CODE_FOLDER)).is_dir() and (
            stored.parent / "scores.parquet"
        ).exists():
            sys.path.insert(0, str(stored))
            say(f"Using the code that the run stored, in {stored}.")
    launch, overrides = Launch(), given.overrides
    hydra_setup.set_up(launch.membership.launch, given.config_dir, given.config_path)
    if given.help:
        say(overview())
        return
    with hydra_setup.composing(given.config_path), explained(overrides):
        overrides = [override.input_line or "" for override in parse(overrides)]
        if _runs_jobs(given):
            launch = planned(launch, overrides, given.multirun, given.config_name)
    if launch.membership.sweep:
        flags += [] if given.multirun else ["--multirun"]
        overrides = _for_master(overrides) if launch.points else overrides
    try:
        with _as_program([*overrides, *flags]):
            hydra.main(str(hydra_setup.PACKAGED), "config", version_base="1.3")(launch)()
    except CONFIG_ERRORS as error:
        with hydra_setup.composing():
            raise explanation(error, overrides) from error
    except ValueError as error:  # how Hydra refuses flags that do not go together
        raise CfxError(first_line(error)) from error
    except OSError as error:
        raise CfxError(f"Cannot use the store in {error.filename}: {error.strerror}.") from error
    if launch.membership.sweep and not launch.points:
        with hydra_setup.composing(given.config_path):
            study = _study(grid_of(overrides), given.config_name, "tracking", "metrics")
        if study.hydra.runtime.choices["hydra/sweeper"] == "optuna":
            from cfx.studies.tuning import name_best_trials  # MLflow takes seconds to import

            name_best_trials(study, launch.membership.launch)
        say("For tables and plots: python -m cfx compare")


def _runs_jobs(given: argparse.Namespace) -> bool:
    return not (given.cfg or given.info or given.hydra_help or given.shell_completion)


def planned(
    launch: Launch, overrides: list[str], multirun: bool, config_name: str | None = None
) -> Launch:
    """A study that sweeps needs no -m."""
    given = grid_of(overrides)
    if len(given.get("experiment", ())) > 1:
        raise CfxError("Run one experiment at a time: each has a sweep of its own.")
    study = _study(given, config_name)
    multirun = multirun or study.hydra.mode == RunMode.MULTIRUN
    sweeps = multirun or study.get("arms") or study.hydra.sweeper.get("params")
    return launch.sweeping(given, study) if sweeps else launch


def _study(given: Grid, config_name: str | None, *further: str) -> DictConfig:
    shaping = [
        f"{key}={its[0]}"
        for key, its in given.items()
        if key.lstrip("+").startswith((*SHAPES_A_SWEEP, *further))
    ]
    return hydra.compose(config_name or "config", shaping, return_hydra_config=True)


def _for_master(overrides: list[str]) -> list[str]:
    """Hydra first composes a sweep with each group at its default, which may lack an option.

    Each job is still composed with the overrides as they were typed.
    """
    options = tuple(f"{group}." for group in GROUPS)
    return [f"++{override}" if override.startswith(options) else override for override in overrides]


@contextmanager
def _as_program(arguments: list[str]) -> Iterator[None]:
    """Hydra reads sys.argv, and hands errors on only if told to by the environment."""
    before = sys.argv, os.environ.get("HYDRA_FULL_ERROR")
    sys.argv, os.environ["HYDRA_FULL_ERROR"] = ["cfx", *arguments], "1"
    try:
        yield
    finally:
        sys.argv = before[0]
        if before[1] is None:
            del os.environ["HYDRA_FULL_ERROR"]
