"""One adapter for each library. A library is imported only to serve a model that it made."""

from typing import Any

from cfx.blackbox.adapters.base import Adapter
from cfx.blackbox.adapters.catboost import CatBoost
from cfx.blackbox.adapters.lightgbm import LightGBM
from cfx.blackbox.adapters.mlflow import PyFunc
from cfx.blackbox.adapters.sklearn import ScikitLearn
from cfx.blackbox.adapters.xgboost import XGBoost

# The boosters come first, since their estimators derive from scikit-learn's.
BY_LIBRARY: dict[str, type[Adapter]] = {
    "xgboost": XGBoost,
    "lightgbm": LightGBM,
    "catboost": CatBoost,
    "mlflow": PyFunc,
    "sklearn": ScikitLearn,
}


def adapter_for(model: Any) -> Adapter:
    libraries = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    kind = next((BY_LIBRARY[name] for name in BY_LIBRARY if name in libraries), Adapter)
    return kind(model, adapter_for)


__all__ = ["Adapter", "CatBoost", "LightGBM", "PyFunc", "XGBoost", "adapter_for"]
