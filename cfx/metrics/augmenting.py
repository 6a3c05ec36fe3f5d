"""Do counterfactuals make good training data? The aim that GLT's paper leaves to future work."""

from functools import partial

import numpy as np

from cfx.metrics.case import Case, Values
from cfx.metrics.judges import Panel

HELD_OUT_ROWS = 3_000


def augmentation(case: Case) -> Values:
    """The judges' mean macro F1 on held-out rows, with the answers added to their training rows.

    The controls add nothing, and as many real rows of the same classes, drawn again at random.
    """
    training, schema = case.training, case.training.schema
    if case.held_out is None or training.regression or case.setup.y is None:
        case.notes.append("augmentation needs classes, and held-out rows with their outcomes.")
        return {}
    X, y = (part.iloc[:HELD_OUT_ROWS] for part in case.held_out)
    positions = {label: position for position, label in enumerate(training.classes)}
    test = schema.filled(schema.encode(X)), np.array([positions.get(label, -1) for label in y])
    rows, truth = schema.filled(training.rows), training.truth()
    added = np.array([positions[label] for label in case.result.scores["prediction"]], int)

    def with_more(more: np.ndarray) -> float:
        panel = Panel(
            np.vstack([rows, more]), np.concatenate([truth, added[: len(more)]]), schema.categorical
        )
        return float(np.mean(panel.macro_f1(*test)))

    rng = np.random.default_rng(0)
    again = rows[[rng.choice(np.flatnonzero(truth == label)) for label in added]]
    plain, resampled = (
        case.fitted(("f1", more, added, test), partial(with_more, more))
        for more in (rows[:0], again)
    )
    augmented = with_more(schema.filled(case.rows))
    return {
        "rows_added": len(added),
        "f1_plain": plain,
        "f1_resampled": resampled,
        "f1_augmented": augmented,
        "f1_gain_over_resampling": augmented - resampled,
    }
