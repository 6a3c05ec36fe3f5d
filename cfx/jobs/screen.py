"""Telling the user what cfx made of their input, and how the run went."""

from cfx.errors import listing
from cfx.jobs.inputs import Inputs
from cfx.jobs.settings import Settings
from cfx.jobs.task import Task
from cfx.table.labels import spoken

HEADLINE = (
    "coverage", "n_counterfactuals", "features_changed", "S_x", "S_y", "S_f", "F", "data_fidelity",
    "retrain_validity", "outlier_share", "time_total", "model_rows", "model_test_score",
)  # fmt: skip


def what_was_understood(settings: Settings, inputs: Inputs, task: Task) -> str:
    dataset, explainer = inputs.dataset, task.explainer
    outcome = "" if dataset.y is None else f" of {dataset.y.name}"
    kind = f"regression{outcome}"
    if not explainer.box.regression:
        kind = f"classification{outcome} ({listing(map(spoken, explainer.box.classes))})"
    lines = [f"Data: {dataset.name}, {len(dataset.X):,} rows. Task: {kind}."]
    if "path" in settings.dataset:
        words = {"numeric": "Numbers", "whole": "Whole numbers", "categorical": "Categories"}
        for name, word in words.items():
            if columns := [c for c, its in explainer.kinds.items() if its == name]:
                lines.append(f"  {word}: {listing(columns, 60)}")
        lines.append(f"  ID: {task.id_column or 'none, so rows go by their number in the file'}")
        left = [
            c
            for c in dataset.X
            if explainer.kinds.get(c, "carried") == "carried" and c != task.id_column
        ]
        if left:
            lines.append(f"  Left out (carried through, never changed): {listing(left, 60)}")
        lines.append("  To correct this, set dataset.numeric, .categorical, .ignore, .id or .task.")
    lines += [f"  {note}" for note in dataset.notes]
    lines += [f"  Constraint, {line}" for line in settings.constraints.describe()]
    return "\n".join(lines)


def headline(metrics: dict[str, float], names: tuple[str, ...] = HEADLINE) -> str:
    return ", ".join(f"{name} {spoken(metrics[name], 3)}" for name in names if name in metrics)
