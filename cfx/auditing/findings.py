"""An audit in plain sentences. One about the declined is true of them all, or names its base."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from cfx.auditing.flips import TRAIT_ROWS
from cfx.auditing.gaps import GAP, TOO_FEW
from cfx.auditing.sampling import weighted_mean
from cfx.auditing.tables import Tables
from cfx.auditing.words import counted, percent
from cfx.table.labels import joined

MOST_SAID = 3  # of each kind of finding; the tables hold the rest
EFFORT_MEANS = (
    "An effort of 1 is one category changed, or one number moved across its whole range, "
    "before any costs that the constraints set."
)
SHARES = {"declined": "are declined", "recourse": "have a way to the target"}
MEASURES = {"declined": "the share declined", "recourse": "recourse", "effort": "effort"}


def findings_of(audit: Tables) -> list[str]:
    return [
        f"{_declined(audit)} {_recourse(audit)}",
        *_assumed(audit),
        *_failures(audit),
        *_actions(audit),
        *_gaps(audit),
        *_flips(audit),
        *_reasons(audit),
    ]


def notes_of(audit: Tables) -> list[str]:
    notes, subject, searches = audit.shared.notes(), audit.subject, audit.searches
    by_group = ", drawn by group and weighted to stand for all" if subject.groupings else ""
    if searches.sampled:
        notes.append(
            f"Recourse, effort and reasons are from a random sample of {len(searches.positions):,} "
            f"of the {audit.declined.sum():,} declined rows{by_group}. `sample` sets its size."
        )
    drawn = np.count_nonzero(audit.flips.weights)
    if audit.flips.flipped and drawn < subject.scored.sum():
        notes.append(f"Flipped decisions are from a random sample of {drawn:,} rows{by_group}.")
    for by, flipped in audit.flips.flipped.items():
        if failed := drawn - np.isfinite(flipped).sum():
            notes.append(
                f"Flipped decisions leave out {counted(failed, 'row')} that the model failed on "
                f"with another {by}."
            )
    return notes


def _declined(audit: Tables) -> str:
    scored, declined = audit.subject.scored, audit.declined.sum()
    rows = counted(scored.sum(), "row") + ("" if scored.all() else " that the model could score")
    verb = "get" if audit.subject.target.at_most is None else "meet the target of"
    return (
        f"Of {rows}, {declined:,} ({percent(declined / scored.sum())}) "
        f"{'does' if declined == 1 else 'do'} not {verb} {audit.subject.wanted}."
    )


def _searched(audit: Tables) -> str:
    """The base of a figure that comes from the searches."""
    searches = audit.searches
    finished = " whose search finished" if searches.broken_off.any() else ""
    sample = f" (estimated from a sample of {len(searches.positions):,})"
    return f"the declined{finished}{sample if searches.sampled else ''}"


def _recourse(audit: Tables) -> str:
    found, proved = audit.share_of_declined("recourse"), audit.share_of_declined("impossible")
    return f"A way to it was found for {percent(found)} of {_searched(audit)}" + (
        f", and {percent(proved)} are proved to have none." if proved > 0 else "."
    )


def _assumed(audit: Tables) -> Iterator[str]:
    if (share := audit.share_of_declined("assumed")) > 0:
        yield (
            f"For {percent(share)} of {_searched(audit)}, the only ways that were found go against "
            "what cfx assumes, such as that who a person is does not change."
        )


def _failures(audit: Tables) -> Iterator[str]:
    if unscored := (~audit.subject.scored).sum():
        yield f"The model failed on {counted(unscored, 'row')}, which every share leaves out."
    if broken := audit.searches.broken_off.sum():
        yield (
            f"The model failed during the search for {counted(broken, 'declined row')}, which "
            "recourse, effort and reasons leave out."
        )


def _actions(audit: Tables) -> Iterator[str]:
    actions, best, base = audit.action_summary, audit.curve.iloc[-1], audit.shared.base()
    if actions.empty:
        yield "No shared action was found."
        return
    held_out = (
        ""
        if pd.isna(best.held_out_covered)
        else f", and {percent(best.held_out_covered)} of rows held out"
    )
    count = "One action helps" if len(actions) == 1 else f"{len(actions)} actions help"
    yield (
        f"{count} {percent(best.covered)} of {base}{held_out}, at a mean effort of "
        f"{best.effort:.2g} for those helped. {EFFORT_MEANS}"
    )
    for action in actions.itertuples():
        whom = (
            ""
            if action.suits == "anyone"
            else f", and {percent(action.covered_if_suited)} of those whose {action.suits}"
        )
        helps = f"It helps {percent(action.covered)} of {base}{whom}."
        yield f"Action {action.action}: {action.text}. {helps}"


def _gaps(audit: Tables) -> Iterator[str]:
    with_gap = set()
    for table in (audit.gaps, audit.subgroups):
        clear = table[table["verdict"] == GAP]
        with_gap.update(clear["by"])
        widest = clear.sort_values("gap", key=abs, ascending=False, kind="stable")
        said = widest.groupby(["by", "measure"], sort=False).head(1).sort_index()
        yield from map(_gap, said.itertuples())
        if more := len(clear) - len(said):
            yield f"The tables mark {counted(more, 'narrower gap')} as well."
    for by in audit.subject.groupings:
        yield from _what_was_tested(by, audit.gaps[audit.gaps["by"] == by], by in with_gap)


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
    base = {"declined": "", "recourse": "the declined", "effort": "the declined with a way out"}
    where = f" whose {gap.where}" if hasattr(gap, "where") else ""
    rows = f"Among {base[gap.measure]}{where}, rows" if base[gap.measure] else "Rows"
    return f"{rows} with {gap.by} “{gap.group}” {size} than those with “{gap.reference}”."


def _what_was_tested(by: str, gaps: pd.DataFrame, with_gap: bool) -> Iterator[str]:
    """An all-clear only where every group was tested in every measure."""
    untested = gaps["verdict"] == TOO_FEW
    if gaps.empty:
        yield f"By {by}, there is only one group, so nothing was tested."
    elif not with_gap and not untested.any():
        yield (
            f"By {by}, no gap in the share declined, recourse or effort is larger than chance "
            "would explain."
        )
    elif not with_gap and not untested.all():
        tested = [
            MEASURES[measure]
            + ("" if len(its) == gaps["group"].nunique() else f" for {_named(its)}")
            for measure, its in gaps[~untested].groupby("measure", sort=False)
        ]
        yield f"By {by}, only these were tested, with no clear difference: {'; '.join(tested)}."
    measures_of: dict[str, list[str]] = {}
    for measure, its in gaps[untested].groupby("measure", sort=False):
        whom = [
            f"{_named(alike)} ({why})" for why, alike in its.groupby("why_untested", sort=False)
        ]
        measures_of.setdefault(" or ".join(whom), []).append(MEASURES[measure])
    for groups, measures in measures_of.items():
        were = "was" if len(measures) == 1 else "were"
        yield f"By {by}, {joined(measures)} {were} not tested for {groups}."


def _named(gaps: pd.DataFrame) -> str:
    names = [f"“{group}”" for group in gaps["group"]]
    return joined(names) if len(names) <= MOST_SAID else f"{len(names)} groups"


def _flips(audit: Tables) -> Iterator[str]:
    for by, flipped in audit.flips.flipped.items():
        share, tried = weighted_mean(flipped, audit.flips.weights), np.isfinite(flipped).sum()
        sample = "" if tried == audit.subject.scored.sum() else f" (estimated from {tried:,} rows)"
        yield f"Changing {by} alone flips {percent(share)} of the decisions{sample}."
    shares = sorted(audit.flips.by_trait.items(), key=lambda its: -its[1])
    if named := [f"{name} ({percent(share)})" for name, share in shares if share]:
        sample = f", in a sample of {TRAIT_ROWS:,} rows" * bool(
            audit.subject.scored.sum() > TRAIT_ROWS
        )
        yield (
            "The model depends on who a person is or where they live. The share of decisions that "
            f"each of these alone flips{sample}: {', '.join(named)}. "
            "To compare the groups of one of them, name it in `by`."
        )


def _reasons(audit: Tables) -> Iterator[str]:
    shares = audit.searches.first_reasons().head(MOST_SAID)
    if len(shares):
        words = audit.subject.words
        named = (f"{words.feature(name)} ({percent(share)})" for name, share in shares.items())
        yield f"Among {_searched(audit)}, the commonest first reasons are {', '.join(named)}."
