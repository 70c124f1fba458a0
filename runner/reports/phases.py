"""The six phase reports. Every figure is the supervisor's, and what Claude wrote is marked as its commentary."""

from collections.abc import Callable, Iterator, Sequence

from runner.contract.actions import ACTIONS
from runner.errors import counted, listed
from runner.journal.round_account import gain_of, verdict_of
from runner.journal.run_account import suspicion_of
from runner.records.events import Round
from runner.records.stored_figures import LONGEST_DESCRIPTION, StoredOverview, StoredTable
from runner.records.text import amount, figure, without_backticks
from runner.referee.integrity import strength_in_words
from runner.reports.blocks import Block, Bullets, Code, Heading, Paragraph, Table
from runner.reports.evidence import RunEvidence

COMMENTARY = "Claude's commentary, which the supervisor has not checked"

_LATEST_ATTEMPTS_SHOWN = 150
_LATEST_NUDGES_SHOWN = 20
_MOST_SHIFTS_SHOWN = 15
_LONGEST_EXCERPT = 300
"""A nudge or a hypothesis is cut to this many characters."""

_CLEANING_ACTIONS = [name for name, action in ACTIONS.items() if action.idea_family == "cleaning"]
_MODELLING_ACTIONS = [name for name, action in ACTIONS.items() if action.idea_family in ("model", "ensemble")]
_FEATURE_ACTIONS = [name for name in ACTIONS if name not in _CLEANING_ACTIONS + _MODELLING_ACTIONS]


def _background(evidence: RunEvidence) -> Iterator[Block]:
    state = evidence.state
    contract = state.contract
    facts = [
        state.started.scheme,
        f"The metric is {evidence.metric_title}, and {contract.evaluation.traits.better} is better.",
        f"Promotion needs a gain of {contract.promotion.min_gain} at confidence {contract.promotion.confidence:g}.",
        f"Proposals come from: {state.opened.agent}.",
    ]
    if earlier := len(state.nudges[:-_LATEST_NUDGES_SHOWN]):
        facts.append(f"The journal has {counted(earlier, 'earlier nudge')}.")
    for nudge in state.nudges[-_LATEST_NUDGES_SHOWN:]:
        facts.append(f"Nudge {nudge.nudge}: {_excerpt(nudge.text)}")
    yield Paragraph(contract.goal or "The contract states no goal.")
    yield Bullets(facts)
    if evidence.overview and evidence.overview["description"]:
        description = evidence.overview["description"]
        part = f", to its first {len(description):,} characters" if len(description) >= LONGEST_DESCRIPTION else ""
        yield Code(f"The description of the data{part}", description)
    if state.reading:
        yield from _commentary([state.reading.notes])


def _first_look(evidence: RunEvidence) -> Iterator[Block]:
    overview = evidence.overview
    if overview is None:
        return
    outcome = overview["outcome"]
    training_rows = counted(overview["file_rows"], "row")
    words = f"The training file has {training_rows}, and there are {overview['test_rows']:,} to score."
    classes = overview.get("classes", {})
    if len(classes) > 2:
        yield Paragraph(f"{words} Outside the holdout, the {len(classes):,} classes have these sizes.")
        whole = sum(classes.values())
        rows = [[name, f"{count:,}", f"{count / whole:.1%}"] for name, count in classes.items()]
        yield Table(["Class", "Rows", "Share"], rows)
    else:
        kind = "mean" if overview["task"] == "regression" else "rate"
        mean = _format_mean(outcome["mean"], overview["task"])
        yield Paragraph(f"{words} Outside the holdout, the {kind} of {outcome['name']} is {mean}.")
    for position, table in enumerate(overview["tables"]):
        yield Heading(table["name"], level=4)
        yield Paragraph(_table_in_words(table, is_related=position > 0))
        rows = [[name, kind, f"{distinct:,}", f"{blank:.1%}"] for name, kind, distinct, blank in table["columns"]]
        yield Table(["Column", "Type", "Distinct", "Blank"], rows, text_columns=2)


