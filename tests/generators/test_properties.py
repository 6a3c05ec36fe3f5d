"""Random schemas, constraints and models, for every generator."""

from contextlib import suppress

import numpy as np
import pandas as pd
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import GENERATORS, MAY_FIND_NOTHING, befores, every_generator

import cfx
from cfx.errors import Unsupported

COLUMNS = {
    "real": lambda rng: pd.Series(rng.normal(size=80) * 10.0 ** rng.integers(-4, 6)),
    "single": lambda rng: pd.Series(rng.random(80), dtype="float32"),
    "whole": lambda rng: pd.Series(rng.integers(-5, 30, 80)),
    "gappy": lambda rng: pd.Series(rng.integers(0, 9, 80)).mask(rng.random(80) < 0.2),
    "nullable": lambda rng: pd.Series(rng.integers(0, 9, 80), dtype="Int64").mask(
        rng.random(80) < 0.2
    ),
    "text": lambda rng: pd.Series(rng.choice(list("abcd"), 80)).mask(rng.random(80) < 0.1),
    "ranked": lambda rng: pd.Series(pd.Categorical(rng.choice(list("xyz"), 80), list("zyx"), True)),
    "flag": lambda rng: pd.Series(rng.random(80) < 0.5),
    "constant": lambda rng: pd.Series(np.full(80, 3.5)),
}
NUMERIC = ("real", "single", "whole", "gappy", "nullable")


def as_numbers(column):
    if column.name.startswith(("text", "ranked")):
        return (
            column.astype(object).map(dict(zip("abcdzyx", range(7), strict=True))).to_numpy(float)
        )
    return column.to_numpy(float, na_value=np.nan)


@st.composite
def tasks(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    kinds = draw(st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=4))
    X = pd.DataFrame({f"{kind}{i}": COLUMNS[kind](rng) for i, kind in enumerate(kinds)})
    weights = {name: rng.normal() / (np.nanstd(as_numbers(X[name])) or 1) for name in X}

    def amount(frame):
        return sum(np.nan_to_num(as_numbers(frame[name])) * weights[name] for name in X)

    low, high = np.quantile(amount(X), [0.6, 0.9])
    regression = draw(st.booleans())
    rules = {"fixed": [], "increase_only": [], "ranges": {}, "steps": {}}
    for name in X:
        rule = draw(st.sampled_from([None, None, *rules]))
        if rule == "fixed" or (rule == "increase_only" and not name.startswith("text")):
            rules[rule].append(name)
        elif rule == "ranges" and name.startswith(NUMERIC):
            rules[rule][name] = tuple(np.nanquantile(as_numbers(X[name]), [0.1, 0.9]))
        elif rule == "steps" and name.startswith(NUMERIC[2:]):
            rules[rule][name] = 2
    rules["max_changes"] = draw(st.integers(1, 2))
    model = amount if regression else lambda frame: amount(frame) >= low
    return (
        X,
        model,
        (low, high) if regression else True,
        rules,
        draw(st.sampled_from([9, 150, 2500])),
    )


def answered_share(generator):
    """Checks every answer on random tasks, and counts the queries that got one."""
    found = []

    @settings(
        max_examples=12,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(task=tasks())
    def on_any_task(task):
        with suppress(Unsupported):
            summary = checked_result(generator, task).summary
            found.extend(summary["found"][summary["status"] != "already_met"] > 0)

    on_any_task()
    return np.mean(found)


@every_generator
def test_answers_are_true_on_any_task_and_there_are_some(name):
    assert answered_share(GENERATORS[name]) > (0 if name in MAY_FIND_NOTHING else 0.1)


def checked_result(generator, task):
    X, model, target, rules, rows = task
    kind = "classification" if target is True else "regression"
    explainer = cfx.Explainer(model, X, generator=generator, task=kind)
    options = {"k": 3, "constraints": cfx.Constraints(**rules), "budget": cfx.Budget(rows=rows)}
    result = explainer.explain(X.head(3), target, **options)
    after, before = result.counterfactuals, befores(result)

    output = model(after)
    assert np.all(output if target is True else (target[0] <= output) & (output <= target[1]))
    assert (result.summary["model_rows"] <= rows).all()
    assert result.scores[["S_x", "S_y", "S_f", "F"]].stack().between(0, 1).all()
    pd.testing.assert_series_equal(after.dtypes, X.dtypes)
    changes = np.zeros(len(after))
    for column in X:
        old, new = as_numbers(before[column]), as_numbers(after[column])
        moved = (old != new) & ~(np.isnan(old) & np.isnan(new))
        changes += moved
        old, new = old[moved], new[moved]
        low, high = rules["ranges"].get(column, (-np.inf, np.inf))
        low, high = np.array([low, high], "float32" if X[column].dtype == "float32" else float)
        assert ((low <= new) & (new <= high)).all()
        assert column not in rules["fixed"] or not moved.any()
        assert column not in rules["increase_only"] or (new > old).all()
        assert column not in rules["steps"] or ((new - np.nan_to_num(old)) % 2 == 0).all()
    assert (changes == result.scores["changed"]).all()
    assert (changes <= rules["max_changes"]).all()

    alone = explainer.explain(X.iloc[[2]], target, **options).counterfactuals
    pd.testing.assert_frame_equal(after[result.owners == 2], alone, check_exact=True)
    return result
