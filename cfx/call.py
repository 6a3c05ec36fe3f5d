"""One call of `explain`: its checked options, and the one path that every batch takes.

Whole, in chunks, on workers and over HTTP, batches differ only in how their rows arrive and leave.
"""

from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from cfx import generators
from cfx.constraints.declared import Constraints
from cfx.engine.batch import Batch
from cfx.engine.budget import Budget
from cfx.engine.ranges import with_ranges
from cfx.engine.refusals import FIRST_CHECKED, Tally, refuse_contradictory_rules
from cfx.engine.rounding import with_round_values
from cfx.engine.run import run
from cfx.engine.setup import Setup
from cfx.engine.verify import Misguessed
from cfx.engine.workers import spread
from cfx.errors import CfxError, Unsupported, check_flag, check_number
from cfx.generators.frontier.last_resorts import as_the_user_stated
from cfx.generators.in_the_way import doubt_stopped_clocks, name_assumptions_in_the_way
from cfx.problem.problem import IMPOSSIBLE, Problem, Search
from cfx.reasoning.ranking import Reasoner
from cfx.reasoning.source import LiveSource
from cfx.result import Result
from cfx.secrets import public_repr

Progress = Callable[[int, int], None]


class Part(NamedTuple):
    """Some of a batch's queries. A query's answers do not depend on its company."""

    queries: pd.DataFrame
    target: Any  # one for all, or a list with one for each


@dataclass(frozen=True, kw_only=True)
class Call:
    """The options are those of `Explainer.explain`."""

    setup: Setup
    generator: generators.Generator
    labels: dict[str, Any]
    k: int | None
    constraints: Constraints | None
    seed: int
    budget: Budget | None
    round_values: bool | None
    ranges: bool | None
    together: bool

    def __post_init__(self) -> None:
        if self.k is not None:
            check_number("k", self.k, 1, whole=True)
        check_number("seed", self.seed, 0, whole=True)
        for name in ("round_values", "ranges"):
            if getattr(self, name) is not None:
                check_flag(name, getattr(self, name))
        if not isinstance(self.budget, Budget | None):
            raise CfxError(f"budget must be a cfx.Budget, got {self.budget!r}.")

    def whole(self, part: Part, progress: Progress | None = None) -> Result:
        """A batch that is one part."""
        result, has_refusals = self._run(part, progress, checks_rules=True)
        result.attach(self.source)
        if has_refusals:
            _count(Tally(len(part.queries)), result)
        return result

    def in_parts(
        self, first: Part, parts: Iterable[Part], tally: Tally, n_jobs: int | str
    ) -> Generator[Result, None, None]:
        """Each part's result, in order. `first` has the batch's first FIRST_CHECKED queries."""
        assert len(first.queries) == min(tally.total, FIRST_CHECKED)
        refuse_contradictory_rules(self._pose(first), tally.total)
        shared = self.setup, self.generator, self.labels  # which a worker keeps between calls
        options = {name: value for name, value in vars(self).items() if name not in _SHARED}
        for result in spread(_explain_part, shared, ((part, options) for part in parts), n_jobs):
            _count(tally, result.attach(self.source))
            yield result

    @property
    def source(self) -> LiveSource:
        return LiveSource(Reasoner(self.setup, self.labels, self.constraints or Constraints()))

    def _pose(self, part: Part, trusts_form: bool = False) -> Batch:
        options: dict[str, Any] = {"k": self.k, "seed": self.seed, "habits": self.generator.habits}
        return self.setup.pose(*part, self.constraints, trusts_form=trusts_form, **options)

    def _run(
        self, part: Part, progress: Progress | None, *, checks_rules: bool
    ) -> tuple[Result, bool]:
        """With whether the model failed on any query."""
        batch = self._pose(part, trusts_form=True)
        if checks_rules:
            refuse_contradictory_rules(batch, len(part.queries))
        with suppress(Misguessed):
            return self._searched(batch, progress), bool(batch.refused)
        batch = self._pose(part)
        return self._searched(batch, progress), bool(batch.refused)

    def _searched(self, batch: Batch, progress: Progress | None) -> Result:
        return run(
            batch,
            self._search,
            self.budget or Budget(),
            lambda: self.setup.about(batch, public_repr(self.generator)) | {"labels": self.labels},
            together=self.together,
            progress=progress,
        )

    def _search(self, problem: Problem) -> Search:
        generator = self.generator
        if objection := generator.objection(problem):
            raise Unsupported(objection)
        if problem.space.can_move or generator.tries_unround_values:
            yield from self._steps(problem)
        elif not any(map(len, as_the_user_stated(problem.space).every_value(1))):
            problem.proof = IMPOSSIBLE  # for not even an unround value is left to move to
        if problem.space.limits.assumed and not len(problem.answers) and not problem.out_of_time:
            yield from name_assumptions_in_the_way(problem)
        if problem.proof == IMPOSSIBLE:
            doubt_stopped_clocks(problem)

    def _steps(self, problem: Problem) -> Search:
        search = self.generator.search(problem)
        rounds, finds_ranges = self.generator.last_steps(self.round_values, self.ranges)
        if rounds:
            search = with_round_values(search, problem)
        if finds_ranges:
            search = with_ranges(search, problem)
        yield from search


_SHARED = ("setup", "generator", "labels")


def _explain_part(shared: tuple[Any, ...], work: tuple[Part, dict[str, Any]]) -> Result:
    call = Call(**dict(zip(_SHARED, shared, strict=True)), **work[1])
    return call._run(work[0], None, checks_rules=False)[0]


def _count(tally: Tally, result: Result) -> None:
    try:
        tally.add(Tally.of(result))
    except CfxError as error:
        error.result = result
        raise
