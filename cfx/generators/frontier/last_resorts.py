"""What Frontier does before it gives up: ask the solver, and try every row if they are few."""

from collections.abc import Generator

import numpy as np

from cfx.constraints.space import Space
from cfx.generators.every_row import Values, count_rows, rows_changing, sets_of_features
from cfx.generators.frontier.screen import Screen
from cfx.generators.own_values import move_off_real_values
from cfx.generators.proofs import NO_ROW, SIDE_WORK, explain_impossibility, is_impossible, prove
from cfx.problem.problem import IMPOSSIBLE, OnTheModel, Problem
from cfx.problem.target import Outcome
from cfx.solver.asking import asked_of
from cfx.solver.solving import Effort, Findings, closest

FEW_ROWS = 20_000
NO_RELATED_ROW = "no row that keeps the data's relations meets the target (see drop_relations)"
NO_SENSIBLE_ROW = "no row that keeps cfx's assumptions meets the target"


def ask_the_solver(
    problem: Problem, screen: Screen, *, round_only: bool
) -> Generator[np.ndarray, Outcome, bool]:
    """Says whether that settles the query. With `round_only`, no row states a training value."""
    if (asked := asked_of(problem)) is None:
        return False
    yield from prove(problem, asked, work=10 * SIDE_WORK)
    problem.unproved = ""  # Frontier promises no proof
    if (stated := as_the_user_stated(problem.space)) is not problem.space:
        none_related, problem.proof, problem.merit_bound = problem.proof == IMPOSSIBLE, "", np.nan
        # Under assumptions, the engine goes on to search without them.
        if none_related and (problem.space.limits.assumed or not is_impossible(problem, stated)):
            problem.obstacle = _none_as_added(problem.space)
            return True
        if none_related:
            problem.proof, asked = IMPOSSIBLE, asked_of(problem, stated) or asked
    if problem.proof == IMPOSSIBLE:
        yield from explain_impossibility(problem, asked, round_only=round_only)
        return True
    if round_only:
        yield from move_off_real_values(problem)
    if len(rows := problem.answers):
        passed = screen.passes(rows)
        problem.answer(rows[passed])
        if not passed[0]:
            problem.proof, problem.obstacle = "", screen.obstacle
    problem.obstacle = problem.obstacle or screen.obstacle
    return bool(len(problem.answers)) or problem.out_of_time


def quick_answers(problem: Problem) -> np.ndarray:
    """What the solver finds in a model's trees with little work."""
    form = problem.training.form()
    if not form or not len(form.forest.roots) or (asked := asked_of(problem)) is None:
        return problem.answers[:0]
    return asked.as_rows(
        closest(asked, Findings.none(problem.k or 1, len(problem.x)), Effort()).changes
    )


def try_every_row(problem: Problem, screen: Screen) -> Generator[np.ndarray, Outcome, np.ndarray]:
    """Gives the rows that meet the target and pass the screen, best first.

    It tries every allowed value or, if those are too many, every round one; or else nothing.
    """
    space = problem.space
    if not _are_few(space.values, space):
        return problem.answers
    every, stated = space.every_value(FEW_ROWS), as_the_user_stated(space)
    is_whole = _are_few(every, space)
    values = every if is_whole else space.values
    sets = sets_of_features(values, space.max_changes)
    rows = np.concatenate([problem.answers, *(rows_changing(space.x, values, its) for its in sets)])
    rows = problem.best_first(rows[stated.obeys_rules(rows)])
    hits = rows[(yield rows.view(OnTheModel)).met]
    if is_whole and not len(hits):
        tried_all = list(map(len, every)) == list(map(len, stated.every_value(FEW_ROWS)))
        problem.proof, problem.obstacle = (
            (IMPOSSIBLE, NO_ROW) if tried_all else ("", _none_as_added(space))
        )
    if len(hits) and not len(hits := hits[space.obeys_rules(hits)]):
        problem.obstacle = _none_as_added(space)
    if len(hits) and not len(hits := hits[screen.passes(hits)]):
        problem.obstacle = screen.obstacle
    return hits


def _are_few(values: Values, space: Space) -> bool:
    changes = min(space.max_changes, FEW_ROWS.bit_length())  # that many alone make too many rows
    return count_rows(values, changes) <= FEW_ROWS


def as_the_user_stated(space: Space) -> Space:
    """Without the relations and assumptions that nobody asked for, on which no proof may rest."""
    limits = space.limits
    added = (limits.relations or limits.assumed) and not limits.constraints.sensible
    return space.under(limits.unassuming) if added else space


def _none_as_added(space: Space) -> str:
    assumed = space.limits.assumed
    return NO_SENSIBLE_ROW if assumed and assumed.sentences else NO_RELATED_ROW
