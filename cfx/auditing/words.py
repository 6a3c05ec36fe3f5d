"""Numbers and lists as an audit's sentences say them."""

import pandas as pd


def percent(share: float) -> str:
    """Never 0% or 100% for what is not."""
    if pd.isna(share):
        return "–"
    text = f"{share:.0%}"
    return {"0%": "under 1%", "100%": "over 99%"}.get(text, text) if 0 < share < 1 else text


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
