"""The generator whose answers are proved."""

from dataclasses import dataclass

import numpy as np

from cfx.errors import Unsupported
from cfx.generators.base import Generator, best_of_each_set
from cfx.generators.frontier.search import Frontier
from cfx.generators.proofs import explain_impossibility, prove
from cfx.problem.problem import IMPOSSIBLE, Problem, Search
from cfx.problem.training import Training
from cfx.solver.asking import asked_of

GUESSER = Frontier(robustness=0, plausible=False, ask_exact=False)


@dataclass(frozen=True, kw_only=True)
class Exact(Generator):
    """The k closest answers, proved, for trees, additive models and ReLU networks.

    Each changes another set of features and holds no needless change. `summary.proof` says
    "closest" or "impossible". If the budget ends first, `summary.gap` bounds what is left to gain.
    A model that cannot be read is refused when the explainer is built.

    Examples
    --------
    >>> result = cfx.Explainer(model, X, y, "exact").explain(rows, "good", k=3)
    >>> result.summary["proof"]
    """

    needs_rounding = False
    tries_unround_values = True
    states_ranges = True

    def prepare(self, training: Training) -> None:
        if reason := training.unreadable:
            raise Unsupported(f"The exact search cannot read this model: {reason}.")

    def objection(self, problem: Problem) -> str:
        if problem.space.limits.has_fitted_effects:
            return "The exact search cannot follow `causes`, whose effects are only estimated."
        return ""

    def search(self, problem: Problem) -> Search:
        asked, can_guess = asked_of(problem), problem.space.can_move
        if asked:
            yield from prove(problem, asked, GUESSER.search(problem) if can_guess else None)
            if problem.proof == IMPOSSIBLE:
                yield from explain_impossibility(problem, asked, round_only=False)
        whole = asked and not asked.unread.any() and (len(problem.answers) or problem.proof)
        if can_guess and not whole and not problem.out_of_time:
            # Where nothing could be proved, an answer is still better than none.
            rows, obstacle = problem.answers, problem.obstacle
            yield from GUESSER.search(problem)
            problem.answer(best_of_each_set(problem, np.concatenate([rows, problem.answers])))
            problem.obstacle = problem.obstacle or obstacle
            if not asked:
                problem.unproved = "the model could not be read for this query and target"
