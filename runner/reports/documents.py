"""The order of the two documents: the report, for a run's owner, and the model card, for a validator."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from runner.journal.timeline import written_at
from runner.reports import answer
from runner.reports.blocks import Block, Bullets, Heading, KeyFigures, Paragraph
from runner.reports.card import model_card
from runner.reports.concerns import list_concerns
from runner.reports.evidence import RunEvidence
from runner.reports.morning import morning_view
from runner.reports.phases import PHASES, rounds_table
from runner.reports.score_charts import score_by_round


class ReportDocument(NamedTuple):
    """A title, and blocks that begin with it."""

    title: str
    blocks: list[Block]


def whole_report(evidence: RunEvidence) -> ReportDocument:
    """Return the report, for a caller that has no use for its parts."""
    return report(evidence, list(model_card(evidence)), phases(evidence))


def whole_card(evidence: RunEvidence) -> ReportDocument:
    """Return the model card, for a caller that has no use for its parts."""
    return card_alone(evidence, list(model_card(evidence)))


def phases(evidence: RunEvidence) -> dict[str, list[Block]]:
    """Return the blocks of each phase's report, by its title."""
    return {title: [Heading(title), *phase(evidence)] for title, phase in PHASES.items()}


def report(evidence: RunEvidence, card: Sequence[Block], phases: dict[str, list[Block]]) -> ReportDocument:
    """Return the report, given the sections of the model card and of the phases."""
    state = evidence.state
    title = f"Run {evidence.paths.name}"
    blocks: list[Block] = [
        Heading(title, level=1),
        Paragraph(answer.conclusion(evidence), "lead"),
        KeyFigures(answer.key_figures(evidence)),
        Paragraph(answer.ending(state)),
        _date(evidence),
        *_concerns(evidence),
        Heading("The morning view"),
        *morning_view(evidence),
        Heading("What was promoted"),
        score_by_round(state),
        rounds_table([round_ for round_ in state.rounds if round_.verdict == "promoted"]),
        Heading("Model card"),
        *card,
        *(block for of_phase in phases.values() for block in of_phase),
    ]
    return ReportDocument(title, blocks)


def card_alone(evidence: RunEvidence, card: Sequence[Block]) -> ReportDocument:
    """Return the model card as a document of its own, which opens with whatever needs a person."""
    title = f"Model card: {evidence.paths.name}"
    blocks: list[Block] = [
        Heading(title, level=1),
        _date(evidence),
        *_concerns(evidence),
        Heading("The result"),
        Paragraph(answer.conclusion(evidence), "lead"),
        KeyFigures(answer.key_figures(evidence)),
        Paragraph(answer.ending(evidence.state)),
        Heading("The model and its evidence"),
        *card,
    ]
    return ReportDocument(title, blocks)


def _date(evidence: RunEvidence) -> Paragraph:
    state = evidence.state
    time = written_at(evidence.lines[-1])
    words = (
        f"This describes the run as it stood on {time:%Y-%m-%d at %H:%M} UTC, after round {len(state.rounds) - 1:,}."
    )
    if state.finished:
        return Paragraph(words, "note")
    return Paragraph(f"{words} It had not finished, and may have gone on since: runner report brings this up to date.")


def _concerns(evidence: RunEvidence) -> Iterator[Block]:
    yield Heading("Needs a person")
    if concerns := list_concerns(evidence):
        yield Bullets(concerns, "concerns")
    else:
        yield Paragraph("Nothing.")
