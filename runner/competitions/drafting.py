"""`runner init`: from a folder of data to a contract that runs as it is."""

import os
from importlib.resources import files
from pathlib import Path

import polars as pl

from runner.competitions.contract_draft import ContractDraft, Guess
from runner.competitions.data_folder import DataFolder, has_mle_bench_layout, survey_folder
from runner.competitions.guess_event_time import holds_times
from runner.competitions.guess_joins import draft_related_tables
from runner.competitions.guess_media import draft_images, draft_tensors
from runner.competitions.guess_metric import guess_metric
from runner.competitions.guess_target import guess_id, guess_positive_label, guess_targets
from runner.competitions.guess_time import draft_time
from runner.competitions.main_tables import FolderTables, read_folder
from runner.competitions.metric_doubts import doubts_about
from runner.competitions.typed_table import MainTables, TypedTable
from runner.data import sources
from runner.data.labels import holds_amounts
from runner.data.parquet_folders import is_folder_of_parts
from runner.errors import RunnerError, listed, suggestion
from runner.metrics.registry import builtin_metric, is_own_metric, traits_of
from runner.records.storage import write_whole


def draft(
    given: Path,
    rules_folder: Path,
    out: Path | None,
    targets: list[str],
    metric: str | None,
    source: str | None,
    train: str | None = None,
) -> tuple[Path, list[str]]:
    """Write a contract for the given folder of data, and return its path and a line about each guess."""
    if metric and not is_own_metric(metric):
        try:
            builtin_metric(metric)
        except ValueError as error:
            raise RunnerError(f"--metric: {error}") from None
    if source and not source.startswith("kaggle:"):
        raise RunnerError(f'--source takes kaggle:COMPETITION, and got "{source}".')
    sources.fetch(source, given)
    folder = survey_folder(given)
    out = out or rules_folder / f"{folder.name}.yaml"
    if metric and is_own_metric(metric):
        metric = os.path.relpath(Path(metric).resolve(), out.parent.resolve())

    contract = ContractDraft()
    contract.put("name", folder.name)
    contract.put("data.dir", _data_dir(folder.path, out))
    if source:
        contract.put("data.source", source)
    _draft_from_data(contract, folder, read_folder(folder, targets, train), targets, metric)
    contract.put("stopping.max_time", "1h", note="The whole run. It may end sooner, if more time is unlikely to help.")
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
    contract: ContractDraft, folder: DataFolder, found: FolderTables, given_targets: list[str], given_metric: str | None
) -> None:
    """Draft every key that is guessed from the folder's files."""
    tables = found.main
    others = found.others
    train = tables.train
    _draft_files(contract, folder, tables)

    id_column, targets = _draft_id_and_targets(contract, folder, tables, given_targets)
    labels = train.typed[targets[0]].drop_nulls()
    description = (folder.path / folder.description).read_text("utf-8", "replace") if folder.description else ""
    metric = Guess(given_metric) if given_metric else guess_metric(labels, len(targets), tables.sample, description)
    is_amounts = _predicts_amounts(metric.value, labels)
    if not is_amounts and (positive := guess_positive_label(train, targets[0])):
        contract.put("data.positive", positive.value, f"{positive.why}; a prediction is its probability")
    if train.typed[targets[0]].has_nulls():
        contract.put("data.unlabelled", "drop", "some rows have no label")
    contract.put("evaluation.metric", metric.value, metric.why)
    _ask_to_check_metric(contract, folder, metric, description)

    for name, cause in found.left_out.items():
        contract.ask_to_check("data", f"{name} is left out. {cause}")
    has_time = draft_time(
        contract,
        tables,
        has_dated_tables=any(holds_times(table) for table in others),
        not_keys=[*targets, id_column or ""],
        is_one_amount=is_amounts and len(targets) == 1,
    )
    for doubt in dict.fromkeys(doubt for table in (train, *others) for doubt in table.doubts):
        contract.ask_to_check("data", doubt)
    has_joins = draft_related_tables(contract, folder, tables, others, targets, has_time)
    if not (has_joins or has_time or folder.training_tensors() or folder.image_folders()):
        _refuse_labels_alone(train, others, [*targets, id_column or ""])
    draft_tensors(contract, folder, train)
    draft_images(contract, folder, tables, targets)


def _refuse_labels_alone(train: TypedTable, others: list[TypedTable], id_and_targets: list[str]) -> None:
    """Refuse a file of labels whose inputs are in a file that could not be joined to it, as nothing could be learnt."""
    if set(train.columns) - set(id_and_targets):
        return
    if inputs := [table.file for table in others if table.cells.height == train.cells.height]:
        raise RunnerError(
            f"{train.file} holds only labels, and {listed(inputs)} cannot be joined to it. Copy the target's column "
            "into the file of inputs, or give the files an id of one name, with other values for the test rows."
        )


def _draft_files(contract: ContractDraft, folder: DataFolder, tables: MainTables) -> None:
    contract.put("data.train", tables.train.file, tables.why_train)
    encoding = tables.train.encoding
    if tables.test:
        contract.put("data.test", tables.test.file, tables.why_test)
        encoding = encoding or tables.test.encoding
    if tables.sample:
        why = "" if folder.sample else "it has the test rows' ids, and one prediction for all"
        contract.put("data.sample_submission", tables.sample.file, why)
    if folder.description:
        contract.put("data.description", folder.description)
    if encoding:
        contract.put("data.encoding", encoding, "the file is not UTF-8")


def _draft_id_and_targets(
    contract: ContractDraft, folder: DataFolder, tables: MainTables, given_targets: list[str]
) -> tuple[str | None, list[str]]:
    """Draft `data.id` and `data.target`, and return their columns."""
    id_column: Guess[str] | None
    train_path = folder.path / tables.train.file
    if train_path.is_dir() and not is_folder_of_parts(train_path):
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


def _ask_to_check_metric(contract: ContractDraft, folder: DataFolder, metric: Guess[str], description: str) -> None:
    """Tell the user of each reason to think that the competition scores by something else than a built-in metric."""
    if is_own_metric(metric.value):
        return
    name = metric.value.lower()
    doubts = doubts_about(builtin_metric(name), description)
    for doubt in doubts:
        contract.ask_to_check("evaluation", doubt)
    if doubts:
        fix = "For the competition's own, pass --metric FILE.py:FUNCTION."
        contract.ask_to_check("evaluation", f"So plain {name} may give other scores than the competition. {fix}")
    if metric.why and has_mle_bench_layout(folder.path):
        grader = "`runner grade` uses MLE-bench's own grader where that is installed, and else this guess."
        contract.ask_to_check("evaluation", f"The metric is a guess, which the run pursues. {grader}")


def _predicts_amounts(metric: str, labels: pl.Series) -> bool:
    """Return whether the task is to predict amounts. A built-in metric says so, and for any other the labels do."""
    if is_own_metric(metric):
        return holds_amounts(labels)
    return traits_of(metric.lower()).task == "amounts"
