from . import datasets as datasets
from . import generators, metrics, testing
from . import service as service
from .auditing import Audit, audit
from .constraints.declared import Constraints
from .engine.budget import Budget
from .errors import CfxError
from .evaluation import Evaluation, evaluate
from .explainer import Explainer
from .principal_reasons import reasons
from .problem.target import Target
from .rechecking import Recheck, recheck
from .result import Result
from .version import __version__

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
