"""An audit's tables for readers: plain headings, each with its meaning."""

from typing import Any

import pandas as pd

from cfx.auditing.findings import EFFORT_MEANS, interval, size_of, value_of
from cfx.auditing.gaps import FEWEST_ROWS, GAP, NO_GAP, TOO_FEW
from cfx.auditing.tables import Tables
from cfx.report.figures import NOTHING, percent, rough
from cfx.report.memo import Table
from cfx.result.letters import reasons_in_words
from cfx.result.text import name_of
from cfx.table.labels import capitalised

MEASURES = {"declined": "Declined", "recourse": "With a way back", "effort": "Effort"}
REASONS_SHOWN = 8
VERDICT = (
    "“Clear gap” is more than chance explains, even allowing for how many comparisons were made. "
    "The interval makes no such allowance, so it can exclude 0 beside “no clear gap”. "
    f"That verdict does not show that there is none. A test needs {FEWEST_ROWS} rows on each side."
)


def groups(audit: Tables) -> Table:
    table, base = audit.groups, audit.searches.base()
    columns: dict[str, tuple[str, Any, str]] = {
        "rows": ("Rows", "{:,}".format, ""),
        "declined": ("Declined", percent, "the share of the group's rows."),
        "recourse": (
            "With a way back",
            percent,
            f"of {base}, the share for whom a change was found that the model accepts.",
        ),
        "impossible": (
            "Proved to have none",
            percent,
            "of the same, the share for whom no change within the limits would do.",
        ),
        "effort": ("Effort", rough, f"the mean size of a row's smallest way back. {EFFORT_MEANS}"),
        "flipped": (
            "Decided by this alone",
            percent,
            "the share whose decision would differ if this one detail were another group's.",
        ),
        "failed": (
            "Model failed",
            "{:,}".format,
            "rows that it could not score, or whose search it broke off.",
        ),
    }
    is_empty = {name: not table[name].fillna(0).any() for name in ("impossible", "failed")}
    is_empty["flipped"] = table["flipped"].isna().all()
    columns = {name: its for name, its in columns.items() if not is_empty.get(name)}
    rows = [
        [
            _group(row["by"], row["group"]),
            *(write(row[name]) for name, (_, write, _) in columns.items()),
        ]
        for row in table.to_dict("records")
    ]
    terms = {heading: meaning for heading, _, meaning in columns.values() if meaning}
    return Table("Each group", ["Group", *(its[0] for its in columns.values())], rows, terms)


def _group(by: str, group: str) -> str:
    return capitalised(group if by == group else f"{by}: {group}")


def gaps(audit: Tables) -> Table:
    terms = {
        "Gap": "the group's figure less that of the largest group. A point is a percentage point.",
        "95% interval": "the range in which the true gap plausibly lies.",
        "Verdict": VERDICT,
    }
    tested = audit.gaps[audit.gaps["verdict"] != TOO_FEW]
    return _comparisons("Each group against the largest", tested, terms)


def subgroups(audit: Tables) -> Table:
    how = (
        "found on one half of the searched rows, and measured on the other. Only clear gaps are "
        "shown."
    )
    clear = audit.subgroups[audit.subgroups["verdict"] == GAP]
    return _comparisons("Where a gap is widest", clear, {"These subgroups": how})


def _comparisons(title: str, table: pd.DataFrame, terms: dict[str, str]) -> Table:
    rows = [
        [
            f"{_group(its.by, its.group)} against {its.reference}"
            + (f", where {its.where}" if hasattr(its, "where") else ""),
            MEASURES[its.measure],
            f"{value_of(its.measure, its.value)} against "
            f"{value_of(its.measure, its.reference_value)}",
            size_of(its.measure, its.gap),
            interval(its.measure, its.low, its.high),
            {GAP: "Clear gap", NO_GAP: "No clear gap"}[its.verdict],
        ]
        for its in table.itertuples()
    ]
    return Table(
        title, ["Groups", "Measure", "Figures", "Gap", "95% interval", "Verdict"], rows, terms
    )


def first_reasons(audit: Tables) -> Table:
    shares = audit.first_reasons
    rows = [[capitalised(name), percent(share)] for name, share in shares[:REASONS_SHOWN].items()]
    if len(shares) > REASONS_SHOWN:
        rows.append(["All others", percent(shares[REASONS_SHOWN:].sum())])
    return Table("", ["First reason", f"Share of {audit.searches.base()}"], rows)


def actions(audit: Tables) -> Table:
    rows = [
        [
            f"{its.action}. {capitalised(its.text)}",
            percent(its.covered),
            rough(its.effort),
            NOTHING
            if its.suits == "anyone"
            else f"Rows whose {its.suits}: it helps {percent(its.covered_if_suited)}",
        ]
        for its in audit.action_summary.itertuples()
    ]
    terms = {
        "Helps": f"the share of {audit.shared.base()}. A row may be helped by several actions.",
        "Effort": f"the mean over those whom it helps. {EFFORT_MEANS}",
    }
    return Table("The actions", ["Action", "Helps", "Effort", "Works best for"], rows, terms)


def best_sets(audit: Tables) -> Table:
    rows = [
        [str(its.actions), percent(its.covered), percent(its.held_out_covered), rough(its.effort)]
        for its in audit.curve.itertuples()
    ]
    terms = {
        "Help": "the share that at least one of them helps. Each set is chosen afresh.",
        "On other rows": "the same, on declined rows that played no part in choosing them.",
    }
    header = ["Number of actions", "Help", "On other rows", "Effort"]
    return Table("Would fewer actions do?", header, rows if len(rows) > 1 else [], terms)


def reasons(audit: Tables) -> Table:
    words, table = audit.subject.words, audit.reasons_of_searched
    features = {its.name: its for its in audit.subject.schema.features}
    rows = [
        [
            name_of(its.query),
            str(its.rank),
            capitalised(words.reason_name(its.code, its.feature)),
            worded["value"],
            NOTHING
            if pd.isna(its.enough_alone)
            else words.level(features[its.feature], its.enough_alone),
        ]
        for its, worded in zip(
            table.itertuples(), reasons_in_words(table, audit.result.about), strict=True
        )
    ]
    terms = {
        "Enough alone": "the nearest value tried that the model accepts with nothing else changed."
    }
    return Table("", ["Row", "Place", "Reason", "Its value", "Enough alone"], rows, terms)
