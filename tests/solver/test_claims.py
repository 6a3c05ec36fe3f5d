"""Tries to refute `closest`, `impossible` and `proved`."""

from collections import Counter

import pytest
from trials import false_claims


@pytest.mark.parametrize("first", [0, pytest.param(4, marks=pytest.mark.slow)])
def test_no_claim_is_false(first):
    judged = Counter()
    for seed in range(first, first + 4):
        assert not list(false_claims(seed, judged))
    assert min(judged[kind] for kind in ("closest", "impossible", "proved ranges")) > 0
