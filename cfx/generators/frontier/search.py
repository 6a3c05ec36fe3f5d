"""The generator."""

from collections import abc
from dataclasses import dataclass, fields
from functools import partial

import numpy as np

from cfx.constraints.declared import Constraints, Habits
from cfx.errors import check_counts, check_flag, check_number
from cfx.generators.base import Generator
from cfx.generators.frontier.board import Board
from cfx.generators.frontier.committee import committee_for
from cfx.generators.frontier.holding import rehearsed_deviations
from cfx.generators.frontier.last_resorts import ask_the_solver, quick_answers, try_every_row
from cfx.generators.frontier.opinions import Standard
from cfx.generators.frontier.phases import Phases
from cfx.generators.frontier.screen import Screen
from cfx.generators.own_values import move_off_real_values
from cfx.generators.proofs import is_impossible
from cfx.problem.problem import Problem, Search
from cfx.problem.target import Goal, Outcome
from cfx.problem.training import Training
from cfx.solver.solving import QUICK_WORK

MOST_SEEDS = 256
FEW_CHANGES = 4
LEAST_HOLDS, MOST_HOLDS = 0.5, 0.99  # so few refits cannot vouch for more
NO_MORE_SHORT = f"the other answers that were found need more than {FEW_CHANGES} changes"
NO_MORE_ROBUST = "no other answer that was found was as robust"


