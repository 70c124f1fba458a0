"""The code that MLflow loads as the model in this folder. See README.md."""

import importlib
import importlib.util
import os
import sys
import uuid
from pathlib import Path
from typing import Any

# MLflow reports its use over the network, unless it is told not to before it is imported.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("DO_NOT_TRACK", "true")

import mlflow.exceptions
import mlflow.models
import mlflow.pyfunc
import pandas as pd

HERE = Path(__file__).absolute().parent


class RunnerModel(mlflow.pyfunc.PythonModel):  # type: ignore[misc]
    """Takes a frame of rows to score, and returns the submission's columns."""

    def load_context(self, context: Any) -> None:
        """Load the model, and check that its related tables are where the model config says."""
        package = import_runtime()
        self._user_error = importlib.import_module(f"{package}.errors").RunnerError
        frame_scoring = importlib.import_module(f"{package}.export.frame_scoring")
        try:
            self._scorer = frame_scoring.FrameScorer(HERE, context.model_config or {})
        except self._user_error as error:
            raise mlflow.exceptions.MlflowException.invalid_parameter_value(str(error)) from None

    def predict(self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """Score the rows. A fault in them is an `MlflowException`, whose words a server passes on with status 400."""
        try:
            return self._scorer.predict(model_input, params or {})
        except self._user_error as error:
            raise mlflow.exceptions.MlflowException.invalid_parameter_value(str(error)) from None


def import_runtime() -> str:
    """Import `runtime/` under a new name, and return that. Another model in this process has other code there."""
    name = f"runner_model_{uuid.uuid4().hex}"
    spec = importlib.util.spec_from_file_location(name, HERE / "runtime" / "__init__.py")
    assert spec is not None
    sys.modules[name] = importlib.util.module_from_spec(spec)
    return name


def register() -> None:
    """Tell MLflow which object is the model."""
    mlflow.models.set_model(RunnerModel())
