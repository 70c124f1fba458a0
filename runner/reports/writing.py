"""Puts the reports in the run's folder."""

from importlib.util import find_spec
from itertools import chain, count
from pathlib import Path

from runner.errors import RunnerError
from runner.records.recipe import Recipe
from runner.records.state import RunState
from runner.records.storage import write_whole
from runner.records.workspace import RunPaths
from runner.reports import documents
from runner.reports.blocks import Block
from runner.reports.card import model_card
from runner.reports.evidence import evidence_of
from runner.reports.html_rendering import as_html
from runner.reports.markdown_rendering import as_markdown


def write_phases(paths: RunPaths, state: RunState, champion: Recipe) -> None:
    """Write a markdown file for each phase."""
    _write_phases(paths, documents.phases(evidence_of(paths, state, champion)))


def write_report(paths: RunPaths, state: RunState, champion: Recipe) -> None:
    """Write the phase reports, and then the report and the model card, each as HTML and as markdown."""
    evidence = evidence_of(paths, state, champion)
    phases = documents.phases(evidence)
    _write_phases(paths, phases)
    card = list(model_card(evidence))
    _write_document(paths.folder / "report", documents.report(evidence, card, phases))
    _write_document(paths.folder / "model-card", documents.card_alone(evidence, card))


def write_word_card(paths: RunPaths, state: RunState, champion: Recipe) -> Path:
    """Write the model card as a Word document, and return its path. An earlier one may hold edits, so it stays."""
    if find_spec("docx") is None:
        raise RunnerError("A Word document needs python-docx. Run: pip install 'governed-runner[docx]'.")
    from runner.reports.word_rendering import as_word

    document = documents.whole_card(evidence_of(paths, state, champion))
    names = chain(["model-card.docx"], (f"model-card-{number}.docx" for number in count(2)))
    path = next(paths.folder / name for name in names if not (paths.folder / name).exists())
    write_whole(path, as_word(document.title, document.blocks))
    return path


def _write_phases(paths: RunPaths, phases: dict[str, list[Block]]) -> None:
    for number, (title, blocks) in enumerate(phases.items(), start=1):
        file_name = f"{number}-{title.lower().replace(' ', '-')}.md"
        _write_if_changed(paths.data_overview.with_name(file_name), as_markdown(blocks))


def _write_document(path_without_suffix: Path, document: documents.ReportDocument) -> None:
    _write_if_changed(path_without_suffix.with_suffix(".html"), as_html(document.title, document.blocks))
    _write_if_changed(path_without_suffix.with_suffix(".md"), as_markdown(document.blocks))


def _write_if_changed(path: Path, text: str) -> None:
    content = text.encode(errors="replace")
    if not path.exists() or path.read_bytes() != content:
        write_whole(path, content)
