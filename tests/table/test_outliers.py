"""Outliers are scikit-learn's."""

import numpy as np
from sklearn.neighbors import LocalOutlierFactor

from cfx.table.outliers import OutlierModel


def test_the_outlier_short_cut_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    known, asked = rng.normal(size=(500, 6)), rng.normal(size=(600, 6)) * 1.6
    model = OutlierModel(known)
    ours = np.concatenate([model.inliers(part) for part in np.split(asked, 30)])
    assert (ours == model.inliers(asked)).all()
    assert 0.2 < ours.mean() < 0.8
    assert (ours == (LocalOutlierFactor(novelty=True).fit(known).predict(asked) == 1)).all()


def test_outliers_among_tied_neighbours_are_scikit_learns():
    rng = np.random.default_rng(0)
    levels, amounts = rng.geometric(0.3, (3900, 4)).clip(max=4), rng.integers(0, 50, 3900) / 64
    rows = np.column_stack([levels, amounts])
    known, asked = np.unique(rows[:3000], axis=0), rng.permuted(rows[3000:], axis=0)
    model = OutlierModel(known)
    ours = np.concatenate([model.inliers(part) for part in np.split(asked, 30)])
    assert (ours == (LocalOutlierFactor(novelty=True).fit(known).predict(asked) == 1)).all()
