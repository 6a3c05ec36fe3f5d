"""Why a pickled model does not load in this environment, and what to do about it."""

import re
import sys
import warnings
from io import BytesIO
from pathlib import Path

import sklearn
from sklearn.exceptions import InconsistentVersionWarning

PACKAGES = {"sklearn": "scikit-learn", "imblearn": "imbalanced-learn"}


def version_advice(caught: list[warnings.WarningMessage]) -> str:
    for mismatch in (warning.message for warning in caught):
        if isinstance(mismatch, InconsistentVersionWarning):
            return _same_version(mismatch.original_sklearn_version)
    return ""


def _same_version(saved_with: str) -> str:
    return (
        f"The model was saved with scikit-learn {saved_with}, and this environment has "
        f"{sklearn.__version__}. Run: pip install scikit-learn=={saved_with}"
    )


def remedy_for(error: Exception, path: Path) -> str:
    """A pickle holds the names of its classes and functions, not their code."""
    missing = re.search(
        r"attribute '([\w.]+)' on <module '([\w.]+)'|module '([\w.]+)' has no attribute '(\w+)'",
        str(error),
    )
    module = getattr(error, "name", None) if isinstance(error, ImportError) else None
    if missing:
        name, module = missing[1] or missing[4], missing[2] or missing[3]
    library = (module or "").partition(".")[0]
    if library == "sklearn" and (saved_with := _pickled_version(path)):
        return _same_version(saved_with)
    if (
        library in sys.modules
        and library != "__main__"
        and (here := getattr(sys.modules[library], "__version__", None))
    ):
        return f"It was saved with another version of {library} than {here}. Install that one."
    if missing:
        return (
            f"It needs {name}, which was defined in "
            f"{'a script or notebook' if module == '__main__' else module}. "
            f"Put {name} in a module in this folder, import it from there, and save the "
            "model again."
        )
    if module:
        package = PACKAGES.get(library, library)
        return f"Install {package}, or put {library}.py in this folder if it is your own."
    return ""


def _pickled_version(path: Path) -> str | None:
    """Loading may fail before scikit-learn has seen its version, which every estimator holds."""
    from joblib.numpy_pickle_utils import _COMPRESSORS

    content = path.read_bytes()
    for wrapper in _COMPRESSORS.values():
        if content.startswith(wrapper.prefix):
            content = wrapper.decompressor_file(BytesIO(content)).read()
            break
    found = re.search(rb"_sklearn_version.{1,8}?(\d+\.\d+\.\d+)", content, re.DOTALL)
    return found[1].decode() if found else None
