"""The queries of one call: checked, predicted, and posed as problems."""

import hashlib
import weakref
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, partial
from itertools import compress
from typing import Any, cast

import numpy as np
import pandas as pd

from cfx.blackbox.box import BlackBox, Outputs
from cfx.blackbox.forms.ensemble import DOUBLE_PRECISION
from cfx.blackbox.forms.form import Form
from cfx.clock import clock
from cfx.constraints.limits import Limits
from cfx.constraints.space import Space
from cfx.engine.account import Account
from cfx.errors import CfxError, ModelFailure
from cfx.interrupts import raise_if_interrupted
from cfx.problem.problem import Problem
from cfx.problem.target import ClassGoal, Goal, Outcome, Target, judge_each
from cfx.problem.training import Training
from cfx.table.columns import Columns, cells_of, frame_of, rows_at
from cfx.table.distance import differs
from cfx.table.frames import Decoder, conformed_columns

MAX_QUERIES = 1_000_000
FEW_QUERIES = 16  # in a larger batch, one more call of the model hardly counts
SAME_OUTPUT = 1e-4  # which leaves room for a model in single precision
FEW_CELLS = 20_000  # are scored sooner than a pipeline can encode their queries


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
        trusts_form: bool = False,
    ) -> None:
        """With `trusts_form`, the model is asked only for what verification needs."""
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
        self._seed, self._inputs = seed, dict[Form, np.ndarray]()
        self.guessed = False  # whether the queries' predictions are still only the form's
        self.is_relative = any(its.is_relative for its in targets)
        self.unmet = self._unmet(targets, trusts_form)
        each = (clock.now() - start) / len(given)
        for account in self.accounts:
            account.seconds += each

    @cached_property
    def problems(self) -> dict[int, Problem]:
        start, problems = clock.now(), {i: self.problem(i) for i in self.unmet}
        each = (clock.now() - start) / max(len(problems), 1)
        for i in problems:
            self.accounts[i].seconds += each
        return problems

    def space(self, i: int) -> Space:
        decode = partial(_decode_one, self.decoder, self.extra, i)
        heading = self.goals[i].heading if i in self.goals else (0, 0)
        return Space(self.limits, self.decoder.matrix[i], i, decode, heading)

    def problem(self, i: int) -> Problem:
        stream, inputs = self._stream(i), partial(_inputs_of, weakref.proxy(self), i)
        return Problem(self.training, self.space(i), self.goals[i], self.k, stream, inputs)

    def ask(self, rows: np.ndarray, owners: np.ndarray, *, on_form: bool) -> Outputs:
        """Outputs to steer a search. The model's form gives the same ones, far sooner."""
        rows = self.completed(rows, owners)
        form = self.training.form() if on_form else None
        if form:
            changed = differs(rows, self.decoder.matrix[owners])
            if form.covers(rows, changed):
                return form.outputs(self.inputs_of(form), rows, changed, owners)
        return self.box.ask(self.decoder.decode(rows, owners))

    def ask_others(
        self, rows: np.ndarray, owners: np.ndarray, boxes: Sequence[BlackBox], on_form: bool = True
    ) -> list[Outputs]:
        """The same of other models, for rows that are completed."""
        changed, everywhere = differs(rows, self.decoder.matrix[owners]), np.ones(rows.shape, bool)
        levels_known = not (rows[:, self.training.schema.categorical] < 0).any()
        frame = cache(lambda: self.decoder.decode(rows, owners))

        def ask(box: BlackBox) -> Outputs:
            form = self.training.form(box) if on_form else None
            if not form or not form.covers(rows, changed):
                return box.ask(frame())
            skips_inputs = rows.size <= FEW_CELLS and form.reads_only_features and levels_known
            if skips_inputs and form not in self._inputs and form.covers(rows, everywhere):
                return form.outputs_alone(rows)
            return form.outputs(self.inputs_of(form), rows, changed, owners)

        return list(map(ask, boxes))

    def outcomes(self, box: BlackBox, outputs: Outputs, owners: np.ndarray) -> list[Outcome]:
        """By one of the other models, for each run of rows with the same owner."""
        starts = np.flatnonzero(np.diff(owners, prepend=-1))
        goals = [self.goals[i] for i in owners[starts].tolist()]
        theirs = {goal: goal.on(box) for goal in set(goals)}
        sizes = np.diff(starts, append=len(owners)).tolist()
        return judge_each([theirs[goal] for goal in goals], outputs, sizes)

    def accepted(self, box: BlackBox, outputs: Outputs, owners: np.ndarray) -> np.ndarray:
        return np.concatenate([its.met for its in self.outcomes(box, outputs, owners)])

    def challengers_accept(self, frame: pd.DataFrame, owners: np.ndarray) -> np.ndarray:
        """Row by row, by each one's own `predict`. To fail on a row is not to accept it."""

        def accepts(box: BlackBox, places: Sequence[int]) -> np.ndarray:
            rows = frame.iloc[list(places)]
            outputs = Outputs(box.predict(rows), box.score(rows) if box.has_probabilities else None)
            return self.accepted(box, outputs, owners[list(places)])

        votes, challengers = np.zeros(len(owners), int), self.training.others.challengers
        for box in challengers if len(owners) else ():
            for places, met in box.in_pieces(partial(accepts, box), range(len(owners)))[0]:
                votes[list(places)] += met
        return votes == len(challengers)

    def completed(self, rows: np.ndarray, owners: np.ndarray) -> np.ndarray:
        """Rows of actions, with whatever follows from them."""
        consequences = self.limits.consequences
        return consequences.completed(rows, self.decoder.matrix[owners]) if consequences else rows

    def inputs_of(self, form: Form) -> np.ndarray:
        """Each query as the form sees it."""
        if form not in self._inputs:
            accepted = list(self.goals)
            known = form.inputs_of(self._queries_at(accepted))
            self._inputs[form] = np.zeros((len(self.queries), known.shape[1]))
            self._inputs[form][accepted] = known
        return self._inputs[form]

    def contradicts_form(self, queries: Sequence[int]) -> bool:
        """Whether the model has said something else of these queries than its form does."""
        form, known = self.training.form(), np.array([i for i in queries if i in self.goals], int)
        rows = self.decoder.matrix[known]
        if not form or form not in self._inputs or not len(known) or form.has_unknown_levels(rows):
            return False
        outputs = form.outputs(self._inputs[form], rows, np.zeros(rows.shape, bool), known)
        said, expected = self.predictions[known], outputs.predictions
        if self.box.has_probabilities and outputs.scores is not None:
            wanted = [cast(ClassGoal, self.goals[i]).position for i in known.tolist()]
            said, expected = self.probabilities[known], outputs.scores[range(len(known)), wanted]
        return bool((np.abs(said - expected) > SAME_OUTPUT * (1 + np.abs(expected))).any())

    def charge(self, owners: np.ndarray, calls: int, seconds: float) -> None:
        """Share model calls among the queries whose rows were in them."""
        for i, rows in Counter(owners.tolist()).items():
            self.accounts[i].charge(rows, calls, seconds * rows / len(owners))

    def _stream(self, i: int) -> np.random.Generator:
        content = hashlib.sha256(self.decoder.matrix[i].tobytes()).digest()
        return np.random.default_rng([self._seed, int.from_bytes(content[:16])])

    def _queries_at(self, positions: Sequence[int]) -> pd.DataFrame:
        """The positions ascend."""
        everyone = len(positions) == len(self.queries)
        return self.queries if everyone else self.queries.iloc[list(positions)]

    def _unmet(self, targets: Sequence[Target], trusts_form: bool) -> list[int]:
        """Asks the model about the queries and sets their goals. Gives those that miss theirs."""

        def predict(positions: Sequence[int], box: BlackBox = self.box) -> np.ndarray:
            return box.predict(self._queries_at(positions))

        def score(positions: Sequence[int]) -> np.ndarray:
            return self.box.score(self._queries_at(positions))

        guesses = self._guesses(targets) if trusts_form else []
        for i, prediction in guesses or self._ask_about(predict, range(len(targets))):
            self.predictions[i] = prediction
            self.goals[i] = targets[i].resolve(self.box, self.predictions[i])
        for box in self.training.others.challengers:  # each must take the queries too
            list(self._ask_about(partial(predict, box=box), list(self.goals), box))
        with_cutoff = [i for i, goal in self.goals.items() if goal.probability is not None]
        scores = {i: its[None] for i, its in self._ask_about(score, with_cutoff)}
        for i in self.refused:
            self.goals.pop(i, None)
            self.predictions[i] = np.nan
        unmet, alike = list[int](), defaultdict(list)
        for i, goal in self.goals.items():
            alike[goal].append(i)
        for goal, its in alike.items():
            own_scores = np.vstack([scores[i] for i in its]) if its[0] in scores else None
            outcome = goal.judge(Outputs(self.predictions[its], own_scores))
            self.predictions[its] = outcome.predictions
            unmet += compress(its, ~outcome.met)
        return sorted(unmet)

    def _guesses(self, targets: Sequence[Target]) -> list[tuple[int, Any]]:
        """The form's classes for a few plain queries, which saves them a call of the model."""
        form, rows, training = self.training.form(), self.decoder.matrix, self.training
        if not form or self.box.regression or form.precision > DOUBLE_PRECISION:
            return []
        if len(rows) > FEW_QUERIES or training.others.challengers:
            return []
        is_odd = not np.isfinite(rows).all() or (rows[:, training.schema.categorical] < 0).any()
        if is_odd or any(its.has_cutoff for its in targets):
            return []
        try:
            inputs = form.inputs_of(self.queries)
        except Exception as error:  # of the user's own steps, which the model will then report
            raise_if_interrupted(error)
            return []
        if not np.isfinite(inputs).all():
            return []
        self._inputs[form], self.guessed, everyone = inputs, True, np.arange(len(rows))
        self.charge(everyone, 1, 0)
        return list(
            enumerate(form.outputs(inputs, rows, np.zeros(rows.shape, bool), everyone).predictions)
        )

    def _ask_about(
        self,
        ask: Callable[[Sequence[int]], np.ndarray],
        positions: Sequence[int],
        challenger: BlackBox | None = None,
    ) -> Iterator[tuple[int, Any]]:
        """Each query's output. One on which the model fails costs the others nothing."""
        if not positions:
            return
        self.charge(np.array(positions), 1, 0)
        answered, failed = (challenger or self.box).in_pieces(ask, positions)
        schema = self.training.schema
        for i, failure in failed:
            x = self.decoder.matrix[i]
            odd = np.flatnonzero(~np.isfinite(x) | (schema.categorical & (x < 0)))
            odd = odd[differs(self.training.rows[:, odd], x[odd]).all(axis=0)]
            names = " or ".join(str(schema.names[j]) for j in odd)
            hint = f"{names} is blank or new to the model. " * bool(len(odd))
            self.refused[i] = "A challenger fails. " * bool(challenger) + hint + str(failure)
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


def _inputs_of(batch: Batch, i: int, form: Form) -> np.ndarray:
    return batch.inputs_of(form)[i]
