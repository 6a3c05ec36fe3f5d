"""Plain conditions that pick out rows, such as "duration is above 24"."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from cfx.result.wording import Wording
from cfx.table.gaps import public_cuts
from cfx.table.labels import spoken
from cfx.table.schema import Schema

QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
SMALLEST_SHARE = 0.05
MOST_CONDITIONS = 400
MATCHED_ON = 500  # the first rows, which must be in random order, choose a description
WORTH_A_CONDITION = 0.02  # what it must add to the match, as an F1 score


@dataclass(frozen=True)
class Conditions:
    texts: list[str]
    holds: np.ndarray  # for each condition and row, 1 or 0; the first holds for everyone

    @classmethod
    def of(
        cls, schema: Schema, rows: np.ndarray, words: Wording, without: Collection[int] = ()
    ) -> "Conditions":
        found: dict[str, np.ndarray] = {}
        for j, feature in enumerate(schema.features):
            column, name = rows[:, j], words.feature(feature.name)
            if j in without or np.isnan(column).all():
                continue
            for code, level in enumerate(feature.levels):
                text = words.level(feature, level)
                found[f"{name} is {text}"] = column == code
                found[f"{name} is not {text}"] = column != code
            bands = (
                [its for its in np.unique(column) if words.names_level(feature.name, spoken(its))]
                if words.levels(feature.name) and not feature.levels
                else []
            )
            for band in bands:  # a number whose values have names has no "above"
                found[f"{name} is {words.value(feature.name, spoken(band))}"] = column == band
            is_named = len(bands) == len(np.unique(column[~np.isnan(column)]))
            cuts = (
                ()
                if feature.levels or is_named
                else np.nanquantile(column, QUANTILES, method="lower")
            )
            for cut in public_cuts(column, np.array(cuts)):
                text = words.value(feature.name, spoken(cut, 7))
                found[f"{name} is at most {text}"] = column <= cut
                found[f"{name} is above {text}"] = column > cut
        texts = [t for t in found if SMALLEST_SHARE <= found[t].mean() <= 1 - SMALLEST_SHARE]
        texts = texts[:: len(texts) // MOST_CONDITIONS + 1]
        holds = np.array([np.ones(len(rows)), *(found[text] for text in texts)], float)
        return cls(["anyone", *texts], holds)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """For each pair of conditions, the sum of `values` over the rows that meet both."""
        counted = self.holds[:, values != 0]
        return (counted * values[values != 0]) @ counted.T

    def words(self, first: int, second: int) -> str:
        return " and ".join(self.texts[i] for i in sorted({first, second} - {0})) or self.texts[0]

    def describing(self, wanted: np.ndarray) -> tuple[str, np.ndarray]:
        """The one or two conditions that best match a set of rows, and the rows that meet them."""
        some, wanted = Conditions(self.texts, self.holds[:, :MATCHED_ON]), wanted[:MATCHED_ON]
        f1 = 2 * some.sums(wanted) / (some.sums(np.ones(len(wanted))) + max(wanted.sum(), 1))
        real = np.arange(len(f1)) > 0
        score = f1 - WORTH_A_CONDITION * (real[:, None] * 1 + real)
        first, second = np.unravel_index(score.argmax(), score.shape)
        return self.words(int(first), int(second)), self.holds[first] * self.holds[second] > 0
