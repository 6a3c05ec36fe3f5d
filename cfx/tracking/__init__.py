"""Everything that talks to MLflow: the store, runs, logged models and the UI."""

import os

# MLflow reads these when it is imported. A value that the user set stays.
MLFLOW_SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",  # the URL may hold a password
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
}
for _name, _value in MLFLOW_SETTINGS.items():
    os.environ.setdefault(_name, _value)
