"""`runner init`: from a folder of data to a contract that runs as it is."""

import os
from importlib.resources import files
from pathlib import Path

import polars as pl

from runner.competitions.contract_draft import ContractDraft, Guess
from runner.competitions.data_folder import DataFolder, is_test_file, survey_folder
from runner.competitions.guess_joins import draft_related_tables
from runner.competitions.guess_media import draft_images, draft_tensors, folder_of_classes
from runner.competitions.guess_metric import guess_metric
from runner.competitions.guess_target import guess_id, guess_positive_label, guess_targets
from runner.competitions.guess_time import draft_time
from runner.competitions.typed_table import MainTables, TypedTable, infer_types, read_typed_table
from runner.contract.data_section import Data
from runner.contract.media import Images
from runner.data import sources
from runner.data.labels import holds_amounts
from runner.data.layout import match_column
from runner.errors import RunnerError, suggestion
from runner.metrics.registry import METRICS, traits_of
from runner.records.storage import write_whole


def draft(
    given: Path, rules_folder: Path, out: Path | None, targets: list[str], metric: str | None, source: str | None
) -> tuple[Path, list[str]]:
    """Write a contract for the given folder of data, and return its path and a line about each guess."""
    if metric and not _is_own_metric(metric) and metric.lower() not in METRICS:
        raise RunnerError(f'--metric: "{metric}" is not a metric. {suggestion(metric, METRICS)}')
    if source and not source.startswith("kaggle:"):
        raise RunnerError(f'--source takes kaggle:COMPETITION, and got "{source}".')
    sources.fetch(source, given)
    folder = survey_folder(given)
    out = out or rules_folder / f"{folder.name}.yaml"
    if metric and _is_own_metric(metric):
        metric = os.path.relpath(Path(metric).resolve(), out.parent.resolve())

    contract = ContractDraft()
    contract.put("name", folder.name)
    contract.put("data.dir", _data_dir(folder.path, out))
    if source:
        contract.put("data.source", source)
    _draft_from_data(contract, folder, targets, metric)
    contract.put("stopping.max_time", "1h", note="The whole run. It may end sooner, when nothing more is promoted.")
    note = "No key and no network. `claude` sends Anthropic what `runner check` lists."
    contract.put("agent.kind", "builtin", note=note)
    _write_contract(out, contract.text())
    return out, contract.guesses


def copy_example(name: str, rules_folder: Path, out: Path | None) -> Path:
    """Write one of the contracts that come with the package, and return its path."""
    examples = {path.name.removesuffix(".yaml"): path for path in (files("runner") / "examples").iterdir()}
    if name not in examples:
        raise RunnerError(f'--example: there is no "{name}". {suggestion(name, sorted(examples))}')
    out = out or rules_folder / f"{name}.yaml"
    _write_contract(out, examples[name].read_text(encoding="utf-8"))
    return out


def _is_own_metric(metric: str) -> bool:
    return ".py:" in metric


def _data_dir(data_path: Path, contract_path: Path) -> str:
    """Return the data's path relative to the contract, unless the two share no folder but the root."""
    common = Path(os.path.commonpath([data_path, contract_path.resolve()]))
    if len(common.parts) > 1:
        return os.path.relpath(data_path, contract_path.parent.resolve())
    return str(data_path)


def _write_contract(out: Path, text: str) -> None:
    """Write the contract, but never over a file that holds anything else."""
    if out.exists() and (out.is_dir() or out.read_bytes() != text.encode()):
        raise RunnerError(f"{out}: it exists already. Choose another --out, or remove it.")
    try:
        write_whole(out, text)
    except OSError as error:
        raise RunnerError(f"{out}: it cannot be written ({error.strerror}). Choose another --out.") from None


def _draft_from_data(
    contract: ContractDraft, folder: DataFolder, given_targets: list[str], given_metric: str | None
) -> None:
    """Draft every key that is guessed from the folder's files."""
    tables = _read_main_tables(folder, given_targets)
    train = tables.train
    _draft_files(contract, folder, tables)

    id_column, targets = _draft_id_and_targets(contract, folder, tables, given_targets)
    labels = train.typed[targets[0]].drop_nulls()
    metric = _choose_metric(given_metric, folder, tables, labels, len(targets))
    is_amounts = _predicts_amounts(metric.value, labels)
    if not is_amounts and (positive := guess_positive_label(train, targets[0])):
        contract.put("data.positive", positive.value, f"{positive.why}; a prediction is its probability")
    if train.typed[targets[0]].has_nulls():
        contract.put("data.unlabelled", "drop", "some rows have no label")
    contract.put("evaluation.metric", metric.value, metric.why)

    others = _read_other_tables(contract, folder, tables)
    has_time = draft_time(
        contract,
        tables,
        has_dated_tables=any(table.date_columns for table in others),
        not_keys=[*targets, id_column or ""],
        is_one_amount=is_amounts and len(targets) == 1,
    )
    for table in (train, *others):
        for doubt in table.doubts:
            contract.ask_to_check("data", doubt)
    draft_related_tables(contract, folder, tables, others, targets, has_time)
    draft_tensors(contract, folder, train)
    draft_images(contract, folder, tables, targets)


