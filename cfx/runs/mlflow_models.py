"""Loading a model that MLflow stores."""

from types import SimpleNamespace
from typing import Any

from cfx.errors import CfxError, cause_of

# These flavours give back the estimator itself, and with it its probabilities.
NATIVE_FLAVOURS = ("sklearn", "xgboost", "lightgbm")


def load_mlflow_model(uri: str, tracking_uri: str) -> tuple[Any, str]:
    """The model and its unique ID."""
    import mlflow

    try:
        if uri.startswith(("runs:", "models:")):
            mlflow.set_tracking_uri(tracking_uri)
        info = mlflow.models.get_model_info(uri)
        for flavour in NATIVE_FLAVOURS:
            if flavour in info.flavors:
                model = getattr(mlflow, flavour).load_model(uri)
                if hasattr(model, "get_params"):
                    return model, str(info.model_uuid)
        return SimpleNamespace(predict=mlflow.pyfunc.load_model(uri).predict), str(info.model_uuid)
    except Exception as error:
        raise CfxError(f"Cannot load the MLflow model {uri}: {cause_of(error)}") from error
