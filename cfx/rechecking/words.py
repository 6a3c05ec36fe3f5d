"""A recheck's tables by group and by feature, its sentences and its page."""

import pandas as pd

from cfx.auditing.words import percent
from cfx.rechecking.sent import Sent
from cfx.report import render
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
    "Shares by group are counts, and are not tested for chance.",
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
        for name, _ in record.get("was", ())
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
    for by, its in groups[groups["advised"] >= CROWD].groupby("by", sort=False):
        most, least = (
            its.loc[pick(its["lost_share"])] for pick in (pd.Series.idxmax, pd.Series.idxmin)
        )
        if most["lost_share"] > least["lost_share"]:
            ends = (
                f"{percent(g['lost_share'])} of {g['advised']:,} for {g['group']}"
                for g in (least, most)
            )
            lines.append(f"By {by}, that runs from {' to '.join(ends)}.")
    if lost.any():
        needing = new.summary[new.summary["status"] != "already_met"]
        lines.append(obstacle or f"New advice was found for {_of(needing['found'] > 0)} of those.")
    return lines


def _of(flags: pd.Series) -> str:
    return f"{flags.sum():,} of {len(flags):,} ({percent(flags.mean())})"


def page(title: str, lines: list[str], groups: pd.DataFrame, features: pd.DataFrame) -> str:
    tables = {
        "Who is left with none": (
            groups,
            ["By", "Group", "People advised", "Left with none", "Share"],
        ),
        "Which changes still work": (features, ["Feature", "Answers that change it", "Still hold"]),
    }
    return render(
        "audit.html",
        title=title or "Does the advice still hold?",
        findings=lines,
        notes=NOTES,
        tables={
            name: [header, *([*row[:-1], percent(row[-1])] for row in table.to_numpy())]
            for name, (table, header) in tables.items()
            if len(table)
        },
    )
