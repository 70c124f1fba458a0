"""Puts the reports in the run's folder."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from runner.records.recipe import Recipe
from runner.records.state import RunState
from runner.records.storage import write_whole
from runner.records.workspace import RunPaths
from runner.reports import answer, authors
from runner.reports.blocks import Block, Bullets, Chart, Heading, KeyFigures, Paragraph
from runner.reports.card import model_card
from runner.reports.charts import score_chart
from runner.reports.concerns import list_concerns
from runner.reports.evidence import RunEvidence, evidence_of
from runner.reports.html_rendering import as_html
from runner.reports.markdown_rendering import as_markdown
from runner.reports.phases import PHASES, rounds_table


def write_phases(paths: RunPaths, state: RunState, champion: Recipe) -> list[Block]:
    """Write a markdown file for each phase, and return the blocks of them all."""
    evidence = evidence_of(paths, state, champion)
    all_blocks: list[Block] = []
    for number, (title, phase) in enumerate(PHASES.items(), start=1):
        blocks = [Heading(title), *phase(evidence)]
        file_name = f"{number}-{title.lower().replace(' ', '-')}.md"
        _write_if_changed(paths.data_overview.with_name(file_name), as_markdown(blocks))
        all_blocks += blocks
    return all_blocks


def write_report(paths: RunPaths, state: RunState, champion: Recipe) -> None:
    """Write the phase reports, and then the report and the model card, each as HTML and as markdown."""
    evidence = evidence_of(paths, state, champion)
    opening: list[Block] = [Paragraph(answer.conclusion(evidence), "lead"), KeyFigures(answer.key_figures(evidence))]
    card = list(model_card(evidence))
    phases = write_phases(paths, state, champion)
    report = [*opening, *_account_of_run(evidence), Heading("Model card"), *card, *phases]
    _write_document(paths.folder / "report", f"Run {paths.name}", report)
    _write_document(paths.folder / "model-card", f"Model card: {paths.name}", [*opening, *card])


def _account_of_run(evidence: RunEvidence) -> Iterator[Block]:
    """Yield how the run ended, what needs a person, and what was promoted."""
    rounds = evidence.state.rounds
    yield Paragraph(answer.ending(evidence.state))
    yield Heading("Needs a person")
    if concerns := list_concerns(evidence):
        yield Bullets(concerns, "concerns")
    else:
        yield Paragraph("Nothing.")
    yield Heading("What was promoted")
    yield Chart(score_chart(rounds))
    yield rounds_table([round_ for round_ in rounds if round_.verdict == "promoted"])
    yield from authors.section(evidence)


def _write_document(path_without_suffix: Path, title: str, body: Sequence[Block]) -> None:
    blocks = [Heading(title, level=1), *body]
    _write_if_changed(path_without_suffix.with_suffix(".html"), as_html(title, blocks))
    _write_if_changed(path_without_suffix.with_suffix(".md"), as_markdown(blocks))


def _write_if_changed(path: Path, text: str) -> None:
    content = text.encode(errors="replace")
    if not path.exists() or path.read_bytes() != content:
        write_whole(path, content)
