"""`runner export`: features as SQL, models as data, a scoring script and its requirements."""

import ast
import importlib.metadata
import json
import re
import shutil
import sys
import tempfile
from collections.abc import Collection
from pathlib import Path

from runner.commands.run_models import model_warnings, stored_model
from runner.contract.data_section import BASE
from runner.contract.schema import Contract
from runner.data.statistical_files import STATISTICAL_FORMATS
from runner.errors import RunnerError, listed
from runner.export.disclosure import disclosures
from runner.export.feature_sql import feature_script
from runner.export.readme import readme
from runner.export.runtime import RUNTIME_PACKAGE, RuntimeCopier
from runner.export.score import ExportPlan
from runner.families.registry import FAMILIES
from runner.features.new_rows import columns_read
from runner.journal.replay import load_state
from runner.metrics.registry import METRICS
from runner.records.recipe import Recipe
from runner.records.state import RunState
from runner.records.storage import digest, write_whole
from runner.records.workspace import RunPaths
from runner.serving.final_model import FinalModel
from runner.serving.reason_book import reason_book

_SCRIPT_MODULE = "runner.export.score"
_SCRIPT_PATH = "export/score.py"
_FRAME_SCORING_MODULE = "runner.export.frame_scoring"
_PYTHON_CALLER_MODULE = "runner.workers.sandbox.guest"
"""The script imports it only to run an agent's Python."""
_CHECKSUMS_FILE = "checksums.json"
_ROWS_AT_ONCE = 2000
_LONGEST_SET_NAME = 60


def export(paths: RunPaths, out: Path) -> tuple[FinalModel, list[str]]:
    """Write a run's final model as a folder that scores by itself, and return the model and any warnings about it."""
    state = load_state(paths)
    model = exportable_model(paths, state)
    check_replaceable(out)
    data_dir = (paths.workspace.root / state.opened.data_dir).resolve()
    write_folder(out, model, folder_contents(model, state.contract, data_dir))
    return model, disclosures(model) + model_warnings(model, state)


def exportable_model(paths: RunPaths, state: RunState) -> FinalModel:
    """Return a run's final model, or refuse one that no export can hold."""
    model = stored_model(paths, state)
    if embedded := model.layout.data.embedded.keys() & columns_read(model.layout, model.recipe)[BASE]:
        raise RunnerError(
            f"{listed(embedded)} needs a pretrained backbone, which an export cannot hold. Use `predict`."
        )
    return model


def copy_runtime(families: Collection[str], has_python: bool) -> RuntimeCopier:
    """Gather what the script needs of this package to apply models of these families, and perhaps an agent's Python."""
    runtime = RuntimeCopier(skipped=[] if has_python else [_PYTHON_CALLER_MODULE])
    runtime.take(_SCRIPT_MODULE, "main")
    # The registries import their entries by name, which following the script's names cannot see.
    for metric in METRICS:
        runtime.take(f"runner.metrics.{metric}", "METRIC")
    for family in FAMILIES.values():
        runtime.take(family.module, "FAMILY")
        if family.name in families:
            runtime.take(family.module, "predict")
            if family.explains_itself:
                runtime.take(family.module, "contributions")
    return runtime


def check_replaceable(out: Path) -> None:
    """Allow a new or empty folder, and an earlier export in which nothing was added or edited."""
    if not out.exists():
        return
    if out.is_dir() and not any(out.iterdir()) and out.resolve() != Path.cwd():
        return
    checksums = out / _CHECKSUMS_FILE
    if not checksums.is_file() or checksums.read_text(encoding="utf-8") != _checksums_json(out):
        raise RunnerError(f"{out}: it holds files that no export wrote. Choose another --out, or remove it.")


def _checksums_json(folder: Path) -> str:
    checksums = {}
    for path in sorted(folder.rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts and path != folder / _CHECKSUMS_FILE:
            checksums[path.relative_to(folder).as_posix()] = digest(path.read_bytes())
    return json.dumps(checksums, indent=1)


def write_folder(out: Path, model: FinalModel, contents: dict[str, str]) -> None:
    """Write a model and these other files of its export, or raise a `RunnerError` and leave `out` as it was."""
    try:
        _write_and_move_in(out, model, contents)
    except OSError as error:
        raise RunnerError(
            f"{out}: the export cannot be written here ({error.strerror}). Choose another --out."
        ) from None


def _write_and_move_in(out: Path, model: FinalModel, contents: dict[str, str]) -> None:
    """Write the export beside its place and then move it in, so that a failure leaves no half of one."""
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=out.parent) as scratch:
        new = Path(scratch, "new")
        model.save(new / "model")
        for name, text in contents.items():
            write_whole(new / name, text)
        write_whole(new / _CHECKSUMS_FILE, _checksums_json(new))
        if out.exists():
            shutil.move(out, Path(scratch, "old"))
        new.replace(out)


