"""Compiled: the cheapest way to buy a gain from straight slopes, as in a fractional knapsack."""

from typing import Any

import numpy as np

from cfx.compiling import compiled, inlined, lean, record_type
from cfx.table.distance import SQUARED, term_of

# What moving one feature can add to a margin. Its price for each unit rises evenly, or not at all.
OFFER = record_type(("gain", "f8"), ("first", "f8"), ("last", "f8"), ("bought", "f8"))


@inlined
def set_offer(offer: Any, feature: Any, gain: float, near: float, far: float) -> None:
    """For a move from `near` to `far`, which are distances from the query's value."""
    offer.gain = gain
    if gain:
        offer.first = offer.last = (
            feature.weight * (term_of(feature, far) - term_of(feature, near)) / gain
        )
        if feature.shape == SQUARED and offer.first:
            offer.first, offer.last = (
                2 * offer.first * near / (near + far),
                2 * offer.first * far / (near + far),
            )


@inlined
def _supply(offer: Any, rate: float) -> float:
    """What is on offer under this price. At a flat price, that is nothing or all."""
    if not offer.gain or rate <= offer.first:
        return 0.0
    if rate >= offer.last:
        return offer.gain
    return offer.gain * (rate - offer.first) / (offer.last - offer.first)


@inlined
def _is_flat_at(offer: Any, rate: float) -> bool:
    return offer.first == rate and offer.last == rate


@inlined
def _going_rate(offers: np.ndarray, needed: float) -> float:
    """The price at which enough is on offer. The supply is straight between the offers' ends."""
    rate, supplied = -1.0, 0.0
    while supplied < needed:
        higher = np.inf
        for offer in offers:
            end = offer.first if offer.first > rate else offer.last
            if offer.gain and rate < end < higher:
                higher = end
        if higher == np.inf:
            return higher
        under = flat = 0.0
        for offer in offers:
            under += _supply(offer, higher)
            flat += offer.gain * _is_flat_at(offer, higher)
        if under >= needed:
            return rate + (higher - rate) * (needed - supplied) / (under - supplied)
        rate, supplied = higher, under + flat
    return rate


@lean
def buy(offers: np.ndarray, needed: float) -> float:
    """Fills in what is bought of each offer, and returns the whole price. It may buy too little."""
    rate, price = _going_rate(offers, needed), 0.0
    for offer in offers:
        offer.bought = _supply(offer, rate)
        needed -= offer.bought
    for offer in offers:
        if _is_flat_at(offer, rate):
            offer.bought = min(max(needed, 0.0), offer.gain)
            needed -= offer.bought
        if offer.bought:
            rise = (offer.last - offer.first) * offer.bought / offer.gain
            price += offer.bought * (offer.first + rise / 2)
    return price


@compiled
def cheapest_shares(
    features: np.ndarray, gains: np.ndarray, lengths: np.ndarray, needed: np.ndarray
) -> np.ndarray:
    """For each row: how much of each move from the query to make, for the gain that is needed."""
    offers, shares = np.zeros(len(features), OFFER), np.zeros(gains.shape)
    for i in range(len(gains)):
        for j in range(len(features)):
            set_offer(offers[j], features[j], gains[i, j], 0.0, lengths[i, j])
        buy(offers, needed[i])
        for j in range(len(features)):
            shares[i, j] = offers[j].bought / gains[i, j] if gains[i, j] else 0.0
    return shares
