"""`cfx.reasons` beside the shap package and brute force, on the same reference rows.

Usage: python benchmarks/reasons.py [DATASET …]. It needs the extra `benchmark`.
"""

import sys
import time
import warnings
from itertools import product

import numpy as np
import pandas as pd
import shap
from lightgbm import LGBMClassifier
from scipy.special import comb
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

import cfx
from cfx.datasets import load
from cfx.explainer import setup_of
from cfx.reasoning.reference import reference_rows
from cfx.reasoning.scale import Scale

ROWS, ROWS_FOR_SHAP, ROWS_FOR_TRUTH, FEW_FEATURES = 1_000, 100, 60, 8
MODELS = {
    "logistic": LogisticRegression(),
    "LightGBM": LGBMClassifier(n_jobs=1, verbose=-1, random_state=0),
    "forest": RandomForestClassifier(random_state=0),
    "network": MLPClassifier((64, 32), max_iter=50, random_state=0),
}


def brute_force(score, rows, references):
    width, values = rows.shape[1], np.zeros(rows.shape)
    for own in map(np.array, product([False, True], repeat=width)):
        mixes = np.where(own, rows[:, None], references).reshape(-1, width)
        worth = score(mixes).reshape(len(rows), -1).mean(axis=1)
        values += np.outer(worth, np.where(own, 1, -1) / (width * comb(width - 1, own.sum() - own)))
    return values


def shap_for(name, model, score, references):
    """Its quickest way. For a forest, that shares out the probability and not the log-odds."""
    masker = shap.maskers.Independent(references, max_samples=len(references))
    if name == "network":
        return shap.PermutationExplainer(score, masker, seed=0)
    if name == "logistic":
        return shap.LinearExplainer(model, masker)
    trees = shap.TreeExplainer(model, masker, feature_perturbation="interventional")
    return lambda rows: trees(rows, check_additivity=False)


def timed(work, rows):
    work(rows[:2])
    start = time.perf_counter()
    return work(rows), len(rows) / (time.perf_counter() - start)


def measure(dataset, name):
    data = load(dataset)
    X = data.X.apply(lambda its: its if its.dtype.kind in "fi" else pd.factorize(its)[0])
    X, y = ((X - X.mean()) / X.std()).to_numpy(), (data.y == data.wanted).to_numpy()
    train, test = np.split(np.random.default_rng(0).permutation(len(X)), [int(0.7 * len(X))])
    model = MODELS[name].fit(X[train], y[train])
    explainer = cfx.Explainer(model, X[train], y[train], "nice")
    rows = np.resize(X[test][~model.predict(X[test])], (ROWS, X.shape[1]))
    setup = setup_of(explainer)
    training, goal = setup.training(), cfx.Target(True).resolve(setup.box, 0)
    references = training.rows[reference_rows(training, goal, "near_pass")]

    def score(mixes):
        return Scale.of(training, goal).of_outputs(setup.box.ask(pd.DataFrame(mixes)))

    ours, our_speed = timed(lambda some: cfx.reasons(explainer, some, True), rows)
    theirs, speed = timed(shap_for(name, model, score, references), rows[:ROWS_FOR_SHAP])
    measured = {"cfx rows/s": our_speed, "shap rows/s": speed, "ratio": our_speed / speed}
    if X.shape[1] <= FEW_FEATURES:
        truth = brute_force(score, rows[:ROWS_FOR_TRUTH], references).argmin(axis=1)
        values = theirs.values[..., 1] if theirs.values.ndim == 3 else theirs.values
        firsts = {"cfx": ours.query("rank == 1")["feature"], "shap": values.argmin(axis=1)}
        measured |= {
            f"{tool} agrees": (np.array(its)[: len(truth)] == truth).mean()
            for tool, its in firsts.items()
        }
    return {"dataset": dataset, "model": name, **measured}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tasks = product(sys.argv[1:] or ("german", "diabetes", "adult"), MODELS)
    print(pd.DataFrame(measure(*its) for its in tasks).round(2).to_string(index=False))
