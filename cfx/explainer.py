"""The public face: frames in, a Result out."""

import copy
from collections.abc import Callable, Hashable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from cfx.constraints.declared import Constraints
from cfx.engine.batch import check_count
from cfx.engine.budget import Budget
from cfx.engine.rounding import with_round_values
from cfx.engine.run import run
from cfx.engine.setup import Setup
from cfx.engine.workers import check_jobs, part_size, spread
from cfx.errors import CfxError, Unsupported, check_flag, check_number
from cfx.generators import Generator, generator_named
from cfx.generators.ranges import with_ranges
from cfx.problem.problem import Problem, Search
from cfx.problem.target import Target
from cfx.result import Result
from cfx.result.wording import read_labels
from cfx.saving import load, save
from cfx.secrets import public_repr

PART_ROWS = 2_000  # a larger batch is explained in parts, which bounds its working memory
FIRST_CHECKED = 20  # queries on which the constraints are checked before any part begins


class Explainer:
    """Finds counterfactuals for a fitted model. Build it once; threads may share it.

    Parameters
    ----------
    model
        An estimator, a pipeline, a booster, an MLflow model or a function of a frame.
    X_train, y_train
        The training rows, which give ranges, levels and real examples, and their outcomes.
        Without outcomes, the model's predictions stand in for them.
    generator
        A method's name, or a `Generator`.
    kinds
        Corrects what columns are taken for: numeric, whole, categorical or carried.
    task
        "classification" or "regression", where the model leaves that open.
    as_arrays
        Give the model arrays, although `X_train` is a frame.
    labels
        Names and units for features, levels and classes: a YAML file, or the same as a mapping.

    Examples
    --------
    >>> result = Explainer(model, X_train, y_train).explain(X_test, "approved", k=3)
    """

    def __init__(
        self,
        model: Any,
        X_train: Any,
        y_train: Any = None,
        generator: str | Generator = "frontier",
        *,
        kinds: Mapping[Any, str] | None = None,
        task: str | None = None,
        as_arrays: bool = False,
        labels: Any = None,
    ) -> None:
        setup = Setup(model, X_train, y_train, kinds=kinds or {}, task=task, as_arrays=as_arrays)
        self._start(
            model, setup, generator, read_labels(labels, setup.given_columns, setup.box.classes)
        )

    def _start(
        self, model: Any, setup: Setup, generator: str | Generator, labels: dict[str, Any]
    ) -> None:
        self.model, self._setup, self._labels = model, setup, labels
        self.generator = generator_named(generator) if isinstance(generator, str) else generator
        if not isinstance(self.generator, Generator):
            raise CfxError(f"generator must be a name or a Generator, got {generator!r}.")
        if self.generator.scores_on_form:
            self._setup.training().form()
        self.generator.prepare(self._setup.training())

    def save(self, path: str | PathLike[str]) -> None:
        """Keep the set-up, without the model. The file holds the training rows, and no pickle."""
        save(self._setup, self.generator, self._labels, Path(path))

    @classmethod
    def load(
        cls, path: str | PathLike[str], model: Any, generator: str | Generator | None = None
    ) -> "Explainer":
        """A saved explainer, for the model that it was made for. `generator` replaces its own."""
        explainer = cls.__new__(cls)
        explainer._start(model, *load(Path(path), model, generator))
        return explainer

    @property
    def kinds(self) -> dict[Hashable, str]:
        """What each of the model's columns is taken for."""
        return dict(self._setup.kinds)

    @property
    def relations(self) -> list[str]:
        """What every training row keeps, written as rules."""
        return list(self._setup.training().relations())

    def explain(
        self,
        queries: Any,
        target: Any = None,
        *,
        k: int | None = 5,
        constraints: Constraints | None = None,
        seed: int = 0,
        budget: Budget | None = None,
        round_values: bool | None = None,
        ranges: bool | None = None,
        together: bool = True,
        n_jobs: int | str = 1,
        progress: Callable[[int, int], None] | None = None,
    ) -> Result:
        """Up to `k` verified counterfactuals for each query; all that are found if `k` is None.

        `round_values` rounds changed numbers wherever the target still holds. Left out, it applies
        to generators that would otherwise give unround values of their own making.
        `ranges` finds how far each changed number may go on. Left out, Frontier and Exact do.
        `together=False` runs one query at a time, as timing studies need.
        `n_jobs` is a number of processes, -1 for all cores, or the address of a Dask scheduler.
        `progress` is called with the searches finished and their total.
        If an error or Ctrl-C ends the batch, the exception's `result` holds what had finished.
        """
        given, targets = self._setup.questions(queries, target)
        options = {
            "k": k,
            "constraints": constraints,
            "seed": seed,
            "budget": budget,
            "round_values": round_values,
            "ranges": ranges,
            "together": together,
        }
        check_jobs(n_jobs)
        if len(given) <= (PART_ROWS if n_jobs == 1 else 1):
            return self._explain(given, targets, progress=progress, strict=True, **options)  # type: ignore[arg-type]
        check_count(len(given))
        self._setup.pose(given[:FIRST_CHECKED], targets[:FIRST_CHECKED], constraints)
        return _in_parts(self, given, targets, options, n_jobs, progress)

    def _explain(
        self,
        queries: pd.DataFrame,
        target: Any,
        *,
        k: int | None,
        constraints: Constraints | None,
        seed: int,
        budget: Budget | None,
        round_values: bool | None,
        ranges: bool | None,
        together: bool,
        progress: Callable[[int, int], None] | None = None,
        strict: bool = False,
    ) -> Result:
        if k is not None:
            check_number("k", k, 1, whole=True)
        check_number("seed", seed, 0, whole=True)
        generator = self.generator
        rounding = generator.needs_rounding if round_values is None else round_values
        check_flag("round_values", rounding)
        ranged = generator.states_ranges if ranges is None else ranges
        check_flag("ranges", ranged)
        budget = budget or Budget()
        if not isinstance(budget, Budget):
            raise CfxError(f"budget must be a cfx.Budget, got {budget!r}.")

        def start(problem: Problem) -> Search:
            if objection := generator.objection(problem):
                raise Unsupported(objection)
            if not problem.space.can_move:
                problem.proof = "impossible"
                return
            search = generator.search(problem)
            search = with_round_values(search, problem) if rounding else search
            yield from with_ranges(search, problem, generator.scores_on_form) if ranged else search

        batch = self._setup.pose(
            queries,
            target,
            constraints,
            k=k,
            seed=seed,
            keep_relations=generator.keeps_relations,
            strict=strict,
        )
        return run(
            batch,
            start,
            budget,
            lambda: self._setup.about(batch, public_repr(generator)) | {"labels": self._labels},
            together=together,
            on_form=generator.scores_on_form,
            progress=progress,
        )


