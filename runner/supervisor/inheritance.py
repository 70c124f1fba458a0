"""`--from`: an old champion as proposals, and the old rounds as lessons. The old holdout's result is in neither."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

from runner.contract.actions import STATISTICS_TOOL
from runner.errors import RunnerError
from runner.features.confined import sql_type
from runner.journal.replay import load_state
from runner.records.events import Refit
from runner.records.recipe import FeatureSet, Model, Recipe, qualified
from runner.records.text import sql_name
from runner.records.tools import TOOLS
from runner.records.workspace import RunPaths
from runner.rounds.files import RoundFiles

_MOST_LESSONS = 500


@dataclass(frozen=True)
class Inheritance:
    """What a new run takes from the run that it begins from. It is stored in the `started` event."""

    origin: str | None = None
    proposals: tuple[dict[str, Any], ...] = ()
    """Proposals that rebuild the old champion, each of which has to win its round."""
    lessons: tuple[dict[str, Any], ...] = ()
    """How each old round came out."""
    summaries: tuple[str, ...] = ()
    """What Claude concluded from the old rounds."""
    refit: Refit | None = None
    """The old final model, where its recipe is taken whole and none of the above."""


def inherit(paths: RunPaths) -> Inheritance:
    """Return what a new run takes from the run that is kept at these paths."""
    old = load_state(paths)
    if not old.rounds:
        raise RunnerError(f'--from: run "{paths.name}" has no champion yet. Resume it first.')
    files = RoundFiles(paths)
    baseline = files.recipe(old.rounds[0])
    champion = files.recipe(old.champion)
    proposals = []
    for _, of_one_round in groupby(sorted(champion.sets, key=lambda group: group.round), lambda group: group.round):
        sets = list(of_one_round)
        if sets[-1].statistics:
            proposals.append(_statistics_proposal(sets, champion))
        else:
            proposals += [_feature_proposal(group, champion, baseline) for group in sets]
    # An ensemble's weights were chosen on the old rows, so only its first member is carried over.
    proposals += _model_proposals(champion.model, baseline.model)
    lessons = list(old.started.lessons)
    for round_ in old.rounds[1:]:
        lessons.append({"name": round_.name, "verdict": round_.verdict, "gain": round_.gain, "reason": round_.reason})
    return Inheritance(paths.name, tuple(proposals), tuple(lessons[-_MOST_LESSONS:]), old.lessons.lessons)


def _feature_proposal(group: FeatureSet, champion: Recipe, baseline: Recipe) -> dict[str, Any]:
    outputs = [feature.output for feature in group.features]
    lowered = {name.lower() for name in outputs}
    code = {"python": group.python} if group.python else {"sql": _without_withheld(group)}
    directed = [feature for feature in group.features if feature.name in champion.monotone]
    return {
        "name": group.name,
        "hypothesis": group.hypothesis,
        "action": "add_features",
        **code,
        "features": outputs,
        "replaces": [name for name in baseline.columns if name.lower() in lowered],
        "monotone": {feature.output: champion.monotone[feature.name] for feature in directed},
    }


def _statistics_proposal(sets: list[FeatureSet], champion: Recipe) -> dict[str, Any]:
    """Return one proposal for the sets of a round that brought statistics, with the query that they read if any."""
    outputs = [feature.name for group in sets for feature in group.features]
    statistics = [one.model_dump(mode="json", exclude_defaults=True) for group in sets for one in group.statistics]
    return {
        "name": sets[0].name,
        "hypothesis": sets[0].hypothesis,
        "action": "add_features",
        **({"sql": _without_withheld(sets[0])} if sets[0].sql else {}),
        "tool": STATISTICS_TOOL,
        "args": {"statistics": statistics},
        "features": [name for name in outputs if name in champion.features],
    }


def _model_proposals(model: Model, baseline: Model) -> list[dict[str, Any]]:
    """Return a proposal for the model, unless it is the baseline's, and one for each of its cleaning steps."""
    proposals: list[dict[str, Any]] = []
    heading = {"name": "inherited_model", "hypothesis": "the old champion's model still suits.", "action": "set_model"}
    variations = model.model_dump(mode="json", include={"codes", "train_for", "transform"}, exclude_defaults=True)
    if model.python:
        proposals.append({**heading, "python": model.python})
    elif variations or (model.family, model.params) != (baseline.family, baseline.params):
        proposals.append({**heading, "model": model.family, "params": model.params, **variations})
    for step in model.steps:
        args: dict[str, Any] = dict(step.args)
        if "columns" in TOOLS[step.tool].model_fields:
            args["columns"] = step.columns
        heading = {"name": f"inherited_{step.tool}", "hypothesis": "the old champion's cleaning still suits."}
        proposals.append({**heading, "action": "clean", "tool": step.tool, "args": args})
    return proposals


def _without_withheld(group: FeatureSet) -> str:
    """Return the query with NULL for the columns that were taken from it, which the new run would refuse to show."""
    views = []
    for table, columns in group.reads.items():
        nulls = ""
        for column in columns:
            if kind := group.withheld.get(qualified(table, column)):
                nulls += f", NULL::{sql_type(kind)} AS {sql_name(column)}"
        if nulls:
            views.append(f"{sql_name(table)} AS (SELECT *{nulls} FROM main.{sql_name(table)})")
    if not views:
        return group.sql
    return f"WITH {', '.join(views)}\nFROM (\n{group.sql.strip().rstrip(';')}\n)"
