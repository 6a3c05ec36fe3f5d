"""Loading a model that MLflow stores."""

import os
from types import SimpleNamespace
from typing import Any

from cfx.errors import CfxError, cause_of

# These flavours give back the estimator itself, and with it its probabilities.
NATIVE_FLAVOURS = ("sklearn", "xgboost", "lightgbm")


def load_mlflow_model(uri: str, tracking_uri: str) -> tuple[Any, str]:
    """The model and its unique ID."""
    import mlflow

    before = os.environ.get("MLFLOW_TRACKING_URI")
    mlflow.set_tracking_uri(tracking_uri)  # the only way to say where runs:/ and models:/ are
    try:
        info = mlflow.models.get_model_info(uri)
        for flavour in (name for name in NATIVE_FLAVOURS if name in info.flavors):
            model = getattr(mlflow, flavour).load_model(uri)
            if hasattr(model, "get_params"):
                return model, str(info.model_uuid)
        return SimpleNamespace(predict=mlflow.pyfunc.load_model(uri).predict), str(info.model_uuid)
    except Exception as error:
        raise CfxError(f"Cannot load the MLflow model {uri}: {cause_of(error)}") from error
    finally:
        mlflow.set_tracking_uri(before)
