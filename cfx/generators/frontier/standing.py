"""How a search stands after a round, which decides the phases of the next one."""

import math

from cfx.generators.frontier.board import NONE, Board

FEWEST_LEADERS, LEADERS_WITHOUT_K = 3, 50  # sets of features that are followed
ROUNDS_WITHOUT_ANSWER = 14
SHORT_WITHIN = 2  # an answer with at most this many more changes than the best counts towards k
CLOSER_BY = 0.99  # where changes do not count, a best row this much closer renews the patience
NO_BAR = -math.inf


class Standing:
    def __init__(self, board: Board, effort: int) -> None:
        self.board, self.effort, self._k = board, effort, board.problem.k
        self.followed = int(max(self._k or LEADERS_WITHOUT_K, FEWEST_LEADERS))
        self.round = 0
        self.leaders = NONE  # the best row of each of the best sets, best first
        self.fewest_changes = math.inf  # of any best row so far
        self.satisfied = False  # whether there are k short answers
        self.overdue = 0  # rounds past the patience for a best row with fewer changes
        self._age = self._most_short = 0
        self._ignores_count = board.problem.space.limits.objective.ignores_count
        self._merits: list[float] = []

    def update(self) -> None:
        self.round += 1
        self.leaders, notes = self.board.leaders(self.followed), self.board.sheet.notes
        last_best = self.best_merit
        self._merits, sizes = (notes[name][self.leaders].tolist() for name in ("merit", "changes"))
        if not sizes:
            self.satisfied, self.overdue = False, 0
            return
        closer = self._ignores_count and 1 - self.best_merit < CLOSER_BY * (1 - last_best)
        self._age = 1 if closer or sizes[0] < self.fewest_changes else self._age + 1
        self.fewest_changes = sizes[0] if closer else min(self.fewest_changes, sizes[0])
        short = sum(size <= self.fewest_changes + SHORT_WITHIN for size in sizes)
        gaining, self._most_short = short > self._most_short, max(self._most_short, short)
        self.satisfied = short >= (self._k or self.followed)
        patience = self.effort + (self.fewest_changes > 1) + (0 if self.satisfied else 1 + gaining)
        self.overdue = max(0, self._age - patience)

    @property
    def hopeless(self) -> bool:
        return not self._merits and self.round > ROUNDS_WITHOUT_ANSWER + 2 * self.effort

    @property
    def best_merit(self) -> float:
        return self._merits[0] if self._merits else NO_BAR

    @property
    def bar(self) -> float:
        """The merit that a new row must beat to matter."""
        if self.satisfied and self._age > 1:
            return self.best_merit
        return self._merits[-1] if len(self._merits) == self.followed else NO_BAR
