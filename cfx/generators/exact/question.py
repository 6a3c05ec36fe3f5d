"""States a problem as a Question: the goal as margins, the space as domains, rules as a program."""

from typing import Any

import numpy as np
from scipy.special import logit

from cfx.blackbox.forms.ensemble import LEAF
from cfx.blackbox.forms.form import Form
from cfx.blackbox.forms.nodes import LEVELS_PER_WORD, as_words
from cfx.constraints import expressions
from cfx.constraints.expressions import SPARE_CODES
from cfx.constraints.limits import Limits
from cfx.constraints.space import Space
from cfx.generators.exact import terms
from cfx.generators.exact.terms import DOMAIN, STEP, Question
from cfx.problem.problem import Problem
from cfx.problem.target import ClassGoal, Goal
from cfx.table.gaps import in_gaps
from cfx.table.grid import finest_step

STEP_DIGITS = 10  # as Space rounds a step's multiples
CODES = {
    "+": terms.ADD, "-": terms.SUBTRACT, "*": terms.MULTIPLY, "/": terms.DIVIDE,
    "<": terms.LESS, "<=": terms.AT_MOST, "==": terms.EQUAL,
}  # fmt: skip
OPPOSITES = {">": "<=", ">=": "<", "!=": "=="}
SUREST = 40  # log-odds at which a probability is 1 in double precision

Line = tuple[np.ndarray, float, bool]  # a margin's weights and offset, and whether it may be 0


def question_of(problem: Problem, form: Form, space: Space, *, strict: bool) -> Question:
    """A row within rounding of the model's line counts as an answer, unless `strict` is set."""
    weights, offsets, ties_win, softmax = _conditions(problem.goal, form)
    gains, tree_tops = problem.training.shared(
        ("gains", weights.tobytes()), lambda: _gains(form, weights)
    )
    offsets = offsets + np.where(ties_win & (not strict), form.noise, -form.noise)
    domains, pieces, levels, program, tables = _fixed_part(space.limits, form)
    domains, x, inputs = domains.copy(), space.x, problem.form_inputs()
    blank = ~np.isfinite(x)
    domains["start"], domains["blank"] = np.where(blank, space.schema.median, x), blank
    domains["low"], domains["high"] = (
        np.maximum(space.low, form.low),
        np.minimum(space.high, form.high),
    )
    domains["movable"] &= space.free
    for j in space.limits.steps:
        domains["origin"][j] = 0 if blank[j] else x[j]
    levels = levels.copy()
    for j in space.limits.one_way_levels:
        levels[j] &= as_words(
            np.isin(np.arange(levels.shape[1] * LEVELS_PER_WORD), space.choices[j])
        )
    known = np.flatnonzero(space.schema.categorical & (x >= 0))
    word, bit = np.divmod(x[known].astype(int), LEVELS_PER_WORD)
    levels[known, word] &= ~(2 << bit)
    slopes = np.zeros((len(x), len(offsets)))
    if linear := form.linear:
        scaled = form.link.scale * weights.T
        own, slopes, gains = (
            linear.own_effects(inputs[None])[0] @ scaled,
            linear.slopes @ scaled,
            gains.copy(),
        )
        gains[: len(x)], offsets = own[:-1], offsets + own[-1]
        gains[linear.moved_leaves] += slopes * domains["start"][:, None]
        tree_tops = np.full_like(tree_tops, np.inf)
    control = np.zeros(3, np.int64)
    return Question(
        inputs, domains, pieces, levels, gains, tree_tops, offsets, slopes, softmax,
        space.max_changes, program, tables, space.facts, control,
    )  # fmt: skip


def can_state(goal: Goal, form: Form) -> bool:
    """False for the goals on three or more classes that no set of margins expresses."""
    if not isinstance(goal, ClassGoal) or form.values.shape[1] <= 2:
        return True
    if goal.sign < 0:
        return form.link.name != "softmax" and not goal.needs_decision
    return form.link.name != "softmax" or not goal.needs_decision or (goal.probability or 0) > 0.5


def _conditions(goal: Goal, form: Form) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """Margins as weights · raw scores + offsets, whether each may be 0, and `Question.softmax`."""
    link, softmax = form.link, False
    if not isinstance(goal, ClassGoal):
        ends = ((1.0, link.inverse(goal.low)), (-1.0, link.inverse(goal.high)))
        lines = [
            (np.array([sign]), max(-sign * end, -1e300), True)
            for sign, end in ends
            if -sign * end < np.inf
        ]
    elif goal.probability is None:
        lines = _decision_lines(form, goal.position)
    else:
        softmax = link.name == "softmax" and form.values.shape[1] > 2
        lines = _cutoff_lines(form, goal.position, goal.probability, goal.sign, ties_win=True)
        if goal.needs_decision and not softmax:  # there, a probability over a half decides too
            lines += _decision_lines(form, goal.position if goal.sign > 0 else 1 - goal.position)
    weights, offsets, ties_win = map(np.array, zip(*lines, strict=True))
    return weights, offsets + weights @ link.offsets, ties_win, softmax


def _decision_lines(form: Form, side: int) -> list[Line]:
    """That the model itself decides for this class."""
    link, unit = form.link, np.eye(form.values.shape[1])
    if link.cutoff:
        named, least = link.cutoff
        return _cutoff_lines(form, named, least, 1 if named == side else -1, ties_win=named == side)
    if len(unit) > 1:
        return [(unit[side] - unit[r], 0.0, side < r) for r in range(len(unit)) if r != side]
    sign = 2 * side - 1
    return [(unit[0] * sign, -sign * link.inverse(0.5 * link.has_probabilities), not side)]


