"""What is the least that would have to change for this model to decide otherwise?"""

from cfx import generators, metrics, testing
from cfx.auditing import Audit, audit
from cfx.constraints.declared import Constraints
from cfx.engine.budget import Budget
from cfx.errors import CfxError
from cfx.evaluation import Evaluation, evaluate
from cfx.explainer import Explainer
from cfx.principal_reasons import reasons
from cfx.problem.target import Target
from cfx.rechecking import Recheck, recheck
from cfx.result import Result
from cfx.version import __version__

__all__ = [
    "Audit",
    "Budget",
    "CfxError",
    "Constraints",
    "Evaluation",
    "Explainer",
    "Recheck",
    "Result",
    "Target",
    "__version__",
    "audit",
    "evaluate",
    "generators",
    "metrics",
    "reasons",
    "recheck",
    "testing",
]
