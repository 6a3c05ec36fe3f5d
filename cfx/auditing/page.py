"""The audit as a memo: what a committee must know, what was audited, and then the evidence."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from cfx.auditing import findings, page_tables
from cfx.auditing.plots import action_panel, drawn, gap_panels
from cfx.auditing.searches import ANSWERS
from cfx.auditing.tables import Tables
from cfx.explainer import setup_of
from cfx.report.drawing import as_svg
from cfx.report.figures import counted
from cfx.report.memo import Picture, Section, memo

ACTIONS = (
    "An action is one change for everyone, such as lowering an amount by so much. It helps a row "
    "if "
    "the model then accepts it and the limits are kept. A number that would leave its allowed "
    "range "
    "stops at the end of that range."
)
REASONS = (
    "A row's first reason is the feature in which it falls furthest below the rows that only just "
    "pass, by its effect on the model's score. It may be something that nobody can change."
)
NO_GROUPS = "No groups were named, so no gap was looked for."


class Page:
    """Drawn once, however often it is written."""

    def __init__(self, audit: Tables, notes: list[str]) -> None:
        self._audit, self._notes = audit, notes

    def html(self, title: str, rows: bool, facts: Mapping[str, str]) -> str:
        """`facts` add to, or replace, what the audit itself knows of what was audited."""
        audit = self._audit
        opening = [
            Section("Three things to know", [findings.headlines(audit)]),
            Section(
                "What was audited",
                [{**facts, **_facts(audit), **facts}, list(findings.failures(audit))],
            ),
        ]
        each = (
            [Section("Each searched row's reasons", [page_tables.reasons(self._audit)])]
            if rows
            else []
        )
        return memo(title, [*opening, *self._evidence, *each])

    @cached_property
    def _evidence(self) -> list[Section]:
        audit, words = self._audit, self._audit.subject.words
        assumed = list(map(words.assumption, audit.result.about["assumptions"]))
        limits = list(map(words.constraint, audit.constraints.describe()))
        actions = Picture("Whom each action helps", as_svg(drawn([action_panel(audit)])))
        return [
            Section("Who has it harder", self._groups()),
            Section("Why rows are declined", [REASONS, page_tables.first_reasons(audit)]),
            Section(
                "What would help most",
                [ACTIONS, page_tables.actions(audit), actions, page_tables.best_sets(audit)],
            ),
            Section(
                "Limits and sampling",
                [
                    "Every way back and every action keeps these limits."
                    if limits
                    else "No limits were stated.",
                    limits,
                    *["cfx also assumed the following.", assumed] * bool(assumed),
                    "Where the figures come from:",
                    self._notes,
                ],
            ),
        ]

    def _groups(self) -> list[Any]:
        audit = self._audit
        pictures = [
            Picture("The gaps of the table above", as_svg(drawn([its])))
            for its in gap_panels(audit)
        ]
        return [
            *[NO_GROUPS] * (not audit.subject.groupings),
            [*findings.flips(audit), *findings.gaps(audit)],
            page_tables.groups(audit),
            page_tables.gaps(audit),
            *pictures,
            page_tables.subgroups(audit),
        ]


def _facts(audit: Tables) -> dict[str, str]:
    subject, setup = audit.subject, setup_of(audit.subject.explainer)
    margin = " Its options keep a safety margin, so they ask more than the least that would do."
    return {
        "Model": f"{setup.box.name}, on {counted(setup.X.shape[1], 'column')}",
        "Rows audited": f"{len(subject.rows):,}. A row is one case, such as an application.",
        "Training rows": f"{len(setup.X):,}, which give each feature's range and levels",
        "Wanted outcome": (
            f"{subject.wanted_in_full}. A row that does not get it is called declined."
        ),
        "Groups compared": ", ".join(subject.groupings) or "None",
        "Search": (
            f"It looked for up to {ANSWERS} ways back for a row."
            f"{margin * subject.explainer.generator.leaves_margin} Other settings give other "
            "efforts."
        ),
        "Settings, for a rerun": audit.result.about["generator"],
        "Random seed": str(subject.seed),
    }
