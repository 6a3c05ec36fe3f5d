"""The rounds of a Frontier search. Each round is one model call."""

from dataclasses import dataclass

from cfx.errors import check_counts, check_flag, check_number
from cfx.generators.base import Generator
from cfx.generators.frontier.board import OUTLIER, Board
from cfx.generators.frontier.committee import committee_for, robust_margins
from cfx.generators.frontier.plan import Plan
from cfx.problem.problem import Problem, Search
from cfx.problem.training import Training


@dataclass(frozen=True, kw_only=True)
class Frontier(Generator):
    robustness: float = 0.0
    plausible: bool = True
    effort: int = 1
    ask_exact: bool = True

    needs_rounding = False
    scores_on_form = True

    def __post_init__(self) -> None:
        check_number("robustness", self.robustness, 0, 1)
        check_flag("plausible", self.plausible)
        check_counts(self, "effort")

    def prepare(self, training: Training) -> None:
        training.outputs()
        if self.plausible:
            training.outlier_model()
        if self.robustness and len(training.classes) <= 2:
            for side in range(len(training.classes)) or [None]:
                committee_for(training, side)

    def search(self, problem: Problem) -> Search:
        board = Board(problem, robust_margins(problem, self.robustness), self.plausible)
        plan = Plan(board, self.effort)
        rows = plan.opening()
        while len(rows):
            board.add(rows, (yield rows))
            leaders = board.leaders(plan.wanted)
            # The best row is stated even before its changes are all shown to be needed.
            shown = [i for i in leaders if i == leaders[0] or board.is_checked(i)]
            problem.answer(board.rows[shown])
            rows = plan.next_rows(leaders)
        if not len(problem.answers):
            problem.obstacle = _obstacle(board)


def _obstacle(board: Board) -> str:
    if (board.density == OUTLIER).any():
        return "every row that met the target was an outlier (plausible=false allows those)"
    if board.met.any():
        return "no row that met the target was robust enough (lower robustness allows those)"
    return ""
