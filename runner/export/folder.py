"""`runner export`: features as SQL, models as data, a scoring script and its requirements."""

import ast
import importlib.metadata
import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

from runner.commands.predict import doubts, stored_model
from runner.contract.data_section import BASE, FEATURES, ROW
from runner.data.layout import Layout
from runner.data.point_in_time import DECISION, ROWS, Compiler
from runner.errors import RunnerError, listed
from runner.export.runtime import COPY, Runtime
from runner.families.registry import (
    FAMILIES,
)
from runner.features.confined import sql_type
from runner.features.new_rows import columns_read
from runner.journal.replay import load_state
from runner.metrics.registry import (
    METRICS,
)
from runner.records.recipe import FeatureSet, qualified
from runner.records.text import one_line, sql_name
from runner.records.workspace import RunPaths, digest, write_whole
from runner.serving.final_model import FinalModel

_SCRIPT, _WHOLE, _LISTING = "runner.export.score", "_runner_whole_", "checksums.json"
_README = """\
# The model of run {run}, round {round}

```
pip install -r requirements.txt
python score.py --input new.csv --out scores.csv{tables}
```

It needs Python 3.11 or later, and not `runner`. A related table that is not passed with `--table` is read from
`--data DIR`, by default the folder that the run read.

| Path | Holds |
|---|---|
| `features/` | For each set of features: the point-in-time joins in DuckDB's SQL, then its query or its Python. |
| `model/` | The input schema, the recipe and the fitted state, as JSON. |
| `runtime/` | The functions that `score.py` calls to read files and apply the models. |

In the SQL, `_runner_rows` are the rows to score and `_runner_whole_NAME` is a table before it is cut. `_runner_key` and
`_runner_to_NAME` are a table's key and its parent's, as text. Python features run with your rights: read them first.
"""


def export(paths: RunPaths, out: Path) -> tuple[FinalModel, list[str]]:
    """The model that was written, and warnings."""
    state = load_state(paths)
    model = stored_model(paths, state)
    if embedded := model.layout.data.embedded.keys() & columns_read(model.layout, model.recipe)[BASE]:
        raise RunnerError(
            f"{listed(embedded)} needs a pretrained backbone, which an export cannot hold. Use `predict`."
        )
    _check_replaceable(out)
    contents = _contents(model, (paths.workspace.root / state.opened.data_dir).resolve())
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".export-", dir=out.parent) as scratch:
            model.save((partial := Path(scratch, "new")) / "model")
            for name, text in contents.items():
                write_whole(partial / name, text)
            write_whole(partial / _LISTING, json.dumps(_checksums(partial), indent=1))
            if out.exists():
                shutil.move(out, Path(scratch, "old"))
            partial.replace(out)
    except OSError as error:
        raise RunnerError(
            f"{out}: the export cannot be written here ({error.strerror}). Choose another --out."
        ) from None
    return model, doubts(model, state)


def _checksums(folder: Path) -> dict[str, str]:
    own = (path for path in sorted(folder.rglob("*")) if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix(): digest(path.read_bytes()) for path in own if path.name != _LISTING}


def _check_replaceable(out: Path) -> None:
    """An earlier export is replaced, if nothing in it was added or edited."""
    if not out.exists() or (out.is_dir() and not any(out.iterdir()) and out.resolve() != Path.cwd()):
        return
    listing = out / _LISTING
    if not listing.is_file() or listing.read_text(encoding="utf-8") != json.dumps(_checksums(out), indent=1):
        raise RunnerError(f"{out}: it holds files that no export wrote. Choose another --out, or remove it.")