@dataclass(frozen=True, kw_only=True)
class Frontier(Generator):
    """Few, small changes that are plausible, and that hold when things shift a little.

    The k answers change different sets of features, and none holds a needless change.

    Parameters
    ----------
    robustness
        From 0, the closest plausible answers, to 1. Above 0, an answer must clear the model's line
        by a margin, convince a committee of simpler models, and hold if the person does half as
        much again. Where no such answer is found, weaker ones are given and marked.
        Above 0 it also keeps cfx's assumptions, unless the constraints say `sensible=False`.
    holds
        The share of refits of the model that answers are to survive, such as 0.95. The refits
        then take the place of the margin and the committee, and `scores.holds` gives each figure.
    plausible
        Only rows that are not outliers, and that keep the relations of the training rows.
    effort
        Multiplies the rows tried in each round, and adds rounds.
    ask_exact
        On a readable model, let the exact search answer before giving up. At robustness 0 it also
        proposes the first rows for trees, under a distance that does not count changes.

    Examples
    --------
    >>> cfx.Explainer(model, X, y, Frontier(robustness=0)).explain(rows, "good", k=3)
    """

    robustness: float = 0.5
    plausible: bool = True
    effort: int = 1
    ask_exact: bool = True
    holds: float | None = None

    needs_rounding = False
    states_ranges = True

    def __post_init__(self) -> None:
        check_number("robustness", self.robustness, 0, 1)
        check_flag("plausible", self.plausible)
        check_flag("ask_exact", self.ask_exact)
        check_counts(self, "effort")
        if self.holds is not None:
            check_number("holds", self.holds, LEAST_HOLDS, MOST_HOLDS)

    @property
    def habits(self) -> Habits:
        return Habits(keeps_relations=self.plausible, sensible=self.robustness > 0)

    @property
    def leaves_margin(self) -> bool:
        return bool(self.robustness or self.holds)

    @property
    def needs_refits(self) -> bool:
        return self.holds is not None

    def prepare(self, training: Training) -> None:
        training.outputs()
        if self.plausible:
            training.outlier_model()
            training.relations(sensible=self.habits.sensible)
        if self.habits.sensible:
            training.assumptions()
        if self.holds and len(training.classes) <= 2:
            for goal in training.usual_goals():
                self._deviations(training, goal, Constraints().structure)
        elif self.robustness and len(training.classes) <= 2:
            committee_for(training, 1 if training.classes else None)

    def _deviations(self, training: Training, goal: Goal, structure: Constraints) -> float:
        assert self.holds is not None
        known, key = training.others.deviations, repr((self, goal.heading, structure.describe()))
        if key not in known:
            settings = {its.name: getattr(self, its.name) for its in fields(Frontier)}
            rehearse = partial(
                rehearsed_deviations, training, goal, structure, self.holds,
                lambda z: _Rehearsing(**settings | {"ask_exact": False}, deviations=z),
            )  # fmt: skip
            known[key] = training.shared(("deviations", key), rehearse)
        return known[key]

    def _standards(self, problem: Problem) -> list[Standard]:
        """What was asked for, and then less and less."""
        robustness = self.robustness
        if not self.holds:
            return list(dict.fromkeys(map(Standard, (robustness, robustness / 2, 0.0))))
        z = self._deviations(
            problem.training, problem.goal, problem.space.limits.constraints.structure
        )
        return [*dict.fromkeys(Standard(robustness, its) for its in (z, z / 2, 0.0)), Standard(0.0)]

    def search(self, problem: Problem) -> Search:
        return self.search_to_the_end(problem, round_only=self.robustness > 0)

    def search_to_the_end(self, problem: Problem, *, round_only: bool) -> Search:
        """With `round_only`, no answer or nearest miss of the solver's states a training value."""
        seeds = problem.answers[:0]
        if self.ask_exact and not round_only and problem.space.limits.objective.ignores_count:
            seeds = quick_answers(problem)  # trees have no slopes to descend
        screen = yield from self._search_from(problem, seeds)
        if len(seeds):
            yield from move_off_real_values(problem)
        if len(problem.answers):
            return
        if self.ask_exact and (yield from ask_the_solver(problem, screen, round_only=round_only)):
            return
        if len(hits := (yield from try_every_row(problem, screen))):
            yield from self._search_from(problem, hits[:MOST_SEEDS])
            if round_only:
                yield from move_off_real_values(problem)

    def _search_from(
        self, problem: Problem, seeds: np.ndarray
    ) -> abc.Generator[np.ndarray, Outcome, Screen]:
        """At less and less robustness, until there is an answer. Gives the last try's screen.

        Advice is no training row's record, unless the query has nothing else and most of the
        values are its own. To refuse that one would deny a way out, and show the row no less.
        """
        standards = self._standards(problem)
        for least_shown in (0, len(problem.x) // 2 + 1) if self.robustness else (None,):
            for standard in standards:
                problem.robust = standard is standards[0] if standards[0] != Standard(0.0) else None
                screen = Screen(problem, self.plausible, least_shown)
                yield from self._rounds(problem, standard, screen, seeds)
                if len(problem.answers):
                    problem.obstacle = NO_MORE_ROBUST if standard != Standard(0.0) else ""
                    if self.robustness and problem.space.limits.assumed:
                        yield from self._prefer_short(problem, standard, least_shown)
                    return screen
                if screen.is_futile:
                    return screen
            if not screen.stopped_records:
                break
        problem.obstacle = screen.obstacle
        return screen

    def _rounds(
        self, problem: Problem, standard: Standard, screen: Screen, seeds: np.ndarray
    ) -> Search:
        def is_futile() -> bool:
            screen.is_futile = self.ask_exact and is_impossible(problem, problem.space, QUICK_WORK)
            return screen.is_futile

        return Phases(Board(problem, standard, screen), int(self.effort), is_futile).rounds(seeds)

    def _prefer_short(
        self, problem: Problem, standard: Standard, least_shown: float | None
    ) -> Search:
        """Longer answers stand only if a search among the short ones finds none as robust."""
        is_short = problem.space.changed(problem.answers).sum(axis=1) <= FEW_CHANGES
        if is_short.all():
            return
        seeds, capped = problem.answers[is_short], problem.within(problem.space.capped(FEW_CHANGES))
        if len(seeds):
            problem.answer(seeds)
        yield from self._rounds(
            capped, standard, Screen(capped, self.plausible, least_shown), seeds
        )
        if len(capped.answers):
            problem.answer(capped.answers)
            problem.obstacle = NO_MORE_SHORT


@dataclass(frozen=True, kw_only=True)
class _Rehearsing(Frontier):
    """Gives only answers that clear the line by these deviations."""

    deviations: float

    def _standards(self, problem: Problem) -> list[Standard]:
        return [Standard(self.robustness, self.deviations)]
