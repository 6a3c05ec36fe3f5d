"""An audit in plain sentences. One about the declined is true of them all, or names its base."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from cfx.auditing.flips import TRAIT_ROWS
from cfx.auditing.gaps import GAP, TOO_FEW
from cfx.auditing.groups import CROSSED
from cfx.auditing.sampling import weighted_mean
from cfx.auditing.tables import Tables
from cfx.report.figures import counted, percent, points, rough
from cfx.table.gaps import CROWD
from cfx.table.labels import joined

MOST_SAID = 3  # of each kind of finding; the tables hold the rest
EFFORT_MEANS = (
    "An effort of 1 is one category changed, or one number moved across its whole range. Any costs "
    "in the limits multiply it."
)
SHARES = {"declined": "are declined", "recourse": "have a way back"}
MEASURES = {"declined": "the share declined", "recourse": "ways back", "effort": "effort"}


def findings_of(audit: Tables) -> list[str]:
    return [
        f"{_declined(audit)} {_recourse(audit)}",
        *_assumed(audit),
        *failures(audit),
        *gaps(audit),
        *flips(audit),
        *_actions(audit),
        *_reasons(audit),
    ]


def headlines(audit: Tables) -> list[str]:
    """How many are declined and can come back; who has it harder; and why, and what would help."""
    return [
        " ".join([_declined(audit), _recourse(audit), *_assumed(audit)]),
        " ".join([_about_groups(audit), *_flips_by_group(audit)]),
        " ".join([*_reasons(audit), _coverage(audit)]),
    ]


def _about_groups(audit: Tables) -> str:
    if not audit.subject.groupings:
        return "No groups were compared, so this audit does not show whether any has it harder."
    for table in (audit.gaps, audit.subgroups):
        for measure in MEASURES:
            clear = table[(table["verdict"] == GAP) & (table["measure"] == measure)]
            if len(clear):
                whole = clear[~clear["by"].str.contains(CROSSED, regex=False)]
                widest = max(
                    (whole if len(whole) else clear).itertuples(), key=lambda its: abs(its.gap)
                )
                more = (
                    sum((its["verdict"] == GAP).sum() for its in (audit.gaps, audit.subgroups)) - 1
                )
                meaning = f" Effort is the size of a way back. {EFFORT_MEANS}" * (
                    measure == "effort"
                )
                others = f" The tables below mark {counted(more, 'more clear gap')}." * bool(more)
                return f"{_gap(widest)} That is more than chance explains.{meaning}{others}"
    tested, count = audit.gaps["verdict"] != TOO_FEW, len(audit.gaps)
    by = joined(list(audit.subject.groupings)[: len(audit.subject.protected)])
    if not tested.any():
        return f"The groups by {by} are too small to compare, so nothing is known of any gap."
    rest = f" Of {count} comparisons, {count - tested.sum()} had too few rows to test." * (
        not tested.all()
    )
    shares = audit.gaps[tested & (audit.gaps["measure"] == "declined")]
    widest_share = "".join(
        f" The widest in the share declined is {percent(its.value)} for “{its.group}” against "
        f"{percent(its.reference_value)} for “{its.reference}”, which may be real or may be chance."
        for its in shares.sort_values("gap", key=abs).tail(1).itertuples()
    )
    return f"No gap by {by} was found that is larger than chance would explain.{widest_share}{rest}"


def notes_of(audit: Tables) -> list[str]:
    notes, subject, searches = audit.shared.notes(), audit.subject, audit.searches
    by_group = ", drawn by group and weighted to stand for all" if subject.groupings else ""
    if searches.sampled:
        notes.append(
            "Ways back, effort and first reasons are from a random sample of "
            f"{len(searches.positions):,} "
            f"of the {audit.declined.sum():,} declined rows{by_group}."
        )
    drawn = np.count_nonzero(audit.flips.weights)
    if audit.flips.flipped and drawn < subject.scored.sum():
        notes.append(f"Reversed decisions are from a random sample of {drawn:,} rows{by_group}.")
    for by, flipped in audit.flips.flipped.items():
        if failed := drawn - np.isfinite(flipped).sum():
            notes.append(
                f"Reversed decisions leave out {counted(failed, 'row')} that the model failed on "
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
    return (
        f"A way back, meaning a change that the model accepts, was found for {percent(found)} of "
        f"{_searched(audit)}"
        + (f", and {percent(proved)} are proved to have none." if proved > 0 else ".")
    )


def _assumed(audit: Tables) -> Iterator[str]:
    limits = audit.result.summary["reason"].str.extract("«(.*)»", expand=False)
    if limits.notna().any():
        commonest = audit.subject.words.constraint(limits.mode().iloc[0])
        yield f"Where there is none, the limit most often in the way is “{commonest}”."
    if (share := audit.share_of_declined("assumed")) > 0:
        yield (
            f"For {percent(share)} of {_searched(audit)}, the only ways that were found go against "
            "what cfx assumes, such as that who a person is does not change."
        )


def failures(audit: Tables) -> Iterator[str]:
    if unscored := (~audit.subject.scored).sum():
        yield f"The model failed on {counted(unscored, 'row')}, which every share leaves out."
    if broken := audit.searches.broken_off.sum():
        yield (
            f"The model failed during the search for {counted(broken, 'declined row')}, which "
            "ways back and effort leave out."
        )


def _coverage(audit: Tables) -> str:
    count, best = len(audit.action_summary), audit.curve.iloc[-1]
    if not count:
        return "No one change was found that helps several rows."
    helps = (
        "One standard change would turn"
        if count == 1
        else f"At least one of {count} standard changes would turn"
    )
    return f"{helps} the decision for {percent(best.covered)} of {audit.shared.base()}."


def _actions(audit: Tables) -> Iterator[str]:
    actions, best, base = audit.action_summary, audit.curve.iloc[-1], audit.shared.base()
    if actions.empty:
        yield _coverage(audit)
        return
    held_out = f" On rows held out, it is {percent(best.held_out_covered)}."
    yield (
        f"{_coverage(audit)}{held_out * pd.notna(best.held_out_covered)} The mean effort is "
        f"{rough(best.effort)} for those helped. {EFFORT_MEANS}"
    )
    for action in actions.itertuples():
        whom = (
            ""
            if action.suits == "anyone"
            else f", and {percent(action.covered_if_suited)} of those whose {action.suits}"
        )
        helps = f"It helps {percent(action.covered)} of {base}{whom}."
        yield f"Action {action.action}: {action.text}. {helps}"


def gaps(audit: Tables) -> Iterator[str]:
    with_gap = set()
    for table in (audit.gaps, audit.subgroups):
        clear = table[table["verdict"] == GAP]
        with_gap.update(clear["by"])
        widest = clear.sort_values("gap", key=abs, ascending=False, kind="stable")
        said = widest.groupby(["by", "measure"], sort=False).head(1).sort_index()
        yield from map(_gap, said.itertuples())
        if more := len(clear) - len(said):
            yield f"See the tables for {counted(more, 'narrower gap')} of the same kind."
    for by in audit.subject.groupings:
        yield from _what_was_tested(by, audit.gaps[audit.gaps["by"] == by], by in with_gap)


def value_of(measure: str, value: float) -> str:
    return rough(value) if measure == "effort" else percent(value)


def size_of(measure: str, gap: float) -> str:
    if measure == "effort":
        return rough(gap)
    return f"{points(gap)} {'point' if points(abs(gap)) == '1' else 'points'}"


def interval(measure: str, low: float, high: float) -> str:
    return " to ".join(map(rough if measure == "effort" else points, (low, high)))


def _gap(gap: Any) -> str:
    measure, more = gap.measure, "more" if gap.gap > 0 else "less"
    bounds = sorted(bound if gap.gap > 0 else -bound for bound in (gap.low, gap.high))
    does = f"need {more} effort" if measure == "effort" else f"{SHARES[measure]} {more} often"
    base = {"declined": "", "recourse": "the declined", "effort": "the declined with a way back"}
    where = f" whose {gap.where}" if hasattr(gap, "where") else ""
    rows = f"Among {base[measure]}{where}, rows" if base[measure] else "Rows"
    return (
        f"{rows} with {gap.by} “{gap.group}” {does} than those with “{gap.reference}”: "
        f"{value_of(measure, gap.value)} against {value_of(measure, gap.reference_value)}, a gap "
        "of "
        f"{size_of(measure, abs(gap.gap))} (95% interval {interval(measure, *bounds)})."
    )


def _what_was_tested(by: str, gaps: pd.DataFrame, with_gap: bool) -> Iterator[str]:
    """An all-clear only where every group was tested in every measure."""
    untested = gaps["verdict"] == TOO_FEW
    if gaps.empty:
        yield f"By {by}, there is only one group, so nothing was tested."
    elif not with_gap and not untested.any():
        yield (
            f"By {by}, no gap in the share declined, ways back or effort is larger than chance "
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


def _flips_by_group(audit: Tables) -> Iterator[str]:
    for by, flipped in audit.flips.flipped.items():
        share, tried = weighted_mean(flipped, audit.flips.weights), np.isfinite(flipped).sum()
        sample = "" if tried == audit.subject.scored.sum() else f" (estimated from {tried:,} rows)"
        yield (
            f"Changing {by} alone reverses {percent(share)} of the "
            f"decisions{sample}.{_whom_it_helps(audit, by)}"
        )


def _whom_it_helps(audit: Tables, by: str) -> str:
    """The groups whose declined gain most and least from another group's value."""
    groups, flipped, weights = (
        audit.subject.groupings[by],
        audit.flips.flipped[by],
        audit.flips.weights,
    )
    members = {group: (groups == group) & audit.declined for group in groups.categories}
    shares = pd.Series(
        {
            name: weighted_mean(flipped[its], weights[its])
            for name, its in members.items()
            if its.sum() >= CROWD
        },
        dtype=float,
    ).dropna()
    if not shares.max() > shares.min():
        return ""
    return (
        f" With another {by}, {percent(shares.max())} of the declined with “{shares.idxmax()}” "
        "would "
        f"be accepted, against {percent(shares.min())} of those with “{shares.idxmin()}”."
    )


def flips(audit: Tables) -> Iterator[str]:
    yield from _flips_by_group(audit)
    shares = sorted(audit.flips.by_trait.items(), key=lambda its: -its[1])
    if named := [f"{name} ({percent(share)})" for name, share in shares if share]:
        sample = f", in a sample of {TRAIT_ROWS:,} rows" * bool(
            audit.subject.scored.sum() > TRAIT_ROWS
        )
        yield (
            "The model depends on who a person is or where they live. The share of decisions that "
            f"each of these alone reverses{sample}: {', '.join(named)}."
        )


def _reasons(audit: Tables) -> Iterator[str]:
    named = [
        f"“{name}” ({percent(share)})" for name, share in audit.first_reasons[:MOST_SAID].items()
    ]
    if named:
        yield f"Among {_searched(audit)}, the commonest first reasons are {', '.join(named)}."
