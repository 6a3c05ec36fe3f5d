"""A job's config turned into checked objects. No data is read here."""

import inspect
from contextlib import suppress
from dataclasses import dataclass, fields
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import pandas as pd

from cfx.constraints.declared import Constraints, as_list, check_range
from cfx.datasets.user_file import DECIMAL_MARKS
from cfx.engine.budget import Budget
from cfx.engine.workers import check_jobs
from cfx.errors import CfxError, check_choice, check_flag, check_number, listing, unknown
from cfx.files.writing import check_format
from cfx.generators import Generator
from cfx.jobs.code import texts_in
from cfx.jobs.config import build, check_options, constructor_of
from cfx.metrics.case import Metric
from cfx.problem.target import Target

FEWEST_ROWS = 10
ABOUT_A_TABLE = ("outcome", "task")


@dataclass(frozen=True, kw_only=True)
class Queries:
    n: int | None
    path: str | None
    id: str | None
    sheet: str | None
    decimal: str | None
    encoding: str | None
    pick: str
    test_share: float
    together: bool
    chunk: int

    def __post_init__(self) -> None:
        if self.n is not None:
            check_number("queries.n", self.n, 1, whole=True)
        check_choice("queries.decimal", self.decimal, DECIMAL_MARKS)
        check_choice("queries.pick", self.pick, ("held_out", "training", "thesis"))
        check_number("queries.test_share", self.test_share, 0, 0.9, above=True)
        check_number("queries.chunk", self.chunk, 1, whole=True)
        check_flag("queries.together", self.together)


@dataclass(frozen=True, kw_only=True)
class Scarcity:
    rows: int | None
    target_share: float | None

    def __post_init__(self) -> None:
        if self.rows is not None or self.target_share is not None:
            check_number("training.rows", self.rows, FEWEST_ROWS, whole=True)
        if self.target_share is not None:
            check_number("training.target_share", self.target_share, 0, 1, above=True)


@dataclass(frozen=True, kw_only=True)
class AuditOptions:
    by: Any
    bands: Any
    actions: int
    sample: int | None
    rows: bool

    def __post_init__(self) -> None:
        check_flag("audit.rows", self.rows)


@dataclass(frozen=True, kw_only=True)
class Tracking:
    uri: str | None
    folder: str
    experiment: str | None
    rows: bool

    def __post_init__(self) -> None:
        check_flag("tracking.rows", self.rows)
        if not isinstance(self.folder, str):
            raise CfxError(f"tracking.folder must be a path such as ./runs, got {self.folder!r}.")


@dataclass(frozen=True, kw_only=True)
class Settings:
    dataset: dict[str, Any]
    model: dict[str, Any]
    generator: Generator
    metrics: list[Metric]
    constraints: Constraints
    k: int | None
    seed: int
    split_seed: int | None
    target: Any
    round_values: bool | None
    ranges: bool | None
    labels: Any
    queries: Queries
    training: Scarcity
    budget: Budget
    out: str | None
    report: str | None
    keep_columns: Any
    resume: bool
    objective: Any
    tracking: Tracking
    n_jobs: int | str
    command: str
    audit: AuditOptions

    @classmethod
    def of(cls, config: dict[str, Any]) -> "Settings":
        names = [field.name for field in fields(cls)]
        if missing := [name for name in names if name not in config]:
            raise CfxError(
                f"The config lacks {listing(missing)}. Is the primary config meant for cfx?"
            )
        if extra := [key for key in config if key not in names]:
            raise unknown("option", extra[0], names)
        for option in ("out", "report"):
            refuse_to_overwrite(option, config[option], [config])
        check_options("dataset", *own_options(config["dataset"]))
        # A function may train a model or load one, which is for the job itself to do.
        if isinstance(constructor_of("model", config["model"]), type):
            build("model", config["model"])
        built = {"generator": build("generator", config["generator"])}
        if isinstance(stated := config["constraints"], dict):
            built["constraints"] = build("constraints", {"_target_": "cfx.Constraints"} | stated)
        built["metrics"] = [
            build(f"metrics.{name}", node) for name, node in config["metrics"].items() if node
        ]
        sections: dict[str, Any] = {
            "queries": Queries,
            "training": Scarcity,
            "budget": Budget,
            "tracking": Tracking,
            "audit": AuditOptions,
            "target": Target,
        }
        for name, kind in sections.items():
            if isinstance(config[name], dict):
                check_options(name, config[name], kind)
                built[name] = kind(**config[name])
        if isinstance(config["target"], list):
            check_range("target", config["target"])
            built["target"] = tuple(config["target"])
        return cls(**config | built)

    def __post_init__(self) -> None:
        kinds: dict[str, Any] = {
            "generator": Generator, "constraints": Constraints,
            "queries": Queries, "training": Scarcity, "budget": Budget, "tracking": Tracking,
            "audit": AuditOptions,
        }  # fmt: skip
        for name, kind in kinds.items():
            if not isinstance(getattr(self, name), kind):
                raise CfxError(f"{name} cannot be {getattr(self, name)!r}. See --help.")
        if self.k is not None:
            check_number("k", self.k, 1, whole=True)
        check_number("seed", self.seed, 0, 2**32 - 1, whole=True)
        check_number("split_seed", self.model_seed, 0, 2**32 - 1, whole=True)
        check_jobs(self.n_jobs)
        check_choice("command", self.command, ("explain", "audit", "serve"))
        check_flag("resume", self.resume)
        for name in ("round_values", "ranges"):
            if getattr(self, name) is not None:
                check_flag(name, getattr(self, name))
        if self.out is not None:
            check_format(Path(str(self.out)))
        if self.report is not None and not str(self.report).endswith(".html"):
            raise CfxError(f"report must name an .html file, got {self.report!r}.")

    @property
    def model_seed(self) -> int:
        return self.seed if self.split_seed is None else self.split_seed

    def explain_options(self) -> dict[str, Any]:
        names = ("k", "constraints", "seed", "budget", "round_values", "ranges")
        return {name: getattr(self, name) for name in names} | {"together": self.queries.together}

    def kept_columns(self, queries: pd.DataFrame) -> list[Any]:
        return (
            list(queries)
            if self.keep_columns in ("all", True)
            else as_list(self.keep_columns or ())
        )


def own_options(dataset: dict[str, Any]) -> tuple[dict[str, Any], Any]:
    """A dataset's config less the options that are for cfx to apply, and its `_target_`."""
    constructor = constructor_of("dataset", dataset)
    taken = inspect.signature(constructor).parameters
    return {
        key: v for key, v in dataset.items() if key in taken or key not in ABOUT_A_TABLE
    }, constructor


def refuse_to_overwrite(option: str, path: Any, configs: list[dict[str, Any]]) -> None:
    """Any option may name an input, such as the file that a user's own dataset reads."""
    written = Path(str(path)).expanduser()
    if path is None or not written.exists():
        return
    others = [
        {key: v for key, v in config.items() if key not in ("out", "report")} for config in configs
    ]
    for text in set(texts_in(others)):
        with suppress(OSError, ValueError, RuntimeError):  # most text is no file's name
            named = Path(text).expanduser().absolute()
            if fnmatch(str(written.absolute()), str(named)) or written.samefile(named):
                raise CfxError(
                    f"{option}={written} is one of the input files. Choose another name."
                )