def _cutoff_lines(
    form: Form, named: int, cutoff: float, sign: int, *, ties_win: bool
) -> list[Line]:
    """That the score of a class is above a cut-off or, with a sign of -1, below it."""
    link, unit = form.link, np.eye(form.values.shape[1])
    if link.name == "softmax":
        line = np.clip(logit(cutoff), -SUREST, SUREST)
        rivals = (r for r in range(len(unit)) if r != named)
        return [(sign * (unit[named] - unit[r]), -sign * line, ties_win) for r in rivals]
    if len(unit) > 1:
        return [(sign * unit[named], -sign * cutoff, ties_win)]
    # There is one score, which is the second class's.
    line = link.inverse(cutoff if named else link.has_probabilities - cutoff)
    sign *= 2 * named - 1
    return [(unit[0] * sign, -sign * np.clip(line, -SUREST, SUREST), ties_win)]


def _gains(form: Form, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    gains, forest = form.link.scale * form.values @ weights.T, form.forest
    if form.linear:
        return gains, np.zeros((len(forest.roots), len(weights)))
    first_leaves = np.concatenate([[0], np.cumsum(forest.nodes["left"] == LEAF)])[forest.roots]
    return gains, np.maximum.reduceat(gains, first_leaves)


def _fixed_part(limits: Limits, form: Form) -> tuple[np.ndarray, ...]:
    """What all queries under the same constraints share."""
    if form not in limits.solver_terms:
        limits.solver_terms[form] = (*_domains(limits, form), *_program(limits))
    return limits.solver_terms[form]


def _domains(limits: Limits, form: Form) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    schema, pieces = limits.schema, list[Any]()
    domains = np.zeros(len(schema), DOMAIN)
    domains["span"], domains["weight"], domains["single"] = (
        schema.span,
        limits.weights,
        schema.single_precision,
    )
    domains["categorical"] = schema.categorical
    domains["movable"] = form.matters | np.isin(
        np.arange(len(schema)), [j for rule in limits.rules for j in rule.features]
    )
    levels = np.zeros((len(schema), max(1, *(len(f.levels) for f in schema.features))), bool)
    for j, feature in enumerate(schema.features):
        domain, listed = domains[j], limits.choices.get(j)
        if feature.levels:
            levels[j, slice(len(feature.levels)) if listed is None else listed.astype(int)] = True
            domain["end_piece"] = -(-len(feature.levels) // LEVELS_PER_WORD)  # of its words
            continue
        gaps = limits.gaps.get(j, np.empty((0, 2)))
        if form.linear and j in form.linear.tabulated:
            known = form.linear.tabulated[j]
            known = known[~in_gaps(known, gaps)] if len(gaps) else known
            listed = known if listed is None else np.intersect1d(known, listed)
        step = limits.steps.get(j, finest_step(feature) if listed is None else 0)
        its = (
            np.column_stack([listed, listed])
            if listed is not None
            else np.reshape([-np.inf, *gaps.flat, np.inf], (-1, 2))
        )
        domain["first_piece"], domain["end_piece"] = len(pieces), len(pieces) + len(its)
        digits = (
            STEP_DIGITS - int(np.log10(step)) if j in limits.steps else round(-np.log10(step or 1))
        )
        domain["step"], domain["scale"] = step, 10.0**digits
        pieces += its.tolist()
    return domains, np.array(pieces, float).reshape(-1, 2), as_words(levels)


def _program(limits: Limits) -> tuple[np.ndarray, np.ndarray]:
    steps, tables = list[tuple[int, int, float]](), list[tuple[float, ...]]([(0.0,)])

    def emit(node: expressions.Node) -> None:
        if isinstance(node, expressions.Level):
            # The query's own level is placed past the features, where nothing moves.
            place = (
                node.code.place + len(limits.schema)
                if isinstance(node.code, expressions.Fact)
                else node.code.feature
            )
            steps.append((terms.LEVEL, place, len(tables)))
            tables.append(node.table)
            return
        for number, child in enumerate(node.children):
            emit(child)
            if number and isinstance(node, expressions.Junction):
                steps.append((terms.AND if node.every else terms.OR, 0, 0))
        match node:
            case expressions.Number(number=value):
                steps.append((terms.NUMBER, 0, value))
            case expressions.Cell(feature=place):
                steps.append((terms.CELL, place, 0))
            case expressions.Fact(place=place):
                steps.append((terms.FACT, place, 0))
            case expressions.Not():
                steps.append((terms.NOT, 0, 0))
            case expressions.Arithmetic(sign=sign) | expressions.Comparison(sign=sign):
                steps.append((CODES[OPPOSITES.get(sign, sign)], 0, 0))
                steps.extend([(terms.NOT, 0, 0)] * (sign in OPPOSITES))

    for rule in limits.rules:
        excused = rule.excuse is not None and (expressions.Fact(rule.excuse), rule.tree)
        emit(expressions.Junction(False, excused) if excused else rule.tree)
        steps.append((terms.END, 0, 0))
    # Negative codes count from a table's end, so the padding goes in its middle.
    width = max(map(len, tables))
    padded = [
        [*table[:-SPARE_CODES], *[np.nan] * (width - len(table)), *table[-SPARE_CODES:]]
        for table in tables
    ]
    return np.array(steps, STEP), np.array(padded)
