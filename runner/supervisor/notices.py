"""What a person should be told about a contract and its data before trusting a score. `start` and `check` share it."""

import os

from runner.contract.data_section import BASE
from runner.contract.schema import Contract
from runner.data.layout import match_column
from runner.errors import counted, listed
from runner.records.events import Warned
from runner.referee import scope
from runner.supervisor.bench import Bench


def scheme(bench: Bench, contract: Contract) -> str:
    splits, target = bench.splits, bench.dataset.target
    folds, repeats = splits.repeats[0], len(splits.repeats)
    what = f'"{target.name}"' + (f" = {target.classes[1]}" if target.task == "binary" else "")
    discovery = f" and {len(splits.discovery):,} are for discovery" * (len(splits.discovery) < len(splits.development))
    tested = f"{sum(len(fold.scored) for fold in folds):,}, in {counted(len(folds), f'{contract.cv} fold')}"
    return (
        f"Predicts {what} from {counted(bench.dataset.labelled, 'row')}. "
        f"{len(splits.holdout.scored):,} are sealed as the holdout{discovery}. "
        f"Promotion is tested on {tested}{f', {repeats} times over' if repeats > 1 else ''}."
    )


def at_start(bench: Bench, contract: Contract, origin: str | None = None) -> list[Warned]:
    notes = [*bench.dataset.notes, *bench.splits.notes, *about_contract(bench, contract)]
    tables = contract.data.tables
    if timeless := [name for name, table in tables.items() if not table.is_events]:
        reason = f"Unverified: {listed(timeless, 20)} taken as known before every decision. No code can check that."
        notes.append(Warned(rule="data.tables", reason=reason))
    if origin:
        reason = (
            f"The features of run {origin} were chosen on its rows. "
            "Scores here are optimistic where the rows are the same."
        )
        notes.append(Warned(rule="evaluation", reason=reason))
    return notes


def about_contract(bench: Bench, contract: Contract) -> list[Warned]:
    notes = []
    if unbuilt := scope.unusable_permissions(contract.scope):
        reason = (
            f"The contract allows {listed(unbuilt)}, which this version has not built yet. Such proposals are refused."
        )
        notes.append(Warned(rule="scope", reason=reason))
    if waiting := [
        name for name in contract.scope.monotone if not match_column(name, bench.dataset.layout.types[BASE])
    ]:
        reason = (
            f"No column is named {listed(waiting)}. The direction binds any feature that takes the name; "
            "check the spelling."
        )
        notes.append(Warned(rule="scope.monotone", reason=reason))
    if contract.agent.kind == "auto" and os.environ.get("ANTHROPIC_API_KEY"):
        reason = (
            "ANTHROPIC_API_KEY is set, but the claude agent is not built yet. The built-in agent runs, "
            "and the key is not used."
        )
        notes.append(Warned(rule="agent.kind", reason=reason))
    return notes
