"""Numbers as people write them: either decimal mark, grouped thousands, currency and percent."""

import pandas as pd

from cfx.errors import CfxError

_DECORATION = "[$€£¥\\s\u00a0\u202f'’]"
_FORMS = {
    ".": r"[+-]?(?:(?:\d+|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?%?",
    ",": r"[+-]?(?:(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?|,\d+)(?:[eE][+-]?\d+)?%?",
}


def _bare(cells: pd.Series) -> pd.Series:
    if cells.str.fullmatch(r"[-\d.,]*").all():
        return cells
    cells = cells.str.replace(_DECORATION, "", regex=True).str.replace("−", "-")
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


def parse_numbers(cells: pd.Series, decimal: str | None, delimiter: str, source: str) -> pd.Series:
    """Filled cells that all look like numbers. `decimal` serves where the column shows no mark."""

    def at(row: int) -> str:
        return f"{cells[row]!r} in row {row}"

    where, bare, shown = f"Column {cells.name!r} of {source}", _bare(cells), shown_marks(cells)
    if len(shown) == 2:
        raise CfxError(f"{where} mixes decimal marks: {at(shown['.'])} and {at(shown[','])}.")
    mark = next(iter(shown), decimal)
    if mark is None:
        unclear = bare.str.contains("[.,]" if delimiter == ";" else ",")
        if unclear.any():
            raise CfxError(
                f"{where} has {at(unclear.idxmax())}, which may be a fraction or thousands. "
                "Set dataset.decimal (or queries.decimal) to point or comma."
            )
    percent = bare.str.endswith("%")
    if percent.any() and not percent.all():
        raise CfxError(f"{where} mixes {at(percent.idxmax())} and {at(percent.idxmin())}.")
    plain = bare.str.replace("." if mark == "," else ",", "").str.replace(",", ".").str.lstrip("+")
    if percent.any():
        return (plain.str.rstrip("%").astype("float64[pyarrow]").astype(float) / 100).round(14)
    return plain_numbers(plain)
