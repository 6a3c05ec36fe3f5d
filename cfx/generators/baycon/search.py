"""Algorithm 1 of the thesis."""

from dataclasses import dataclass

import numpy as np

from cfx.errors import check_choice, check_counts, check_flag, check_number
from cfx.generators.base import Generator, Seen, growing_slices, pick_varied
from cfx.generators.baycon.sampling import Sampler
from cfx.generators.baycon.surrogates import (
    Belief,
    expected_improvement,
    forest_belief,
    process_belief,
)
from cfx.problem.problem import Problem, Search
from cfx.problem.target import Outcome
from cfx.problem.training import Training


@dataclass(frozen=True, kw_only=True)
class BayCon(Generator):
    """Every setting is described in conf/generator/baycon.yaml."""

    surrogate: str = "rf"
    neighbourhoods: bool = True
    bayesian: bool = True
    last_pass: bool = True
    outlier_filter: bool = True
    first_sample: int = 50
    neighbour_sample: int = 800
    random_sample: int = 400
    scored_per_round: int = 20
    centres: int = 20
    max_rounds: int = 100
    patience: int | None = 10
    near_best: float = 0.9
    bins: int = 100
    spread: float = 0.25
    decay: float = 0.5
    xi: float = 0.01
    surrogate_rows: int = 256
    trees: int = 16
    tree_features: float = 0.33
    gp_noise: float = 0.05

    needs_rounding = False

    def __post_init__(self) -> None:
        check_choice("surrogate", self.surrogate, ("rf", "gp"))
        for name in ("neighbourhoods", "bayesian", "last_pass", "outlier_filter"):
            check_flag(name, getattr(self, name))
        check_counts(self, "first_sample", "neighbour_sample", "random_sample", "scored_per_round")
        check_counts(self, "centres", "max_rounds", "bins", "surrogate_rows", "trees")
        if self.patience is not None:
            check_counts(self, "patience")
        for name in ("spread", "decay", "tree_features", "gp_noise"):
            check_number(name, getattr(self, name), 0, 1, above=True)
        for name in ("near_best", "xi"):
            check_number(name, getattr(self, name), 0, 1)

    def prepare(self, training: Training) -> None:
        if self.outlier_filter:
            training.outlier_model()

    def search(self, problem: Problem) -> Search:
        known = _Known(problem)
        try:
            yield from self._optimise(problem, known)
        finally:
            self._state_answer(problem, known.rows[known.met])

    def _optimise(self, problem: Problem, known: "_Known") -> Search:
        sampler = Sampler(problem, bins=self.bins, spread=self.spread, decay=self.decay)
        size = min(self.first_sample * len(problem.space.movable), 2_000_000 // len(problem.x))
        first = (
            sampler.around(problem.x[None], size, 1)
            if self.neighbourhoods
            else sampler.uniform(size)
        )
        first = known.seen.add(first)
        known.add(first, (yield first))
        problem.rounds.append({"best_F": known.best_valid})
        unscored, idle = [first[:0]], 0
        for _ in range(self.max_rounds):
            neighbours = first[:0]
            if self.neighbourhoods:
                centres, radius = known.best_rows(self.centres)
                neighbours = sampler.around(centres, self.neighbour_sample, radius)
                neighbours = self._promising(problem, known, neighbours)
                unscored.append(neighbours)
            random = self._promising(problem, known, sampler.uniform(self.random_sample))
            rows, expected = self._choose(
                problem, known, known.seen.fresh(np.vstack([neighbours, random]))
            )
            before = known.best_valid
            actual = known.add(known.seen.add(rows), (yield rows))
            problem.rounds.append({"best_F": known.best_valid})
            if expected is not None:
                problem.rounds[-1]["surrogate_error"] = float(np.abs(expected - actual).mean())
            searching = len(rows) and not known.met.any()
            idle = 0 if searching or known.best_valid > before else idle + 1
            if self.patience is not None and idle >= self.patience:
                break
        if self.last_pass:
            rows = problem.best_first(
                known.seen.add(self._promising(problem, known, np.vstack(unscored)))
            )
            known.add(rows, (yield rows))
            problem.rounds.append({"best_F": known.best_valid})

    def _promising(self, problem: Problem, known: "_Known", rows: np.ndarray) -> np.ndarray:
        """Rows whose S_x · S_f could come near the best F."""
        return rows[problem.merit(rows) >= self.near_best * known.best_valid]

    def _choose(
        self, problem: Problem, known: "_Known", rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The rows to score, and the F that the surrogate expects of them."""
        rows = rows[problem.rng.permutation(len(rows))]  # so that ties fall at random
        if not (self.bayesian and len(rows) and len(known.rows)):
            return rows[: self.scored_per_round], None
        mean, spread = self._belief(problem, known, rows)
        promise = expected_improvement(mean, spread, known.objective.max(), self.xi)
        top = np.argsort(-promise, kind="stable")[: self.scored_per_round]
        return rows[top], mean[top]

    def _belief(self, problem: Problem, known: "_Known", rows: np.ndarray) -> Belief:
        lessons = known.lessons(self.surrogate_rows)
        inputs, asked = (_surrogate_inputs(problem, r) for r in (known.rows[lessons], rows))
        values = known.objective[lessons]
        if self.surrogate == "gp":
            return process_belief(inputs, values, asked, noise=self.gp_noise)
        return forest_belief(
            inputs, values, asked, problem.rng, trees=self.trees, feature_share=self.tree_features
        )

    def _state_answer(self, problem: Problem, rows: np.ndarray) -> None:
        """Filter outliers, best rows first, until the rest could not change the pick."""
        rows = problem.best_first(rows)
        if not self.outlier_filter:
            problem.answer(pick_varied(problem, rows))
            return
        kept = rows[:0]
        for part in growing_slices(len(rows), 256, 4096):
            kept = np.vstack([kept, rows[part][problem.plausible(rows[part])]])
            if problem.k and len(np.unique(problem.space.changed(kept), axis=0)) >= problem.k:
                break
        if len(rows) and not len(kept):
            problem.obstacle = f"all {len(rows)} valid rows were outliers (see outlier_filter)"
        problem.answer(pick_varied(problem, kept))


def _surrogate_inputs(problem: Problem, rows: np.ndarray) -> np.ndarray:
    """Δ₁ … Δ_d, the number changed and the Gower distance. A category's Δ tells its level."""
    schema, terms = problem.space.schema, problem.terms(rows)
    deltas = (schema.filled(rows) - schema.filled(problem.x)) / schema.span
    return np.column_stack([deltas, (terms > 0).sum(axis=1), terms.mean(axis=1)])


class _Known:
    """The rows scored so far."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.seen = problem, Seen(problem.x[None])
        self.rows = np.empty((0, len(problem.x)))
        self.met, self.objective = np.empty(0, bool), np.empty(0)
        self.best_valid = 0.0

    def add(self, rows: np.ndarray, outcome: Outcome) -> np.ndarray:
        objective = self.problem.merit(rows) * outcome.s_y
        self.rows = np.vstack([self.rows, rows])
        self.met = np.concatenate([self.met, outcome.met])
        self.objective = np.concatenate([self.objective, objective])
        self.best_valid = float(self.objective[self.met].max(initial=0))
        return objective

    def best_rows(self, count: int) -> tuple[np.ndarray, float]:
        """Centres for sampling, and the radius of the ball that holds the best one."""
        good = np.flatnonzero(self.met if self.met.any() else self.objective > 0)
        if not len(good):
            return self.problem.x[None], 1.0
        centres = self.rows[good[np.argsort(-self.objective[good], kind="stable")[:count]]]
        radius = self.problem.terms(centres).sum(axis=1).max() if self.met.any() else 1.0
        return centres, min(1.0, float(radius))

    def lessons(self, count: int) -> np.ndarray:
        """What the surrogate learns from: a third each of the best, the latest and any rows."""
        priority = self.problem.rng.random(len(self.rows))
        priority[np.argsort(-self.objective, kind="stable")[: count // 3]] = -1
        priority[len(priority) - min(count // 3, len(priority)) :] = -1
        return np.argsort(priority, kind="stable")[:count]
