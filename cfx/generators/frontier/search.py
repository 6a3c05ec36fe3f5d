"""The generator."""

from collections import abc
from dataclasses import dataclass

import numpy as np

from cfx.constraints.declared import Habits
from cfx.errors import check_counts, check_flag, check_number
from cfx.generators.base import Generator
from cfx.generators.frontier.board import Board
from cfx.generators.frontier.committee import committee_for
from cfx.generators.frontier.last_resorts import ask_the_solver, quick_answers, try_every_row
from cfx.generators.frontier.phases import Phases
from cfx.generators.frontier.screen import Screen
from cfx.generators.own_values import move_off_real_values
from cfx.problem.problem import Problem, Search
from cfx.problem.target import Outcome
from cfx.problem.training import Training

MOST_SEEDS = 256
FEW_CHANGES = 4
NO_MORE_SHORT = f"the other answers that were found need more than {FEW_CHANGES} changes"
NO_MORE_ROBUST = "no other answer that was found was robust enough"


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

    needs_rounding = False
    states_ranges = True

    def __post_init__(self) -> None:
        check_number("robustness", self.robustness, 0, 1)
        check_flag("plausible", self.plausible)
        check_flag("ask_exact", self.ask_exact)
        check_counts(self, "effort")

    @property
    def habits(self) -> Habits:
        return Habits(keeps_relations=self.plausible, sensible=self.robustness > 0)

    def prepare(self, training: Training) -> None:
        training.outputs()
        if self.plausible:
            training.outlier_model()
            training.relations(sensible=self.habits.sensible)
        if self.habits.sensible:
            training.assumptions()
        if self.robustness and len(training.classes) <= 2:
            committee_for(training, 1 if training.classes else None)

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
        for least_shown in (0, len(problem.x) // 2 + 1) if self.robustness else (None,):
            for robustness in dict.fromkeys((self.robustness, self.robustness / 2, 0.0)):
                problem.robust = robustness == self.robustness if self.robustness else None
                screen = Screen(problem, self.plausible, least_shown)
                yield from self._rounds(problem, robustness, screen, seeds)
                if len(problem.answers):
                    problem.obstacle = NO_MORE_ROBUST if robustness else ""
                    if self.robustness and problem.space.limits.assumed:
                        yield from self._prefer_short(problem, robustness, least_shown)
                    return screen
            if not screen.stopped_records:
                break
        problem.obstacle = screen.obstacle
        return screen

    def _rounds(
        self, problem: Problem, robustness: float, screen: Screen, seeds: np.ndarray
    ) -> Search:
        return Phases(Board(problem, robustness, screen), int(self.effort)).rounds(seeds)

    def _prefer_short(
        self, problem: Problem, robustness: float, least_shown: float | None
    ) -> Search:
        """Longer answers stand only if a search among the short ones finds none as robust."""
        is_short = problem.space.changed(problem.answers).sum(axis=1) <= FEW_CHANGES
        if is_short.all():
            return
        seeds, capped = problem.answers[is_short], problem.within(problem.space.capped(FEW_CHANGES))
        if len(seeds):
            problem.answer(seeds)
        yield from self._rounds(
            capped, robustness, Screen(capped, self.plausible, least_shown), seeds
        )
        if len(capped.answers):
            problem.answer(capped.answers)
            problem.obstacle = NO_MORE_SHORT
