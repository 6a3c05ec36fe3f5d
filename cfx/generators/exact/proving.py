"""From the solver's findings to a problem's answer, its proof and its reason."""

import numpy as np

from cfx.generators.exact.question import can_state
from cfx.generators.exact.solver import ALL_WORK, QUICK_WORK, SIDE_WORK, Solver
from cfx.generators.own_values import move_off_real_values, on_round_values
from cfx.problem.problem import Problem, Search
from cfx.problem.target import ClassGoal
from cfx.table.labels import spoken

ANSWERS_WITHOUT_K = 50
SPARE_FOR_FUNCTIONS = 4  # times as many sets are searched, since a function may reject some
CLOSEST, IMPOSSIBLE = "closest", "impossible"


def solver_for(problem: Problem, *, strict: bool = False) -> Solver | None:
    form = problem.training.form()
    if form is None or not form.knows(problem.form_inputs()) or not can_state(problem.goal, form):
        return None
    count = (problem.k or ANSWERS_WITHOUT_K) * (
        SPARE_FOR_FUNCTIONS if problem.space.limits.functions else 1
    )
    return Solver(problem, form, count, strict=strict)


def prove(
    problem: Problem,
    solver: Solver,
    first_guesses: Search | None = None,
    work: int = ALL_WORK,
    round_miss: bool = False,
) -> Search:
    """`first_guesses` is a search that leaves rough answers in the problem. It runs if need be."""
    if not solver.improve(QUICK_WORK):
        if first_guesses is not None:
            yield from first_guesses
            solver.offer(problem.answers)
        if not len(solver.rows):  # to rule out every set of features in turn would take far longer
            row, solver.finished = solver.any_answer(min(work, 10 * SIDE_WORK))
            solver.finished &= row is None
            solver.offer(np.empty((0, len(problem.x))) if row is None else row[None])
        if not solver.finished:
            solver.improve(work)
    rows = solver.rows
    close_calls = [
        row for row in rows if not solver.strict and solver.margin(row) < 2 * solver.form.noise
    ]
    problem.on_the_model = bool(close_calls)
    refuted = bool(close_calls) and not (yield np.array(close_calls)).met.all()
    problem.on_the_model = False
    if refuted:
        stricter = solver_for(problem, strict=True)
        assert stricter is not None
        yield from prove(problem, stricter, None, work, round_miss)
        return
    state(problem, solver)
    if not len(rows) and solver.finished:
        yield from _explain_impossibility(problem, solver, round_miss)


def state(problem: Problem, solver: Solver) -> None:
    rows = solver.rows
    kept = (
        problem.space.obeys_rules(rows)
        if problem.space.limits.functions
        else np.ones(len(rows), bool)
    )
    problem.answer(rows[kept])
    problem.obstacle = ""
    if not solver.covers_the_space:
        problem.obstacle = "the constraints reach past the values that the model was read for"
    elif len(rows):
        problem.merit_bound = max(solver.ceiling, solver.merits[0])
        problem.proof = CLOSEST if solver.best_is_proved and kept[0] else ""
        if not kept.all():
            problem.obstacle = "a rule given as a function rejected the closest rows"
        elif solver.finished:
            problem.obstacle = "no other set of features gives an answer"
    elif solver.finished:
        problem.proof = IMPOSSIBLE
    else:
        problem.merit_bound = solver.ceiling
    if solver.out_of_memory:
        problem.obstacle = "the exact search would need too much memory to go on"
    problem.out_of_time = not solver.finished and problem.seconds_left() <= 0


def _explain_impossibility(problem: Problem, solver: Solver, round_miss: bool) -> Search:
    if problem.proof != IMPOSSIBLE:
        return
    problem.obstacle = "no row within the constraints meets the target"
    for words, limits in problem.space.limits.loosened:
        space = problem.space.under(limits)
        row, _ = solver.any_answer(QUICK_WORK, space)
        if row is not None and space.obeys_rules(row[None])[0]:
            problem.obstacle += f"; one would without the constraint «{words}»"
            break
    row, complete = solver.nearest_miss(SIDE_WORK)
    if row is None and not complete:
        return
    nearest = problem.x if row is None else row
    outputs = solver.form.outputs(
        problem.form_inputs()[None],
        nearest[None],
        problem.space.changed(nearest[None]),
        np.zeros(1, int),
    )
    reached = spoken(outputs.predictions[0], 6)
    if isinstance(problem.goal, ClassGoal) and outputs.scores is not None:
        score = outputs.scores[0, problem.goal.position]
        reached = (
            f"{100 * score:.3g}%"
            if solver.form.link.has_probabilities
            else f"a score of {score:.3g}"
        )
    problem.obstacle += (
        f"; the nearest that the model {'can get' if complete else 'was seen to get'} is {reached}"
    )
    if row is not None:
        # The engine keeps it as the nearest miss.
        yield (on_round_values(problem, row) if round_miss else row)[None]


def last_resort(problem: Problem, *, round_only: bool) -> Search:
    """For a heuristic that found nothing. With `round_only`, no row states a training value."""
    solver = solver_for(problem)
    if solver is None:
        return
    before = problem.obstacle
    yield from prove(problem, solver, work=10 * SIDE_WORK, round_miss=round_only)
    if round_only:
        yield from move_off_real_values(problem)
    if problem.space.limits.relations:  # which are no constraints of the user's
        problem.merit_bound, impossible, problem.proof = np.nan, problem.proof == IMPOSSIBLE, ""
        row, complete = (
            solver.any_answer(
                SIDE_WORK, problem.space.under(problem.space.limits.without_relations)
            )
            if impossible
            else (None, False)
        )
        if complete and row is None:
            problem.proof = IMPOSSIBLE
        elif impossible:
            problem.obstacle = (
                "no row that keeps the data's relations meets the target (see drop_relations)"
            )
    problem.obstacle = problem.obstacle or before
