"""Rows that summarise a table or comment on it, and so are not records."""

import numpy as np
import pandas as pd

from cfx.files.numbers import is_number, numbers_in

SUM = r"(?:grand |sub-? ?)?(?:tota+l(?:e?s|e)?|sum|(?:gesamt)?(?:summe|ergebnis)|gesamt)"
MEAN = "(?:average|mean)"
LABEL = rf"(?:{SUM}|{MEAN}|median|count)(?:\W.*)?|.+ {SUM}"
RULE = "[-–—=_]*"


def totals_and_notes(body: pd.DataFrame) -> pd.Series:
    """Which rows are totals, subtotals, or lines of text under the table."""
    filled = body != ""
    sample = body.head(200)
    textual = numbers_in(sample).sum() < 0.5 * (sample != "").sum()
    first = body.iloc[:, 0]
    lone = (filled.sum(axis=1) == 1) & filled.iloc[:, 0] & ~is_number(first) & (body.shape[1] > 2)
    dropped = lone[::-1].cummin()[::-1] | (lone & first.str.startswith("#"))
    for name in [*body.columns[:1], *body.columns[1:][textual.iloc[1:]]]:
        labelled = body[name].str.fullmatch(LABEL, case=False) & ~dropped
        if labelled.any():
            others = body.columns[textual & (filled.mean() > 0.5)].drop(name, errors="ignore")
            labels = body[name][labelled]
            if len(others) or not textual[name]:
                meant = _stand_alone(labels, body.loc[labelled, others])
            else:
                meant = _close_their_rows(labels, body[~dropped], textual)
            dropped[labels.index[meant]] = True
    rest = body[~dropped]
    if _last_row_is("sum", rest, textual):
        dropped[rest.index[-1]] = True
    return dropped


def _stand_alone(labels: pd.Series, other_text: pd.DataFrame) -> pd.Series:
    """A level may be "Average" and a name "Total Care", but a total has no other text beside it."""
    worded = pd.Series(False, labels.index)
    for _, cells in other_text.items():
        worded |= ~cells.str.fullmatch(RULE)
    return ~worded.groupby(labels).transform("any")


def _close_their_rows(labels: pd.Series, body: pd.DataFrame, textual: pd.Series) -> pd.Series:
    """In a table's only text column: a level's subtotal, or a label that ends the table."""
    level = labels.str.replace(f" {SUM}$", "", case=False, regex=True)
    subtotal = (level != labels) & level.isin(body[labels.name])
    words = f"{SUM}|{MEAN}" if _last_row_is("mean", body, textual) else SUM
    last = (labels.index == body.index[-1]) & ~labels.duplicated(keep=False)
    return subtotal | (last & labels.str.fullmatch(rf"(?:{words})\W*", case=False))


def _last_row_is(summary: str, body: pd.DataFrame, textual: pd.Series) -> bool:
    """Whether most numbers of the last row are the sum, or the mean, of the rows above."""
    if len(body) <= 3:
        return False
    matches = []
    for name in body.columns[~textual & (body.iloc[-1] != "")]:
        values = pd.to_numeric(body[name].str.replace(",", "."), errors="coerce")
        above = values.iloc[:-1]
        if (above.fillna(0) != 0).sum() > 2 and pd.notna(values.iloc[-1]):
            matches.append(np.isclose(above.agg(summary), values.iloc[-1], rtol=1e-3))
        if len(matches) == 4:
            break
    wordless = (body.iloc[-1, 1:][textual.iloc[1:]] == "").all()
    return 2 * sum(matches) > len(matches) and (sum(matches) > 1 or wordless)
