"""The papers' formulas, against values worked by hand or printed there."""

import itertools

import numpy as np
import pytest

from cfx.generators.baycon.surrogates import expected_improvement, forest_belief, process_belief
from cfx.generators.glt.search import _best_under_cap, log_lrs, paths
from cfx.generators.moc import dominance


def test_glt_table_3():
    scores = log_lrs(np.array([[0.6, 0.89, 0.49]]), np.array([0.8, 0.45, 0.87]), np.ones(3))
    paper = [4.1882, 4.2572, 4.2542, 4.3658, 4.2006, 4.3495, 4.1949, 4.8013]
    assert np.exp(scores[0]) == pytest.approx(paper, abs=5e-5)


def test_a_zero_vector_has_cosine_zero():
    assert np.exp(log_lrs(np.zeros((1, 2)), np.zeros(2), np.ones(2))) == pytest.approx(2)


def test_glt_under_a_cap_equals_brute_force():
    rng = np.random.default_rng(0)
    scores, changes = list(rng.random((3, 20, 4))), list(rng.random((3, 20, 2)) < 0.8)
    chosen = _best_under_cap(scores, changes, np.full(20, 2))
    for row in range(20):
        allowed = [
            picks
            for picks in itertools.product(range(4), repeat=3)
            if sum(changes[b][row] @ paths(2)[p] for b, p in enumerate(picks)) <= 2
        ]
        best = max(allowed, key=lambda picks: sum(scores[b][row, p] for b, p in enumerate(picks)))
        assert tuple(block[row] for block in chosen) == best


def test_expected_improvement():
    # Z = 1: 0.1 · 0.841345 + 0.1 · 0.241971. Z = 0: 0.2 · 0.398942. No spread: 0.
    values = expected_improvement(np.array([0.61, 0.51, 0.9]), np.array([0.1, 0.2, 0]), 0.5, 0.01)
    assert values == pytest.approx([0.1083316, 0.0797885, 0], abs=1e-6)


def test_surrogates_learn_a_step_and_doubt_its_edge():
    known = np.r_[np.linspace(0, 0.4, 30), np.linspace(0.6, 1, 30)][:, None]
    values, asked = (known[:, 0] > 0.5).astype(float), np.array([[0.1], [0.5], [0.9]])
    rng = np.random.default_rng(0)
    for mean, spread in (
        forest_belief(known, values, asked, rng, trees=50, feature_share=1.0),
        process_belief(known, values, asked, noise=0.01),
    ):
        assert mean[[0, 2]] == pytest.approx([0, 1], abs=0.05)
        assert spread.argmax() == 1


def test_dominance():
    beats = dominance(np.array([[1, 1], [2, 2], [0, 3], [1, 1]]))
    assert np.argwhere(beats).tolist() == [[0, 1], [3, 1]]