def _draft_files(contract: ContractDraft, folder: DataFolder, tables: MainTables) -> None:
    contract.put("data.train", tables.train.file)
    encoding = tables.train.encoding
    if tables.test:
        contract.put("data.test", tables.test.file)
        encoding = encoding or tables.test.encoding
    if folder.sample:
        contract.put("data.sample_submission", folder.sample)
    if folder.description:
        contract.put("data.description", folder.description)
    if encoding:
        contract.put("data.encoding", encoding, "the file is not UTF-8")


def _draft_id_and_targets(
    contract: ContractDraft, folder: DataFolder, tables: MainTables, given_targets: list[str]
) -> tuple[str | None, list[str]]:
    """Draft `data.id` and `data.target`, and return their columns."""
    id_column: Guess[str] | None
    if (folder.path / tables.train.file).is_dir():
        # The table of a folder of images has the file's name and then its class.
        id_column = Guess(tables.train.columns[0])
        targets = Guess([tables.train.columns[1]])
    else:
        targets = guess_targets(tables, given_targets)
        id_column = guess_id(tables, targets.value)
    if id_column:
        contract.put("data.id", id_column.value, id_column.why)
    contract.put("data.target", targets.value, targets.why)
    return (id_column.value if id_column else None), targets.value


def _choose_metric(
    given: str | None, folder: DataFolder, tables: MainTables, labels: pl.Series, target_count: int
) -> Guess[str]:
    description = (folder.path / folder.description).read_text("utf-8", "replace") if folder.description else ""
    if given:
        return Guess(given)
    return guess_metric(labels, target_count, tables.sample, description)


def _predicts_amounts(metric: str, labels: pl.Series) -> bool:
    """Return whether the task is to predict amounts. A built-in metric says so, and for any other the labels do."""
    if _is_own_metric(metric):
        return holds_amounts(labels)
    return traits_of(metric.lower()).task == "amounts"


def _read_main_tables(folder: DataFolder, given_targets: list[str]) -> MainTables:
    """Find and read the rows to learn from, the rows to score and the sample submission."""
    sample = read_typed_table(folder.path, folder.sample) if folder.sample else None
    if train := _read_training_table(folder, sample, given_targets):
        return MainTables(train, _read_test_table(folder, train, sample), sample)
    classes = folder_of_classes(folder)
    if classes is None:
        lack = f'has a column "{given_targets[0]}"' if folder.training_candidates() else "or folder of images was found"
        raise RunnerError(f"{folder.path}: no table {lack}. Check the path, and unpack any archive.")
    return _list_images(folder, classes, sample, given_targets)


def _read_training_table(folder: DataFolder, sample: TypedTable | None, given_targets: list[str]) -> TypedTable | None:
    """Return the likeliest training file that holds the target, which may be a file of labels alone."""
    target = None
    if given_targets:
        target = given_targets[0].split(",")[0]
    elif sample:
        target = sample.columns[-1]
    candidates = folder.training_candidates()
    likeliest = None
    for file in candidates:
        table = read_typed_table(folder.path, file)
        if not target or match_column(target, table.columns) or len(candidates) == 1:
            return table
        if likeliest is None:
            likeliest = table
    # A sample's last column need not be the target: it may be one of its classes.
    return None if given_targets else likeliest


def _read_test_table(folder: DataFolder, train: TypedTable, sample: TypedTable | None) -> TypedTable | None:
    """Return the rows to score, which for images may be listed by the sample alone."""
    if counterpart := folder.test_counterpart(train.file):
        return read_typed_table(folder.path, counterpart)
    test_files = [file for file in folder.tables if is_test_file(file) and file != train.file]
    if len(test_files) == 1:
        return read_typed_table(folder.path, test_files[0])
    return sample if folder.image_folders() else None


def _list_images(folder: DataFolder, classes: str, sample: TypedTable | None, given_targets: list[str]) -> MainTables:
    """Make the tables of a competition that has none, but a folder of images for each class inside `classes`."""
    id_column = sample.columns[0] if sample else "file"
    target = sample.columns[-1] if sample else "label"
    if given_targets:
        target = given_targets[0]
    data = Data(train=classes, id=id_column, target=target, images={"image": Images()})
    train = infer_types(classes, sources.image_table(folder.path / classes, data, True))
    test = sample
    if test is None and (counterpart := folder.test_counterpart(classes)):
        test = infer_types(counterpart, sources.image_table(folder.path / counterpart, data, False))
    return MainTables(train, test, sample)


def _read_other_tables(contract: ContractDraft, folder: DataFolder, tables: MainTables) -> list[TypedTable]:
    """Read the tables that may be related to the rows, and tell the user of any that cannot be read."""
    skipped = {folder.test_counterpart(file) for file in folder.tables}
    skipped.add(tables.train.file)
    if tables.test:
        skipped.add(tables.test.file)
    others = []
    for file in folder.tables:
        if file in skipped:
            continue
        try:
            others.append(read_typed_table(folder.path, file))
        except RunnerError as error:
            cause = str(error).replace(f"{folder.path}{os.sep}", "")
            contract.ask_to_check("data", f"{file} is left out. {cause}")
    return others
