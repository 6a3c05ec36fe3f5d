"""Turns a form, a goal and a query's space into a Question, and says what that leaves out."""

from typing import Any, NamedTuple

import numpy as np

from cfx.blackbox.forms.boxes import ALL_WORDS, LEVELS_PER_WORD, STAY
from cfx.blackbox.forms.form import Form
from cfx.blackbox.forms.part import NoPart
from cfx.compiling import compiled
from cfx.constraints.allowed import Allowed, may_take
from cfx.constraints.space import Space
from cfx.problem.problem import Problem
from cfx.problem.target import Goal
from cfx.solver.margins import all_of, can_state, doubt_of, margins_of
from cfx.solver.question import CONTROL, Question, Rules
from cfx.solver.rules import follow_formulas
from cfx.solver.sides import box_of, next_change, open_sides
from cfx.table.distance import term_of


class Asked(NamedTuple):
    """A question, with what it was made from."""

    question: Question
    form: Form
    goal: Goal
    space: Space
    doubt: float  # a row whose margins are below this is a close call
    unread: np.ndarray  # the features with allowed values of which the form knows nothing

    def knows(self, row: np.ndarray) -> bool:
        """Whether the form holds for this row."""
        whole = self.space.completed(row[None])
        return self.form.covers(whole, self.space.changed(whole))

    def knows_ranges_of(self, rows: np.ndarray) -> bool:
        """Whether it holds for every allowed value of the features that these rows change."""
        moved = self.space.changed(rows).any(axis=0) | self.question.allowed.domains["follows"]
        on_grain = not self.form.grains.any() or all(map(self.knows, rows))
        return on_grain and not self.unread[moved].any()

    def as_changes(self, rows: np.ndarray) -> np.ndarray:
        return np.where(self.space.changed(rows), rows, np.nan)

    def as_rows(self, changes: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(changes), self.space.x, changes)


def asked_of(problem: Problem, space: Space | None = None, *, strict: bool = False) -> Asked | None:
    """None for an unread model, a goal that margins cannot state, fitted effects, or a level of
    unknown effect. `space` stands in for the problem's own."""
    training, goal, space = problem.training, problem.goal, space or problem.space
    form, limits = training.joint_form(), space.limits
    if form is None or limits.has_fitted_effects or form.has_unknown_levels(space.x[None]):
        return None
    models: list[tuple[Goal, Any]] = [(goal, training.form())]
    models += [(goal.on(box), training.form(box)) for box in training.others.challengers]
    if not all(can_state(*its) for its in models):
        return None
    domains, effects = space.allowed.domains.copy(), limits.formula_effects
    domains["free"] &= form.matters | limits.in_rules
    levels = np.zeros((len(domains), space.schema.most_levels // LEVELS_PER_WORD + 1), np.int64)
    allowed = Allowed(domains, space.allowed.pieces)
    rules = Rules(limits.program, limits.formulas, effects, space.facts)
    if len(effects):
        domains["follows"][effects] = True
        domains["weight"][effects] = domains["fee"][effects] = 0
        domains["low"][effects], domains["high"][effects] = limits.formula_bounds
    unread, sizes = _narrow(allowed, rules, levels, form.low, form.high)
    for j in np.flatnonzero(form.grains).tolist():
        unread[j] |= _off_grain(form, allowed, j)
    margins, doubt = [], 0.0
    for its_goal, its in models:
        noise = its.precision * (its.size + its.growth @ sizes + (its.link.name != "identity"))
        margins.append(margins_of(its_goal, its, noise, strict=strict))
        doubt = max(doubt, doubt_of(its, noise))
    question = Question(
        form.forest,
        form.part or NoPart(),
        problem.form_inputs(form),
        all_of(margins, form),
        allowed,
        levels,
        rules,
        int(space.max_changes),
        form.most_branches,
        np.zeros(1, CONTROL),
    )
    return Asked(question, form, goal, space, doubt, unread)


def _off_grain(form: Form, allowed: Allowed, j: int) -> bool:
    """Whether a tabulated feature may take values between those of its table."""
    domain = allowed.domains[j]
    if domain.follows:
        return bool(domain.scale * form.grains[j] > 1.5)  # its results have more places than that
    listed = allowed.pieces[domain.first_piece : domain.end_piece, 0]
    values = np.array([domain.anchor, domain.grain]) if domain.grain else listed
    return bool(domain.free) and not form.on_grain(j, values)


@compiled
def _narrow(
    allowed: Allowed, rules: Rules, levels: np.ndarray, low: np.ndarray, high: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Ends each domain at allowed values from low to high, and fills in its levels and least term.

    Returns which features could have gone further, and the size of each one's largest value.
    """
    domains = allowed.domains
    unread, sizes = np.zeros(len(domains), np.bool_), np.zeros(len(domains))
    for j, domain in enumerate(domains):
        least = np.inf
        for level in range(int(domain.high) + 1 if domain.categorical else 0):
            if level != domain.start and may_take(allowed, j, level):
                levels[j, level // LEVELS_PER_WORD] |= 2 << level % LEVELS_PER_WORD
                least = term_of(domain, 1.0)
        if domain.free and not domain.categorical:
            first, last = next_change(allowed, j, -np.inf, 1), next_change(allowed, j, np.inf, -1)
            unread[j] = first <= last and (first < low[j] or last > high[j])
            domain.low = next_change(allowed, j, low[j], 1)
            domain.high = next_change(allowed, j, high[j], -1)
            above = next_change(allowed, j, domain.origin, 1)
            below = next_change(allowed, j, domain.origin, -1)
            if domain.low <= domain.high:
                least = term_of(domain, min(above - domain.origin, domain.origin - below))
        domain.free, domain.least = least < np.inf, least if least < np.inf else 0.0
    box = box_of(np.ones(len(domains), np.bool_), domains, levels)
    box.words[:] = ALL_WORDS
    open_sides(domains, box, True)
    follow_formulas(rules, domains, box, np.empty((len(rules.formulas.steps), 2)))
    for j, side in enumerate(box.sides):
        moves = side.mask != STAY and not domains[j].categorical
        unread[j] |= moves and (side.low < low[j] or side.high > high[j])
        sizes[j] = max(abs(domains[j].origin), max(-side.low, side.high) if moves else 0.0)
    return unread, sizes
