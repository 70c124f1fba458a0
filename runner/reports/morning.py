"""The morning view: the score against time, whether more time would pay, and where the time and the money went."""

from collections.abc import Iterator

from runner.contract.units import format_seconds
from runner.errors import counted
from runner.records.state import RunState
from runner.records.text import figure
from runner.reports import authors, night
from runner.reports.blocks import Block, Heading, Paragraph, Table
from runner.reports.evidence import RunEvidence
from runner.reports.score_charts import score_against_time

_FEWEST_ROUNDS_TO_ADVISE_AGAINST = 30


def morning_view(evidence: RunEvidence) -> Iterator[Block]:
    """Yield the view's sections, without a title."""
    state = evidence.state
    corrected = night.corrected_scores(state)
    yield score_against_time(state, evidence.round_ends, corrected)
    yield Paragraph(
        "The dashed line is each champion's CV score, less what it is estimated to owe to having been picked from "
        "many. No holdout row has a part in this chart.",
        "note",
    )
    yield Heading("Would more time pay?", level=3)
    yield from _outlook(evidence, corrected)
    if state.rounds_used:
        yield from _ideas(evidence)
    yield from _time(evidence)
    yield from _money(state)
    yield from authors.section(evidence)


def _outlook(evidence: RunEvidence, corrected: dict[int, float]) -> Iterator[Block]:
    state = evidence.state
    outlook = night.outlook(state, evidence.round_ends, corrected)
    if outlook is None:
        yield Paragraph("It is too early to tell: few rounds have followed the baseline, or the last imposed champion.")
        return
    champion = state.champion.champion
    min_gain = state.contract.promotion.min_gain.of(champion.score)
    if outlook.gain > max(outlook.noise, min_gain):
        answer = "It may, since the score was still improving."
    elif outlook.rounds < _FEWEST_ROUNDS_TO_ADVISE_AGAINST:
        answer = "It is too early to tell."
    elif outlook.gain > min_gain:
        answer = "A little, perhaps, but less than cross-validation can tell from chance."
    else:
        answer = "Probably not."
    gain, noise = (figure(value, like=champion.score) for value in (outlook.gain, outlook.noise))
    latest = "Nothing was promoted."
    if champion.round:
        came_at = format_seconds(evidence.round_ends[champion.round])
        latest = f"The champion came in round {champion.round:,}, at {came_at}."
    yield Paragraph(
        f"{answer} The {counted(outlook.rounds, 'scored round')} of the last {format_seconds(outlook.seconds)} gained "
        f"{gain} of CV {evidence.metric_title}, corrected for selection, and the usual standard error of a gain is "
        f"{noise}. {latest}"
    )
    yield Paragraph(
        f"This is a rule of thumb: a run {night.GROWTH} times as long is taken to gain as much again. It leaves out a "
        "first ensemble, which a shorter run would have made too. New data or a new idea may gain more.",
        "note",
    )


def _ideas(evidence: RunEvidence) -> Iterator[Block]:
    state = evidence.state
    score = state.champion.champion.score
    has_costs = bool(state.spending.total)
    rows = []
    for kind, account in night.idea_accounts(state).items():
        gain = figure(account.gain, signed=True, like=score) if account.gain else "none"
        row = [kind.replace("_", " "), gain, f"{account.rounds:,}", f"{account.promoted:,}"]
        rows.append([*row, format_seconds(account.seconds), *([f"${account.cost_usd:.2f}"] if has_costs else [])])
    header = ["Kind of idea", f"Gain in CV {evidence.metric_title}", "Rounds", "Promoted", "Time"]
    yield Heading("What each kind of idea gained", level=3)
    yield Table([*header, *(["Cost"] if has_costs else [])], rows)
    yield Paragraph(
        "Each round on the way from the baseline to the champion counts for what it added to the round that it built "
        "on, whether or not it was promoted itself. So the gains add up to the champion's. Time includes screening.",
        "note",
    )


def _time(evidence: RunEvidence) -> Iterator[Block]:
    seconds = night.seconds_by_work(evidence.state, evidence.round_ends)
    whole = sum(seconds.values())
    yield Heading("Where the time went", level=3)
    rows = [[work, format_seconds(taken), f"{taken / whole:.0%}"] for work, taken in seconds.items()]
    yield Table(["Work", "Time", "Share"], rows)


def _money(state: RunState) -> Iterator[Block]:
    spending = state.spending
    yield Heading("Where the money went", level=3)
    if not spending.total:
        yield Paragraph("The run paid for no call to Claude.")
        return
    limit = state.contract.resources.max_cost_usd
    yield Paragraph(f"The run spent ${spending.total:.2f} of ${limit:g}, on {counted(len(spending.costs), 'call')}.")
    rows = [
        [role.capitalize(), f"{len(costs):,}", f"${sum(costs):.2f}", f"{sum(costs) / spending.total:.0%}"]
        for role, costs in night.costs_by_role(state).items()
    ]
    yield Table(["Claude as", "Calls", "Cost", "Share"], rows)
