"""The parts of a page that is read from top to bottom, such as an audit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from cfx.report import render
from cfx.report.figures import today
from cfx.version import __version__


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    terms: Mapping[str, str] = field(default_factory=dict)  # what its headings mean


@dataclass(frozen=True)
class Picture:
    description: str
    svg: str


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[
        Sequence[str] | dict[str, str] | Table | Picture
    ]  # paragraphs, lists and facts too


def memo(title: str, sections: Sequence[Section]) -> str:
    """The first section is the summary."""
    return render(
        "memo.html", title=title, subtitle=f"{today()} · cfx {__version__}", sections=sections
    )


def for_notebook(parts: Sequence[str | list[str] | Table]) -> str:
    return render("notebook.html", parts=parts)
