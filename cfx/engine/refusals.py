"""What refuses a whole batch. None of it depends on the parts into which the batch is cut."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from cfx.constraints.expressions import Fact, Rule
from cfx.constraints.program import Program
from cfx.constraints.space import Space
from cfx.engine.batch import Batch
from cfx.errors import CfxError, listing
from cfx.result import Result
from cfx.table.distance import first_occurrences

FIRST_CHECKED = 1_000  # queries on which the rules are checked before any search
ROWS_TRIED = 2_000  # real ones, and as many random ones
QUERIES_TRIED = 10  # and then any whose own values, as the rules read them, differ
FEWEST_FAILURES = 5  # fewer refuse a batch only if they are all of it


def refuse_contradictory_rules(batch: Batch, total: int) -> None:
    """Some row, real or random, must meet the rules. `batch` starts a batch of `total` queries."""
    rules, width = batch.limits.own_rules, len(batch.training.schema)
    if total > FIRST_CHECKED:  # a later query may have other values in its own further columns
        rules = [rule for rule in rules if max(_facts_in([rule]), default=0) < width]
    if not rules:
        return
    program, queries = Program.of(rules), batch.decoder.matrix[:FIRST_CHECKED]

    def met_by(rows: np.ndarray, space: Space) -> bool:
        return bool(space.keeps(program, rows[~np.isnan(rows).any(axis=1)]).any())

    if met_by(queries, batch.space(0)):
        return
    facts = np.hstack([queries, batch.limits.constants[:FIRST_CHECKED]])
    unlike = np.column_stack([np.zeros(len(queries)), facts[:, _facts_in(rules)]])
    rng, real = np.random.default_rng(0), batch.training.rows[:ROWS_TRIED]
    for i in dict.fromkeys([*range(min(len(queries), QUERIES_TRIED)), *first_occurrences(unlike)]):
        space = batch.space(i)
        random = rng.uniform(space.low, np.maximum(space.low, space.high), (ROWS_TRIED, width))
        random = np.where(space.schema.whole, random.round(), random)
        if met_by(np.vstack([queries, real, space.mend(random)]), space):
            return
    texts = listing(dict.fromkeys(repr(rule.text) for rule in rules))
    raise CfxError(f"Contradictory rules: no row within the ranges meets {texts}.")


def _facts_in(rules: list[Rule]) -> list[int]:
    return sorted({n.place for rule in rules for n in rule.tree.walk() if isinstance(n, Fact)})


@dataclass
class Tally:
    """How the queries of a batch have ended so far."""

    total: int
    counts: Counter[str] = field(default_factory=Counter)  # as in `Result.counts`
    first_failure: str = ""

    @classmethod
    def of(cls, result: Result) -> "Tally":
        summary, failed = result.summary, np.flatnonzero(result.failed)
        reasons = (f"In query {summary.index[i]}: {summary['reason'].iloc[i]}" for i in failed)
        return cls(len(summary), result.counts, next(reasons, ""))

    def add(self, part: "Tally") -> None:
        """Refuses the batch once the model has failed on most of it, or on all who need advice."""
        self.counts.update(part.counts)
        self.first_failure = self.first_failure or part.first_failure
        failed, in_need = self.counts["failed"], self.total - self.counts["already_met"]
        most = 2 * failed > self.total
        if failed >= min(FEWEST_FAILURES, self.total) and (most or failed == in_need):
            which = "most queries" if most else "every query that needs advice"
            many = f"The model fails on {which}. " if self.total > 1 else ""
            raise MostRowsFailed(many + self.first_failure)


class MostRowsFailed(CfxError):
    """Nothing of such a batch is worth resuming."""
