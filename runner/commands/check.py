"""`runner check`: what the supervisor understood of a contract and its data. It starts no run and opens no holdout."""

from collections.abc import Callable

import numpy as np

from runner.commands.check_costs import costs_of_a_run
from runner.contract.amending import check_amendment
from runner.contract.data_section import AGE, BASE, ROW
from runner.contract.loading import ContractFile
from runner.contract.schema import Contract
from runner.data import table_checks
from runner.data.dataset import Dataset
from runner.data.labels import Rows
from runner.data.large.store import say_nothing
from runner.data.taming import extremes_in_holdout
from runner.errors import counted, listed
from runner.evaluation import cross_validation
from runner.evaluation.contract_checks import check_scope_and_audit
from runner.evaluation.cross_validation import CvResult
from runner.evaluation.evaluator import Evaluator, open_evaluator
from runner.evaluation.own_metric_traits import with_metric_traits
from runner.evaluation.same_data import check_same_data
from runner.features.user_tools import own_tools
from runner.journal.replay import load_state
from runner.leaks.screening import LeakScreen
from runner.leaks.visibility import Visibility
from runner.records.state import RunState
from runner.records.text import figure
from runner.records.workspace import Workspace
from runner.referee import integrity, promotion
from runner.rounds.imposed import raw_recipe
from runner.supervisor import notices
from runner.workers.devices import families_on_the_gpu
from runner.workers.limits import Limits

_MOST_COLUMNS_LISTED = 400
_OTHER_SEED = 1000


class _ShownLimits(Limits):
    """No limits, but what the work has come to is shown."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self._show = show
        self._activity = ""

    def doing(self, activity: str) -> None:
        self._activity = activity
        self._show(activity)

    def step(self, progress: str) -> None:
        self._show(f"{self._activity}, {progress}")


def check_report(
    file: ContractFile, workspace: Workspace, show: Callable[[str], None] = say_nothing
) -> dict[str, list[str]]:
    """Raise at a fault in the contract or its data, or else return the report: each section's lines, by its title."""
    file = with_metric_traits(file)
    state = _run_to_resume(file, workspace)
    if state is not None:
        file = file.keeping_defaults_of(state.contract)
        with file.locating():
            check_amendment(state.contract, file.contract)
    contract = file.contract
    with open_evaluator(file, workspace, show) as evaluator:
        dataset = evaluator.dataset
        with file.locating():
            check_scope_and_audit(dataset, contract)
            own_tools(file)
            if state is not None:
                check_same_data(evaluator, state.started)

            evaluator.workers.families_on_the_gpu = families_on_the_gpu(contract, evaluator.workers.models)
        limits = _ShownLimits(show)
        limits.doing("screening for leaks")
        screen = LeakScreen(evaluator)
        leaks = screen.find_raw_leaks(Visibility(dataset, contract, []), limits)
        visibility = Visibility(dataset, contract, leaks)
        baseline = raw_recipe(evaluator, visibility)
        leaks += screen.find_suspicious_inputs(baseline, visibility, None, limits)
        visibility_after_all_leaks = Visibility(dataset, contract, leaks)
        warnings = notices.at_start(evaluator, contract) + extremes_in_holdout(dataset, evaluator.splits)

        limits.doing("measuring the baseline")
        result = cross_validation.measure(evaluator, baseline, limits)
        costs = costs_of_a_run(evaluator, result, contract)
        reasons = [warning.reason for warning in warnings] + costs.warnings
        return {
            f'Contract "{contract.name}" is valid': [notices.scheme(evaluator, contract)],
            "Tables, as feature code sees them": _table_lines(dataset, visibility),
            "Folds": _fold_lines(evaluator),
            "Smallest gain it could detect": _gain_lines(evaluator, result, visibility_after_all_leaks, limits),
            "Time and memory": costs.lines,
            "Suspected leaks": [f"{str(leak.effect).capitalize()}: {leak.reason}" for leak in leaks] or ["None found."],
            "Warnings": reasons or ["None."],
            "What would leave the machine": notices.what_leaves(contract),
        }


def _run_to_resume(file: ContractFile, workspace: Workspace) -> RunState | None:
    """Return the run that `start` would resume, if there is one."""
    if file.contract.name not in workspace.run_names():
        return None
    return load_state(workspace.find(file.contract.name))


def _table_lines(dataset: Dataset, visibility: Visibility) -> list[str]:
    """Return each table's visible columns, how each related table joins, and the columns that are hidden."""
    lines = []
    for table, kinds in visibility.tables().items():
        added_columns = [ROW] if table == BASE else [ROW, AGE]
        columns = added_columns + [f"{column} ({kind})" for column, kind in kinds.items()]
        lines.append(f"{table}: {listed(columns, _MOST_COLUMNS_LISTED)}")
        if table != BASE:
            lines += [f"  {line}" for line in _join_lines(dataset, table)]
    if visibility.hidden:
        # A reason's details are in brackets of their own, and are left out here.
        hidden_columns = [f"{name} ({hidden.why.split(' (')[0]})" for name, hidden in visibility.hidden.items()]
        lines.append(f"Hidden: {listed(hidden_columns, _MOST_COLUMNS_LISTED)}")
    return lines


