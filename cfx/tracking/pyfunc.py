"""An explainer as an MLflow model, for `mlflow.pyfunc.log_model` and `mlflow models serve`."""

import tempfile
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.pyfunc import PythonModel

from cfx.errors import CfxError, without_quote
from cfx.explainer import Explainer
from cfx.files.writing import records_of


class ExplainerModel(PythonModel):
    """An explainer as an MLflow model, to log, save or serve with MLflow's own tools.

    `predict` gives `explainer.explain(rows, target, **options).table()`.
    """

    def __init__(self, explainer: Explainer, target: Any = None, **options: Any) -> None:
        self.explainer, self.target, self.options = explainer, target, options

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        try:
            result = self.explainer.explain(model_input, self.target, **self.options)
        except CfxError as error:  # MLflow's server hides the text of any other exception
            raise MlflowException.invalid_parameter_value(without_quote(str(error))) from None
        table = result.without_quotes().table()
        return pd.DataFrame(records_of(table), dtype=object)  # blanks as None, which JSON can hold

    def __getstate__(self) -> dict[str, Any]:
        """MLflow pickles this. The set-up goes in its own format, which later versions read."""
        with tempfile.TemporaryDirectory() as folder:
            self.explainer.save(file := Path(folder, "explainer.cfx"))
            parts = file.read_bytes(), self.explainer.model, self.explainer.generator
        again = {"also": self.explainer.also, "refit": self.explainer.refit}
        return {"parts": parts, "again": again, "target": self.target, "options": self.options}

    def __setstate__(self, state: dict[str, Any]) -> None:
        saved, model, generator = state["parts"]
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "explainer.cfx")).write_bytes(saved)
            self.explainer = Explainer.load(file, model, generator, **state.get("again", {}))
        self.target, self.options = state["target"], state["options"]
