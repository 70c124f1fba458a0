"""`runner export --format mlflow`: the folder that scores by itself, with the files by which MLflow loads it as code.

MLflow's own `save_model` is not used. It would record this machine's paths, and copy in any uv project of the current
folder.
"""

import importlib.util
import os
import platform
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from runner.commands.run_models import model_warnings
from runner.contract.codes import code_column
from runner.contract.data_section import BASE, HISTORY
from runner.data.special_values import with_partners
from runner.errors import RunnerError, listed
from runner.export.disclosure import disclosures
from runner.export.folder import check_replaceable, exportable_model, folder_contents, write_folder
from runner.export.score import has_python
from runner.features.new_rows import children_read, columns_read
from runner.journal.replay import load_state
from runner.records.workspace import RunPaths
from runner.serving.final_model import FinalModel
from runner.workers.sandbox.environment import SETTINGS_THAT_MOVE_VALUES

NO_TELEMETRY = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}
"""MLflow reports its use over the network, unless these are set before it is imported."""

_ENTRY_FILE = "mlflow_entry.py"
_CONDA_FILE = "conda.yaml"
_PYTHON_ENV_FILE = "python_env.yaml"
_LOADER_OF_CODE = "mlflow.pyfunc.loaders.code_model"


def export_mlflow(paths: RunPaths, out: Path) -> tuple[FinalModel, list[str]]:
    """Write a run's final model as an MLflow model, and return the model and any warnings about it."""
    if importlib.util.find_spec("mlflow") is None:
        raise RunnerError("An MLflow model needs MLflow. Run: pip install 'governed-runner[mlflow]'.")
    state = load_state(paths)
    model = exportable_model(paths, state)
    if tensors := model.layout.data.tensors.keys() & columns_read(model.layout, model.recipe)[BASE]:
        raise RunnerError(
            f"The model reads the tensor {listed(sorted(tensors))}, which an MLflow request cannot carry. "
            "Export the folder that scores by itself."
        )
    check_replaceable(out)
    os.environ.update(NO_TELEMETRY)
    contents = folder_contents(model, state.contract, data_dir=Path(), is_for_mlflow=True)
    contents |= _environment_files(contents["requirements.txt"].splitlines())
    contents[_ENTRY_FILE] = files(__package__).joinpath(_ENTRY_FILE).read_text(encoding="utf-8") + "\n\nregister()\n"
    contents["MLmodel"] = _description(model)
    write_folder(out, model, contents)
    return model, [*_notes_on_serving(model), *disclosures(model), *model_warnings(model, state)]


def _environment_files(requirements: list[str]) -> dict[str, str]:
    """Return the pinned requirements with MLflow's own, as each of its managers of environments reads them."""
    import mlflow

    pinned = sorted([*requirements, f"mlflow-skinny=={mlflow.__version__}"])
    python = platform.python_version()
    for_virtualenv = {"python": python, "build_dependencies": ["pip"], "dependencies": ["-r requirements.txt"]}
    for_conda = {"channels": ["conda-forge"], "dependencies": [f"python={python}", "pip", {"pip": pinned}]}
    return {
        "requirements.txt": "".join(f"{requirement}\n" for requirement in pinned),
        _PYTHON_ENV_FILE: yaml.safe_dump(for_virtualenv),
        _CONDA_FILE: yaml.safe_dump(for_conda | {"name": "mlflow-env"}),
    }


def _description(model: FinalModel) -> str:
    """Return the text of `MLmodel`."""
    import mlflow.models
    import mlflow.pyfunc

    manifest = model.manifest
    types = model.layout.types[BASE]
    kinds = {name: types[name].kind for name in _input_columns(model) if name in types}
    metadata = {"run": manifest.run, "round": manifest.round, "metric": manifest.metric, "kinds_of_columns": kinds}
    description = mlflow.models.Model(signature=_signature(model), metadata=metadata)
    mlflow.pyfunc.add_to_model(
        description,
        loader_module=_LOADER_OF_CODE,
        model_code_path=_ENTRY_FILE,
        conda_env=_CONDA_FILE,
        python_env=_PYTHON_ENV_FILE,
        model_config={"data": "", "tables": {}},  # MLflow passes on only those keys of a config that are listed here.
        streamable=False,
    )
    return str(description.to_yaml())


def _signature(model: FinalModel) -> Any:
    """Return the names of the inputs, the outputs and the params.

    An input may have any type, and is then typed as a file's cells are. Told that a column holds doubles, MLflow would
    refuse whole numbers, and a special value such as XX.
    """
    from mlflow.models import ModelSignature
    from mlflow.types.schema import AnyType, ColSpec, ParamSchema, ParamSpec, Schema

    inputs = [ColSpec(AnyType(), name, required) for name, required in _input_columns(model).items()]
    form = model.manifest.form
    output_type = "double"
    if form.as_labels:
        output_type = "long" if model.manifest.target.task == "regression" else "string"
    outputs = [
        ColSpec(output_type, name) if name in form.outputs else ColSpec(AnyType(), name, required=False)
        for name in form.order
        if name in form.outputs or name == form.id
    ]
    flags = [ParamSpec(name, "boolean", False) for name in ("points", "grades", "strict")]
    params = ParamSchema([ParamSpec("reasons", "long", 0), *flags])
    return ModelSignature(Schema(inputs) if inputs else None, Schema(outputs), params)


def _input_columns(model: FinalModel) -> dict[str, bool]:
    """Return each column that scoring reads of its input, and whether it is required. MLflow drops all others."""
    layout = model.layout
    data = layout.data
    reads = columns_read(layout, model.recipe)
    required = with_partners(reads[BASE], data, BASE) | {data.time, data.cohort}
    for child in children_read(BASE, layout, reads):
        required.update(data.tables[child].linked_by)
    optional = {data.id, model.manifest.form.id}
    if HISTORY in reads and not layout.shows_outcomes:  # The rows to score are then each other's past.
        optional.update(layout.types[HISTORY])
    made_from_others = {code_column(name) for name in data.codes_of(BASE)}
    names = dict.fromkeys([*layout.types[BASE], *filter(None, [model.manifest.form.id])])
    return {name: name in required for name in names if name in (required | optional) - made_from_others}


def _notes_on_serving(model: FinalModel) -> list[str]:
    notes = []
    if tables := sorted(columns_read(model.layout, model.recipe).keys() - {BASE}):
        notes.append(
            f"The model holds no copy of its related tables ({listed(tables)}). Whoever loads it names their files in "
            "the model config, as its README.md shows."
        )
    if has_python(model.recipe):
        settings = " ".join(f"{name}={value}" for name, value in SETTINGS_THAT_MOVE_VALUES.items())
        notes.append(
            f"The model has Python, so each request starts a new interpreter, unless the server runs with {settings}."
        )
    return notes