def _table_in_words(table: StoredTable, is_related: bool) -> str:
    """Say how large a table is, which of its rows were counted, and how much of it a decision sees."""
    if "rows" not in table:
        words = "The counts are of a sample."
    elif table["rows_counted"] < table["rows"]:
        words = f"It has {counted(table['rows'], 'row')}. The counts are of a sample of {table['rows_counted']:,}."
    else:
        words = f"The counts are of all its {counted(table['rows'], 'row' if is_related else 'labelled row')}."
    if is_related:
        words += (
            f" In a sample of the decisions, {table['coverage']:.0%} see any of its rows, and those see "
            f"{table['mean_rows']:,.1f} on average."
        )
    return words


def _format_mean(mean: float, task: str) -> str:
    """Return a mean outcome as an amount, or as the share of a class."""
    if task == "regression":
        return amount(mean)
    return f"{mean:.1%}"


def _cleaning(evidence: RunEvidence) -> Iterator[Block]:
    state = evidence.state
    notes = [warning.reason for warning in state.warnings if warning.rule.startswith("data") or warning.effect]
    if notes:
        yield Bullets([without_backticks(note) for note in notes])
    else:
        yield Paragraph("The files were read with nothing to report.")
    if overview := evidence.overview:
        yield Table(["Kept from agents and models", "As"], list(overview["hidden"].items()), text_columns=2)
    steps = [f"{step.tool} on {listed(step.columns)}" for step in evidence.recipe.model.steps]
    named_steps = listed(steps) or "none, since its models take blanks and outliers"
    yield Paragraph(f"The champion's cleaning steps: {named_steps}.")
    yield from _attempts(state.rounds, _CLEANING_ACTIONS)


def _deeper_analysis(evidence: RunEvidence) -> Iterator[Block]:
    if overview := evidence.overview:
        yield from _outcome_by_column(overview)
        yield from _shift_to_test_rows(overview, evidence.psi_limit)


def _outcome_by_column(overview: StoredOverview) -> Iterator[Block]:
    task = overview["task"]
    yield Heading("The outcome by the strongest columns", level=3)
    if overview["rates"]:
        rows_used = f"{overview['rows_for_rates']:,}" if "rows_for_rates" in overview else "a sample"
        columns = counted(len(overview["rates"]), "strongest raw column")
        yield Paragraph(
            f"The table has the {columns}, on {rows_used} of the rows outside the holdout. A group needs 20 rows."
        )
    else:
        yield Paragraph("The rows have no inputs of their own.")
    rows = []
    for column in overview["rates"]:
        labels = [column["name"], strength_in_words(task, column["strength"])]
        for value, row_count, mean in column["groups"]:
            rows.append([*labels, value, f"{row_count:,}", _format_mean(mean, task)])
            labels[1] = ""  # Only a column's first row gives its strength.
        left_out = overview.get("rows_for_rates", 0) - sum(row_count for _, row_count, _ in column["groups"])
        if left_out > 0:
            rows.append([*labels, "(in no group)", f"{left_out:,}", ""])
    yield Table(["Column", "Alone", "Value", "Rows", overview["outcome"]["name"]], rows, text_columns=3)


def _shift_to_test_rows(overview: StoredOverview, psi_limit: float) -> Iterator[Block]:
    yield Heading("Shift from training to test rows", level=3)
    if not overview["shift"]:
        yield Paragraph("It needs 200 test rows and a raw column.")
        return
    largest_first = sorted(overview["shift"].items(), key=lambda item: -item[1])
    rows = []
    for name, psi in largest_first[:_MOST_SHIFTS_SHOWN]:
        flag = "drift" if psi > psi_limit else ""
        rows.append([name, flag, f"{psi:.3f}"])
    yield Table(["Column", "Flag", "PSI"], rows, text_columns=2)
    if left_out := len(largest_first) - len(rows):
        yield Paragraph(f"The table leaves out {counted(left_out, 'column')} with a lower PSI.", "note")


