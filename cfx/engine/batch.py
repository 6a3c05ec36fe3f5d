"""The queries of one call: checked, predicted, and posed as problems."""

import hashlib
import weakref
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from cfx.blackbox.box import BlackBox, Outputs
from cfx.clock import clock
from cfx.constraints.limits import Limits
from cfx.constraints.space import Space
from cfx.engine.account import Account
from cfx.errors import CfxError, ModelFailure
from cfx.problem.problem import Problem
from cfx.problem.target import Goal, Target
from cfx.problem.training import Training
from cfx.table.columns import Columns, cells_of, frame_of, rows_at
from cfx.table.distance import differs
from cfx.table.frames import Decoder, conformed_columns

MAX_QUERIES = 1_000_000


def check_count(queries: int) -> None:
    if not 1 <= queries <= MAX_QUERIES:
        raise CfxError(f"One call takes 1 to {MAX_QUERIES:,} queries, got {queries:,}.")


class Batch:
    """By position: `problems` has the queries that need a search, and `refused` says why the
    model failed on others."""

    def __init__(
        self,
        box: BlackBox,
        training: Training,
        given: pd.DataFrame,
        targets: Sequence[Target],
        read_limits: Callable[[np.ndarray], Limits],
        *,
        k: int | None,
        seed: int,
    ) -> None:
        check_count(len(given))
        start = clock.now()
        self.box, self.training, self.given, self.k = box, training, given, k
        schema = training.schema
        self.decoder = Decoder(schema, conformed_columns(given, schema, "the queries"), given.index)
        self.queries = frame_of(self.decoder.queries, given.index)
        others = (name for name in given.columns.tolist() if name not in schema.dtypes)
        self.extra = {name: cells_of(given[name]).copy() for name in others}
        self.limits = read_limits(self.decoder.matrix)
        self.accounts = [Account() for _ in range(len(given))]
        self.refused: dict[int, str] = {}
        self.goals: dict[int, Goal] = {}
        self.predictions, self.probabilities = np.full((2, len(given)), np.nan)
        self.problems = {
            i: Problem(
                training,
                self.space(i),
                self.goals[i],
                k,
                self._stream(i, seed),
                partial(_inputs_of, weakref.proxy(self), i),
            )
            for i in self._unmet(targets)
        }
        for account in self.accounts:
            account.seconds += (clock.now() - start) / len(given)

    def space(self, i: int) -> Space:
        decode = partial(_decode_one, self.decoder, self.extra, i)
        heading = self.goals[i].heading if i in self.goals else (0, 0)
        return Space(self.limits, self.decoder.matrix[i], i, decode, heading)

    def ask(self, rows: np.ndarray, owners: np.ndarray, *, on_form: bool) -> Outputs:
        """Outputs to steer a search. The model's form gives the same ones, far sooner."""
        rows = self.completed(rows, owners)
        form = self.training.form() if on_form else None
        if form:
            changed = differs(rows, self.decoder.matrix[owners])
            if form.covers(rows, changed):
                return form.outputs(self.form_inputs, rows, changed, owners)
        return self.box.ask(self.decoder.decode(rows, owners))

    def completed(self, rows: np.ndarray, owners: np.ndarray) -> np.ndarray:
        """Rows of actions, with whatever follows from them."""
        consequences = self.limits.consequences
        return consequences.completed(rows, self.decoder.matrix[owners]) if consequences else rows

    @cached_property
    def form_inputs(self) -> np.ndarray:
        """Each query as the model's trees see it."""
        form, accepted = self.training.form(), list(self.goals)
        assert form is not None
        known = form.inputs_of(self.box, self._queries_at(accepted))
        inputs = np.zeros((len(self.queries), known.shape[1]))
        inputs[accepted] = known
        return inputs

    def charge(self, owners: np.ndarray, calls: int, seconds: float) -> None:
        """Share model calls among the queries whose rows were in them."""
        for i, rows in zip(*np.unique(owners, return_counts=True), strict=True):
            self.accounts[i].charge(int(rows), calls, seconds * rows / len(owners))

    def _stream(self, i: int, seed: int) -> np.random.Generator:
        content = hashlib.sha256(self.decoder.matrix[i].tobytes()).digest()
        return np.random.default_rng([seed, int.from_bytes(content[:16])])

    def _queries_at(self, positions: Sequence[int]) -> pd.DataFrame:
        """The positions ascend."""
        everyone = len(positions) == len(self.queries)
        return self.queries if everyone else self.queries.iloc[list(positions)]

    def _unmet(self, targets: Sequence[Target]) -> list[int]:
        """Asks the model about the queries and sets their goals. Gives those that miss theirs."""

        def predict(positions: Sequence[int]) -> np.ndarray:
            return self.box.predict(self._queries_at(positions))

        def score(positions: Sequence[int]) -> np.ndarray:
            return self.box.score(self._queries_at(positions))

        for i, prediction in self._ask_about(predict, range(len(targets))):
            self.predictions[i] = prediction
            self.goals[i] = targets[i].resolve(self.box, self.predictions[i])
        with_cutoff = [i for i, goal in self.goals.items() if goal.probability is not None]
        scores = {i: its[None] for i, its in self._ask_about(score, with_cutoff)}
        for i in self.refused:
            self.goals.pop(i, None)
            self.predictions[i] = np.nan
        unmet = []
        for i, goal in self.goals.items():
            outcome = goal.judge(Outputs(self.predictions[[i]], scores.get(i)))
            self.predictions[i] = outcome.predictions[0]
            unmet += [] if outcome.met[0] else [i]
        return unmet

    def _ask_about(
        self, ask: Callable[[Sequence[int]], np.ndarray], positions: Sequence[int]
    ) -> Iterator[tuple[int, Any]]:
        """Each query's output. One on which the model fails costs the others nothing."""
        if not positions:
            return
        self.charge(np.array(positions), 1, 0)
        answered, failed = self.box.in_pieces(ask, positions)
        schema = self.training.schema
        for i, failure in failed:
            x = self.decoder.matrix[i]
            odd = np.flatnonzero(~np.isfinite(x) | (schema.categorical & (x < 0)))
            odd = odd[differs(self.training.rows[:, odd], x[odd]).all(axis=0)]
            names = " or ".join(str(schema.names[j]) for j in odd)
            hint = f"{names} is blank or new to the model. "
            self.refused[i] = (hint if len(odd) else "") + str(failure)
        for its, outputs in answered:
            yield from zip(its, outputs, strict=True)

    def give_up_on(self, i: int, failure: ModelFailure) -> None:
        """For a query whose own row the model took, but not a changed one."""
        self.refused[i] = f"The search stopped at a changed row. {failure}"
        problem, account = self.problems[i], self.accounts[i]
        problem.answer(problem.answers[:0])
        problem.proof, account.nearest_miss = "", None


def _decode_one(decoder: Decoder, extra: Columns, i: int, rows: np.ndarray) -> pd.DataFrame:
    owners = np.full(len(rows), i)
    return decoder.frame(decoder.columns(rows, owners) | rows_at(extra, owners), owners)


def _inputs_of(batch: Batch, i: int) -> np.ndarray:
    return batch.form_inputs[i]
