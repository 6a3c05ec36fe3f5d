"""From the solver's findings to a problem's answers, its proof and its reason."""

from collections.abc import Generator

import numpy as np

from cfx.constraints.space import Space
from cfx.generators.base import best_of_each_set
from cfx.generators.own_values import on_round_values
from cfx.problem.problem import CLOSEST, IMPOSSIBLE, OnTheModel, Problem, Search
from cfx.problem.target import ClassGoal, Outcome
from cfx.solver import solving
from cfx.solver.asking import Asked, asked_of
from cfx.solver.listing import least_margins
from cfx.solver.omitting import spare_of
from cfx.solver.solving import Effort, Findings
from cfx.table.labels import spoken

ALL_WORK = 2**62
SIDE_WORK = 60_000_000  # for each thing that is said beside the answer, such as the nearest miss
ANSWERS_WITHOUT_K = 50
SPARE_FOR_FUNCTIONS = 4  # times as many sets are searched, since a function may reject some
SAME_WITHIN = 1e-12  # of merit
# In single precision, a network's rounding blurs its line by about this much merit,
# or by this share of the sum of terms.
BLURRED_WITHIN, BLURRED_SHARE = 2e-5, 1e-3
NO_ROW = "no row within the constraints meets the target"


def prove(
    problem: Problem, asked: Asked, guesses: Search | None = None, work: int = ALL_WORK
) -> Search:
    """`guesses` is a search that leaves rough answers in the problem. It runs if need be."""
    findings = yield from _findings(problem, asked, guesses, work)
    rows = asked.as_rows(findings.changes)
    _state(problem, rows)
    unsure = (least_margins(asked, rows) < asked.doubt) | asked.unread.any()
    if unsure.any() and not (met := (yield rows[unsure].view(OnTheModel)).met).all():
        rows = np.concatenate([rows[~unsure], rows[unsure][met]])
        # Where the form is not known, not even strict margins vouch for a row.
        if not asked.unread.any() and (strict := asked_of(problem, strict=True)):
            sure = yield from _findings(problem, strict, None, work)
            rows = np.concatenate([rows, strict.as_rows(sure.changes)])
        _state(problem, best_of_each_set(problem, rows))
        problem.obstacle = problem.unproved = (
            "the closest rows lie within rounding of the model's line"
        )
    elif len(problem.answers) < len(rows[: problem.k]):
        problem.obstacle = problem.unproved = "a rule given as a function rejected the closest rows"
    elif findings.finished:
        problem.obstacle = "no other set of features gives an answer" if len(rows) else NO_ROW
    _claim(problem, asked, findings)


def _findings(
    problem: Problem, asked: Asked, guesses: Search | None, work: int
) -> Generator[np.ndarray, Outcome, Findings]:
    spare = SPARE_FOR_FUNCTIONS if problem.space.limits.functions else 1
    nothing = Findings.none((problem.k or ANSWERS_WITHOUT_K) * spare, len(problem.x))
    findings = solving.closest(asked, nothing, Effort())
    if findings.finished:
        return findings
    if guesses is not None:
        yield from guesses
        findings = solving.with_answers(asked, findings, problem.answers)
    if not len(findings.changes):  # to rule out every set of features in turn would take far longer
        row, finished = solving.any_answer(
            asked, Effort(min(work, 10 * SIDE_WORK), problem.seconds_left)
        )
        if row is not None:
            findings = solving.with_answers(asked, findings, row[None])
        elif finished:
            return findings._replace(finished=True, out_of_memory=False)
    return solving.closest(asked, findings, Effort(work, problem.seconds_left))


def _state(problem: Problem, rows: np.ndarray) -> None:
    problem.answer(
        rows[problem.space.obeys_rules(rows)] if problem.space.limits.functions else rows
    )
    problem.obstacle = problem.proof = ""


def _claim(problem: Problem, asked: Asked, findings: Findings) -> None:
    """The findings are lenient, so no true answer is closer than theirs."""
    problem.out_of_time = not findings.finished and problem.seconds_left() <= 0
    if asked.unread.any():
        name = problem.space.schema.names[asked.unread.argmax()]
        problem.unproved = f"the model could not be read for every allowed value of {name}"
        problem.obstacle = problem.unproved
    elif findings.finished and not len(findings.changes):
        problem.proof = IMPOSSIBLE
    else:
        bound = max(findings.ceiling, findings.best.merits[0])
        problem.merit_bound = bound + (1 - bound) * spare_of(asked)
        within = SAME_WITHIN * max(1, 1 - bound)
        if asked.form.is_blurred and findings.finished:
            relative = problem.space.limits.objective.ignores_count
            within = BLURRED_SHARE * (1 - bound) if relative else BLURRED_WITHIN
        if (problem.merit(problem.answers[:1]) >= bound - within).any():
            problem.proof = CLOSEST
    if findings.out_of_memory:
        problem.obstacle = "the exact search would need too much memory to go on"


def is_impossible(problem: Problem, space: Space, work: int = SIDE_WORK) -> bool:
    """Whether a short search shows it, for the same query in another space."""
    asked = asked_of(problem, space)
    if asked is None or asked.unread.any():
        return False
    row, finished = solving.any_answer(asked, Effort(work, problem.seconds_left))
    return finished and row is None


def explain_impossibility(problem: Problem, asked: Asked, *, round_only: bool) -> Search:
    """Adds to the reason which constraint stands in the way, and how near the model can get."""
    for words, limits in problem.space.limits.loosened:
        loosened = asked_of(problem, problem.space.under(limits), strict=True)
        row = loosened and solving.any_answer(loosened, Effort()).row
        if (
            loosened
            and row is not None
            and loosened.knows(row)
            and loosened.space.obeys_rules(row[None])[0]
        ):
            problem.obstacle += f"; one would without the constraint «{words}»"
            break
    row, finished = solving.nearest_miss(asked, Effort(SIDE_WORK, problem.seconds_left))
    if row is None:
        return
    if problem.training.others.challengers:
        problem.obstacle += " for the model and its challengers together" * (
            problem.obstacle == NO_ROW
        )
    else:
        is_sure = finished and not problem.space.limits.functions and _margins_rank_outputs(asked)
        can = "can get" if is_sure else "was seen to get"
        problem.obstacle += f"; the nearest that the model {can} is {_output_at(asked, row)}"
    if problem.space.changed(row).any():  # the engine keeps it as the nearest miss
        yield (on_round_values(problem, row) if round_only else row)[None]


def _margins_rank_outputs(asked: Asked) -> bool:
    """Whether the row that misses its margins by least also has the nearest output."""
    margins, link = asked.question.margins, asked.form.link
    return (
        len(margins.offsets) == 1
        or margins.groups["softmax"][0]
        or bool(link.curves)
        or (link.name == "identity" and not link.classifies)
    )


def _output_at(asked: Asked, row: np.ndarray) -> str:
    rows, inputs = asked.space.completed(row[None]), asked.question.inputs[None]
    outputs = asked.form.outputs(inputs, rows, asked.space.changed(rows), np.zeros(1, int))
    if not isinstance(asked.goal, ClassGoal) or outputs.scores is None:
        return spoken(outputs.predictions[0], 6)
    score = outputs.scores[0, asked.goal.position]
    return f"{100 * score:.3g}%" if asked.form.link.has_probabilities else f"a score of {score:.3g}"
