"""For a query with no answer: which of cfx's assumptions stand in the way, if any do."""

from dataclasses import replace

import numpy as np

from cfx.constraints.program import Program
from cfx.errors import ASSUMED
from cfx.generators.exact import GUESSER
from cfx.problem.problem import IMPOSSIBLE, Problem, Search
from cfx.table.labels import spoken


def doubt_stopped_clocks(problem: Problem) -> None:
    """No impossibility rests on a guessed code that may be a real reading.

    That is one which the clock would run into, or -1, which lies next to the amounts.
    """
    limits, x = problem.space.limits, problem.x
    for j, rate in limits.clocks.items() if limits.constraints.sensible is None else ():
        runs = x[j] not in limits.guessed_codes(j)
        first, last = sorted([x[j], x[j] + runs * rate * limits.constraints.longest_wait])
        doubtful = (its for its in limits.guessed_codes(j) if its != x[j] or its == -1)
        for code in (its for its in doubtful if first <= its <= last):
            stop = f"{spoken(code)} is a code, at which the clock {limits.schema.names[j]} stops"
            problem.proof = ""
            problem.obstacle = f"no allowed row meets the target if {stop} (see `special_codes`)"


def name_assumptions_in_the_way(problem: Problem) -> Search:
    """Looks for an answer without them, and adds to the reason those that it goes against."""
    space, limits = problem.space, problem.space.limits
    assert limits.assumed is not None
    loose = problem.within(space.under(limits.unassuming))
    loose.k = 1
    if problem.proof and not limits.constraints.sensible:
        return
    if loose.space.can_move:
        yield from replace(GUESSER, ask_exact=True).search_to_the_end(loose, round_only=True)
    if loose.proof == IMPOSSIBLE and not problem.proof:
        problem.proof, problem.obstacle = IMPOSSIBLE, loose.obstacle
    for row in loose.answers:
        broken = list(limits.assumed.broken_by(space.x, row, space.trend))
        coded = np.flatnonzero(
            limits.holds_code[space.position] & np.isnan(space.x) & ~np.isnan(row)
        )
        broken += [f"the code in {space.schema.names[j]} stays" for j in coded]
        whole = loose.space.completed(row[None])
        related = (rule for rule in limits.rules if rule.text in limits.relations)
        broken += dict.fromkeys(
            r.text for r in related if not space.keeps(Program.of([r]), whole)[0]
        )
        if broken:
            own = problem.obstacle or "no allowed row that was tried met the target"
            problem.obstacle = f"{own}; {ASSUMED} {', and that '.join(broken)} (see `sensible`)"
