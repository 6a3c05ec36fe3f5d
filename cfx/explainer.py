"""The public face: frames in, a Result out."""

import copy
from collections.abc import Hashable, Mapping, Sequence
from contextlib import closing
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from cfx.call import Call, Part, Progress
from cfx.constraints.assuming import not_overridden
from cfx.constraints.declared import Constraints
from cfx.constraints.stated import Stated
from cfx.engine.batch import check_count
from cfx.engine.budget import Budget
from cfx.engine.refits import Refit, Refitter, add_refits
from cfx.engine.refusals import FIRST_CHECKED, Tally
from cfx.engine.setup import Setup
from cfx.engine.workers import check_jobs, part_size
from cfx.errors import CfxError
from cfx.generators import Generator, generator_named
from cfx.interrupts import interruptible
from cfx.problem.target import Target
from cfx.reasoning.ranking import Reasoner
from cfx.result import Result
from cfx.result.wording import overlaid, read_labels
from cfx.saving import load, save

KEPT = "Answers keep what the training rows keep:"
PART_ROWS = 2_000  # a larger batch is explained in parts, which bounds its working memory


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
    also
        More fitted models, such as a challenger, that must accept each answer too.
    refit
        `refit(X, y, seed)` fits a new model on a resample, for `Frontier(holds=…)`. Without it,
        the model is cloned. With it, any generator's answers get `scores.holds`.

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
        also: Sequence[Any] = (),
        refit: Refit | Refitter | None = None,
    ) -> None:
        with interruptible():
            setup = Setup(
                model,
                X_train,
                y_train,
                kinds=kinds or {},
                task=task,
                as_arrays=as_arrays,
                also=_listed(also),
            )
            words = read_labels(labels, setup.given_columns, setup.box.classes)
            self._start(model, refit, setup, generator, words)

    def _start(
        self,
        model: Any,
        refit: Any,
        setup: Setup,
        generator: str | Generator,
        labels: dict[str, Any],
    ) -> None:
        self.model, self._setup, self._labels = model, setup, labels
        self.generator = generator_named(generator) if isinstance(generator, str) else generator
        if not isinstance(self.generator, Generator):
            raise CfxError(f"generator must be a name or a Generator, got {generator!r}.")
        refitter = refit if isinstance(refit, Refitter) else Refitter(refit)
        if not (refitter.function is None or callable(refitter.function)):
            raise CfxError(f"refit must be a function of X, y and a seed, got {refit!r}.")
        self.refit = refitter.function
        setup.training().form()
        if self.refit or self.generator.needs_refits:
            add_refits(setup, refitter)
            setup.others.rehearse = partial(_rehearse, setup)
        self.generator.prepare(self._setup.training())

    def save(self, path: str | PathLike[str]) -> None:
        """Keep the set-up, without any model. The file holds the training rows, and no pickle."""
        save(self._setup, self.generator, self._labels, Path(path), has_refit=bool(self.refit))

    @classmethod
    def load(
        cls,
        path: str | PathLike[str],
        model: Any,
        generator: str | Generator | None = None,
        *,
        also: Sequence[Any] = (),
        refit: Refit | None = None,
    ) -> "Explainer":
        """A saved explainer, for the model that it was made for. `generator` replaces its own.

        It needs any challengers and `refit` again, and makes any refits anew.
        """
        explainer = cls.__new__(cls)
        explainer._start(model, refit, *load(Path(path), model, generator, _listed(also), refit))
        return explainer

    @property
    def also(self) -> list[Any]:
        """The challengers."""
        return [box.adapter.model for box in self._setup.others.challengers]

    @property
    def kinds(self) -> dict[Hashable, str]:
        """What each of the model's columns is taken for."""
        return dict(self._setup.kinds)

    @property
    def relations(self) -> list[str]:
        """What the training rows keep, written as rules."""
        habits = self.generator.habits
        sensible = habits.sensible or not habits.keeps_relations  # for then only that brings them
        return list(self._setup.training().relations(sensible=sensible))

    @property
    def assumptions(self) -> list[str]:
        """What its advice assumes of which column, and why, where no constraint says otherwise."""
        habits, training = self.generator.habits, self._setup.training()
        if not habits.sensible:
            return []
        assumed = not_overridden(Stated(Constraints(), training.schema, ()), training.assumptions())
        return assumed.sentences + [
            f"{KEPT} {its}" for its in self.relations if habits.keeps_relations
        ]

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
        progress: Progress | None = None,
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
        call = call_of(
            self,
            k=k,
            constraints=constraints,
            seed=seed,
            budget=budget,
            round_values=round_values,
            ranges=ranges,
            together=together,
        )
        check_jobs(n_jobs)
        with interruptible():
            given, targets = self._setup.questions(queries, target)
            check_count(len(given))
            if len(given) <= (PART_ROWS if n_jobs == 1 else 1):
                return call.whole(Part(given, targets), progress)
            return _in_parts(call, given, targets, n_jobs, progress)