def _features(evidence: RunEvidence) -> Iterator[Block]:
    state = evidence.state
    features = evidence.features()
    summary = f"The champion has {counted(len(features), 'feature')}"
    if features:
        shares = [f"{feature['name']} ({feature['share']:.0%})" for feature in features]
        summary += f", led by {listed(shares, most=5)}"
    screened = sum(screen.candidates for screen in state.screens)
    yield Paragraph(f"{summary}. {counted(screened, 'candidate')} went through the screen.")
    yield from _attempts(state.rounds, _FEATURE_ACTIONS)
    yield from _commentary(state.lessons.lessons)


def _modelling(evidence: RunEvidence) -> Iterator[Block]:
    recipe = evidence.recipe
    champion = evidence.state.champion.champion
    score = figure(champion.score) + (", which is suspect" if suspicion_of(evidence.state) else "")
    yield Paragraph(f"The champion is round {champion.round}, with CV {evidence.metric_title} {score}.")
    weights = [member.weight for member in recipe.members] or [1]
    rows = []
    for model, weight in zip(recipe.models, weights, strict=True):
        settings = [
            f"{name} {amount(value) if isinstance(value, float) else value}" for name, value in model.params.items()
        ]
        rows.append([model.family, listed(settings, most=30), f"{weight:.2f}"])
    yield Table(["Model", "Settings", "Weight"], rows, text_columns=2)
    yield from _attempts(evidence.state.rounds, _MODELLING_ACTIONS)


def _attempts(rounds: Sequence[Round], actions: Sequence[str]) -> Iterator[Block]:
    """Show the latest rounds that took one of these actions, and the earlier ones that were promoted."""
    attempts = [round_ for round_ in rounds if round_.proposal.get("action") in actions]
    earlier = attempts[:-_LATEST_ATTEMPTS_SHOWN]
    latest = attempts[-_LATEST_ATTEMPTS_SHOWN:]
    promoted_earlier = [round_ for round_ in earlier if round_.verdict == "promoted"]
    not_shown = len(earlier) - len(promoted_earlier)
    if not_shown:
        yield Paragraph(f"The journal has {counted(not_shown, 'earlier attempt')} that are not shown.", "note")
    yield rounds_table(promoted_earlier + latest)


def rounds_table(rounds: Sequence[Round]) -> Table:
    """Return a table of each round's idea, verdict, score and gain."""
    header = ["Round", "Idea", "Verdict", "CV score", "Gain over the champion ± standard error"]
    return Table(header, [_round_row(round_) for round_ in rounds], text_columns=3)


def _round_row(round_: Round) -> list[str]:
    hypothesis = _excerpt(str(round_.proposal.get("hypothesis", "")))
    verdict = f"{verdict_of(round_)}, suspect" if round_.suspect else verdict_of(round_)
    score = "" if round_.score is None else figure(round_.score)
    return [str(round_.round), f"{round_.name}: {hypothesis}", verdict, score, gain_of(round_)]


def _excerpt(text: str) -> str:
    return text if len(text) <= _LONGEST_EXCERPT else f"{text[:_LONGEST_EXCERPT]}…"


def _commentary(texts: Sequence[str]) -> Iterator[Block]:
    if texts:
        yield Paragraph(f"{COMMENTARY}:", "note")
    for text in texts:
        yield Paragraph(text, "quote")


PHASES: dict[str, Callable[[RunEvidence], Iterator[Block]]] = {
    "Background": _background,
    "First look": _first_look,
    "Cleaning": _cleaning,
    "Deeper analysis": _deeper_analysis,
    "Features": _features,
    "Modelling": _modelling,
}
"""The title of each phase in order, with the function that yields its report."""
