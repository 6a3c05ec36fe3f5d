"""Deployed models that have scikit-learn's methods, against trying every row."""

import pytest
from brute_force import check_against_brute_force
from readable import DEPLOYED, fitted

import cfx

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", DEPLOYED)
def test_the_optimum_equals_brute_force(name):
    model, X = fitted(name, 0)
    check_against_brute_force(cfx.Explainer(model, X, generator="exact"), model, X, 0)
