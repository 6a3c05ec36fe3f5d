"""Loading a model that MLflow stores."""

import os
from typing import Any

import mlflow

from cfx.errors import CfxError, cause_of


def load_mlflow_model(uri: str, tracking_uri: str) -> tuple[Any, str]:
    """The model and its unique ID."""
    before = os.environ.get("MLFLOW_TRACKING_URI")
    mlflow.set_tracking_uri(tracking_uri)  # the only way to say where runs:/ and models:/ are
    try:
        model = mlflow.pyfunc.load_model(uri)
    except Exception as error:
        looked = f" cfx looked in {tracking_uri}; tracking.uri names another store."
        raise CfxError(
            f"Cannot load the MLflow model {uri}: {cause_of(error).rstrip('.')}."
            + (looked if uri.startswith(("runs:", "models:")) else "")
        ) from error
    finally:
        mlflow.set_tracking_uri(before)
    return model, str(model.metadata.model_uuid)
