"""A box of rows around one query: for some features, the values that they may take.

A feature's side has a mask and an interval. Bit 0 of the mask says that it may stay. A number's
other bits say which way it may move within the interval, and a category's to which levels.
"""

from typing import NamedTuple

import numpy as np

from cfx.compiling import inlined, record_type

STAY, DOWN, UP = 1, 2, 4
LEVELS_PER_WORD = 62  # bit 0 is kept for STAY, and the sign bit is left alone
ALL_WORDS = -1  # in place of a word: any of the category's allowed levels, under any bit but STAY

# A single row has one bit in each mask, and its value or level as both `low` and `high`.
SIDE = record_type(("mask", "i8"), ("low", "f8"), ("high", "f8"))


class Box(NamedTuple):
    features: np.ndarray  # all others stay
    places: np.ndarray  # of each feature among those, or -1; a spare entry serves NO_FEATURE
    sides: np.ndarray  # one for each place
    words: np.ndarray  # for each place, the word of a category's levels that its mask stands for
    levels: np.ndarray  # for each feature, the words of the levels that it may move to


@inlined
def has_level(box: Box, place: int, level: int) -> bool:
    word, bit = divmod(level, LEVELS_PER_WORD)
    if box.words[place] == ALL_WORDS:
        return box.levels[box.features[place], word] >> (bit + 1) & 1 == 1
    return word == box.words[place] and box.sides[place].mask >> (bit + 1) & 1 == 1


def as_words(levels: np.ndarray) -> np.ndarray:
    """Flags for levels, along the last axis, as words of bits."""
    words = -(-levels.shape[-1] // LEVELS_PER_WORD)
    padded = np.zeros((*levels.shape[:-1], words * LEVELS_PER_WORD), bool)
    padded[..., : levels.shape[-1]] = levels
    grouped = padded.reshape(*levels.shape[:-1], words, LEVELS_PER_WORD)
    return grouped @ (2 << np.arange(LEVELS_PER_WORD, dtype=np.int64))
