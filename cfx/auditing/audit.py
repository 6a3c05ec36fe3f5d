"""`cfx.audit`, and the Audit that it returns."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from cfx.auditing import page_tables
from cfx.auditing.findings import findings_of, headlines, notes_of
from cfx.auditing.subject import Subject
from cfx.auditing.tables import Tables
from cfx.constraints.declared import Constraints, as_list, as_mapping
from cfx.engine.budget import Budget
from cfx.errors import CfxError, check_number, listing
from cfx.explainer import Explainer, setup_of
from cfx.files.whole import write_whole
from cfx.files.writing import write_table
from cfx.problem.target import targets_for
from cfx.report.memo import for_notebook
from cfx.secrets import printable
from cfx.table.frames import as_frame
from cfx.table.labels import find

MOST_ACTIONS = 20


def audit(
    explainer: Explainer,
    rows: Any,
    target: Any,
    *,
    actions: int = 4,
    by: Iterable[Hashable] | None = None,
    bands: Mapping[Hashable, Any] | None = None,
    constraints: Constraints | None = None,
    sample: int | None = 1000,
    seed: int = 0,
    budget: Budget | None = None,
    n_jobs: int | str = 1,
    progress: Callable[[int, int], None] | None = None,
) -> "Audit":
    """What would help most of the declined rows, who has it harder, and why each was declined.

    Parameters
    ----------
    explainer
        Gives the model, and the generator that finds ways back.
    rows
        Everyone the model decides on, declined or not. They may hold columns that it does not take.
    target
        The wanted outcome, one for all rows.
    actions
        How many actions to choose.
    by, bands
        The protected columns, which no advice changes, and where a number's bands start.
    sample
        How many declined rows get a search of their own, for ways back and effort. None is all.
        They are drawn by group, so that a small group is not lost.
    constraints, seed, budget, n_jobs, progress
        As in `Explainer.explain`.

    Examples
    --------
    >>> cfx.audit(explainer, applicants, "approved", by=["sex"]).to_html("audit.html")
    """
    if not isinstance(explainer, Explainer):
        raise CfxError(f"audit needs a cfx.Explainer, got {type(explainer).__name__}.")
    check_number("actions", actions, 1, MOST_ACTIONS, whole=True)
    check_number("seed", seed, 0, whole=True)
    if sample is not None:
        check_number("sample", sample, 1, whole=True)
    setup = setup_of(explainer)
    frame = as_frame(rows, "rows", setup.given_columns)
    if frame.empty:
        raise CfxError("There are no rows to audit.")
    (wish,) = targets_for(target, 1, setup.box.regression)
    if wish.label is None and not setup.box.regression:
        raise CfxError(
            f"An audit needs the wanted class as its target: {listing(setup.box.classes)}."
        )

    def column(name: Any, option: str) -> Hashable:
        return frame.columns[find(name, list(frame), f"column in {option}:")]

    protected = list(
        dict.fromkeys(column(name, "by") for name in as_list(() if by is None else by))
    )
    edges = {column(name, "bands"): its for name, its in as_mapping("bands", bands or {}).items()}
    subject = Subject(explainer, frame, wish, protected, edges, constraints or Constraints(), seed)
    return Audit(
        subject, actions, sample, {"budget": budget, "n_jobs": n_jobs, "progress": progress}
    )


class Audit(Tables):
    """What `cfx.audit` found. Print it for the findings, or write the memo with `to_html`.

    Each table is worked out when it is first read.

    Attributes
    ----------
    actions, action_summary : DataFrame
        The few shared actions that help most of the declined: part by part, and in words.
    curve, effort_curve : DataFrame
        The share that they cover, by their number and by effort.
    groups : DataFrame
        For each group: the share declined, the share of those with a way back, and its effort.
    gaps : DataFrame
        Each group against the largest, with a 95% interval, a corrected `p` and a `verdict`.
    subgroups : DataFrame
        Where a gap is widest.
    reasons : DataFrame
        What counted against each declined row.
    result, even_result : Result
        The answers of all searched rows, and of an even sample of the declined.
    """

    @cached_property
    def findings(self) -> list[str]:
        """The audit in plain sentences."""
        return findings_of(self)

    @cached_property
    def notes(self) -> list[str]:
        """How the figures were made, and where rows were sampled."""
        return notes_of(self)

    def to_file(self, path: str | PathLike[str]) -> None:
        """Write every declined row's reasons as CSV, TSV, Excel, Parquet or JSON."""
        write_table(self.reasons_file(), Path(path))

    def to_html(
        self,
        path: str | PathLike[str] | None = None,
        *,
        title: str = "",
        rows: bool = False,
        facts: Mapping[str, str] | None = None,
    ) -> str:
        """A self-contained memo. Only with `rows` does it hold any individual's reasons.

        `facts`, such as {"Data": "Applications of 2026"}, join its list of what was audited.
        """
        page = self._page(title or "Audit of a model's decisions", rows, facts or {})
        if path is not None:
            write_whole(Path(path), page)
        return page

    @cached_property
    def _page(self) -> Callable[[str, bool, Mapping[str, str]], str]:
        from cfx.auditing.page import Page  # Matplotlib is slow to import

        return Page(self, self.notes).html

    def plot(self) -> Any:
        """A Matplotlib figure of the gaps between groups, and of whom each action helps."""
        from cfx.auditing.plots import action_panel, drawn, gap_panels

        return drawn([*gap_panels(self), action_panel(self)])

    def _repr_html_(self) -> str:
        tables = (page_tables.groups, page_tables.gaps, page_tables.actions)
        return for_notebook([headlines(self), *(its(self) for its in tables)])

    def __repr__(self) -> str:
        return "\n".join(printable(line) for line in (*self.findings, *self.notes))