def _listed(models: Any) -> list[Any]:
    if not isinstance(models, list | tuple):
        raise CfxError(f"also takes a list of fitted models, got a {type(models).__name__}.")
    return list(models)


def _rehearse(
    setup: Setup, generator: Generator, rows: pd.DataFrame, target: Target, constraints: Constraints
) -> pd.DataFrame:
    call = Call(
        setup=setup, generator=generator, labels={}, k=1, constraints=constraints, seed=0,
        budget=Budget(seconds=None), round_values=False, ranges=False, together=True,
    )  # fmt: skip
    return call.whole(Part(rows, target)).scores


def call_of(explainer: Explainer, **options: Any) -> Call:
    """For cfx's own parts: `explain` with these options, for rows that come in parts."""
    return Call(
        setup=explainer._setup, generator=explainer.generator, labels=explainer._labels, **options
    )


def setup_of(explainer: Explainer) -> Setup:
    """For cfx's own parts: the fitted state behind an explainer."""
    return explainer._setup


def labels_of(explainer: Explainer) -> dict[str, Any]:
    return explainer._labels


def reasoner_of(explainer: Explainer, constraints: Constraints | None, **options: Any) -> Reasoner:
    return Reasoner(explainer._setup, explainer._labels, constraints or Constraints(), **options)


def with_generator(explainer: Explainer, generator: Generator) -> Explainer:
    """Another method on the same set-up."""
    other = copy.copy(explainer)
    other.generator = generator
    return other


def with_labels(explainer: Explainer, labels: Any) -> Explainer:
    """Its own labels stay wherever these are silent."""
    other, setup = copy.copy(explainer), explainer._setup
    other._labels = overlaid(
        other._labels, read_labels(labels, setup.given_columns, setup.box.classes)
    )
    return other


def _in_parts(
    call: Call,
    given: pd.DataFrame,
    targets: list[Target],
    n_jobs: int | str,
    progress: Progress | None,
) -> Result:
    def part(start: int, size: int) -> Part:
        return Part(given.iloc[start : start + size], targets[start : start + size])

    size = PART_ROWS if n_jobs == 1 else min(PART_ROWS, part_size(len(given), n_jobs))
    parts = (part(start, size) for start in range(0, len(given), size))
    results, tally = list[Result](), Tally(len(given))
    try:
        with closing(call.in_parts(part(0, FIRST_CHECKED), parts, tally, n_jobs)) as finished:
            for result in finished:
                results.append(result)
                if progress:
                    progress(tally.counts["queries"], len(given))
    except (Exception, KeyboardInterrupt) as error:
        last = getattr(error, "result", None)
        results += [] if last is None else [last]
        kept = Result.joined(results) if results else None
        if kept and len(kept.summary) < len(given):
            kept.about["part_of"] = {"queries": len(given)}
        error.result = kept  # type: ignore[union-attr]
        raise
    return Result.joined(results)
