"""A recheck's tables by group and by feature, its sentences and its page."""

import numpy as np
import pandas as pd

from cfx.engine.setup import Setup
from cfx.rechecking.sent import Sent
from cfx.report.figures import percent
from cfx.report.memo import Section, Table, memo
from cfx.result import Result
from cfx.result.wording import Wording
from cfx.table.gaps import CROWD

NOTES = [
    "An answer holds if the new model gives its target for the stated values, with everything else "
    "as it was when the advice was made. Nothing here shows whether a person followed it.",
    "A range holds if every row in it does. That is proved where cfx can read the model, and "
    "sampled where it cannot.",
    "A person is left with none if no answer of theirs holds, and the new model does not accept "
    "them as they are.",
    "Only the answers in the file count. If some were deleted, more people may seem to have none.",
    f"Shares by group are not tested for chance. Groups of fewer than {CROWD} are left out.",
]


def group_table(summary: pd.DataFrame, groups: dict[str, pd.Categorical]) -> pd.DataFrame:
    rows = [
        (by, group, len(its), int(its.sum()), float(its.mean()))
        for by, members in groups.items()
        for group, its in summary["lost"].groupby(members, observed=True)
    ]
    return pd.DataFrame(rows, columns=["by", "group", "advised", "lost", "lost_share"])


def feature_table(sent: Sent, scores: pd.DataFrame, labels: Wording) -> pd.DataFrame:
    """For each feature, the answers that change it and the share of them that hold."""
    changes = [
        (labels.feature(name), valid)
        for record, valid in zip(sent.records, scores["valid"], strict=True)
        for name, *_ in record.get("was", ())
        if name not in record.get("follows", ())
    ]
    table = pd.DataFrame(changes, columns=["feature", "valid"]).groupby("feature")["valid"]
    return table.agg(["size", "mean"]).sort_values("size", ascending=False).reset_index()


def findings(
    scores: pd.DataFrame, summary: pd.DataFrame, groups: pd.DataFrame, new: Result, obstacle: str
) -> list[str]:
    valid, ranges, lost = scores["valid"], scores["range_valid"], summary["lost"]
    lines = [f"Answers that still hold: {_of(valid)}."]
    if ranges.hasnans:
        lines.append(f"Answers whose range could not be checked: {ranges.isna().sum():,}.")
    else:
        lines.append(f"Answers that hold over their whole range: {_of(ranges)}.")
    if scores["failed"].any():
        lines.append(
            f"Answers on which the model fails, which count as lost: {scores['failed'].sum():,}."
        )
    if summary["already_met"].any():
        lines.append(
            f"People whom the new model accepts as they are: {_of(summary['already_met'])}."
        )
    lines.append(f"People left with no answer that holds: {_of(lost)}.")
    if lost.any():
        needing = new.summary[new.summary["status"] != "already_met"]
        lines.append(obstacle or f"New advice was found for {_of(needing['found'] > 0)} of them.")
    for by, its in _large(groups).groupby("by", sort=False):
        least, *_, most = [*its.sort_values("lost_share").itertuples()] * 2
        if most.lost_share > least.lost_share:
            high, low = (f"“{g.group}” ({g.lost:,} of {g.advised:,})" for g in (most, least))
            lines.append(f"By {by}, the share with none is highest in {high} and lowest in {low}.")
    return lines


def _large(groups: pd.DataFrame) -> pd.DataFrame:
    return groups[groups["advised"] >= CROWD]


def source(name: str, sent: Sent, setup: Setup, labels: Wording) -> list[str]:
    """What was checked against what."""
    goals = {labels.goal(its.resolve(setup.box, np.nan)) for its in set(sent.targets)}
    target = f"The target is {goals.pop()}" if len(goals) == 1 else "People have their own targets"
    model, kept = setup.box.name, list(map(labels.constraint, sent.constraints.describe()))
    return [
        f"The advice in {name} was checked against a new model ({model}), "
        f"with {len(setup.X):,} training rows. {target}.",
        *[f"New advice keeps these limits. {'. '.join(kept)}."] * bool(kept),
    ]


def _of(flags: pd.Series) -> str:
    return f"{flags.sum():,} of {len(flags):,} ({percent(flags.mean())})"


def page(
    title: str, lines: list[str], groups: pd.DataFrame, features: pd.DataFrame, source: list[str]
) -> str:
    tables = {
        "Who is left with none": (
            _large(groups),
            ["By", "Group", "People advised", "Left with none", "Share"],
        ),
        "Which changes still work": (features, ["Feature", "Answers that change it", "Still hold"]),
    }
    shown = [
        Table(name, header, [[*map(str, row[:-1]), percent(row[-1])] for row in table.to_numpy()])
        for name, (table, header) in tables.items()
    ]
    sections = [
        Section("Findings", [lines]),
        Section("What was checked", [*source, *shown]),
        Section("How to read this", [NOTES]),
    ]
    return memo(title or "Does the advice still hold?", sections)
