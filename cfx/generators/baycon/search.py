"""Algorithm 1 of the thesis."""

from dataclasses import dataclass

import numpy as np

from cfx.errors import check_choice, check_counts, check_flag, check_number
from cfx.generators.base import Generator, growing_slices, pick_varied
from cfx.generators.baycon.known import Known
from cfx.generators.baycon.sampling import Sampler
from cfx.generators.baycon.surrogates import (
    Belief,
    expected_improvement,
    forest_belief,
    process_belief,
)
from cfx.problem.problem import Problem, Search
from cfx.problem.target import ClassGoal
from cfx.problem.training import Training
from cfx.table.outliers import OutlierModel

FIRST_SAMPLE_CELLS = 2_000_000


@dataclass(frozen=True, kw_only=True)
class BayCon(Generator):
    """Bayesian optimisation of F = S_x · S_y · S_f. It finds thousands of answers with k=None.

    Parameters
    ----------
    surrogate
        "rf", a random forest, or "gp", a Gaussian process.
    guide
        What the surrogate learns. "objective" is the published F, which is 0 until a row is valid.
        "score" also rewards a row for the share of the way that the model's score has come.
    neighbourhoods, bayesian, last_pass, outlier_filter
        Switch parts off: sampling around the best rows, the surrogate, scoring the neighbours that
        were never scored, and dropping the outliers of the unscaled columns.
    first_sample, first_rows
        Rows in the first neighbourhood: for each feature that can change, or else in all.
    neighbour_sample, random_sample, scored_per_round
        Candidates a round around the best rows and at random, and how many of them are scored.
    centres, spread, bins
        How many best rows are sampled around, the deviation as a share of the ball's width, and
        the equal-width bins that numbers fall into.
    decay, widening
        Changing n + 1 features is `decay` times as likely as n. Each round without any valid row
        multiplies that by `widening`, up to 1.
    near_best
        Candidates whose S_x · S_f is under this share of the best F are dropped.
    max_rounds, patience, enough_valid
        It stops after `patience` rounds without gain, once it has `enough_valid` valid rows.
    xi
        Expected improvement's margin.
    surrogate_rows
        The most rows that the surrogate learns from; None for all.
    trees, tree_features, gp_noise, fit_kernel
        The forest's size and share of features a split; the process's noise, and whether its
        kernel is fitted by marginal likelihood in each round.

    Examples
    --------
    >>> cfx.Explainer(model, X, y, BayCon(surrogate="gp")).explain(rows, "good", k=None)

    References
    ----------
    P. Romashov, BayCon: Generador Bayesiano de Contrafácticos para Inteligencia Artificial
    Explicable, Universidad de Buenos Aires, 2022.
    """

    surrogate: str = "rf"
    guide: str = "objective"
    neighbourhoods: bool = True
    bayesian: bool = True
    last_pass: bool = True
    outlier_filter: bool = True
    first_sample: int = 50
    first_rows: int | None = None
    neighbour_sample: int = 800
    random_sample: int = 400
    scored_per_round: int = 20
    centres: int = 20
    max_rounds: int = 100
    patience: int | None = 10
    enough_valid: int = 100
    near_best: float = 0.9
    bins: int = 100
    spread: float = 0.25
    decay: float = 0.5
    widening: float = 1.05
    xi: float = 0.01
    surrogate_rows: int | None = 256
    trees: int = 16
    tree_features: float = 0.33
    gp_noise: float = 0.05
    fit_kernel: bool = False

    needs_rounding = False

    def __post_init__(self) -> None:
        check_choice("surrogate", self.surrogate, ("rf", "gp"))
        for name in ("neighbourhoods", "bayesian", "last_pass", "outlier_filter", "fit_kernel"):
            check_flag(name, getattr(self, name))
        check_counts(self, "first_sample", "neighbour_sample", "random_sample", "scored_per_round")
        check_counts(self, "centres", "max_rounds", "bins", "enough_valid", "trees")
        optional = ("patience", "surrogate_rows", "first_rows")
        check_counts(self, *(name for name in optional if getattr(self, name) is not None))
        check_choice("guide", self.guide, ("objective", "score"))
        check_number("widening", self.widening, 1)
        for name in ("spread", "decay", "tree_features", "gp_noise"):
            check_number(name, getattr(self, name), 0, 1, above=True)
        for name in ("near_best", "xi"):
            check_number(name, getattr(self, name), 0, 1)

    def prepare(self, training: Training) -> None:
        if self.outlier_filter:
            _unscaled_outlier_model(training)
        if self.bayesian and self.surrogate == "rf":  # so that no query waits for compiled code
            one, rng = np.ones((1, 1)), np.random.default_rng(0)
            training.shared(
                "forest", lambda: forest_belief(one, one[0], one, rng, trees=1, feature_share=1)
            )

    def search(self, problem: Problem) -> Search:
        guided = self.guide == "score" and isinstance(problem.goal, ClassGoal)  # S_y grades a range
        known = Known(problem, (yield problem.x[None]).progress[0] if guided else None)
        try:
            yield from self._optimise(problem, known)
        finally:
            self._state_answer(problem, known.rows[known.met])

    def _optimise(self, problem: Problem, known: Known) -> Search:
        sampler = Sampler(problem, bins=self.bins, spread=self.spread, decay=self.decay)
        size = self.first_rows or min(
            self.first_sample * len(problem.space.movable), FIRST_SAMPLE_CELLS // len(problem.x)
        )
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
            sampler.decay = self.decay if known.met.any() else min(1, sampler.decay * self.widening)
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
            idle = 0 if known.best_valid > before else idle + 1
            enough = not len(rows) or known.met.sum() >= self.enough_valid
            if self.patience is not None and idle >= self.patience and enough:
                break
        if self.last_pass:
            rows = problem.best_first(
                known.seen.add(self._promising(problem, known, np.vstack(unscored)))
            )
            known.add(rows, (yield rows))
            problem.rounds.append({"best_F": known.best_valid})

    def _promising(self, problem: Problem, known: Known, rows: np.ndarray) -> np.ndarray:
        """Rows whose S_x · S_f could come near the best F."""
        return rows[problem.similarity(rows) >= self.near_best * known.best_valid]

    def _choose(
        self, problem: Problem, known: Known, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The rows to score, and the F that the surrogate expects of them."""
        rows = rows[problem.rng.permutation(len(rows))]  # so that ties fall at random
        if not (self.bayesian and len(rows) and len(known.rows)):
            return rows[: self.scored_per_round], None
        mean, spread = self._belief(problem, known, rows)
        promise = expected_improvement(mean, spread, known.objective.max(), self.xi)
        top = np.argsort(-promise, kind="stable")[: self.scored_per_round]
        return rows[top], mean[top]

    def _belief(self, problem: Problem, known: Known, rows: np.ndarray) -> Belief:
        lessons = known.lessons(self.surrogate_rows)
        inputs, asked = (_surrogate_inputs(problem, r) for r in (known.rows[lessons], rows))
        values = known.objective[lessons]
        if self.surrogate == "gp":
            return process_belief(
                inputs, values, asked, noise=self.gp_noise, fit_kernel=self.fit_kernel
            )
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
            kept = np.vstack([kept, rows[part][_passes_filter(problem, rows[part])]])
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


def _unscaled_outlier_model(training: Training) -> OutlierModel:
    """As in the authors' program: on the columns as they are, and categories as their codes."""
    return training.shared(
        "unscaled outliers", lambda: OutlierModel(training.schema.filled(training.rows))
    )


def _passes_filter(problem: Problem, rows: np.ndarray) -> np.ndarray:
    model, schema = _unscaled_outlier_model(problem.training), problem.space.schema
    return problem.plausible(rows, lambda excused: model.inliers(schema.filled(excused)))
