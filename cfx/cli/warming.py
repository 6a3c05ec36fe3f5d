"""Small jobs that between them call every compiled function, and so fill the cache."""

import numpy as np
import pandas as pd

from cfx.constraints.declared import Constraints
from cfx.engine.budget import Budget
from cfx.explainer import Explainer
from cfx.principal_reasons import reasons
from cfx.problem.target import Target

ROWS, QUERIES = 400, 3
NO_HURRY = Budget(seconds=None)


def run_every_kernel() -> None:
    from sklearn.ensemble import GradientBoostingClassifier  # slow to import
    from sklearn.linear_model import LogisticRegression
    from sklearn.tree import DecisionTreeClassifier

    X = pd.DataFrame(np.random.default_rng(0).integers(0, 100, (ROWS, 3)), columns=["a", "b", "c"])
    X["total"], y = X["a"] + X["b"], X["a"] + X["c"] > 100
    ruled = Constraints(rules=["a <= c + 90"], formulas=["total = a + b"], steps={"b": 2})
    stuck = Constraints(changeable=["b"], ranges={"b": (0, 1)})
    tree, line = DecisionTreeClassifier(random_state=0).fit(X, y), LogisticRegression().fit(X, y)
    queries = X[~y][:QUERIES]
    for model in (tree, line, line.predict):
        for generator in ("frontier", "baycon") if callable(model) else ("frontier", "exact"):
            explainer = Explainer(model, X, y, generator)
            for constraints in (ruled, stuck):
                explainer.explain(queries, Target(True), constraints=constraints, budget=NO_HURRY)
    Explainer(line, X, y).explain(queries, Target(True), constraints=Constraints(distance="l2"))
    boosted = GradientBoostingClassifier(n_estimators=2, random_state=0).fit(X, y)
    reasons(Explainer(boosted, X, y), queries, Target(True))
