"""A job's config turned into checked objects. No data is read here."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
from omegaconf import OmegaConf
from pydantic import BaseModel, ConfigDict, Field, InstanceOf, ValidationError

from cfx.constraints.declared import Constraints, as_list, check_range
from cfx.engine.budget import Budget
from cfx.engine.workers import check_jobs
from cfx.errors import CfxError, listing, unknown
from cfx.files.writing import check_format
from cfx.generators import Generator
from cfx.jobs.code import texts_in
from cfx.jobs.config import HOME, build, check_options, constructor_of, resolved
from cfx.problem.target import Target
from cfx.result.letters import Letters

FEWEST_ROWS = 10
ABOUT_A_TABLE = ("outcome", "task")

Count = Annotated[int, Field(ge=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Name = str | int | float | None  # YAML reads a name such as 2024 as a number


class Section(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, arbitrary_types_allowed=True)


class Queries(Section):
    n: Count | None
    path: Name
    id: Name
    sheet: Name
    decimal: Literal["point", "comma"] | None
    encoding: Name
    pick: Literal["held_out", "training", "thesis"]
    test_share: Annotated[float, Field(gt=0, le=0.9)]
    together: bool
    chunk: Count


class Scarcity(Section):
    rows: Annotated[int, Field(ge=FEWEST_ROWS)] | None
    target_share: Annotated[float, Field(gt=0, le=1)] | None


class AuditOptions(Section):
    by: Any
    bands: Any
    actions: Count
    sample: Count | None
    rows: bool


class RecheckOptions(Section):
    sent: Name
    by: Any
    bands: Any
    new: str | None


class ReasonOptions(Section):
    out: str | None
    n: Annotated[int, Field(ge=0)]
    reference: Literal["near_pass", "all"]


class Tracking(Section):
    uri: str | None
    folder: str
    experiment: Name
    rows: bool


SECTIONS: dict[str, Any] = {
    "queries": Queries, "training": Scarcity, "tracking": Tracking, "audit": AuditOptions,
    "recheck": RecheckOptions, "reasons": ReasonOptions, "budget": Budget, "target": Target,
}  # fmt: skip


class Settings(Section):
    dataset: dict[str, Any]
    model: dict[str, Any]
    generator: Generator
    metrics: list[Any]
    constraints: InstanceOf[Constraints]
    k: Count | None
    seed: Seed
    split_seed: Seed | None
    target: Any
    round_values: bool | None
    ranges: bool | None
    labels: Any
    refit: Callable[..., Any] | None
    queries: Queries
    training: Scarcity
    budget: InstanceOf[Budget]
    out: str | None
    report: str | None
    letters: Name
    letter_template: str | None
    reasons: ReasonOptions
    keep_columns: Any
    resume: bool
    objective: Any
    tracking: Tracking
    n_jobs: Any
    command: Literal["explain", "audit", "recheck", "serve"]
    audit: AuditOptions
    recheck: RecheckOptions

    @classmethod
    def of(cls, config: dict[str, Any]) -> "Settings":
        if missing := [name for name in cls.model_fields if name not in config]:
            raise CfxError(
                f"The config lacks {listing(missing)}. Is the primary config meant for cfx?"
            )
        if extra := [key for key in config if key not in cls.model_fields]:
            raise unknown("option", extra[0], cls.model_fields)
        for option in ("out", "report"):
            refuse_to_overwrite(option, config[option], [config])
        for section, key in (("recheck", "new"), ("reasons", "out")):
            if isinstance(options := config[section], dict):
                others = config | {section: options | {key: None}}
                refuse_to_overwrite(f"{section}.{key}", options.get(key), [others])
        try:
            return cls.model_validate(config | _objects(config))
        except ValidationError as error:
            raise CfxError(_first_problem(error)) from None

    def model_post_init(self, _: Any) -> None:
        check_jobs(self.n_jobs)
        if self.training.rows is None and self.training.target_share is not None:
            raise CfxError("training.target_share needs training.rows.")
        tables = [
            Path(its).expanduser() for its in (self.out, self.recheck.new, self.reasons.out) if its
        ]
        for path in tables:
            check_format(path)
        if len({path.resolve() for path in tables}) < len(tables):
            raise CfxError("out, reasons.out and recheck.new must name different files.")
        self._check_letters()
        if self.command == "recheck" and (not self.recheck.sent or self.queries.path):
            raise CfxError("cfx recheck takes its rows from one file: cfx recheck sent.cfx …")
        if self.report is not None and not self.report.endswith(".html"):
            raise CfxError(f"report must name an .html file, got {self.report!r}.")

    def _check_letters(self) -> None:
        if self.letter_template and not self.letters:
            raise CfxError("letter_template needs letters=FOLDER.")
        if self.letters or self.reasons.out:
            if self.command != "explain":
                raise CfxError(
                    f"letters and reasons.out are for a plain run, not cfx {self.command}."
                )
            if not self.reasons.n:
                raise CfxError("letters and reasons.out need reasons.n of 1 or more.")
        if self.letters:
            self.letter_writer()

    def letter_writer(self) -> Letters:
        return Letters(str(self.letters), self.letter_template)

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


def _objects(config: dict[str, Any]) -> dict[str, Any]:
    """The parts of a config that their own classes check."""
    check_options("dataset", *own_options(config["dataset"]))
    # A function may train a model or load one, which is for the job itself to do.
    for node in model_nodes(config["model"]):
        if isinstance(constructor_of("model", node), type):
            build("model", node)
    built = {"generator": build("generator", config["generator"])}
    if config["refit"] is not None:
        built["refit"] = constructor_of("refit", {"_target_": config["refit"]})
    if isinstance(stated := config["constraints"], dict):
        built["constraints"] = build("constraints", {"_target_": "cfx.Constraints"} | stated)
    metrics = config["metrics"].items()
    built["metrics"] = [build(f"metrics.{name}", node) for name, node in metrics if node]
    for name, kind in SECTIONS.items():
        if isinstance(config[name], dict):
            check_options(name, config[name], kind)
            built |= {} if issubclass(kind, Section) else {name: kind(**config[name])}
    if isinstance(config["target"], list):
        check_range("target", config["target"])
        built["target"] = tuple(config["target"])
    return built


def model_nodes(model: dict[str, Any]) -> list[dict[str, Any]]:
    """The config of the model, and then of each challenger in its `also`."""

    def node_of(item: Any) -> dict[str, Any]:
        if isinstance(item, dict):
            return item
        packaged = HOME / f"conf/model/{item}.yaml"
        if str(item).isidentifier() and item != "saved" and packaged.is_file():
            return resolved(OmegaConf.load(packaged))
        return {"_target_": "cfx.models.Saved", "path": item, "trusted": model.get("trusted", ())}

    nodes = [model, *map(node_of, as_list(model.get("also") or ()))]
    return [{key: its for key, its in node.items() if key != "also"} for node in nodes]


def _first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    name = ".".join(map(str, problem["loc"][:2]))
    if problem["type"] in ("is_instance_of", "model_type"):
        return f"{name} cannot be {problem['input']!r}. See --help."
    return f"{problem['msg'].replace('Input should', f'{name} must')}, got {problem['input']!r}."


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
