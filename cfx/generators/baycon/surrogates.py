"""Models of F that know their own uncertainty, and expected improvement."""

import warnings

import numpy as np
from scipy.spatial.distance import pdist
from scipy.special import ndtr
from sklearn.exceptions import ConvergenceWarning

from cfx.generators.baycon.forest import tree_votes

Belief = tuple[np.ndarray, np.ndarray]  # mean and standard deviation


def expected_improvement(
    mean: np.ndarray, spread: np.ndarray, best: float, xi: float
) -> np.ndarray:
    gain = mean - best - xi
    z = np.divide(gain, spread, out=np.zeros_like(gain), where=spread > 0)
    density = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    return np.where(spread > 0, gain * ndtr(z) + spread * density, 0.0)


def forest_belief(
    known: np.ndarray,
    values: np.ndarray,
    asked: np.ndarray,
    rng: np.random.Generator,
    *,
    trees: int,
    feature_share: float,
) -> Belief:
    """The mean and spread across the trees of a random forest."""
    resamples = rng.integers(len(known), size=(trees, len(known)))
    tried = max(1, int(feature_share * known.shape[1]))
    votes = tree_votes(known.T.copy(), values, asked.T.copy(), resamples, tried, rng)
    return votes.mean(axis=0), votes.std(axis=0)


def process_belief(
    known: np.ndarray,
    values: np.ndarray,
    asked: np.ndarray,
    *,
    noise: float,
    fit_kernel: bool = False,
) -> Belief:
    """A Gaussian process with a Matérn kernel, its length the median distance between points.

    With `fit_kernel`, that is where the search for the likeliest length, height and noise starts.
    """
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import Matern, WhiteKernel

    distances = pdist(known)
    length = np.median(distances[distances > 0]) if distances.any() else 1.0
    kernel = Matern(length, nu=1.5)
    process = GaussianProcessRegressor(kernel, alpha=noise, optimizer=None, normalize_y=True)
    if fit_kernel:
        process = GaussianProcessRegressor(1.0 * kernel + WhiteKernel(noise), normalize_y=True)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return process.fit(known, values).predict(asked, return_std=True)
