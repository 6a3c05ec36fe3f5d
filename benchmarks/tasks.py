"""Tables and models that the benchmarks share."""

from pathlib import Path

from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder

from cfx.datasets import from_file, load

ROWS_OF_A_FILE = 10_000


def table(name):
    """A named dataset, or FILE:OUTCOME, whose commonest class is wanted. Gives X, y and wanted."""
    path, _, outcome = name.partition(":")
    if not outcome:
        data = load(name)
        return data.X, data.y, data.wanted
    data = from_file(Path(path), outcome)
    carried = [column for column, kind in data.kinds.items() if kind == "carried"]
    X, y = data.X.drop(columns=carried)[:ROWS_OF_A_FILE], data.y[:ROWS_OF_A_FILE]
    return X, y, y.mode()[0]


def fitted(estimator, X, y):
    """Behind one-hot categories and min-max scaled numbers."""
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    levels = make_column_selector(dtype_exclude="number")
    encode = make_column_transformer((one_hot, levels), remainder=MinMaxScaler())
    return make_pipeline(encode, estimator).fit(X, y)
