"""Numbers as people write them: either decimal mark, grouped thousands, currency and percent."""

import pandas as pd

from cfx.errors import CfxError

_CURRENCIES = "$€£¥"
_GAP = "[\\s\u00a0\u202f'’]"
_FORMS = {
    ".": r"[+-]?(?:(?:\d+|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?%?",
    ",": r"[+-]?(?:(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?|,\d+)(?:[eE][+-]?\d+)?%?",
}


def _bare(cells: pd.Series) -> pd.Series:
    if cells.str.fullmatch(r"[-\d.,]*").all():
        return cells
    apart = cells.str.contains(rf"\d{_GAP}+(?:\d\d?(?:\D|$)|\d{{4}})")  # 20 30 is not 2030
    bare = cells.str.replace(f"[{_CURRENCIES}]|{_GAP}", "", regex=True).str.replace("−", "-")
    cells = bare.mask(apart, cells)
    return cells.str.replace(r"^\((.*)\)$|^(.*\d)-$", r"-\1\2", regex=True)


def is_number(cells: pd.Series) -> pd.Series:
    return _bare(cells).str.fullmatch("|".join(f"(?:{form})" for form in _FORMS.values()))


def numbers_in(cells: pd.DataFrame) -> pd.DataFrame:
    """`is_number` for a small grid, in one pass however wide it is."""
    flat = is_number(pd.Series(cells.to_numpy().ravel(), dtype=str)).to_numpy()
    return pd.DataFrame(flat.reshape(cells.shape), cells.index, cells.columns)


def plain_numbers(cells: pd.Series) -> pd.Series:
    """Cells that hold digits and at most a decimal point, read exactly."""
    if not cells.str.contains(r"[.eE]|\d{19}").any():
        return cells.astype("int64[pyarrow]").astype("int64")
    return cells.astype("float64[pyarrow]").astype(float)


def shown_marks(cells: pd.Series) -> dict[str, int]:
    """Each decimal mark that some cell can only be read with, and the first such row."""
    cells = _bare(cells)
    cells = cells[cells.str.contains("[.,]")]
    fits = {mark: cells.str.fullmatch(form) for mark, form in _FORMS.items()}
    only = {".": fits["."] & ~fits[","], ",": fits[","] & ~fits["."]}
    return {mark: rows.idxmax() for mark, rows in only.items() if rows.any()}


def parse_numbers(cells: pd.Series, decimal: str | None, source: str, *, points: bool) -> pd.Series:
    """Filled cells that all look like numbers.

    `decimal` serves where the column shows no mark. Failing that, `points` reads 1.234 as a
    fraction, though not 1.200: programs seldom write such zeros, and people often do.
    """

    def at(row: int) -> str:
        return f"{cells[row]!r} in row {row}"

    where, bare, shown = f"Column {cells.name!r} of {source}", _bare(cells), shown_marks(cells)
    if len(shown) == 2:
        raise CfxError(f"{where} mixes decimal marks: {at(shown['.'])} and {at(shown[','])}.")
    mark = next(iter(shown), decimal)
    if mark is None:
        unclear = bare.str.contains(r",|\.\d\d0" if points else "[.,]")
        if unclear.any():
            raise CfxError(
                f"{where} has {at(unclear.idxmax())}, which may be a fraction or thousands. "
                "Set dataset.decimal (or queries.decimal) to point or comma."
            )
    signs = (cells.str.contains(sign, regex=False) for sign in _CURRENCIES)
    priced = [rows.idxmax() for rows in signs if rows.any()]
    if len(priced) > 1:
        raise CfxError(f"{where} mixes currencies: {at(priced[0])} and {at(priced[1])}.")
    percent = bare.str.endswith("%")
    if percent.any() and not percent.all():
        raise CfxError(f"{where} mixes {at(percent.idxmax())} and {at(percent.idxmin())}.")
    plain = bare.str.replace("." if mark == "," else ",", "").str.replace(",", ".").str.lstrip("+")
    if percent.any():
        return (plain.str.rstrip("%").astype("float64[pyarrow]").astype(float) / 100).round(14)
    return plain_numbers(plain)
