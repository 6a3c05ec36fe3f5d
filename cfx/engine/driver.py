"""Advances many searches in step, joining their candidates into one model call."""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np

from cfx.blackbox.box import Outputs
from cfx.clock import clock
from cfx.engine.batch import Batch
from cfx.engine.budget import Budget
from cfx.errors import CfxError
from cfx.problem.others import Panel
from cfx.problem.problem import OnTheModel, Problem, Search
from cfx.problem.target import Outcome, judge_each
from cfx.threads import one_thread

MAX_CONCURRENT = 256
CONCURRENT_CELLS = 4_000_000  # searches keep what they score, so this bounds their memory
SHARE_OF_TIME_LEFT = 0.5  # the most that one model call is expected to take
ROWS_THAT_SHOW_PACE = 32


def drive(
    batch: Batch,
    start: Callable[[Problem], Search],
    budget: Budget,
    *,
    together: bool,
) -> Generator[list[int], None, None]:
    """After each round, yields the positions of the queries whose searches have ended."""
    waiting, active = deque(batch.problems), list[_Running]()
    scorer = _Scorer(batch)
    try:
        while active or waiting:
            room = CONCURRENT_CELLS - sum(running.cells for running in active)
            with one_thread():
                while waiting and room > 0 and len(active) < (MAX_CONCURRENT if together else 1):
                    i = waiting.popleft()
                    active.append(_Running(batch, i, start(batch.problems[i]), budget))
                    active[-1].advance(None)
                    room -= active[-1].cells
            scorer.score([running for running in active if not running.done])
            ended = [running.position for running in active if running.done]
            active = [running for running in active if not running.done]
            yield ended
    finally:
        for running in active:
            running.search.close()


