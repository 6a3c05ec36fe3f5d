"""Numbers as the terminal, the pages and the letters write them."""

from datetime import date

import numpy as np
import pandas as pd

from cfx.table.labels import spoken

NOTHING = "–"


def percent(share: float) -> str:
    """Never 0% or 100% for what is not."""
    if pd.isna(share):
        return NOTHING
    text = f"{share:.0%}"
    return {"0%": "under 1%", "100%": "over 99%"}.get(text, text) if 0 < share < 1 else text


def chance(probability: float, line: float) -> str:
    """With as many digits as it takes to show its side of the line."""
    exact = 100 * probability
    texts = (spoken(exact if exact >= 1 else round(exact, n - 1), n) for n in range(3, 13))
    side = np.sign(probability - line)
    faithful = (its for its in texts if np.sign(float(its) - round(100 * line, 12)) == side)
    return f"{next(faithful, spoken(exact))}%"


def points(difference: float) -> str:
    """Between two shares, in percentage points."""
    return f"{100 * difference:.{1 if 0 < abs(difference) < 0.01 else 0}f}"


def rough(number: float) -> str:
    return NOTHING if pd.isna(number) else spoken(float(number), 2)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def today() -> str:
    return f"{date.today().day} {date.today():%B %Y}"
