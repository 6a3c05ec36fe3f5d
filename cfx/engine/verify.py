"""Grades rows on the user's own model. It drops what fails and repairs nothing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cfx.blackbox.box import Outputs
from cfx.clock import clock
from cfx.engine.batch import Batch
from cfx.engine.budget import Budget
from cfx.errors import ModelFailure
from cfx.problem.target import ClassGoal, judge_each
from cfx.table.columns import Columns, rows_at, stacked_rows
from cfx.table.distance import (
    first_occurrences,
    gower_terms,
    similarity_scores,
)


@dataclass(frozen=True)
class Graded:
    """Rows in the model's dtypes, the position of each one's query, and their scores."""

    rows: Columns
    owners: np.ndarray
    scores: Columns
    stated: np.ndarray  # False for a nearest miss
    actions: np.ndarray  # the rows encoded, without what merely follows from their changes
    far: np.ndarray  # the other ends of their ranges

    @classmethod
    def joined(cls, parts: list["Graded"]) -> "Graded":
        parts = [part for part in parts if len(part.owners)] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        return cls(
            stacked_rows([part.rows for part in parts]),
            np.concatenate([part.owners for part in parts]),
            stacked_rows([part.scores for part in parts]),
            *(
                np.concatenate([getattr(part, name) for part in parts])
                for name in ("stated", "actions", "far")
            ),
        )


def verify(batch: Batch, queries: list[int], budget: Budget) -> Graded:
    """Grade these queries' answers, or the nearest miss of one that has none."""
    answered, failed = batch.box.in_pieces(lambda some: _verified(batch, some, budget), queries)
    for i, failure in failed:
        if i in batch.problems:
            batch.give_up_on(i, failure)
        else:
            batch.refused[i] = str(failure)
    if batch.contradicts_form(queries):
        batch.training.refuse_a_changed_model()
    return Graded.joined([graded for _, graded in answered] or [_verified(batch, [], budget)])