class _Scorer:
    """Asks the model, and keeps an eye on its pace so that no call outlasts a budget."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.seconds_per_row = batch.box.seconds_per_row * batch.box.calls_per_ask

    def score(self, searches: list["_Running"]) -> None:
        hurried = [s for s in searches if len(s.pending) > self._rows_in_time(s)]
        at_leisure = [s for s in searches if s not in hurried]
        calls = [
            (self._together, [s for s in at_leisure if s.on_the_model == on_the_model])
            for on_the_model in (False, True)
        ] + [(self._in_slices, [running]) for running in hurried]
        scored = list[tuple[_Running, Outcome]]()
        for ask, group in (call for call in calls if call[1]):
            answered, failed = self.batch.box.in_pieces(ask, group)
            for some, outcomes in answered:
                scored += zip(some, outcomes, strict=True)
            for running, failure in failed:
                running.end()
                self.batch.give_up_on(running.position, failure)
        with one_thread():
            for running, outcome in scored:
                running.advance(outcome)

    def _together(self, searches: Sequence["_Running"]) -> list[Outcome]:
        parts = [running.pending for running in searches]
        goals = [running.problem.goal for running in searches]
        outcomes = judge_each(goals, self._ask(searches, parts), map(len, parts))
        return self._with_others(searches, outcomes)

    def _with_others(
        self, searches: Sequence["_Running"], outcomes: list[Outcome]
    ) -> list[Outcome]:
        """With the challengers' conditions, and the ratings of any panel that a search named."""
        batch, of = self.batch, dict(zip(searches, outcomes, strict=True))
        if challengers := batch.training.others.challengers:
            with self._rows_of(searches) as (rows, owners):
                outputs = batch.ask_others(rows, owners, challengers, not searches[0].on_the_model)
                for box, its in zip(challengers, outputs, strict=True):
                    for running, theirs in zip(
                        searches, batch.outcomes(box, its, owners), strict=True
                    ):
                        of[running] = of[running].joined_by(theirs)
        for panel in dict.fromkeys(running.panel for running in searches if running.panel):
            asking, end = [running for running in searches if running.panel is panel], 0
            with self._rows_of(asking) as (rows, owners), one_thread():
                ratings = panel.rate(rows, partial(batch.ask_others, rows, owners))
            for running in asking:
                start, end = end, end + len(running.pending)
                of[running] = of[running]._replace(ratings=ratings[start:end])
        return list(of.values())

    @contextmanager
    def _rows_of(self, searches: Sequence["_Running"]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Their pending rows, completed, and the owners. They share the time that is spent."""
        sizes, began = [len(running.pending) for running in searches], clock.now()
        owners = np.repeat([running.position for running in searches], sizes)
        yield (
            self.batch.completed(np.concatenate([its.pending for its in searches]), owners),
            owners,
        )
        pace = (clock.now() - began) / len(owners)
        for running, size in zip(searches, sizes, strict=True):
            running.account.seconds += size * pace

    def _rows_in_time(self, running: "_Running") -> float:
        left = running.seconds_left - running.rows_to_verify * self.seconds_per_row
        return SHARE_OF_TIME_LEFT * left / self.seconds_per_row

    def _ask(self, searches: Sequence["_Running"], parts: list[np.ndarray]) -> Outputs:
        batch, began = self.batch, clock.now()
        sizes = [len(part) for part in parts]
        owners = np.repeat([running.position for running in searches], sizes)
        outputs = batch.ask(np.concatenate(parts), owners, on_form=not searches[0].on_the_model)
        pace = (clock.now() - began) / len(owners)
        # A small call is mostly fixed cost, and says little of what more rows would take.
        shows_pace = len(owners) >= ROWS_THAT_SHOW_PACE or pace < self.seconds_per_row
        if shows_pace and pace:  # the clock stands still during set-up
            self.seconds_per_row = pace
        for running, size in zip(searches, sizes, strict=True):
            running.account.charge(size, batch.box.calls_per_ask, size * pace)
        return outputs

    def _in_slices(self, alone: Sequence["_Running"]) -> list[Outcome]:
        (running,), slices, done = alone, list[Outputs](), 0
        while done < len(running.pending):
            size = int(self._rows_in_time(running))
            if size < 1 and slices:
                running.run_out_of_time(done)
                break
            slices.append(self._ask(alone, [running.pending[done : done + max(size, 1)]]))
            done += max(size, 1)
        return self._with_others(alone, [running.problem.goal.judge(Outputs.joined(slices))])


class _Running:
    def __init__(self, batch: Batch, position: int, search: Search, budget: Budget) -> None:
        self.box, self.position, self.search, self.budget = batch.box, position, search, budget
        self.problem, self.account = batch.problems[position], batch.accounts[position]
        self.pending = np.empty((0, len(self.problem.x)))
        self.unaffordable = 0
        self.done = self._late = self.on_the_model = False
        self.panel: Panel | None = None

    @property
    def cells(self) -> int:
        return (self.account.rows + len(self.pending)) * len(self.problem.x)

    @property
    def seconds_left(self) -> float:
        return (self.budget.seconds or math.inf) - self.account.seconds

    @property
    def rows_to_verify(self) -> int:
        return 2 * (self.problem.k or self.account.hits)

    def run_out_of_time(self, scored: int) -> None:
        self.unaffordable += len(self.pending) - scored
        self.pending, self._late = self.pending[:scored], True
        self.account.stopped_by = f"the budget of {self.budget.seconds} seconds ran out"

    def advance(self, outcome: Outcome | None) -> None:
        """Hand the search its outcome and take its next candidates, if the budget allows."""
        began = clock.now()
        deadline = began + self.seconds_left
        self.problem.seconds_left = lambda: deadline - clock.now()
        try:
            if outcome is None:
                candidates = next(self.search)
            else:
                self.account.left_unscored |= bool(self.unaffordable)
                self.account.observe(self.problem, self.pending, outcome)
                candidates = self.search.send(_padded(outcome, self.unaffordable))
            while not len(candidates):
                candidates = self.search.send(_NOTHING)
            self.on_the_model = isinstance(candidates, OnTheModel)
            self.panel = getattr(candidates, "panel", None)
            self._accept(np.asarray(candidates, float))
        except StopIteration:
            self.done = True
        if self.problem.out_of_time:
            self.run_out_of_time(0)
            self.done = True
        if self.done:
            self.end()
        self.account.seconds += clock.now() - began

    def end(self) -> None:
        self.done = True
        self.search.close()
        self.account.close(self.problem)
        self.pending = self.pending[:0].copy()
        self.problem.space.release()

    def _accept(self, candidates: np.ndarray) -> None:
        if candidates.shape[1:] != self.problem.x.shape:
            raise CfxError(
                f"The generator yielded shape {candidates.shape}; "
                f"candidates must be rows of {len(self.problem.x)} features."
            )
        size = int(min(len(candidates), self._affordable()))
        self.pending, self.unaffordable = candidates[:size], len(candidates) - size
        if self.unaffordable:
            self.account.stopped_by = self.budget.rows_ran_out
        if self._late or self.seconds_left <= 0:
            self.run_out_of_time(0)
        self.done = not len(self.pending)

    def _affordable(self) -> float:
        """Candidates that fit in the budget once verification has its share."""
        if self.budget.rows is None:
            return math.inf
        answers = self.problem.k or max(len(self.problem.answers), self.budget.rows // 20, 1)
        reserve = min((1 + self.box.has_probabilities) * answers + 1, self.budget.rows // 2)
        return max(0, self.budget.rows - reserve - self.account.rows) // self.box.calls_per_ask


_NOTHING = Outcome(np.empty(0, bool), np.empty((0, 1)), np.empty(0), np.empty(0))


def _padded(outcome: Outcome, count: int) -> Outcome:
    """Candidates that the budget left unscored come back as the worst of misses."""
    if not count:
        return outcome
    worst = np.minimum(outcome.margins.min(axis=0), 0) - 1
    return Outcome(
        np.pad(outcome.met, (0, count)),
        np.vstack([outcome.margins, np.tile(worst, (count, 1))]),
        np.pad(outcome.s_y, (0, count)),
        np.pad(outcome.predictions, (0, count), mode="edge"),
        *(
            None if its is None else np.pad(its, ((0, count), (0, 0)), mode="edge")
            for its in (outcome.scores, outcome.ratings)
        ),
    )
