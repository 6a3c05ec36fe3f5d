"""The public face: frames in, a Result out."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

from cfx.constraints.declared import Constraints
from cfx.engine.budget import Budget
from cfx.engine.rounding import with_round_values
from cfx.engine.run import run
from cfx.engine.setup import Setup
from cfx.errors import CfxError, Unsupported, check_flag, check_number
from cfx.generators import Generator, generator_named
from cfx.generators.ranges import with_ranges
from cfx.problem.problem import Problem, Search
from cfx.result import Result
from cfx.result.wording import read_labels
from cfx.secrets import public_repr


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
        self.model = model
        self.generator = generator_named(generator) if isinstance(generator, str) else generator
        if not isinstance(self.generator, Generator):
            raise CfxError(f"generator must be a name or a Generator, got {generator!r}.")
        self._setup = Setup(
            model, X_train, y_train, kinds=kinds or {}, task=task, as_arrays=as_arrays
        )
        self._labels = read_labels(labels, self._setup.given_columns, self._setup.box.classes)
        if self.generator.scores_on_form:
            self._setup.training().form()
        self.generator.prepare(self._setup.training())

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
        progress: Callable[[int, int], None] | None = None,
    ) -> Result:
        """Up to `k` verified counterfactuals for each query; all that are found if `k` is None.

        `round_values` rounds changed numbers wherever the target still holds. Left out, it applies
        to generators that would otherwise give unround values of their own making.
        `ranges` finds how far each changed number may go on. Left out, Frontier and Exact do.
        `together=False` runs one query at a time, as timing studies need.
        `progress` is called with the searches finished and their total.
        If an error or Ctrl-C ends the batch, the exception's `result` holds what had finished.
        """
        if k is not None:
            check_number("k", k, 1, whole=True)
        check_number("seed", seed, 0, whole=True)
        rounding = self.generator.needs_rounding if round_values is None else round_values
        check_flag("round_values", rounding)
        ranged = self.generator.states_ranges if ranges is None else ranges
        check_flag("ranges", ranged)
        budget = budget or Budget()
        if not isinstance(budget, Budget):
            raise CfxError(f"budget must be a cfx.Budget, got {budget!r}.")

        def start(problem: Problem) -> Search:
            if objection := self.generator.objection(problem):
                raise Unsupported(objection)
            if problem.space.can_move:
                search = self.generator.search(problem)
                search = with_round_values(search, problem) if rounding else search
                yield from (
                    with_ranges(search, problem, self.generator.scores_on_form)
                    if ranged
                    else search
                )
            else:
                problem.proof = "impossible"

        batch = self._setup.pose(
            queries,
            target,
            constraints,
            k=k,
            seed=seed,
            keep_relations=self.generator.keeps_relations,
        )
        name = public_repr(self.generator)
        return run(
            batch,
            start,
            budget,
            lambda: self._setup.about(batch, name) | {"labels": self._labels},
            together=together,
            on_form=self.generator.scores_on_form,
            progress=progress,
        )


def setup_of(explainer: Explainer) -> Setup:
    """For cfx's own parts: the fitted state behind an explainer."""
    return explainer._setup
