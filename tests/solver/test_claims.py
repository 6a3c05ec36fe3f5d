"""Tries to refute `closest`, `impossible` and `proved`."""

from collections import Counter

import pytest
from trials import false_claims


@pytest.mark.parametrize("first", range(0, 12, 4))
def test_no_claim_is_false(first):
    judged = Counter()
    for seed in range(first, first + 4):
        assert not list(false_claims(seed, judged))
    assert min(judged[kind] for kind in ("closest", "impossible", "proved ranges")) > 0
