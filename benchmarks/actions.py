"""Coverage and cost of an audit's four actions, as GLANCE counts them and worked out anew.

Usage: python benchmarks/actions.py [DATASET | FILE:OUTCOME …]
"""

import sys
import time

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from tasks import fitted, table

import cfx

ROWS, SEEDS = 300, (0, 1, 2)
COST_OF_A_RANGE = 10  # a level costs 1


def cost_of(action, rows, training):
    """The rows after the action, and what each pays. A shift stops at the training range."""
    after, cost = rows.copy(), np.zeros(len(rows))
    for part in action.itertuples():
        before, known = rows[part.feature], training[part.feature]
        if np.isnan(part.shift):
            after[part.feature] = part.level
            cost += before != part.level
        else:
            low, high = before.clip(upper=known.min()), before.clip(lower=known.max())
            after[part.feature] = moved = (before + part.shift).clip(low, high)
            cost += COST_OF_A_RANGE * (moved - before).abs().fillna(0) / (known.max() - known.min())
    return after, cost


def measure(name, seed):
    X, y, wanted = table(name)
    X, test, y, _ = train_test_split(X, y, test_size=0.2, random_state=seed)
    model = fitted(RandomForestClassifier(random_state=seed), X, y)
    declined = test[model.predict(test) != wanted][:ROWS]
    costs = dict.fromkeys(X.select_dtypes("number"), COST_OF_A_RANGE)
    constraints = cfx.Constraints(costs=costs, sensible=False)
    explainer, start = cfx.Explainer(model, X, y), time.process_time()
    actions = cfx.audit(explainer, declined, wanted, constraints=constraints).actions
    seconds, cheapest = time.process_time() - start, np.full(len(declined), np.inf)
    for _, action in actions.groupby("action"):
        after, cost = cost_of(action, declined, X)
        cheapest = np.fmin(cheapest, np.where(model.predict(after) == wanted, cost, np.inf))
    covered = np.isfinite(cheapest)
    return f"covered {covered.mean():.3f}, cost {cheapest[covered].mean():.2f}, {seconds:.1f} CPU s"


if __name__ == "__main__":
    for name in sys.argv[1:] or ("german", "diabetes", "adult"):
        for seed in SEEDS:
            print(f"{name}, seed {seed}: {measure(name, seed)}", flush=True)