def _contents(model: FinalModel, data_dir: Path) -> dict[str, str]:
    recipe, contents, names = model.recipe, dict[str, str](), []
    for number, group in enumerate(recipe.sets, start=1):
        names.append(name := f"features/{number:02d}_{re.sub(r'[^A-Za-z0-9]+', '_', group.name)[:60]}")
        contents |= {f"{name}.sql": _script(group, model.layout)} | (
            {f"{name}.py": group.python} if group.python else {}
        )
    members = [f"model/member_{number}.py" * bool(own.python) for number, own in enumerate(recipe.models, start=1)]
    contents |= {name: own.python for name, own in zip(members, recipe.models, strict=True) if name}
    python = [text for name, text in contents.items() if name.endswith(".py")]
    runtime = Runtime(set() if python else {"runner.workers.sandbox.guest"})
    runtime.take(_SCRIPT, "main")
    # The registries import their entries by name, which following the script's names cannot see.
    for metric in METRICS:
        runtime.take(f"runner.metrics.{metric}", "METRIC")
    for family in FAMILIES.values():
        runtime.take(family.module, "FAMILY")
        if family.name in recipe.families:
            runtime.take(family.module, "predict")
    sources = runtime.sources()
    contents["score.py"] = sources.pop(_SCRIPT) + '\n\nif __name__ == "__main__":\n    main()\n'
    contents |= {f"{COPY}/{module.partition('.')[2].replace('.', '/')}.py": text for module, text in sources.items()}
    contents[f"{COPY}/__init__.py"] = ""
    plan = {"features": names, "models": members, "data": str(data_dir), "rows_at_once": 2000}
    tables = "".join(f" --table {name}=FILE" for name in columns_read(model.layout, recipe) if name != BASE)
    return contents | {
        "model/plan.json": json.dumps(plan, indent=1),
        "requirements.txt": _requirements(runtime.libraries.union(*map(_imported, python), {"tzdata"})),
        "README.md": _README.format(run=model.manifest.run, round=model.manifest.round, tables=tables),
    }


def _script(group: FeatureSet, layout: Layout) -> str:
    compiler, time = Compiler(layout, _WHOLE), layout.data.time
    lines = [f"-- {one_line(f'Round {group.round}, {group.name}: {group.hypothesis}')}"]
    decision = f"{sql_name(time) if time else 'NULL'}::TIMESTAMP AS {DECISION}"
    for table, names in group.reads.items():
        if table in (BASE, FEATURES):
            source, fixed = ROWS if table == BASE else "_runner_features", [ROW]
        else:
            source, fixed = f"(\n  {compiler.cut(table, group.open_reads(table), group.oldest)}\n)", [ROW, "_age_days"]
            source = source.replace(f"FROM {ROWS}", f"FROM (SELECT *, {decision} FROM {ROWS})")
            for word in (" FROM (SELECT _row", " FROM (SELECT DISTINCT", " JOIN ", " WHERE "):
                source = re.sub(rf'{re.escape(word)}(?=(?:[^"]*"[^"]*")*[^"]*$)', f"\n {word}", source)
            links = (f"{own}.{listed(layout.data.tables[own].key)}" for own in layout.data.lineage(table))
            lines.append(f"\n-- {one_line(f'{table} as each row could know it, joined through {listed(links)}.')}")
        withheld = {name: group.withheld.get(qualified(table, name)) for name in names}
        cells = [f"NULL::{sql_type(kind)} AS {sql_name(n)}" if kind else sql_name(n) for n, kind in withheld.items()]
        order = ROW if table in (BASE, FEATURES) else "ALL"
        lines.append(
            f"CREATE TEMP TABLE {sql_name(table)} AS SELECT {', '.join(fixed + cells)} FROM {source} ORDER BY {order};"
        )
    return "\n".join([*lines, "", group.sql])


def _imported(source: str) -> set[str]:
    nodes = list(ast.walk(ast.parse(source)))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
    return {name.partition(".")[0] for name in names} - sys.stdlib_module_names


def _requirements(libraries: set[str]) -> str:
    owners = importlib.metadata.packages_distributions()
    names = sorted({owners[library][0] for library in libraries if library in owners})
    return "".join(f"{name}=={importlib.metadata.version(name)}\n" for name in names)
