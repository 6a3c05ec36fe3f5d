"""An audit in plain sentences."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from cfx.auditing.gaps import GAP, TOO_FEW

if TYPE_CHECKING:
    from cfx.auditing.audit import Audit

MOST_SAID = 3  # of each kind of finding; the tables hold the rest
EFFORT_MEANS = (
    "An effort of 1 is one category changed, or one number moved across its whole range, "
    "before any costs that the constraints set."
)
SHARES = {"declined": "are declined", "recourse": "have a way to the target"}


def percent(share: float) -> str:
    """Never 0% or 100% for what is not."""
    if pd.isna(share):
        return "–"
    text = f"{share:.0%}"
    return {"0%": "under 1%", "100%": "over 99%"}.get(text, text) if 0 < share < 1 else text


def findings_of(audit: "Audit") -> list[str]:
    summary, declined = audit.result.summary, audit.declined
    proved = (summary["proof"] == "impossible").mean()
    return [
        f"Of {len(declined):,} rows, {declined.sum():,} ({percent(declined.mean())}) do not get "
        f"{audit.wanted}. "
        f"A way to it was found for {percent((summary['found'] > 0).mean())} of the "
        f"{len(summary):,} searched"
        + (f", and {percent(proved)} are proved to have none." if proved else "."),
        *_actions(audit),
        *_gaps(audit),
        *_flips(audit),
        *_reasons(audit),
    ]


def _actions(audit: "Audit") -> Iterator[str]:
    actions, best = audit.action_summary, audit.curve.iloc[-1]
    if actions.empty:
        yield "No shared action was found that helps any of them."
        return
    held_out = (
        ""
        if pd.isna(best.held_out_covered)
        else f", and {percent(best.held_out_covered)} of rows held out"
    )
    count = "One action helps" if len(actions) == 1 else f"{len(actions)} actions help"
    yield (
        f"{count} {percent(best.covered)} of the declined{held_out}, at a mean effort of "
        f"{best.effort:.2g}. {EFFORT_MEANS}"
    )
    for action in actions.itertuples():
        whom = (
            ""
            if action.suits == "anyone"
            else f", and {percent(action.covered_if_suited)} of those whose {action.suits}"
        )
        yield f"Action {action.action}: {action.text}. It helps {percent(action.covered)}{whom}."


def _gaps(audit: "Audit") -> Iterator[str]:
    for table in (audit.gaps, audit.subgroups):
        clear = table[table["verdict"] == GAP]
        widest = clear.sort_values("gap", key=abs, ascending=False, kind="stable")
        yield from map(
            _gap, widest.groupby(["by", "measure"], sort=False).head(1).sort_index().itertuples()
        )
    for by, its in audit.gaps.groupby("by", sort=False):
        if few := int((its["verdict"] == TOO_FEW).sum()):
            yield f"By {by}, {few} of {len(its)} comparisons have too few rows to tell."
        if few < len(its) and not (its["verdict"] == GAP).any():
            yield f"By {by}, no gap is larger than chance would explain."


def _gap(gap: Any) -> str:
    more = "more" if gap.gap > 0 else "less"
    low, high = sorted(bound if gap.gap > 0 else -bound for bound in (gap.low, gap.high))
    if gap.measure == "effort":
        size = f"need {abs(gap.gap):.2g} {more} effort (95% interval {low:.2g} to {high:.2g})"
    else:
        points = (
            f"by {100 * abs(gap.gap):.0f} points (95% interval {100 * low:.0f} to {100 * high:.0f})"
        )
        size = f"{SHARES[gap.measure]} {more} often, {points},"
    among = f"Where {gap.where}, rows" if hasattr(gap, "where") else "Rows"
    return f"{among} with {gap.by} “{gap.group}” {size} than those with “{gap.reference}”."


def _flips(audit: "Audit") -> Iterator[str]:
    for by, its in audit.groups.dropna(subset="flipped").groupby("by", sort=False):
        share = (its["flipped"] * its["rows"]).sum() / its["rows"].sum()
        yield f"Changing {by} alone flips {percent(share)} of the decisions."


def _reasons(audit: "Audit") -> Iterator[str]:
    first = audit.reasons.loc[audit.reasons["rank"] == 1, "feature"].value_counts()
    shares = first.head(MOST_SAID) / len(audit.result.summary)
    if len(shares):
        named = (
            f"{audit.words.feature(name)} ({percent(share)})" for name, share in shares.items()
        )
        yield f"The commonest first reasons are {', '.join(named)}."
