"""A made-up table of any size, and a boosted model of it."""

import sys

import joblib
import numpy as np
import pandas as pd
from pyarrow import Table, csv
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

FITTED_ROWS = 20_000


def made_up(rows, features, queries, seed=0):
    """The model, its table and outcomes, and new rows that it declines."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows + 3 * queries + 20, features)).round(3)
    signal = values @ (1 / np.arange(1, features + 1)) + rng.normal(0, 0.3, len(values))
    X, y = pd.DataFrame(values).add_prefix("x"), np.where(signal > 0, "yes", "no")
    text = list(X.columns[4::5])
    X[text] = X[text].apply(lambda c: pd.cut(c, [-9, -1, 0, 1, 9], labels=list("abcd")).astype(str))
    encode = make_column_transformer((OrdinalEncoder(), text), remainder="passthrough")
    fitted = slice(min(rows, FITTED_ROWS))
    model = make_pipeline(encode, HistGradientBoostingClassifier(random_state=0))
    model.fit(X[fitted], y[fitted])
    return model, X[:rows], y[:rows], X[rows:][model.predict(X[rows:]) == "no"].head(queries)


if __name__ == "__main__":  # writes the files into the working folder
    model, X, y, declined = made_up(*map(int, sys.argv[1:]))
    joblib.dump(model, "model.joblib")
    for name, table in (("table", X.assign(y=y)), ("queries", declined)):
        csv.write_csv(Table.from_pandas(table, preserve_index=False), f"{name}.csv")
