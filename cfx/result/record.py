"""What a recheck must know of each answer, beyond its row."""

from typing import Any

from cfx.constraints.declared import options_in
from cfx.result.tables import Tables, changed_cells


def answer_records(result: Tables) -> list[dict[str, Any]]:
    """Plain data. Lists start with a column's name, which need not be text.

    `was` has the values before and after, `to` the ranges' far ends, and `follows` consequences.
    """
    targets = result.target_records
    options = options_in(result.about["constraints"])
    common = {"constraints": options} if options else {}
    records: list[dict[str, Any]] = [
        {"target": targets[i], "was": [], **common} for i in result.owners
    ]
    cells = changed_cells(result.queries, result.counterfactuals, result.owners)
    for (row, name, before, after), detail in zip(cells, result.details_of(cells), strict=True):
        records[row]["was"].append([name, before, after])
        if detail.consequence:
            records[row].setdefault("follows", []).append(name)
        elif detail.low < detail.high:
            far = detail.high if after > before else detail.low
            records[row].setdefault("to", []).append([name, far])
    if wait := result.about.get("wait"):
        waits = result.details[result.details["feature"] == wait["name"]]
        for row, low, high in waits[["row", "low", "high"]].itertuples(index=False):
            records[row]["wait"] = [low, high]
    return records
