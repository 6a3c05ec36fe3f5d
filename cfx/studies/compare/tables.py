"""Writes a study's tables: as Markdown, as LaTeX, and unrounded."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from cfx.files.whole import write_whole
from cfx.files.writing import write_table
from cfx.studies.compare import latex
from cfx.studies.compare.sections import Section, summary
from cfx.studies.compare.study import Study


def markdown(section: Section) -> str:
    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(cells)} |"

    rows = (
        [
            f"**{_escaped(its)}**" if (place, name) in section.best else _escaped(its)
            for name, its in row.items()
        ]
        for place, row in section.table.iterrows()
    )
    names = list(map(_escaped, section.table))
    return f"{section.caption}.\n\n" + "\n".join(map(line, [names, ["---"] * len(names), *rows]))


def _escaped(text: object) -> str:
    return re.sub(r"([\\|<*`\[])", r"\\\1", " ".join(str(text).split()))


def write(
    study: Study,
    sections: list[Section],
    exact: dict[str, pd.DataFrame],
    diagrams: list[str],
    out: Path,
) -> list[str]:
    notes = [*study.terms, *study.notes]
    pages = {
        "table.md": "\n\n".join(
            [f"# {_escaped(study.name)}", *map(_escaped, notes), *map(markdown, sections)]
        ),
        "table.tex": latex.document(sections, notes),
        "preview.tex": latex.preview(diagrams),
    }
    for name, page in pages.items():
        write_whole(out / name, page + "\n")
    means = summary(study)
    means.columns = [name if part == "mean" else f"{name}_std" for name, part in means.columns]
    runs = pd.concat(
        [study.runs[["task", "method", "id"]], study.params[study.varying], study.logged], axis=1
    )
    tables = {"table": means.reset_index(), "runs": runs, **exact}
    files = {f"{name}.csv": table for name, table in tables.items() if len(table)}
    for name in tables:
        (out / f"{name}.csv").unlink(missing_ok=True)  # an earlier study's may have no successor
    for name, table in files.items():
        write_table(table, out / name)
    return [*pages, *files]
