"""Sorts runs into tasks and methods by their settings, and says what they all shared."""

import hashlib
import json
import re
from functools import cache
from typing import Any

import pandas as pd
from omegaconf import OmegaConf

from cfx.jobs.config import GROUPS, HOME, INCIDENTAL, REPEAT_KEYS, flattened
from cfx.jobs.terms import TERMS

METHOD_KEYS = ("generator", "budget", "round_values")
TERM_KEYS = [term.option for term in TERMS.values()]
# Runs that differ in one of these are different tasks or methods, whatever their settings say.
SETS_APART = {
    "data_hash": ("task", "read different data"),
    "model_hash": ("task", "used different saved models"),
    "query_file_hash": ("task", "read different queries files"),
    "model_code": ("task", "ran different versions of the model's code"),
    "generator_code": ("method", "ran different versions of the generator's code"),
}
LATER_ANSWERS = (
    "Some methods' later answers must change other features, while others' may be nearly the same. "
    "To compare the best answers alone, use k=1."
)
OWN_AIMS = (
    "Of cfx's generators, frontier and exact minimise the chosen distance. The others keep their "
    "papers' objectives."
)
LABEL_LENGTH = 40
UNSET = ["", "None", "[]"]  # the first is that of an option which a run predates


def terms_in(tags: pd.DataFrame) -> pd.DataFrame:
    """For each run and term, whether it was in force; blank for a run that did not record it."""
    recorded = tags.get("cfx.terms", pd.Series("", tags.index))
    return pd.DataFrame([json.loads(its or "{}") for its in recorded], tags.index, list(TERMS))


def as_in_force(params: pd.DataFrame, terms: pd.DataFrame) -> pd.DataFrame:
    """With what each term came to, in place of the option that left it to the generator."""
    params = params.reindex(
        columns=params.columns.union([*TERM_KEYS, "constraints.distance"]), fill_value=""
    )
    for name, term in TERMS.items():
        said = terms[name].map(str)
        if name == "relations":
            said = params[term.option].where(said == "True", "['all']")
        params[term.option] = said.where(terms[name].notna(), params[term.option])
    return params.replace({"constraints.distance": {"": "gower"}})


def varying_keys(params: pd.DataFrame) -> list[str]:
    """Settings that differ, other than through the choice of their group.

    A term counts only if it differs for one and the same generator.
    """
    params, keys = params.replace(UNSET, ""), []
    of_generator = [key for key in params if key.split(".")[0] == "generator"]
    for key in sorted(params, key=lambda key: (key not in GROUPS, key)):
        group = key.split(".")[0]
        if not _matters(key):
            continue
        within = [group] if group in GROUPS and key != group else []
        within += ["dataset"] if within == ["constraints"] else []
        within += of_generator if key in TERM_KEYS else []
        values = (
            params[key].mask(params[key] == "")
            if key in TERM_KEYS and key != "constraints.drop_relations"
            else params[key]
        )
        if (
            values.groupby([params[its] for its in within]).nunique().max()
            if within
            else values.nunique()
        ) > 1:
            keys.append(key)
    return keys


def _matters(key: str) -> bool:
    return key.split(".")[0] not in (*INCIDENTAL, "metrics") and key != "queries.chunk"


def label(params: pd.DataFrame, keys: list[str]) -> pd.Series:
    def part(key: str, value: str) -> str:
        short = key.removeprefix("generator.")
        if len(value) > LABEL_LENGTH:  # the digest keeps apart what the cut would join
            value = f"…{value[-LABEL_LENGTH:]}#{hashlib.sha256(value.encode()).hexdigest()[:6]}"
        return value if key in GROUPS or not value else f"{short}={value}"

    texts = [" ".join(filter(None, map(part, keys, row))) for row in params[keys].to_numpy()]
    return pd.Series(texts, params.index, dtype=str)


def arranged(
    params: pd.DataFrame, tags: pd.DataFrame, varying: list[str], notes: list[str]
) -> pd.DataFrame:
    """Each run's task, method and repeat, in their natural order. Adds to the `notes`."""
    of_method = [key for key in varying if key.split(".")[0] in METHOD_KEYS]
    of_task = [key for key in varying if key not in (*of_method, *REPEAT_KEYS)]
    changed = _unlike_defaults(params, unknown=False).filter(regex=r"^generator\.")
    changed = changed.loc[:, changed.nunique() > 1].drop(columns=varying, errors="ignore")
    named = list(dict.fromkeys(["generator", *of_method, *changed]))
    runs = pd.DataFrame({
        "task": label(params, list(dict.fromkeys(["dataset", *of_task]))),
        "method": label(params.assign(**changed), named),
        "repeat": label(params, list(REPEAT_KEYS)),
    })  # fmt: skip
    _mark_unequal_terms(
        runs, terms_in(tags).drop(columns=[n for n in TERMS if TERMS[n].option in varying]), notes
    )
    for name, (part, how) in SETS_APART.items():
        hashes = tags.get(f"cfx.{name}", pd.Series("", tags.index))
        mixed = hashes.groupby(runs[part]).transform("nunique") > 1
        if mixed.any():
            runs.loc[mixed, part] += f" {name}=" + hashes[mixed].str[:6]
            notes.append(f"Runs that {how} are kept apart, by their {name}.")
    runs["queries"] = tags["cfx.queries_hash"]
    if (older := runs.duplicated(["task", "method", "repeat"], keep="last")).any():
        notes.append(
            f"{older.sum()} runs have the task, method and seed of a newer one, and are left out. "
            "They differ at most in their metrics, in a secret, or in cfx's version."
        )
    runs = runs[~older]
    return runs.loc[sorted(runs.index, key=lambda i: _natural(" ".join(runs.loc[i])))]


