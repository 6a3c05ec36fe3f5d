"""Tables as LaTeX that needs only booktabs, in pieces that fit a page of the article class."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from textwrap import wrap

import pandas as pd

from cfx.studies.compare.sections import Section

# In points, at \footnotesize. A character is as wide as in bold.
TEXT_WIDTH, WIDEST_COLUMN, COLUMN_GAP = 345, 95, 6
NARROW, USUAL, WIDE = 3.2, 5.0, 8.0
WIDE_SIGNS = "mw±%&@#=+<>…"
LONGEST_PIECE = 10  # characters
PAGE_LINES, MOST_NOTE_LINES = 52, 16
CAPTION_SCALE = 1.5  # its lines take this many times the room of a table's
WAITING_FLOATS = 12  # LaTeX can hold only so many
LAST_LATIN = 0xFF
GREEK = {  # Unicode spells one of them "lamda"
    its: rf"$\{unicodedata.name(its).split()[-1].lower()}$".replace("lamda", "lambda")
    for its in "αβγδεζηθικλμνξπρστυφχψω"
}
SIGNS = {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$", "–": "--",
    "…": r"\dots{}", "·": r"$\cdot$", "[": "{[}", "]": "{]}", "*": "{*}", '"': "''", "_": r"\_",
    "↑": r"$\uparrow$", "↓": r"$\downarrow$",
} | GREEK | {sign: f"\\{sign}" for sign in "#$%&{}"}  # fmt: skip
FLOAT = r"""\begin{table}[htbp]
\caption{%s.}
\smallskip\centering\footnotesize\setlength{\tabcolsep}{%dpt}
%s
\par\smallskip
%s
\end{table}"""
TABULAR = r"""\begin{tabular}{%s}
\toprule
%s
\midrule
%s
\bottomrule
\end{tabular}"""
NOTE = r"{\footnotesize\raggedright\noindent %s\par}"
FIGURE = r"\noindent\includegraphics[width=\linewidth]{%s}\par\bigskip"
HEADING = r"\multicolumn{%d}{p{%dpt}}{\raggedright\itshape %s} \tabularnewline"
PREVIEW = r"""\documentclass{article}
\usepackage{booktabs,graphicx}
\begin{document}
\input{table.tex}
\clearpage
%s
\end{document}
"""


def escaped(text: str) -> str:
    words = (map(_as_commands, _pieces(word)) for word in _in_latin(text).split())
    return " ".join(r"\allowbreak{}".join(its) for its in words)


def _as_commands(text: str) -> str:
    return text.translate(str.maketrans(SIGNS))


def _pieces(word: str) -> list[str]:
    """A line may break between them: after a separator, or in a stretch too wide for a column."""
    return [
        piece
        for its in re.findall(r"[^_=,/]+[_=,/]?|.", word)
        for piece in (wrap(its, LONGEST_PIECE) if _width(its) > WIDEST_COLUMN else [its])
    ]


def _in_latin(text: str) -> str:
    """A character that pdfLaTeX lacks stands as its code."""

    def is_known(character: str) -> bool:
        is_accented = unicodedata.normalize("NFD", character)[0].isascii() or character == "ß"
        is_letter = is_accented and ord(character) <= LAST_LATIN and character.isprintable()
        return is_letter or character in SIGNS or character.isspace()

    return "".join(its if is_known(its) else f"U+{ord(its):04X}" for its in str(text))


def _width(text: str) -> float:
    """In points, and rather too much than too little."""
    return sum(
        WIDE if its.isupper() or its in WIDE_SIGNS else NARROW if its in " .,il" else USUAL
        for its in _in_latin(text)
    )


def _height(text: str, width: float) -> int:
    lines, used = 1, 0.0
    for word in _in_latin(text).split():
        for piece in map(_width, _pieces(word)):
            lines, used = (
                (lines + 1, piece) if used and used + piece > width else (lines, used + piece)
            )
        used += NARROW
    return lines


def document(sections: Sequence[Section], notes: Sequence[str]) -> str:
    """The notes stand in the first table's float, so that they go wherever it is copied."""
    small_print = "\n".join(NOTE % escaped(its) for its in notes)
    note_lines = sum(_height(its, TEXT_WIDTH) for its in notes)
    parts = [r"% Needs \usepackage{booktabs}"]
    if note_lines > MOST_NOTE_LINES:
        parts, small_print, note_lines = [*parts, small_print], "", 0
    for section in sections:
        caption, short = section.caption, re.split("[.:,] ", section.caption)[0] + " (continued)"
        taken = note_lines + math.ceil(CAPTION_SCALE * _height(caption, TEXT_WIDTH))
        for widths in _column_groups(section):
            for tabular in _pages(section, widths, taken):
                parts += [r"\clearpage"] * (len(parts) % WAITING_FLOATS == 0)
                parts.append(FLOAT % (escaped(caption), COLUMN_GAP // 2, tabular, small_print))
                caption, small_print = short, ""
        note_lines = 0
    return "\n\n".join(parts)


def preview(figures: Sequence[str]) -> str:
    """A document that shows the tables and these figures."""
    return PREVIEW % "\n".join(FIGURE % its for its in figures)


def _column_groups(section: Section) -> list[dict[str, float]]:
    """The columns of each table, with their widths. Each repeats the section's keys."""
    widths = {
        name: math.ceil(
            max(
                min(its.map(_width).max(), WIDEST_COLUMN),
                *map(_width, _pieces(_in_latin(name).replace(" ", "_"))),
            )
        )
        for name, its in section.table.astype(str).items()
        if name not in (*section.headings, *section.spare)
    }
    keys: dict[str, float] = {name: widths.pop(name) for name in section.keys}
    groups = [dict(keys)]
    for name, width in widths.items():
        needed = sum(groups[-1].values()) + width + COLUMN_GAP * (len(groups[-1]) + 1)
        groups += [dict(keys)] * (needed > TEXT_WIDTH and groups[-1] != keys)
        groups[-1][name] = width
    return groups


def _pages(section: Section, widths: dict[str, float], taken: int) -> Iterator[str]:
    """A task's rows stay together, under its name, unless they are too many for a page."""

    def line(cells: Iterable[str]) -> str:
        sides = (r"\raggedright " if name in section.keys else r"\raggedleft " for name in widths)
        return " & ".join(map(str.__add__, sides, cells)) + r" \tabularnewline"

    table, whole = section.table.astype(str), sum(widths.values()) + COLUMN_GAP * (len(widths) - 1)
    room = PAGE_LINES - taken - max(map(_height, widths, widths.values()))
    heights = pd.DataFrame(
        {n: table[n].map(partial(_height, width=w)) for n, w in widths.items()}
    ).max(axis=1)
    pages, used = [list[str]()], 0
    titles = [": ".join(its) for its in table.filter(section.headings).to_numpy()]
    for task, rows in table.groupby(pd.Series(titles, table.index), sort=False):
        heading = [HEADING % (len(widths), whole, escaped(task))] * bool(task)
        for number, (place, row) in enumerate(rows.iterrows()):
            needed = (
                heights[place] if number else heights[rows.index].sum() + 1 + _height(task, whole)
            )
            if used and used + needed > room:
                pages, used = [*pages, []], 0
            if not number or not used:
                pages[-1] += [r"\addlinespace"] * bool(used) + heading
                used += 1 + _height(task, whole)
            cells = ((escaped(row[name]), (place, name) in section.best) for name in widths)
            pages[-1].append(
                line(rf"\textbf{{{its}}}" if is_best else its for its, is_best in cells)
            )
            used += heights[place]
    columns = "".join(f"p{{{width}pt}}" for width in widths.values())
    for page in pages:
        yield TABULAR % (columns, line(map(escaped, widths)), "\n".join(page))
