"""`--from`: an old champion as proposals, and the old rounds as lessons. The old holdout's result is in neither."""

from typing import Any

from runner.errors import RunnerError
from runner.features.confined import sql_type
from runner.journal.replay import load_state
from runner.records.recipe import FeatureSet, qualified
from runner.records.text import sql_name
from runner.records.tools import TOOLS
from runner.records.workspace import RunPaths
from runner.rounds.files import RoundFiles

_LESSONS = 500


def inherit(paths: RunPaths) -> dict[str, Any]:
    """Fields for the new run's `started` event."""
    old, files = load_state(paths), RoundFiles(paths)
    if not old.rounds:
        raise RunnerError(f'--from: run "{paths.name}" has no champion yet. Resume it first.')
    baseline, champion = files.recipe(old.rounds[0]), files.recipe(old.champion)
    proposals: list[dict[str, Any]] = []
    for group in champion.sets:
        names = [feature.output for feature in group.features]
        proposals.append(
            {
                "name": group.name,
                "hypothesis": group.hypothesis,
                "action": "add_features",
                **({"python": group.python} if group.python else {"sql": _without_withheld(group)}),
                "features": names,
                "replaces": [name for name in baseline.columns if name.lower() in map(str.lower, names)],
                "monotone": {
                    f.output: champion.monotone[f.name] for f in group.features if f.name in champion.monotone
                },
            }
        )
    # An ensemble's weights were chosen on the old rows, so only its first member is carried over.
    about, model = {"name": "inherited_model", "hypothesis": "the old champion's model still suits."}, champion.model
    if model.python:
        proposals.append(about | {"action": "set_model", "python": model.python})
    elif (model.family, model.params) != (baseline.model.family, baseline.model.params):
        proposals.append(about | {"action": "set_model", "model": model.family, "params": model.params})
    for step in model.steps:
        about = {"name": f"inherited_{step.tool}", "hypothesis": "the old champion's cleaning still suits."}
        columns = {"columns": step.columns} if "columns" in TOOLS[step.tool].model_fields else {}
        proposals.append(about | {"action": "clean", "tool": step.tool, "args": step.args | columns})
    lessons = [{"name": r.name, "verdict": r.verdict, "gain": r.gain, "reason": r.reason} for r in old.rounds[1:]]
    kept = [*old.started.lessons, *lessons][-_LESSONS:]
    return {"origin": paths.name, "inherited": proposals, "lessons": kept, "summaries": old.lessons.lessons}


def _without_withheld(group: FeatureSet) -> str:
    """The query with NULL for the columns that were taken from it, which the new run would refuse to show."""
    views = []
    for table, names in group.reads.items():
        kinds = {name: group.withheld[q] for name in names if (q := qualified(table, name)) in group.withheld}
        if nulls := "".join(f", NULL::{sql_type(kind)} AS {sql_name(name)}" for name, kind in kinds.items()):
            views.append(f"{sql_name(table)} AS (SELECT *{nulls} FROM main.{sql_name(table)})")
    return f"WITH {', '.join(views)}\nFROM (\n{group.sql.strip().rstrip(';')}\n)" if views else group.sql