def setup_of(explainer: Explainer) -> Setup:
    """For cfx's own parts: the fitted state behind an explainer."""
    return explainer._setup


def labels_of(explainer: Explainer) -> dict[str, Any]:
    return explainer._labels


def with_generator(explainer: Explainer, generator: Generator) -> Explainer:
    """Another method on the same set-up."""
    other = copy.copy(explainer)
    other.generator = generator
    return other


def explain_part(explainer: Explainer, part: tuple[pd.DataFrame, Any, dict[str, Any]]) -> Result:
    return explainer._explain(part[0], part[1], **part[2])


def _in_parts(
    explainer: Explainer,
    given: pd.DataFrame,
    targets: list[Target],
    options: dict[str, Any],
    n_jobs: int | str,
    progress: Callable[[int, int], None] | None,
) -> Result:
    """A query's answers do not depend on its company, so the parts add up to the same result."""
    size = PART_ROWS if n_jobs == 1 else min(PART_ROWS, part_size(len(given), n_jobs))
    parts = (
        (given.iloc[i : i + size], targets[i : i + size], options)
        for i in range(0, len(given), size)
    )
    results = list[Result]()
    try:
        for result in spread(explain_part, explainer, parts, n_jobs):
            results.append(result)
            if progress:
                progress(min(len(results) * size, len(given)), len(given))
    except (Exception, KeyboardInterrupt) as error:
        last = getattr(error, "result", None)
        results += [] if last is None else [last]
        error.result = Result.joined(results) if results else None  # type: ignore[union-attr]
        raise
    return Result.joined(results)