def _join_lines(dataset: Dataset, table: str) -> list[str]:
    """Return how well a related table matches its parent and, if it holds events, how many of them time hides."""
    related = dataset.related
    compiler = related.compiler
    decisions = dataset.rows.head(dataset.labelled)
    counts = related.query(
        decisions,
        f"SELECT count(*) AS linked, count(*) FILTER ({compiler.visible(table)}) AS visible, "
        f"count(DISTINCT p.{ROW}) FILTER ({compiler.visible(table)}) AS seeing, "
        f"count(*) FILTER ({compiler.at_boundary(table)}) AS boundary {compiler.joined(table)}",
    ).to_pylist()[0]

    parent = dataset.layout.data.parent_of(table)
    matched_share = table_checks.match_rate(related.frames.get(parent, decisions), related.frames[table], table)
    seeing_share = counts["seeing"] / decisions.height
    lines = [f"Join rate: {matched_share:.1%} of {parent} rows match; {seeing_share:.1%} of decisions see a row."]

    spec = dataset.layout.data.tables[table]
    if spec.is_events:
        hidden_by_time = counts["linked"] - counts["visible"]
        fate = "admitted by `inclusive`" if spec.inclusive else "hidden"
        lines.append(
            f"Of {counted(counts['linked'], 'linked row')}, {hidden_by_time:,} are hidden by time. "
            f"{counts['boundary']:,} fall at the boundary, the decision time itself, and are {fate}."
        )
    return lines


def _fold_lines(evaluator: Evaluator) -> list[str]:
    """Return a line for each fold of the first repeat, and one for the holdout if there is one."""
    lines = []
    for number, fold in enumerate(evaluator.splits.repeats[0], start=1):
        scored = f"{len(fold.scored):,}{_classes_among(fold.scored, evaluator)}{_period_of(fold.scored, evaluator)}"
        lines.append(f"Fold {number}: trains on {len(fold.train):,} rows, scores {scored}.")
    holdout = evaluator.splits.holdout.scored
    if len(holdout):
        size = counted(len(holdout), "row")
        lines.append(f"Holdout: {size}{_period_of(holdout, evaluator)}. Its labels stay sealed.")
    return lines


def _classes_among(rows: Rows, evaluator: Evaluator) -> str:
    """Return a phrase that says how well these rows cover the classes, or nothing if the target has none."""
    target = evaluator.dataset.target
    labels = evaluator.splits.labels[rows]
    if target.task == "binary":
        return f" with {counted(int(labels.sum()), 'positive')}"
    if target.task == "multiclass":
        return f" in {len(np.unique(labels))} of the {len(target.classes)} classes"
    return ""


def _period_of(rows: Rows, evaluator: Evaluator) -> str:
    """Return a phrase with the first and last time of these rows, or nothing if the folds do not go by time."""
    if not evaluator.splits.by_time:
        return ""
    dataset = evaluator.dataset
    first, last = dataset.layout.span_in_words(dataset.rows[str(dataset.layout.data.time)].gather(rows))
    return f", {first} to {last}"


def _gain_lines(evaluator: Evaluator, baseline: CvResult, visibility: Visibility, limits: Limits) -> list[str]:
    """Return the baseline's score, and the smallest gain that the promotion test is likely to tell from noise."""
    contract = visibility.contract
    limits.doing("measuring the baseline under another seed")
    test = cross_validation.compare(evaluator, _moved_by_chance(baseline, evaluator, contract, limits), baseline)
    gain = promotion.detectable_gain(test.stderr, test.freedom, test.against, contract)
    score_line = f"The baseline scores {contract.evaluation.traits.title} {figure(test.against)}."
    if doubt := integrity.doubt_about_score(
        evaluator.dataset.target.task, baseline.strength, visibility.suspects_in(baseline.recipe)
    ):
        score_line += f" Suspect: {doubt}"
    return [
        score_line,
        f"A true gain of about {figure(gain, like=test.against)} would be promoted four times in five. "
        "A change that moves predictions more needs more.",
    ]


def _moved_by_chance(baseline: CvResult, evaluator: Evaluator, contract: Contract, limits: Limits) -> CvResult:
    """Return the baseline under another seed. No seed moves a constant, so its predictions are jittered instead."""
    if baseline.recipe.inputs:
        return cross_validation.measure(evaluator, baseline.recipe, limits, seed=_OTHER_SEED)
    jitter = np.random.RandomState(contract.evaluation.seed).uniform(0.9, 1, baseline.predictions.shape)
    return cross_validation.from_predictions(evaluator, baseline.recipe, baseline.predictions * jitter)
