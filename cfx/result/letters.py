"""A letter for each applicant: the decision, its reasons and the ways back."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import FileSystemLoader, StrictUndefined, Template, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from cfx.errors import CfxError, cause_of, listing
from cfx.files.whole import write_whole
from cfx.report import render
from cfx.report.figures import today
from cfx.result.changes import changes_by_row, sentence
from cfx.result.tables import Tables
from cfx.result.text import name_of
from cfx.result.wording import Wording
from cfx.table.labels import spoken

NOT_GIVEN = "not given"
NO_WISH = (
    "Letters must know which outcome an applicant wants. Give a class or a range as the target, "
    "for without one even those who were accepted would read that they were not."
)
MOST_OPTIONS = 3
# The sheet, in points; the lines that every letter has; and a wide letter's share of the type size.
WIDTH, HEIGHT, LINE_HEIGHT, FIXED_LINES, LETTER_WIDTH = 450, 720, 1.35, 25, 0.62
TYPE_SIZES, SMALL_TYPE_SIZES = (11, 10, 9), (8, 7, 6, 5, 4)
NAME_BYTES = 200
DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)  # on Windows


def personal_notes(result: Tables) -> list[str]:
    reasons = result.reason_rows()
    if reasons is None or not result.source:
        return []
    personal = result.source.personal_features()
    named = [its for its in reasons["feature"].unique() if its in personal]
    note = f"Some letters give who a person is as a reason: {listing(named)}. Read them first."
    return [note] * bool(named)


class Letters:
    """Writes the letters of one batch, which may come in parts."""

    def __init__(self, folder: str | PathLike[str], template: str | PathLike[str] | None) -> None:
        self._folder, self._taken = Path(folder).expanduser(), Counter[str]()
        if self._folder.is_file():
            raise CfxError(f"Letters need a folder, and {self._folder} is a file.")
        self._source = None if template is None else Path(template).expanduser()
        is_text = self._source is not None and ".txt" in self._source.suffixes
        self._suffix = ".txt" if is_text else ".html"
        self._template = self._source and _read_template(self._source, escapes=not is_text)

    def write(self, result: Tables) -> list[Path]:
        if result.about.get("relative_target"):
            raise CfxError(NO_WISH)
        paths = self.name(result.summary.index)
        for path, letter in zip(paths, contents(result), strict=True):
            write_whole(path, self._text_of(letter))
        return paths

    def name(self, labels: Iterable[Any]) -> list[Path]:
        """A file for each ID. One that repeats, in any letter case, gets a number."""
        paths = []
        for name in map(_file_name, labels):
            key = unicodedata.normalize("NFKC", name).casefold()
            self._taken[key] += 1
            number = f" ({self._taken[key]})" * (self._taken[key] > 1)
            paths.append(self._folder / f"{name}{number}{self._suffix}")
        if self._source and self._source.resolve() in (
            its.resolve() for its in paths if its.name == self._source.name
        ):
            raise CfxError(
                f"A letter would replace the template {self._source}. Choose another folder."
            )
        return paths

    def _text_of(self, letter: dict[str, Any]) -> str:
        if not self._template:
            return render("letter.html", **_on_one_sheet(letter))
        try:
            return self._template.render(letter)
        except Exception as error:  # a template's own expressions can raise anything
            raise CfxError(
                f"The template {self._source} fails for {letter['id']} ({cause_of(error)}). "
                f"It can use: {', '.join(letter)}."
            ) from error


def _read_template(path: Path, escapes: bool) -> Template:
    loader = FileSystemLoader(path.parent, encoding="utf-8-sig")
    environment = SandboxedEnvironment(
        loader=loader, autoescape=escapes, undefined=StrictUndefined, keep_trailing_newline=True
    )
    try:
        return environment.get_template(path.name)
    except (TemplateError, OSError, UnicodeError) as error:
        line = f", line {error.lineno}" if hasattr(error, "lineno") else ""
        raise CfxError(
            f"Cannot read the template {path}{line} as Jinja in UTF-8 ({cause_of(error)})."
        ) from error


def _file_name(label: Any) -> str:
    """The ID itself, with %2F and the like for what a file's name cannot hold."""

    def escaped(found: re.Match[str]) -> str:
        return "".join(f"%{byte:02X}" for byte in found[0].encode(errors="surrogatepass"))

    name = re.sub(r"[^\w .@+-]|^[. -]|[. ]$", escaped, name_of(label)) or name_of(None)
    name = re.sub("^.", escaped, name) if DEVICES.fullmatch(name) else name
    return name.encode()[:NAME_BYTES].decode(errors="ignore")


