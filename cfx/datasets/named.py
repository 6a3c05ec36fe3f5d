"""The datasets that have a name: the papers' eight, and four bundled with scikit-learn."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from sklearn import datasets as bundled

from cfx.datasets.dataset import Dataset
from cfx.datasets.download import from_openml, from_zip, locate
from cfx.datasets.published import read_published
from cfx.errors import check_choice

GERMAN = Path(__file__).parent / "german"
UCI = "https://archive.ics.uci.edu/static/public"

# The coarser levels of Mothilal et al. (2020), which the GLT paper uses.
ADULT_LEVELS = {
    "workclass": {
        r".*-gov": "Government",
        r"Self-emp.*": "Self-Employed",
        r"Without-pay|Never-worked|\?": "Other/Unknown",
    },
    "education": {r"Assoc.*": "Assoc", r"Preschool|\d.*": "School"},
    "marital_status": {r"Married.*": "Married", r"Never-married": "Single"},
    "occupation": {
        r"(Adm|Exec).*": "White-Collar",
        r"(Craft|Farming|Handlers|Machine|Transport).*": "Blue-Collar",
        r"(Other-serv|Priv|Protective|Tech).*": "Service",
        r"Prof-specialty": "Professional",
        r"Armed-Forces|\?": "Other/Unknown",
    },
    "race": {r"(Black|Asian|Amer).*": "Other"},
}
ADULT_COLUMNS = {
    0: "age", 1: "workclass", 3: "education", 5: "marital_status", 6: "occupation", 8: "race",
    9: "gender", 12: "hours_per_week", 14: "income",
}  # fmt: skip
BIODEG_CLASSES = {1: "not_ready", 2: "ready"}  # 699 and 356 molecules; ready biodegrades readily
BIKE_CODES = ["season", "yr", "mnth", "holiday", "weekday", "workingday", "weathersit"]


def load(name: str = "german") -> Dataset:
    """A public dataset, with its features as `X`, its outcome as `y` and any `wanted` class.

    "german" comes with cfx, and "breast_cancer", "wine", "digits" and "diabetes_progression" with
    scikit-learn. "adult", "diabetes", "kc2", "biodeg", "bike", "house_sales" and "tecator" are
    read from the folder in CFX_DATA_DIR, or else downloaded once.
    """
    check_choice("dataset", name, _DATASETS)
    read, outcome, wanted = _DATASETS[name]
    table = read()
    X, y = table.drop(columns=outcome), table[outcome]
    task = "regression" if wanted is None else "classification"
    labels = yaml.safe_load((GERMAN / "labels.yaml").read_bytes()) if name == "german" else None
    shape = (8, 8) if name == "digits" else None
    return Dataset(name, X, y, task, wanted, image_shape=shape, labels=labels)


def _uci(archive: str, file: str, **options: Any) -> pd.DataFrame:
    source = f"{UCI}/{archive}"
    return read_published(locate(file, from_zip(source, file), source), source, **options)


def _openml(name: str, identifier: int, **options: Any) -> Callable[[], pd.DataFrame]:
    source = f"https://www.openml.org/d/{identifier} (as CSV with a header)"
    return lambda: read_published(
        locate(f"{name}.csv", from_openml(identifier), source), source, **options
    )


def _adult() -> pd.DataFrame:
    table = _uci(
        "2/adult.zip", "adult.data", header=None, skipinitialspace=True, usecols=list(ADULT_COLUMNS)
    )
    table = table.rename(columns=ADULT_COLUMNS)
    for column, groups in ADULT_LEVELS.items():
        for pattern, group in groups.items():
            table.loc[table[column].str.fullmatch(pattern), column] = group
    return table


def _bike() -> pd.DataFrame:
    used = [*BIKE_CODES, "temp", "hum", "windspeed", "cnt"]  # casual + registered = cnt
    codes = dict.fromkeys(BIKE_CODES, str)
    return _uci("275/bike+sharing+dataset.zip", "day.csv", usecols=used, dtype=codes)[used]


def _biodeg() -> pd.DataFrame:
    table = _openml("biodeg", 1494)()
    return table.assign(Class=table["Class"].map(BIODEG_CLASSES))


def _named_classes(loader: Callable[..., Any]) -> Callable[[], pd.DataFrame]:
    def read() -> pd.DataFrame:
        bunch = loader(as_frame=True)
        return bunch.frame.assign(target=bunch.target_names[bunch.target])

    return read


# How to read it, its outcome, and the class wanted by default (None for regression).
_DATASETS: dict[str, tuple[Callable[[], pd.DataFrame], str, Any]] = {
    "german": (lambda: pd.read_csv(GERMAN / "german.csv"), "class", "good"),
    "adult": (_adult, "income", ">50K"),
    "diabetes": (_openml("diabetes", 37), "class", "tested_negative"),
    "kc2": (_openml("kc2", 1063), "problems", "no"),
    "biodeg": (_biodeg, "Class", "ready"),
    "bike": (_bike, "cnt", None),
    "house_sales": (
        _openml("house_sales", 42731, dtype={"waterfront": str, "date_year": str}),
        "price",
        None,
    ),
    "tecator": (_openml("tecator", 505), "fat", None),
    "breast_cancer": (_named_classes(bundled.load_breast_cancer), "target", "benign"),
    "wine": (_named_classes(bundled.load_wine), "target", "class_0"),
    "digits": (_named_classes(bundled.load_digits), "target", 8),
    "diabetes_progression": (
        lambda: bundled.load_diabetes(as_frame=True, scaled=False).frame,
        "target",
        None,
    ),
}
