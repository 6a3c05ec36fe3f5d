"""One adapter for each library. A library is imported only to serve a model that it made."""

from os import PathLike
from pathlib import Path
from typing import Any

from cfx.blackbox.adapters.base import Adapter
from cfx.blackbox.adapters.catboost import CatBoost
from cfx.blackbox.adapters.lightgbm import LightGBM
from cfx.blackbox.adapters.mlflow import PyFunc
from cfx.blackbox.adapters.networks import Keras, Torch
from cfx.blackbox.adapters.onnx import Onnx
from cfx.blackbox.adapters.scorecards import Explainable, Scorecard
from cfx.blackbox.adapters.sklearn import ScikitLearn
from cfx.blackbox.adapters.statsmodels import Statsmodels
from cfx.blackbox.adapters.xgboost import XGBoost

# Many libraries' classes derive from scikit-learn's, and Keras' may derive from PyTorch's.
BY_LIBRARY: dict[str, type[Adapter]] = {
    "xgboost": XGBoost,
    "lightgbm": LightGBM,
    "catboost": CatBoost,
    "mlflow": PyFunc,
    "optbinning": Scorecard,
    "interpret": Explainable,
    "statsmodels": Statsmodels,
    "keras": Keras,
    "torch": Torch,
    "onnxruntime": Onnx,
    "onnx": Onnx,
    "sklearn": ScikitLearn,
}


def adapter_for(model: Any) -> Adapter:
    libraries = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    if isinstance(model, str | PathLike) and Path(model).suffix.lower() == ".onnx":
        libraries = {"onnx"}
    kind = next((BY_LIBRARY[name] for name in BY_LIBRARY if name in libraries), Adapter)
    return kind(model, adapter_for)


__all__ = [
    "Adapter",
    "CatBoost",
    "Explainable",
    "Keras",
    "LightGBM",
    "Onnx",
    "PyFunc",
    "Statsmodels",
    "Torch",
    "XGBoost",
    "adapter_for",
]
