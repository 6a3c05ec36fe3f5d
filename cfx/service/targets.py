"""A request's target joined to the server's, so that it can never ask for less."""

from dataclasses import dataclass, replace

from cfx.blackbox.box import BlackBox
from cfx.errors import CfxError
from cfx.problem.target import ClassGoal, Goal, RangeGoal, Target


class Default(Target):
    """One that the operator did not state, such as a named dataset's. A request replaces it."""


@dataclass(frozen=True, kw_only=True)
class Within(Target):
    """What `asked` wants, as far as `served` allows it."""

    asked: Target
    served: Target

    def resolve(self, box: BlackBox, prediction: float) -> Goal:
        asked, served = self.asked.resolve(box, prediction), self.served
        if isinstance(served, Default):
            return asked
        if isinstance(asked, ClassGoal) and served.label is None:  # it leaves the class open
            served = replace(served, label=asked.label if asked.sign > 0 else None)
        own = served.resolve(box, prediction)
        if isinstance(asked, RangeGoal) and isinstance(own, RangeGoal):
            low, high = max(asked.low, own.low), min(asked.high, own.high)
            if low <= high:
                return replace(own, low=low, high=high)
        elif isinstance(asked, ClassGoal) and isinstance(own, ClassGoal):
            goal = _stricter(asked, own)
            if goal is not None:
                return goal
        raise CfxError(f"target must lie within this server's, which is {own}.")


def _stricter(asked: ClassGoal, own: ClassGoal) -> ClassGoal | None:
    same_way = (asked.position, asked.sign) == (own.position, own.sign)
    # Of two classes, to want one is to avoid the other.
    mirrored = (
        len(own.box.classes) == 2 and asked.position != own.position and asked.sign != own.sign
    )
    if not same_way and not mirrored:
        return None
    if asked.probability is None:
        return own
    if own.probability is None:  # the model's own line holds as well
        return replace(asked, needs_decision=True)
    cutoff = asked.probability if same_way else round(1 - asked.probability, 15)
    return replace(own, probability=cutoff) if own.sign * (cutoff - own.probability) > 0 else own
