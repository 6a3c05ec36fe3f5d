"""GLT's search: each prototype fills the query along the best path of every block."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cfx.errors import CfxError, check_choice, check_flag, check_number
from cfx.generators.base import Generator, Seen, growing_slices, rows_to_gather
from cfx.generators.glt.encoding import Encoding
from cfx.generators.glt.prototypes import PROTOTYPE_RULES, prototype_order
from cfx.problem.problem import Problem, Search
from cfx.problem.target import ClassGoal
from cfx.problem.training import Training

MAX_L = 20
PROTOTYPES_AT_ONCE = 1024
SCORES_AT_ONCE = 2**20


@dataclass(frozen=True, kw_only=True)
class GLT(Generator):
    """Generative Link Tree: answers made of real values, which other models accept too.

    Parameters
    ----------
    l
        Features in a block. All 2^l ways to fill a block are scored.
    prototypes
        Which training rows come first: confident_central, confident_near, random, nearest,
        cosine or kmeans.
    unit_length
        Scale each encoded row to length 1, as the authors' later program does.
    allow_copies
        Return rows that are another person's whole record, as the paper does.

    Examples
    --------
    >>> cfx.Explainer(model, X, y, GLT(l=5)).explain(rows, "good")

    References
    ----------
    M. Wang, W. Wu, D. Wang, S. Feng and Y. Zhang, Generative Link Tree: A Counterfactual
    Explanation Generation Approach with High Data Fidelity, 2022.
    """

    l: int = 5
    prototypes: str = "confident_central"
    unit_length: bool = False
    allow_copies: bool = False

    needs_rounding = False
    is_light = True

    def __post_init__(self) -> None:
        check_number("l", self.l, 1, whole=True)
        if self.l > MAX_L:
            raise CfxError(
                f"l={self.l} means 2^{self.l} paths for each block, too many for memory. "
                f"l must be at most {MAX_L}; the paper recommends 3 to 9."
            )
        check_choice("prototypes", self.prototypes, PROTOTYPE_RULES)
        check_flag("unit_length", self.unit_length)
        check_flag("allow_copies", self.allow_copies)

    def prepare(self, training: Training) -> None:
        training.outputs()

    def search(self, problem: Problem) -> Search:
        training, goal = problem.training, problem.goal
        side = goal.position if isinstance(goal, ClassGoal) else None
        encoding = training.shared(
            ("glt encoding", side, self.unit_length),
            lambda: Encoding(training, side, self.unit_length),
        )
        order = prototype_order(self.prototypes, problem, encoding)
        if not len(order):
            problem.obstacle = "no training row gets the target, so there is no prototype"
        wanted = rows_to_gather(problem)
        seen, found = Seen(problem.x[None]), training.rows[:0]
        most = max(1, min(PROTOTYPES_AT_ONCE, SCORES_AT_ONCE >> self.l))
        # Only once every prototype has been passed over do some give their next best row.
        for short_of_copy in (False,) if self.allow_copies else (False, True):
            for part in growing_slices(len(order), 2 * wanted, most):
                rows = self._fill(problem, encoding, training.rows[order[part]], short_of_copy)
                rows = seen.add(rows if self.allow_copies else rows[~training.are_records(rows)])
                outcome = yield rows
                found = np.vstack([found, rows[outcome.met]])[: int(min(wanted, len(order)))]
                problem.answer(problem.best_first(found))
                if len(found) >= wanted:
                    return
            if len(found) and problem.k is None:
                return
        if not len(found) and len(order) and not self.allow_copies:
            problem.obstacle = "no row met the target, other than whole records (see allow_copies)"

    def _fill(
        self, problem: Problem, encoding: Encoding, prototypes: np.ndarray, short_of_copy: bool
    ) -> np.ndarray:
        """Each prototype's row, filled along the best eligible path of every block.

        With `short_of_copy`, the paths are the best that keep one of the query's own values.
        """
        space, d = problem.space, len(problem.x)
        prototypes = space.stepped(prototypes)
        changes = space.changed(prototypes)
        barred = changes & ~space.reachable(prototypes)
        encoded, query = encoding(prototypes), encoding(problem.x[None])[0]
        blocks = [slice(start, min(start + self.l, d)) for start in range(0, d, self.l)]
        scores = []
        for block in blocks:
            score = log_lrs(encoded[:, block], query[block], problem.weights[block] * d)
            if barred[:, block].any():
                score[barred[:, block] @ paths(block.stop - block.start).T > 0] = -np.inf
            scores.append(score)
        if short_of_copy or space.max_changes < d:
            caps = np.clip(changes.sum(axis=1) - short_of_copy, 0, space.max_changes)
            chosen = _best_under_cap(scores, [changes[:, b] for b in blocks], caps)
        else:
            chosen = [score.argmax(axis=1) for score in scores]
        takes = np.hstack([paths(b.stop - b.start)[c] for b, c in zip(blocks, chosen, strict=True)])
        return space.project(np.where(takes > 0, prototypes, problem.x), problem.rng)


@lru_cache(maxsize=4)
def paths(length: int) -> np.ndarray:
    """Every path in the paper's order, with 1 where it takes the prototype's value."""
    return 1.0 - (np.arange(2**length)[:, None] >> np.arange(length)[::-1] & 1)


def log_lrs(prototypes: np.ndarray, query: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Log of exp(cos(c, prototype)) / sigmoid(‖c − query‖) for each prototype and path c."""
    takes = paths(len(query)).T
    both, squares = prototypes * query, prototypes**2
    dot = both.sum(axis=1, keepdims=True) + (squares - both) @ takes
    length = squares @ takes + query**2 @ (1 - takes)
    norms = np.sqrt(length * squares.sum(axis=1, keepdims=True))
    cosine = np.divide(dot, norms, out=np.zeros_like(dot), where=norms > 1e-12)
    distance = np.sqrt((costs * (prototypes - query)) ** 2 @ takes)
    return cosine + np.log1p(np.exp(-distance))


def _best_under_cap(
    scores: list[np.ndarray], changes: list[np.ndarray], caps: np.ndarray
) -> list[np.ndarray]:
    """A path for each block, with the greatest product of LRS within each row's cap of changes."""
    rows, cap = np.arange(len(caps)), int(caps.max())
    best = np.zeros((len(rows), cap + 1))  # by the changes allowed so far
    steps = []
    for score, changed in zip(scores, changes, strict=True):
        counts = changed @ paths(changed.shape[1]).T
        totals = np.full((min(cap, changed.shape[1]) + 1, *best.shape), -np.inf)
        picks = np.zeros((len(totals), len(rows)), int)
        for count in range(len(totals)):
            eligible = np.where(counts == count, score, -np.inf)
            picks[count] = eligible.argmax(axis=1)
            totals[count, :, count:] = best[:, : cap + 1 - count] + eligible.max(axis=1)[:, None]
        best = totals.max(axis=0)
        steps.append((totals.argmax(axis=0), picks))
    left, chosen = caps, []
    for spent, picks in reversed(steps):
        chosen.append(picks[spent[rows, left], rows])
        left = left - spent[rows, left]
    return chosen[::-1]
