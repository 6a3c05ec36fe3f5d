"""Tables to explain: the papers' datasets, scikit-learn's, and users' own files."""

from cfx.datasets.dataset import Dataset
from cfx.datasets.named import load
from cfx.datasets.user_file import from_file

__all__ = ["Dataset", "from_file", "load"]
