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
        A fitted estimator, pipeline or booster (scikit-learn, imbalanced-learn, XGBoost, LightGBM,
        CatBoost, statsmodels, optbinning, InterpretML), a network (PyTorch, Keras, or an ONNX
        session or file), or an MLflow model. Or a function of a frame that returns a label, a
        number, class probabilities, or one logit or one for each class. It gets the columns,
        dtypes and kind of index of `X_train`.
    X_train
        The training rows, which give ranges, levels and real examples: a pandas or Polars frame,
        records or an array.
    y_train
        Their outcomes. Without them, or if they are on another scale than a regression's output,
        the model's predictions stand in for them.
    generator
        The method of search: a name such as "frontier", "exact", "baycon" or "glt", or an object
        such as `cfx.generators.GLT(l=5)`.
    kinds
        Corrects what columns are taken for, as in {"zip": "categorical", "ref": "carried"}. The
        kinds are "numeric", "whole", "categorical" and "carried", which never changes.
    task
        "classification" or "regression", for a function whose outputs leave that open. Its
        probabilities are read in the sorted order of the classes, and a single one as the second
        class's. Probabilities that contradict `y_train` are refused.
    as_arrays
        Give the model arrays, although `X_train` is a frame.
    labels
        Names and units for features, levels and classes: a YAML file, or the same as a mapping.
    also
        More fitted models, such as a challenger, that must accept each answer too.
    refit
        `refit(X, y, seed)` fits a new model on a resample, for `Frontier(holds=…)`. Without it,
        the model is cloned. With it, any generator's answers get `scores.holds`.

    Notes
    -----
    The set-up tries the model on training rows and on blends of them. If `predict` is always the
    class with the top score, searches ask for scores alone. Otherwise they ask for both, and each
    candidate counts as two model rows. Answers are always verified with `predict`.

    Examples
    --------
    >>> result = cfx.Explainer(model, X_train, y_train).explain(X_test, "approved", k=3)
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
        """Relations between columns that hold in the training rows, written as rules."""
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
        """Up to `k` counterfactuals for each query, each verified on the model.

        Parameters
        ----------
        queries
            The rows to explain: a frame, records, an array or one row. Pass many at once, since
            their searches share each call of the model.
        target
            The wanted outcome: a class, a range such as (100, None), a `cfx.Target`, or a list
            with one for each query. Left out, it is each row's other class, of two.
        k
            Counterfactuals for each query; None for all that are found.
        constraints
            What may change.
        seed
            A query's answers depend on this and on its own values. They do not depend on its
            batch, order or process, unless a budget of seconds cuts the search short.
        budget
            Model rows and seconds for each query; by default 60 seconds.
        round_values
            Round changed numbers (4200 for 4187.3391) wherever the target still holds. Left out,
            it applies to MOC, DiCE, Wachter, Growing Spheres, ROAR and your own generators. The
            others try round values anyway, or give those of real rows.
        ranges
            Find how far each changed number may go on. Left out, Frontier and Exact do.
        together
            False runs one search at a time, for timing. The queries still share their first
            prediction and their verification.
        n_jobs
            A number of processes, -1 for all cores, or the address of a Dask scheduler.
        progress
            A function that is called with the searches finished and their total.

        Raises
        ------
        CfxError
            For bad input. Finding nothing is no error: see `summary` in the result. If an error
            or Ctrl-C ends the batch, the exception's `result` holds the queries that had finished.

        Examples
        --------
        >>> rules = cfx.Constraints(fixed=["age"], max_changes=2)
        >>> print(explainer.explain(applicants, "approved", k=3, constraints=rules))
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