def _mark_unequal_terms(runs: pd.DataFrame, terms: pd.DataFrame, notes: list[str]) -> None:
    unequal = [name for name in terms if terms[name].nunique() > 1]
    for name in unequal:
        runs.loc[terms[name].eq(True), "method"] += f" +{name}"
    if unequal:
        notes.append(
            f"The methods did not run on equal terms: a name with a plus has {', '.join(unequal)}, "
            "which others lack. Run them in one sweep to compare them fairly."
        )


def shared_terms(params: pd.DataFrame, terms: pd.DataFrame, varying: list[str]) -> list[str]:
    """Sentences on what the methods faced, and on each setting that their names do not show."""
    states = []
    for name, term in TERMS.items():
        seen = terms[name].dropna().unique()
        state = "as the names say" if len(seen) > 1 else "yes" if seen.all() else "no"
        states.append(f"{term.words}: {state if terms[name].notna().all() else 'not recorded'}")
    changed = _unlike_defaults(params, unknown=True).drop(columns=varying, errors="ignore")
    plain_terms = [key for key in TERM_KEYS if key != "constraints.drop_relations"]
    changed = changed.drop(columns=plain_terms, errors="ignore")
    changed = changed.replace({"constraints.drop_relations": {"['all']": ""}})
    stated = changed.filter(like="constraints.").ne("").any(axis=None) or any(
        "constraints" in its for its in varying
    )
    constraints = "as named here" if stated else ", ".join(params["constraints"].unique())
    lines = [f"Constraints: {constraints}; {'; '.join(states)}."]
    shared = [key for key in changed if changed[key].nunique() == 1 and changed[key].iloc[0]]
    chosen = [
        f"{its}={params[its].iloc[0]}"
        for its in ("model", "constraints")
        if its not in varying and params[its].iloc[0] != "none"
    ]
    if settings := [*chosen, *filter(None, label(changed.iloc[:1], shared))]:
        lines.append(f"All runs have {' '.join(settings)}.")
    for key_group, group in (
        ("generator", "generator"),
        ("model", "model"),
        ("dataset", "dataset"),
        ("constraints", "dataset"),
    ):
        own = [key for key in changed if key.startswith(f"{key_group}.") and key not in shared]
        for choice, its in changed.groupby(params[group]):
            named = group == "generator" and _defaults(group, choice)
            lines += [
                f"{choice} has {text}." for text in label(its, own).unique() if text and not named
            ]
    if (params["constraints.distance"] != "gower").any():
        lines.append(OWN_AIMS)
    if (params["k"] != "1").any():
        lines.append(LATER_ANSWERS)
    return lines


def _unlike_defaults(params: pd.DataFrame, *, unknown: bool) -> pd.DataFrame:
    """Each setting, or nothing where it is the packaged one. `unknown` keeps those with none."""
    changed = {}
    for key in (key for key in params if _matters(key) and key not in (*GROUPS, "seed")):
        group = key.split(".")[0]
        choices = params[group] if group in GROUPS else pd.Series("", params.index)
        defaults = choices.map({its: _defaults(group, its).get(key) for its in choices.unique()})
        is_default = (params[key] == defaults) | (
            defaults.isna() & (not unknown or key.endswith("_target_"))
        )
        changed[key] = params[key].mask(is_default, "")
    return pd.DataFrame(changed)


@cache
def _defaults(group: str, choice: str) -> dict[str, str]:
    """As params hold them. Nothing for a choice of the user's own."""
    name = (
        f"{group}/{'none' if group == 'constraints' else choice}" if group in GROUPS else "config"
    )
    if not (file := HOME / f"conf/{name}.yaml").is_file():
        return {}
    options = OmegaConf.to_container(OmegaConf.load(file))
    flat = flattened({group: options} if group in GROUPS else options)
    return {key: str(value) for key, value in flat.items()}


def _natural(text: str) -> list[Any]:
    """Sorts l=10 after l=9."""
    parts = re.split(r"(\d+(?:\.\d+)?)", text)
    return [float(part) if position % 2 else part for position, part in enumerate(parts)]
