"""Tries to refute `closest`, `impossible` and `proved`."""

from collections import Counter

from trials import false_claims


def test_no_claim_is_false():
    judged = Counter()
    for seed in range(4):
        assert not list(false_claims(seed, judged))
    assert min(judged[kind] for kind in ("closest", "impossible", "proved ranges")) > 0
