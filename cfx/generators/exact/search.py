"""The generator."""

from dataclasses import dataclass

from cfx.errors import Unsupported
from cfx.generators.base import Generator
from cfx.generators.frontier.search import Frontier
from cfx.problem.problem import Problem, Search
from cfx.problem.training import Training

GUESSER = Frontier(robustness=0, plausible=False, ask_exact=False)


@dataclass(frozen=True, kw_only=True)
class Exact(Generator):
    """The k closest answers, proved, for tree ensembles and linear models.

    Each changes another set of features and holds no needless change. `summary.proof` says
    "closest" or "impossible". If the budget ends first, `summary.gap` bounds what is left to gain.
    A model that cannot be read is refused when the explainer is built.

    Examples
    --------
    >>> result = cfx.Explainer(model, X, y, "exact").explain(rows, "good", k=3)
    >>> result.summary["proof"]
    """

    needs_rounding = False
    states_ranges = True
    scores_on_form = True

    def prepare(self, training: Training) -> None:
        if reason := training.unreadable:
            raise Unsupported(f"The exact search cannot read this model: {reason}.")
        from cfx.generators.exact.solver import warm_up  # Numba is slow to import

        training.shared("compiled", warm_up)

    def objection(self, problem: Problem) -> str:
        if problem.space.limits.consequences:
            return (
                "The exact search moves features one by one, and cannot follow formulas or causes."
            )
        return ""

    def search(self, problem: Problem) -> Search:
        from cfx.generators.exact.proving import prove, solver_for

        if solver := solver_for(problem):
            yield from prove(problem, solver, GUESSER.search(problem))
        # Where nothing could be proved, an answer is still better than none.
        if not solver or not (len(problem.answers) or problem.proof or problem.out_of_time):
            yield from GUESSER.search(problem)
