"""The queries of one call: checked, predicted, and posed as problems."""

import hashlib
import weakref
from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
import pandas as pd

from cfx.blackbox.box import BlackBox, Outputs
from cfx.clock import clock
from cfx.constraints.limits import Limits
from cfx.constraints.space import Space
from cfx.engine.account import Account
from cfx.errors import CfxError, listing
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
    """`problems` holds the queries that need a search, by position."""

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
        strict: bool,
    ) -> None:
        """A `strict` batch is refused if none of its queries can be searched."""
        check_count(len(given))
        start = clock.now()
        self.box, self.training, self.given, self.k = box, training, given, k
        schema = training.schema
        self.decoder = Decoder(schema, conformed_columns(given, schema, "the queries"))
        self.queries = frame_of(self.decoder.queries, given.index)
        others = (name for name in given.columns.tolist() if name not in schema.dtypes)
        self.extra = {name: cells_of(given[name]).copy() for name in others}
        self.limits = read_limits(self.decoder.matrix)
        self.accounts = [Account() for _ in range(len(given))]
        if strict:
            self._refuse_contradictory_rules()
        self.refused: dict[int, str] = {}
        self.predictions = self._predict_queries()
        if strict and len(self.refused) == len(given):
            raise CfxError(f"In query {given.index[0]}, {self.refused[0]}")
        self.probabilities = np.full(len(given), np.nan)
        accepted = [i for i in range(len(given)) if i not in self.refused]
        self.goals: dict[int, Goal] = {
            i: targets[i].resolve(box, self.predictions[i]) for i in accepted
        }
        met = self._already_met([i for i in accepted if targets[i].probability is not None])
        self.problems = {
            i: Problem(
                training,
                self.space(i),
                self.goals[i],
                k,
                self._stream(i, seed),
                partial(_inputs_of, weakref.proxy(self), i),
            )
            for i in accepted
            if i not in met
        }
        for account in self.accounts:
            account.seconds += (clock.now() - start) / len(given)

    def space(self, i: int) -> Space:
        decode = partial(_decode_one, self.decoder, self.extra, i)
        return Space(self.limits, self.decoder.matrix[i], i, decode)

    def ask(self, rows: np.ndarray, owners: np.ndarray, *, on_form: bool) -> Outputs:
        """Outputs to steer a search. The model's form gives the same ones, far sooner."""
        rows = self.completed(rows, owners)
        form = self.training.form() if on_form else None
        if form and form.scores_any_value:
            changed = differs(rows, self.decoder.matrix[owners])
            if form.covers(rows, changed) and form.knows(self.form_inputs[np.unique(owners)]):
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

    def _queries_at(self, positions: list[int] | np.ndarray) -> pd.DataFrame:
        """The positions ascend."""
        return self.queries if len(positions) == len(self.queries) else self.queries.iloc[positions]

    def _predict(self, positions: np.ndarray) -> np.ndarray:
        self.charge(positions, 1, 0)
        return self.box.predict(self._queries_at(positions))

    def _predict_queries(self) -> np.ndarray:
        """A row with a blank or a new level that the model refuses costs the others nothing."""
        matrix, schema = self.decoder.matrix, self.training.schema
        odd = ~np.isfinite(matrix) | (schema.categorical & (matrix < 0))
        try:
            return self._predict(np.arange(len(matrix))).astype(float)
        except CfxError:
            if not odd.any():
                raise
        predictions = np.full(len(matrix), np.nan)
        usual = np.flatnonzero(~odd.any(axis=1))
        if len(usual):
            predictions[usual] = self._predict(usual)
        for i in np.flatnonzero(odd.any(axis=1)).tolist():
            try:
                predictions[i] = self._predict(np.array([i]))[0]
            except CfxError as error:
                columns = listing(schema.names[j] for j in np.flatnonzero(odd[i]))
                self.refused[i] = f"{columns} is blank or new to the model. {error}"
        return predictions

    def _already_met(self, with_probability: list[int]) -> set[int]:
        scores = {}
        if with_probability:
            self.charge(np.array(with_probability), 1, 0)
            asked = self.box.score(self._queries_at(with_probability))
            scores = dict(zip(with_probability, asked[:, None, :], strict=True))
        return {
            i
            for i, goal in self.goals.items()
            if goal.judge(Outputs(self.predictions[[i]], scores.get(i))).met[0]
        }

    def _refuse_contradictory_rules(self) -> None:
        """Look for any row, real or random, that meets the rules; some query must reach one."""
        rules = self.limits.own_rules
        if not rules:
            return
        if (
            self.limits.own_program.holds(self.decoder.matrix[:1], self.space(0).facts)[0]
            and not np.isnan(self.decoder.matrix[0]).any()
        ):
            return
        rng, real = np.random.default_rng(0), self.training.rows[:2000]
        for i in range(min(len(self.accounts), 20)):
            space = self.space(i)
            random = rng.uniform(space.low, np.maximum(space.low, space.high), (2000, len(space.x)))
            random = np.where(space.schema.whole, random.round(), random)
            complete = np.vstack([self.decoder.matrix, real, space.mend(random)])
            complete = complete[~np.isnan(complete).any(axis=1)]
            if self.limits.own_program.holds(complete, space.facts).any():
                return
        texts = listing(dict.fromkeys(repr(rule.text) for rule in rules))
        raise CfxError(f"Contradictory rules: no row within the ranges meets {texts}.")


def _decode_one(decoder: Decoder, extra: Columns, i: int, rows: np.ndarray) -> pd.DataFrame:
    owners = np.full(len(rows), i)
    return frame_of(decoder.columns(rows, owners) | rows_at(extra, owners))


def _inputs_of(batch: Batch, i: int) -> np.ndarray:
    return batch.form_inputs[i]
