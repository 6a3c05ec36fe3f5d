"""How often a sampled range holds a row that the model declines."""

from itertools import product

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split
from tasks import fitted, table

import cfx
from cfx.generators import Frontier

QUERIES, DRAWS = 50, 1_000


def holes(name, robustness):
    """For each answer with a range, whether random rows in it found a hole."""
    X, y, wanted = table(name)
    X, test, y, _ = train_test_split(X, y, test_size=0.2, random_state=0)
    model = fitted(HistGradientBoostingClassifier(random_state=0), X, y)
    unreadable = lambda rows: model.predict_proba(rows)  # noqa: E731
    explainer = cfx.Explainer(unreadable, X, y, Frontier(robustness=robustness))
    result = explainer.explain(test[model.predict(test) != wanted][:QUERIES], wanted, k=3)
    rng = np.random.default_rng(0)
    for answer, changes in result.changes.query("low < high").groupby(["query", "rank"]):
        rows = result.counterfactuals.loc[[answer] * DRAWS]
        for change in changes.itertuples():
            drawn = rng.uniform(change.low, change.high, DRAWS)
            rows[change.feature] = drawn.round() if X[change.feature].dtype.kind == "i" else drawn
        yield (model.predict(rows) != wanted).any()


if __name__ == "__main__":
    for name, robustness in product(("german", "diabetes", "adult", "breast_cancer"), (0, 0.5)):
        found = list(holes(name, robustness))
        print(f"{name}, robustness {robustness}: {sum(found)} of {len(found)}", flush=True)