def folder_contents(
    model: FinalModel, contract: Contract, data_dir: Path, is_for_mlflow: bool = False
) -> dict[str, str]:
    """Return the text of each file of the export by its path, but for the files that the model saves itself."""
    recipe = model.recipe
    plan = _plan(recipe, data_dir)
    agent_python = _agent_python(recipe, plan)
    runtime = copy_runtime(recipe.families, has_python=bool(agent_python))
    if is_for_mlflow:
        runtime.take(_FRAME_SCORING_MODULE, "FrameScorer")
    # Time zones are looked up in tzdata, which no code imports.
    libraries = runtime.libraries | {"tzdata"}
    table_paths = [table.path.lower() for table in model.layout.data.tables.values()]
    if any(suffix in path for path in table_paths for suffix in STATISTICAL_FORMATS):
        libraries.add("pyreadstat")  # The script reads those files unless it is given others.
    for source in agent_python.values():
        libraries |= _imported_libraries(source)

    contents = agent_python | _runtime_files(runtime, is_script_imported=is_for_mlflow)
    for name, feature_set in zip(plan["features"], recipe.sets, strict=True):
        if feature_set.statistics:
            contents[f"{name}.txt"] = feature_set.code + "\n"
        else:
            contents[f"{name}.sql"] = feature_script(feature_set, model.layout)
    contents["model/plan.json"] = json.dumps(plan, indent=1)
    contents["model/reasons.json"] = reason_book(recipe, model.layout, contract).model_dump_json(indent=1)
    contents["requirements.txt"] = _requirements(libraries)
    contents["README.md"] = readme(model, plan["features"], is_for_mlflow)
    return contents


def _plan(recipe: Recipe, data_dir: Path) -> ExportPlan:
    features = []
    for number, feature_set in enumerate(recipe.sets, start=1):
        name = re.sub(r"[^A-Za-z0-9]+", "_", feature_set.name)[:_LONGEST_SET_NAME]
        features.append(f"features/{number:02d}_{name}")
    models = []
    for number, member in enumerate(recipe.models, start=1):
        models.append(f"model/member_{number}.py" if member.python else "")
    return ExportPlan(features=features, models=models, data=str(data_dir), rows_at_once=_ROWS_AT_ONCE)


def _agent_python(recipe: Recipe, plan: ExportPlan) -> dict[str, str]:
    """Return the source of each set of features and each model that is written in Python, by its path."""
    sources = {}
    for name, feature_set in zip(plan["features"], recipe.sets, strict=True):
        if feature_set.python:
            sources[f"{name}.py"] = feature_set.python
    for path, member in zip(plan["models"], recipe.models, strict=True):
        if member.python:
            sources[path] = member.python
    return sources


def _runtime_files(runtime: RuntimeCopier, is_script_imported: bool) -> dict[str, str]:
    """Return the script, at the top of the export, and the package of copies that it imports."""
    contents = {
        "score.py": runtime.sources()[_SCRIPT_PATH] + '\n\nif __name__ == "__main__":\n    main()\n',
        f"{RUNTIME_PACKAGE}/__init__.py": "",
    }
    sources = runtime.relative_sources()
    if not is_script_imported:
        del sources[_SCRIPT_PATH]
    return contents | {f"{RUNTIME_PACKAGE}/{path}": text for path, text in sources.items()}


def _imported_libraries(source: str) -> set[str]:
    """Return the top-level names of all that Python code imports, but for the standard library."""
    modules = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            modules.append(node.module or "")
    return {module.partition(".")[0] for module in modules} - sys.stdlib_module_names


def _requirements(libraries: set[str]) -> str:
    """Return a requirements file that pins each library's distribution to the version that is installed here."""
    distributions = importlib.metadata.packages_distributions()
    names = sorted({distributions[library][0] for library in libraries if library in distributions})
    return "".join(f"{name}=={importlib.metadata.version(name)}\n" for name in names)
