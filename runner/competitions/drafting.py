"""`runner init`: from a folder of data to a contract that runs as it is."""

import os
from importlib.resources import files
from pathlib import Path

from runner.competitions import attachments, goals
from runner.competitions.folders import Folder, is_test, survey
from runner.competitions.page import Page
from runner.competitions.relations import find_tables
from runner.competitions.sheets import Sheet, as_sheet, read_sheet
from runner.competitions.timing import find_time
from runner.contract.data_section import Data
from runner.contract.media import Images
from runner.data import sources
from runner.data.labels import holds_amounts
from runner.data.layout import match_column
from runner.errors import RunnerError, suggestion
from runner.metrics.registry import (
    METRICS,
    traits_of,
)
from runner.records.workspace import write_whole


def draft(
    given: Path, rules_folder: Path, out: Path | None, targets: list[str], metric: str | None, source: str | None
) -> tuple[Path, list[str]]:
    """Writes the contract, and returns its path and what was guessed."""
    if metric and ".py:" not in metric and metric.lower() not in METRICS:
        raise RunnerError(f'--metric: "{metric}" is not a metric. {suggestion(metric, METRICS)}')
    if source and not source.startswith("kaggle:"):
        raise RunnerError(f'--source takes kaggle:COMPETITION, and got "{source}".')
    sources.fetch(source, given)
    folder, page = survey(given), Page()
    out = out or rules_folder / f"{folder.name}.yaml"
    page.put("name", folder.name)
    is_near = len(Path(os.path.commonpath([folder.path, out.resolve()])).parts) > 1
    page.put("data.dir", os.path.relpath(folder.path, out.parent.resolve()) if is_near else str(folder.path))
    if source:
        page.put("data.source", source)
    if metric and ".py:" in metric:
        metric = os.path.relpath(Path(metric).resolve(), out.parent.resolve())
    _fill(page, folder, targets, metric)
    page.put("stopping.max_time", "1h", note="The whole run. It may end sooner, when nothing more is promoted.")
    page.put("agent.kind", "builtin", note="No key and no network. `claude` sends Anthropic what `runner check` lists.")
    return _written(out, page.text()), page.guesses


def copy_example(name: str, rules_folder: Path, out: Path | None) -> Path:
    known = {path.name.removesuffix(".yaml"): path for path in (files("runner") / "examples").iterdir()}
    if name not in known:
        raise RunnerError(f'--example: there is no "{name}". {suggestion(name, sorted(known))}')
    return _written(out or rules_folder / f"{name}.yaml", known[name].read_text(encoding="utf-8"))


def _written(out: Path, text: str) -> Path:
    if out.exists() and (out.is_dir() or out.read_bytes() != text.encode()):
        raise RunnerError(f"{out}: it exists already. Choose another --out, or remove it.")
    try:
        write_whole(out, text)
    except OSError as error:
        raise RunnerError(f"{out}: it cannot be written ({error.strerror}). Choose another --out.") from None
    return out


def _fill(page: Page, folder: Folder, given: list[str], metric: str | None) -> None:
    sample = read_sheet(folder.path, folder.sample) if folder.sample else None
    train, test = _rows(folder, sample, given)
    encoding = next((sheet.encoding for sheet in (train, test) if sheet and sheet.encoding), None)
    named = {"train": train.file, "test": test and test.file, "sample_submission": folder.sample}
    for key, name in (named | {"description": folder.description}).items():
        if name:
            page.put(f"data.{key}", name)
    if encoding:
        page.put("data.encoding", encoding, "the file is not UTF-8")
    is_images = (folder.path / train.file).is_dir()
    targets, why = ([train.columns[1]], "") if is_images else goals.find_targets(train, test, sample, given)
    identity = train.columns[0] if is_images else goals.find_id(page, train, test, sample, targets)
    if is_images:
        page.put("data.id", identity)
    page.put("data.target", targets, why)
    values = train.typed[targets[0]].drop_nulls()
    about = (folder.path / folder.description).read_text("utf-8", "replace") if folder.description else ""
    metric, why = (metric, "") if metric else goals.find_metric(values, len(targets), sample, about)
    amounts = traits_of(metric.lower()).task == "amounts" or (".py:" in metric and holds_amounts(values))
    if not amounts:
        goals.find_positive(page, train.cells[targets[0]], train.typed[targets[0]])
    if train.typed[targets[0]].has_nulls():
        page.put("data.unlabelled", "drop", "some rows have no label")
    page.put("evaluation.metric", metric, why)
    twins = {folder.twin(name) for name in folder.tables}
    names = [name for name in folder.tables if name not in (train.file, named["test"], *twins)]
    others = [sheet for name in names if (sheet := _readable(page, folder, name))]
    is_dated = any(sheet.dates for sheet in others)
    has_time = find_time(page, train, test, is_dated, [*targets, identity or ""], amounts and len(targets) == 1)
    for doubt in (doubt for sheet in (train, *others) for doubt in sheet.doubts):
        page.remark("data", doubt)
    find_tables(page, folder, train, test, others, has_time, targets)
    attachments.find_tensors(page, folder, train)
    attachments.find_images(page, folder, train, test, targets)


def _readable(page: Page, folder: Folder, name: str) -> Sheet | None:
    try:
        return read_sheet(folder.path, name)
    except RunnerError as error:
        page.remark("data", f"{name} is left out. {str(error).replace(f'{folder.path}{os.sep}', '')}")
        return None


def _labelled(folder: Folder, sample: Sheet | None, targets: list[str]) -> Sheet | None:
    """The likeliest training file that holds the target, which may be a file of labels alone."""
    wanted, first = targets[0].split(",")[0] if targets else sample and sample.columns[-1], None
    for name in folder.trains():
        sheet = read_sheet(folder.path, name)
        if not wanted or match_column(wanted, sheet.columns) or len(folder.trains()) == 1:
            return sheet
        first = first or sheet
    return None if targets else first


def _rows(folder: Folder, sample: Sheet | None, targets: list[str]) -> tuple[Sheet, Sheet | None]:
    """The rows to learn from and those to score, which for images may be listed by the sample alone."""
    if train := _labelled(folder, sample, targets):
        tests = [own for own in folder.tables if is_test(own) and own != train.file]
        test = folder.twin(train.file) or (tests[0] if len(tests) == 1 else None)
        return train, read_sheet(folder.path, test) if test else sample if folder.image_folders() else None
    if (classes := attachments.class_folders(folder)) is None:
        lacks = f'has a column "{targets[0]}"' if folder.trains() else "or folder of images was found"
        raise RunnerError(f"{folder.path}: no table {lacks}. Check the path, and unpack any archive.")
    identity, target = ("file", "label") if sample is None else (sample.columns[0], sample.columns[-1])
    data = Data(train=classes, id=identity, target=(targets or [target])[0], images={"image": Images()})
    train, twin = as_sheet(classes, sources.image_table(folder.path / classes, data, True)), folder.twin(classes)
    return train, sample or (as_sheet(twin, sources.image_table(folder.path / twin, data, False)) if twin else None)