def _verified(batch: Batch, queries: Sequence[int], budget: Budget) -> Graded:
    cost, nothing = 1 + batch.box.has_probabilities, np.empty((0, len(batch.training.schema)))
    parts, ends, owners, stated = [nothing], [nothing], list[int](), list[bool]()
    for i in (i for i in queries if i in batch.problems):
        problem, account = batch.problems[i], batch.accounts[i]
        distinct = first_occurrences(problem.answers)
        # The decoder cannot express these, so they are dropped before they reach it.
        kept = distinct[problem.space.allows(problem.answers[distinct])]
        problem.counts["broke_constraints"] = len(distinct) - len(kept)
        problem.counts["repeated"] = len(problem.answers) - len(distinct)
        rows = problem.answers[kept]
        far = (problem.answers if problem.ranges is None else problem.ranges)[kept]
        if not len(kept) and account.nearest_miss is not None:
            rows = far = account.nearest_miss[None]
        count = (
            len(rows)
            if budget.rows is None
            else min(len(rows), max(0, budget.rows - account.rows) // cost)
        )
        if count < len(kept):
            account.stopped_by = account.stopped_by or budget.rows_ran_out
            problem.obstacle = ""
        parts.append(rows[:count])
        ends.append(far[:count])
        owners += [i] * count
        stated += [bool(len(kept))] * count
    matrix, positions = np.concatenate(parts), np.array(owners, int)
    cells = batch.decoder.columns(batch.completed(matrix, positions), positions)
    scores = grade(batch, cells, matrix, positions, queries, budget)
    return Graded(cells, positions, scores, np.array(stated, bool), matrix, np.concatenate(ends))


def grade(
    batch: Batch,
    cells: Columns,
    matrix: np.ndarray,
    owners: np.ndarray,
    queries: Iterable[int],
    budget: Budget,
) -> Columns:
    """Scores for rows sorted by owner. Also fills in the probabilities of `queries` themselves."""
    began = clock.now()
    box = batch.box
    predictions = _predictions(batch, cells, owners)
    seconds = clock.now() - began
    outputs = Outputs(predictions, _probabilities(batch, cells, owners, queries, budget))
    batch.charge(owners, 1, seconds)
    decisions = predictions.copy()
    valid, s_y = np.zeros(len(owners), bool), np.zeros(len(owners))
    chance = np.full(len(owners), np.nan)
    judged, firsts, counts = np.unique(owners, return_index=True, return_counts=True)
    goals = [batch.goals[i] for i in judged.tolist()]
    outcomes = judge_each(goals, outputs, counts.tolist())
    for goal, outcome, start in zip(goals, outcomes, firsts.tolist(), strict=True):
        rows = slice(start, start + len(outcome.met))
        valid[rows], s_y[rows], decisions[rows] = outcome.met, outcome.s_y, outcome.predictions
        if isinstance(goal, ClassGoal) and outputs.scores is not None:
            chance[rows] = outputs.scores[rows, goal.position]
    if batch.training.others.challengers:
        valid &= batch.challengers_accept(batch.decoder.frame(cells, owners), owners)
    starts, objective = batch.decoder.matrix[owners], batch.limits.objective
    terms, wait = gower_terms(batch.training.schema, matrix, starts), batch.training.schema.wait
    s_x, s_f = similarity_scores(terms)
    return {
        "valid": valid,
        "prediction": box.labels(decisions),
        "probability": chance,
        "S_x": s_x,
        "S_y": s_y,
        "S_f": s_f,
        "F": s_x * s_y * s_f,
        "changed": (terms > 0).sum(axis=1),
        "distance": objective.distance(matrix, starts),
        "wait": np.zeros(len(matrix), int) if wait is None else matrix[:, wait].astype(int),
        "holds": _holds(batch, matrix, owners),
        "copied": batch.training.are_records(batch.completed(matrix, owners)),
        "merit": objective.merit(matrix, starts).round(14),
    }


class Misguessed(Exception):
    """The model does not say of a query what its form did, so the batch must start again."""


def _predictions(batch: Batch, cells: Columns, owners: np.ndarray) -> np.ndarray:
    """The model's own. The same call checks any guesses about the queries."""
    if not batch.guessed:
        return batch.box.predict(batch.decoder.frame(cells, owners)) if len(owners) else np.empty(0)
    try:
        predictions = batch.box.predict(
            _with_queries(batch, cells, owners, np.arange(len(batch.accounts)))
        )
    except ModelFailure:
        raise Misguessed from None
    if (predictions[len(owners) :] != batch.predictions).any():
        raise Misguessed
    batch.guessed = False
    return predictions[: len(owners)]


def _with_queries(
    batch: Batch, cells: Columns, owners: np.ndarray, queries: np.ndarray
) -> pd.DataFrame:
    both = stacked_rows([cells, rows_at(batch.decoder.queries, queries)])
    return batch.decoder.frame(both, np.append(owners, queries))


def _holds(batch: Batch, matrix: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """The share of the unseen refits that accept each row."""
    refits = batch.training.others.unseen
    if not refits or not len(owners):
        return np.full(len(owners), np.nan)
    outputs = batch.ask_others(batch.completed(matrix, owners), owners, refits)
    return np.mean(
        [batch.accepted(*its, owners) for its in zip(refits, outputs, strict=True)], axis=0
    )


def _probabilities(
    batch: Batch,
    cells: Columns,
    owners: np.ndarray,
    queries: Iterable[int],
    budget: Budget,
) -> np.ndarray | None:
    """One call for the rows and for the queries that can still afford it."""
    if not batch.box.has_probabilities:
        return None
    began = clock.now()
    counts = np.bincount(owners, minlength=len(batch.accounts))
    queries = [
        i
        for i in queries
        if i in batch.goals
        and (budget.rows is None or batch.accounts[i].rows + 2 * counts[i] < budget.rows)
    ]
    if not len(owners) and not queries:
        return None
    all_owners = np.concatenate([owners, queries]).astype(int)
    scores = batch.box.score(_with_queries(batch, cells, owners, np.array(queries, int)))
    batch.charge(all_owners, 1, clock.now() - began)
    for i, own in zip(queries, scores[len(owners) :], strict=True):
        goal = batch.goals[i]
        if isinstance(goal, ClassGoal):
            batch.probabilities[i] = own[goal.position]
    return scores[: len(owners)]
