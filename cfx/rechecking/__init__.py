"""Which of the advice that was sent still holds for a new model, and new advice for the rest."""

from cfx.rechecking.recheck import Recheck, recheck

__all__ = ["Recheck", "recheck"]
