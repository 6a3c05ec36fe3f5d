"""Numbers as people write them: either decimal mark, grouped thousands, currency and percent."""

from decimal import Decimal

import pandas as pd
import pyarrow

from cfx.errors import CfxError

CURRENCIES = "$€£¥"
_GAP = "[\\s\u00a0\u202f'’]"
_CURRENCY_CODE = "EUR|USD|GBP|CHF|JPY|CAD|AUD|INR|CNY|SEK|NOK|DKK|PLN"
_UNREAD_MARK = rf"^(?:{_CURRENCY_CODE})|(?:{_CURRENCY_CODE}|CR|DR|Cr|Dr|\+|[.,][-–])$"
_FORMS = {
    ".": r"[+-]?(?:(?:\d+|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?%?",
    ",": r"[+-]?(?:(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?|,\d+)(?:[eE][+-]?\d+)?%?",
}


def _bare(cells: pd.Series) -> pd.Series:
    if cells.str.fullmatch(r"-?[\d.,]*").all():
        return cells
    apart = cells.str.contains(rf"\d{_GAP}+(?:\d\d?(?:\D|$)|\d{{4}})")  # 20 30 is not 2030
    bare = cells.str.replace(f"[{CURRENCIES}]|{_GAP}", "", regex=True).str.replace(
        "[−–]", "-", regex=True
    )
    cells = bare.mask(apart, cells)
    return cells.str.replace(r"^\((.*)\)$|^(.*[\d%])-$", r"-\1\2", regex=True)


def is_number(cells: pd.Series) -> pd.Series:
    return _bare(cells).str.fullmatch("|".join(f"(?:{form})" for form in _FORMS.values()))


def is_marked_amount(cells: pd.Series) -> pd.Series:
    """Such as 12.50 CR or EUR 12.50: a number with a mark that cfx does not read."""
    return is_number(cells.str.replace(_UNREAD_MARK, "", regex=True)) & ~is_number(cells)


def numbers_in(cells: pd.DataFrame) -> pd.DataFrame:
    """`is_number` for a small grid, in one pass however wide it is."""
    flat = is_number(pd.Series(cells.to_numpy().ravel(), dtype=str)).to_numpy()
    return pd.DataFrame(flat.reshape(cells.shape), cells.index, cells.columns)


def plain_numbers(cells: pd.Series) -> pd.Series:
    """Cells that hold digits and at most a decimal point, read exactly."""
    if not cells.str.contains(r"[.eE]|\d{19}").any():
        return _cast(cells, pyarrow.int64())
    return _cast(cells, pyarrow.float64())


def _cast(cells: pd.Series, kind: pyarrow.DataType) -> pd.Series:
    numbers = pyarrow.array(cells, pyarrow.large_string()).cast(kind)
    return pd.Series(
        numbers.to_numpy(zero_copy_only=False), cells.index, name=cells.name, copy=True
    )


def currencies_in(cells: pd.Series) -> dict[str, int]:
    """Each currency sign, and the first row that has it."""
    rows = {sign: cells.str.contains(sign, regex=False) for sign in CURRENCIES}
    return {sign: its.idxmax() for sign, its in rows.items() if its.any()}


def shown_marks(cells: pd.Series) -> dict[str, int]:
    """Each decimal mark that some cell can only be read with, and the first such row."""
    cells = _bare(cells)
    cells = cells[cells.str.contains("[.,]")]
    fits = {mark: cells.str.fullmatch(form) for mark, form in _FORMS.items()}
    only = {".": fits["."] & ~fits[","], ",": fits[","] & ~fits["."]}
    return {mark: rows.idxmax() for mark, rows in only.items() if rows.any()}


def parse_numbers(cells: pd.Series, decimal: str | None, source: str, *, points: bool) -> pd.Series:
    """Filled cells that all look like numbers. 12% gives 12.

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
    priced = list(currencies_in(cells).values())
    if len(priced) > 1:
        raise CfxError(f"{where} mixes currencies: {at(priced[0])} and {at(priced[1])}.")
    percent = bare.str.endswith("%")
    plain = bare.str.replace("." if mark == "," else ",", "").str.replace(",", ".").str.lstrip("+")
    numbers = plain_numbers(plain.str.rstrip("%"))
    if percent.any() and (unsigned := ~percent & (numbers != 0)).any():
        raise CfxError(f"{where} mixes {at(percent.idxmax())} and {at(unsigned.idxmax())}.")
    return numbers


def shifted(numbers: pd.Series, places: int) -> pd.Series:
    """Times a power of ten, with no binary noise: 55.5 gives 0.555 to the last digit."""
    exact = {n: float(Decimal(repr(n)).scaleb(places)) for n in numbers.unique().tolist()}
    return numbers.map(exact).astype(float)


def readings(cells: pd.Series) -> list[pd.Series]:
    """The cells as numbers under each decimal mark, for checks that need not know which."""
    bare = _bare(cells).str.rstrip("%")
    texts = (bare.str.replace(",", ""), bare.str.replace(".", "").str.replace(",", "."))
    return [pd.to_numeric(text.astype(object), errors="coerce") for text in texts]