def contents(result: Tables) -> Iterator[dict[str, Any]]:
    """For each query, all that a template may use."""
    words, written_date = Wording(result.about), today()
    reasons, options = _reasons(result), _options(result)
    rows = zip(
        result.summary.itertuples(), result.target_records, result.declined,
        result.queries.to_dict("records"), reasons, options, strict=True,
    )  # fmt: skip
    for query, target, declined, row, its_reasons, its_options in rows:
        undecided = pd.isna(query.prediction)
        yield {
            "id": name_of(query.Index),
            "date": written_date,
            "today": date.today(),
            "declined": bool(declined),
            "undecided": undecided,
            "decision": "" if undecided else _decision(words, query, target, declined),
            "reasons": its_reasons,
            "options": its_options,
            "row": {str(name): _as_written(cell) for name, cell in row.items()},
        }


def _as_written(cell: Any) -> Any:
    """Blanks make floats of whole numbers, and pandas gives every date a time."""
    if pd.isna(cell) is True:
        return ""
    if isinstance(cell, pd.Timestamp) and cell == cell.normalize():
        return cell.date()
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _decision(words: Wording, query: Any, target: dict[str, Any], declined: bool) -> str:
    """A model's own class, such as "bad" or 1, is nothing to say to a person."""
    own = words.own_label(query.prediction) if "label" in target else ""
    return own or ("declined" if declined else "approved")


def _reasons(result: Tables) -> list[list[dict[str, str]]]:
    reasons: list[list[dict[str, str]]] = [[] for _ in range(len(result.summary))]
    if (table := result.reason_rows()) is not None:
        for i, reason in zip(table["position"], reasons_in_words(table, result.about), strict=True):
            reasons[i].append(reason)
    return reasons


def reasons_in_words(table: pd.DataFrame, about: dict[str, Any]) -> Iterator[dict[str, str]]:
    words, pairs = (
        Wording(about),
        (*about.get("guessed_codes", ()), *about.get("special_codes", ())),
    )
    codes = {str(name): its for name, its in pairs}
    for code, name, cell in zip(table["code"], table["feature"], table["value"], strict=True):
        text, feature = (
            spoken(cell if pd.isna(cell) is True else _as_written(cell)),
            words.feature(name),
        )
        is_missing = pd.isna(cell) is True or text in map(spoken, codes.get(str(name), ()))
        value = (
            NOT_GIVEN
            if is_missing and not words.names_level(name, text)
            else words.value(name, text)
        )
        value = (
            words.block_level(cell) if name in about.get("blocks", ()) and not is_missing else value
        )
        wording = words.reason_text(code) or f"{feature}: {value}"
        yield {"code": code, "text": wording, "feature": feature, "value": value}


def _options(result: Tables) -> list[list[dict[str, Any]]]:
    """None is someone else's record, and only a range that was proved is passed on."""
    options: list[list[dict[str, Any]]] = [[] for _ in range(len(result.summary))]
    copied = result.scores["copied"].astype("boolean").fillna(False)
    rows = zip(
        result.owners, changes_by_row(result), copied, result.scores["robust"].notna(), strict=True
    )
    for owner, changes, is_copy, has_margin in rows:
        if not is_copy or result.about.get("records_are_common"):  # and so show nobody
            told = list(map(_as_told, changes))
            steps = sum(not its["follows"] for its in told)
            options[owner].append(
                {"text": sentence(told), "changes": told, "steps": steps, "has_margin": has_margin}
            )
    return options


def _as_told(change: dict[str, Any]) -> dict[str, Any]:
    told = change | {"before": NOT_GIVEN if change["was_blank"] else change["before"]}
    told["shift"] = change["shift"] and _as_written(float(spoken(float(change["shift"]))))
    told["open"] = bool(
        change["is_proved"] and change["onward"] and not change["end"] and not change["timed"]
    )
    if change["end"] and change["shift"]:
        low, high = (change["after"], change["end"])[:: 1 if change["shift"] > 0 else -1]
        return told | {"onward": f" (or anywhere between {low} and {high})"}
    return told if change["is_proved"] and change["shift"] else told | {"onward": ""}


def _on_one_sheet(letter: dict[str, Any]) -> dict[str, Any]:
    """The type shrinks a little, then later options are left out, and then it shrinks more."""
    counts = range(MOST_OPTIONS, 0, -1)
    tries = [(n, size) for n in counts for size in TYPE_SIZES] + [
        (1, its) for its in SMALL_TYPE_SIZES
    ]

    def fits(count: int, size: int) -> bool:
        texts = [
            letter["id"],
            letter["decision"],
            *(its["text"] for its in (*letter["reasons"], *letter["options"][:count])),
        ]
        widths = (
            sum(1 + (unicodedata.east_asian_width(its) in ("W", "F")) for its in text)
            for text in texts
        )
        lines = sum(math.ceil(its * LETTER_WIDTH * size / WIDTH) + 0.3 for its in widths)
        return (FIXED_LINES + lines) * LINE_HEIGHT * size <= HEIGHT

    count, size = next((its for its in tries if fits(*its)), tries[-1])
    return letter | {"options": letter["options"][:count], "type_size": size}
