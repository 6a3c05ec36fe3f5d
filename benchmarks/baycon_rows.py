"""BayCon on the ten rows of kc2 and of biodeg on which its authors' program was tried."""

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from tasks import table

import cfx
from cfx.metrics import effort, measure, outliers, scores

ROWS, SEEDS = 10, (0, 1, 2)
SHOWN = ["coverage", "time_total", "F_best", "outlier_share"]


def measured(name, seed):
    X, y, _ = table(name)
    asked, rest = np.split(np.random.default_rng(0).permutation(len(X)), [ROWS])
    model = RandomForestClassifier(random_state=seed).fit(X.iloc[rest], y.iloc[rest])
    explainer = cfx.Explainer(model, X.iloc[rest], y.iloc[rest], "baycon")
    result = explainer.explain(X.iloc[asked], k=None, seed=seed, together=False)
    return measure(result, explainer, [scores, effort, outliers]).overall


if __name__ == "__main__":
    runs = {(name, seed): measured(name, seed) for name in ("kc2", "biodeg") for seed in SEEDS}
    print(pd.DataFrame(runs).T[SHOWN].round(2))
