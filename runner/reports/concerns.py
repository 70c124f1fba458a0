"""What needs a person: suspect scores, quarantines, a holdout that cannot decide, and the audit's flags."""

from collections.abc import Iterator, Sequence

from runner.contract import editions
from runner.contract.schema import Contract
from runner.errors import counted, listed
from runner.journal.markdown import describe_loosening
from runner.journal.run_account import suspicion_of
from runner.records.contract_watch import standing_warning
from runner.records.recipe import Recipe
from runner.records.state import RunState
from runner.records.stored_figures import StoredAudit, drifts, worst_psi
from runner.records.text import without_backticks
from runner.referee.integrity import is_trusted
from runner.reports import directions, lending_sections, protected_section
from runner.reports.evidence import RunEvidence
from runner.serving.reason_book import codes_of_inputs

_RULES_FOR_A_PERSON = ("audit", "inbox", "evaluation.refit", "evaluation.label_delay", "data.group")
_MOST_WARNINGS = 10
_MOST_INPUTS_NAMED = 5
_FEWEST_ROWS_OF_RARER_CLASS = 50


def list_concerns(evidence: RunEvidence) -> list[str]:
    """Return each thing that a person should look at, once, as plain text."""
    state = evidence.state
    warnings = [warning.reason for warning in state.warnings if warning.rule in _RULES_FOR_A_PERSON]
    marked = [warning.reason for warning in state.warnings if warning.needs_person]
    concerns = [*_possible_leaks(state), *marked, *warnings[-_MOST_WARNINGS:]]
    if earlier := len(warnings[:-_MOST_WARNINGS]):
        concerns.append(f"The journal has {counted(earlier, 'earlier warning')} of these kinds.")
    if refusal := standing_warning(evidence.paths, state):
        concerns.append(refusal)
    concerns += _holdout_concerns(state)
    concerns += _flattery_of_first_edition(state.contract)
    concerns += [describe_loosening(first_round, event) for first_round, event in state.loosenings]
    concerns += _changes_to_a_chosen_recipe(evidence)
    if audit := evidence.audit:
        concerns += _too_few_cases(audit)
        concerns += _drift(audit, evidence.psi_limit)
        concerns += directions.concerns(evidence, audit)
        concerns += protected_section.concerns(evidence, audit)
        concerns += lending_sections.concerns(audit) if evidence.is_lending else ()
        concerns += _inputs_without_a_code(evidence)
    return [without_backticks(concern) for concern in dict.fromkeys(concerns)]


def _possible_leaks(state: RunState) -> Iterator[str]:
    if suspicion := suspicion_of(state):
        yield f"The score is suspect: {suspicion}"
    for warning in state.warnings:
        if warning.effect in ("quarantined", "suspected") and not _are_settled(warning.columns, state.contract):
            yield warning.reason
    if quarantined := _rounds_in_quarantine(state):
        numbers = listed(str(number) for number in quarantined)
        yield f"Round {numbers} is in quarantine as too good to believe. Its entry says how to release it."


def _flattery_of_first_edition(contract: Contract) -> Iterator[str]:
    """Say where a stored run's own rules may flatter its scores, though a new run's would not."""
    remedy = "The run keeps its rules. For an honest score, pick a new name and use --from."
    data = contract.data
    if contract.edition < editions.WHOLE_COHORTS and data.cohort and contract.cv != "time":
        yield f'The folds and the holdout may split the cohorts of "{data.cohort}", which flatters scores. {remedy}'
    if contract.edition < editions.TIMES_HAVE_PRECISION and any(table.time for table in data.tables.values()):
        yield f"An event that is dated to the start of a month, a quarter or a year may be seen too early. {remedy}"


def _are_settled(columns: Sequence[str], contract: Contract) -> bool:
    """Return whether a person has either forbidden or vouched for each of these columns."""
    forbidden = {name.lower() for name in contract.closed_columns}
    return all(name.lower() in forbidden or is_trusted(name, contract.integrity) for name in columns)


def _rounds_in_quarantine(state: RunState) -> list[int]:
    retried = {round_.cause.of for round_ in state.rounds if round_.cause and round_.cause.kind == "retry"}
    return [round_.round for round_ in state.rounds if round_.verdict == "quarantined" and round_.round not in retried]


def _holdout_concerns(state: RunState) -> Iterator[str]:
    holdout = state.champion_holdout
    if holdout is None:
        return
    if holdout.opening > 1:
        yield f"The holdout has been opened {holdout.opening} times, and choosing by it wears it out."
    if holdout.interval is None:
        return
    low, high = holdout.interval
    if low < 0 < high:
        cv_gain = state.contract.evaluation.sign * (state.champion.champion.score - state.rounds[0].champion.score)
        if cv_gain > high:
            yield "The CV gain lies above the holdout's interval. Go by the holdout."
        elif cv_gain > 0:
            yield f"The holdout's {holdout.rows:,} rows are too few to decide on a gain of this size."


def _too_few_cases(audit: StoredAudit) -> Iterator[str]:
    cases = audit["overall"].get("cases")
    if not audit["on_holdout"] or cases is None:
        return
    rarer_rows = int(min(cases, audit["overall"]["rows"] - cases))
    if rarer_rows < _FEWEST_ROWS_OF_RARER_CLASS:
        yield (
            f"The holdout has only {counted(rarer_rows, 'row')} of the rarer class: "
            "too small to decide on calibration or segments."
        )


def _drift(audit: StoredAudit, limit: float) -> Iterator[str]:
    worst_first = sorted(audit["stability"], key=worst_psi, reverse=True)
    drifting = [f"{one['name']} (PSI {worst_psi(one):.2f})" for one in worst_first if drifts(one, limit)]
    if drifting:
        yield f"Drift: {listed(drifting, _MOST_INPUTS_NAMED)}."


def _changes_to_a_chosen_recipe(evidence: RunEvidence) -> Iterator[str]:
    """Say where the final model is not the one that a person chose, or had refitted."""
    state = evidence.state
    if state.chosen_round is None:
        return
    asked_for = state.choices[-1] if state.choices else state.started.refit
    if asked_for is None:
        return
    wanted, shipped = Recipe.model_validate(asked_for.recipe), evidence.recipe
    opening = "The recipe is not the one that was asked for: under this contract it"
    if dropped := [name for name in wanted.inputs if name not in shipped.inputs]:
        yield f"{opening} had to do without {listed(dropped)}."
    if shipped.families != wanted.families:
        yield f"{opening} has {listed(shipped.families)} in place of {listed(wanted.families)}."


def _inputs_without_a_code(evidence: RunEvidence) -> Iterator[str]:
    contract = evidence.state.contract
    coded = codes_of_inputs(evidence.recipe, contract)
    uncoded = [feature["name"] for feature in evidence.features() if feature["share"] and feature["name"] not in coded]
    if contract.audit.reasons and uncoded:
        yield f"audit.reasons has no code for {listed(uncoded)}, so the program words those reasons itself."
