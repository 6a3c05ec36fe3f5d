"""How a job ended, and what it returns to Hydra."""

from dataclasses import dataclass, field
from typing import Any

from cfx.errors import CfxError, unknown


@dataclass(frozen=True)
class Ending:
    name: str
    status: str  # finished, skipped or failed
    metrics: dict[str, float] = field(default_factory=dict)
    reason: str = ""

    def returned(self, objective: str | list[str] | None) -> Any:
        """The metric or metrics that a sweeper tunes, or else the ending itself."""
        if isinstance(objective, list):
            return [self.returned(name) for name in objective]
        if objective is None:
            return self
        if objective not in self.metrics:
            if not self.metrics.get("coverage", 1):
                raise CfxError(
                    f"{objective} is undefined, since no answer was found. F_best never is."
                )
            raise unknown("objective", objective, self.metrics)
        score = _Score(self.metrics[objective])
        score.ending = self
        return score

    @staticmethod
    def of(returned: Any) -> "Ending":
        first = returned[0] if isinstance(returned, list) else returned
        return first.ending if isinstance(first, _Score) else first


class _Score(float):
    ending: Ending
