"""An explainer's set-up as a file: the training rows, and what was fitted on them."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import narwhals
import numpy as np
import pandas as pd
import pyarrow

from cfx.blackbox.box import Outputs
from cfx.engine.setup import Setup
from cfx.errors import CfxError
from cfx.generators import BY_NAME, Generator
from cfx.generators.frontier.committee import Committee
from cfx.problem.training import Training
from cfx.result.storage import read_archive, write_archive
from cfx.table.outliers import OutlierModel

FORMAT_VERSION = 2
SAME_WITHIN = 1e-6  # another machine may add up a model's terms in another order


def save(
    setup: Setup, generator: Generator, labels: dict[str, Any], path: Path, *, has_refit: bool
) -> None:
    training = setup.training()
    outputs, built = training.outputs(), training.built()
    parts: list[tuple[Any, dict[str, np.ndarray]]] = [
        ("outputs", {name: its for name, its in vars(each).items() if its is not None})
        for each in (outputs, *_challengers_outputs(setup))
    ]
    parts += [
        (key, its.fitted) for key, its in built.items() if isinstance(its, OutlierModel | Committee)
    ]
    tables = {"X": setup.X if setup.box.reads_index else setup.X.reset_index(drop=True)}
    tables |= {} if setup.y is None else {"y": setup.y.to_frame("y")}
    for number, (_, arrays) in enumerate(parts):
        tables |= {
            f"{number}.{name}": pd.DataFrame(array.ravel()) for name, array in arrays.items()
        }
    ours = next((name for name, kind in BY_NAME.items() if kind is type(generator)), None)
    name = ours or type(generator).__name__.lower()
    about = {
        "columns": setup.given_columns,
        "kinds": list(setup.stated_kinds.items()),
        "classes": setup.box.classes,
        "library": setup.library,
        "enums": [name for name in setup.enums if name in setup.X],
        "outcome": setup.outcome_name,
        "notes": setup.notes,
        "labels": labels,
        "challengers": len(setup.others.challengers),
        "has_refit": has_refit,
        "deviations": setup.others.deviations,
        "relations": built.get("relations"),
        "sensible_relations": built.get("sensible relations"),
        "generator": [name, asdict(generator) if ours else None],  # type: ignore[call-overload]
        "parts": [
            [key, {name: its.shape for name, its in arrays.items()}] for key, arrays in parts
        ],
    }
    write_archive(tables, about, path, "explainer", FORMAT_VERSION)


def load(
    path: Path, model: Any, generator: str | Generator | None, also: list[Any], refit: Any
) -> tuple[Setup, str | Generator, dict[str, Any]]:
    tables, about, _ = read_archive(path, "explainer", FORMAT_VERSION)
    name, settings = about["generator"]
    if generator is None and settings is None:
        raise CfxError(f"{path} was saved with a generator of your own ({name}). Pass it to load.")
    if len(also) != (count := about.get("challengers", 0)):
        raise CfxError(
            f"{path} was made with {count} challengers, which it does not hold. "
            "Pass them in their order, as also=[…] (model.also on the command line)."
        )
    if about.get("has_refit") and refit is None:
        raise CfxError(f"{path} was made with refit=, which it does not hold. Pass it again.")
    parts = [
        (
            key,
            {
                name: tables[f"{number}.{name}"][0].to_numpy(copy=True).reshape(shape)
                for name, shape in shapes.items()
            },
        )
        for number, (key, shapes) in enumerate(about["parts"])
    ]
    try:
        setup = _setup(model, also, tables, about)
        if setup.box.classes != about["classes"]:
            raise CfxError("Its classes differ.")
        now = [setup.training().outputs(), *_challengers_outputs(setup)]
        for number, outputs in enumerate(now):
            _check_same_model(
                outputs,
                Outputs(**parts[number][1]),
                f"Challenger {number}" if number else "This one",
            )
    except CfxError as error:
        raise CfxError(f"{path} was made for another model. {error}") from error
    _restore(setup.training(), about, parts[1 + count :])
    if bool(refit) == about.get("has_refit"):
        setup.others.deviations = about["deviations"]
    return setup, generator or BY_NAME[name](**settings), about["labels"]


def _challengers_outputs(setup: Setup) -> list[Outputs]:
    return [box.ask_each(setup.training().table)[1] for box in setup.others.challengers]


def _setup(
    model: Any, also: list[Any], tables: dict[str, pd.DataFrame], about: dict[str, Any]
) -> Setup:
    X: Any = tables["X"]
    if about["library"] not in ("pandas", "numpy"):
        arrow = pyarrow.Table.from_pandas(X, preserve_index=False)
        enums = [
            narwhals.col(name).cast(narwhals.String).cast(narwhals.Enum(X[name].cat.categories))
            for name in about["enums"]
        ]
        table = narwhals.from_arrow(arrow, backend=about["library"])
        X = (table.with_columns(enums) if enums else table).to_native()
    setup = Setup(
        model,
        X,
        tables["y"]["y"] if "y" in tables else None,
        kinds=dict(about["kinds"]),
        task="classification" if about["classes"] else "regression",
        as_arrays=about["library"] == "numpy",
        also=also,
    )
    setup.given_columns, setup.outcome_name = about["columns"], about["outcome"]
    setup.notes = about["notes"]
    return setup


def _check_same_model(now: Outputs, saved: Outputs, name: str) -> None:
    if not now.agree_with(saved, SAME_WITHIN):
        raise CfxError(f"{name} answers differently on the training rows. Build a new explainer.")
    if now.scores is not None:
        top = np.sort(now.scores, axis=1)
        within = SAME_WITHIN * np.abs(top).max()
        if (now.predictions != saved.predictions)[top[:, -1] - top[:, -2] > within].any():
            raise CfxError(f"{name} has another cut-off. Build a new explainer.")


def _restore(training: Training, about: dict[str, Any], parts: list[Any]) -> None:
    for key in ("relations", "sensible relations"):
        if (relations := about.get(key.replace(" ", "_"))) is not None:
            training.shared(key, relations.copy)
    for key, fitted in parts:
        if key == "outliers":
            training.shared(key, partial(OutlierModel, training.embed(training.rows), fitted))
        elif not training.outcomes_are_foreign():  # or it may have learnt those
            training.shared(tuple(key), partial(Committee, training, key[1], fitted))
