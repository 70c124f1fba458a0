"""Reads a folder's tables, and sorts them into the main ones and those that may be related to them."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from runner.competitions.data_folder import DataFolder, are_named_as_a_pair, is_test_file, table_stem
from runner.competitions.guess_files import guess_main_tables, guess_sample, holds_target
from runner.competitions.guess_media import folder_of_classes
from runner.competitions.typed_table import MainTables, TypedTable, infer_types, read_typed_table
from runner.contract.data_section import Data
from runner.contract.media import Images
from runner.data import sources
from runner.data.file_patterns import address_of
from runner.data.parquet_folders import is_folder_of_parts
from runner.errors import RunnerError, suggestion


@dataclass(frozen=True)
class FolderTables:
    """All the tables of a folder, by the part that each plays."""

    main: MainTables
    others: list[TypedTable]
    left_out: dict[str, str]
    """Why each remaining file or folder was not read."""


def read_folder(folder: DataFolder, given_targets: list[str], given_train: str | None) -> FolderTables:
    """Read every table, and find the rows to learn from, the rows to score and the sample submission."""
    train_file = _given_file(folder, given_train) if given_train else None
    tables = []
    errors = {}
    # A workbook of which a sheet is named is not read again by its first sheet, which may be the same.
    files = [file for file in folder.tables if not (train_file or "").startswith(f"{file}:")]
    for file in dict.fromkeys([*files, *([train_file] if train_file else [])]):
        try:
            tables.append(read_typed_table(folder.path, file))
        except RunnerError as error:
            if file == train_file:
                raise
            errors[file] = error
    sample = read_typed_table(folder.path, folder.sample) if folder.sample else guess_sample(tables)
    tables = [table for table in tables if table is not sample]
    try:
        main = _find_main_tables(folder, tables, sample, given_targets, train_file)
    except RunnerError as error:
        if not errors:
            raise
        raise RunnerError(f"{next(iter(errors.values()))}\nWithout that file: {error}") from None
    for file, reading_error in errors.items():
        if are_named_as_a_pair(main.train.file, file) or not (train_file or _can_do_without(file, main, given_targets)):
            raise reading_error
    left_out = {file: str(error).replace(f"{folder.path}{os.sep}", "") for file, error in errors.items()}
    for name in folder.crowded_folders:
        left_out[f"{name}/"] = "It has too many tables to tell apart. If they are parts of one, name it with a glob."
    return FolderTables(main, [table for table in tables if table not in (main.train, main.test)], left_out)


def _can_do_without(unreadable: str, main: MainTables, given_targets: list[str]) -> bool:
    """Return whether the training file would have been the same, had this file been readable."""
    if table_stem(main.train.file).lower() == "train":
        return True
    if table_stem(unreadable).lower() == "train":
        return False
    asked_for = given_targets or (main.sample.columns[-1:] if main.sample else [])
    return holds_target(main.train, asked_for) or ("train" not in unreadable.lower() and main.test is not None)


def _given_file(folder: DataFolder, given: str) -> str:
    """Return the file that `--train` names, from the data folder or from the current one, as the contract names it."""
    file, sheet = address_of(given)
    for path in (folder.path / file, Path(file).parent.resolve() / Path(file).name):
        is_table = path.is_file() or is_folder_of_parts(path)
        judged = path / "any" if path.is_dir() else path
        if is_table and path.is_relative_to(folder.path) and not sources.is_answers(judged, folder.path):
            return path.relative_to(folder.path).as_posix() + (f":{sheet}" if sheet else "")
    raise RunnerError(f'--train: there is no table "{given}" in {folder.path}. {suggestion(given, folder.tables)}')


def _find_main_tables(
    folder: DataFolder,
    tables: list[TypedTable],
    sample: TypedTable | None,
    given_targets: list[str],
    train_file: str | None,
) -> MainTables:
    """Choose among the tables or, where none can be the training file, list a folder of images for each class."""
    has_only_test_files = all(is_test_file(table.file) for table in tables)
    lacks_target = bool(given_targets) and not any(holds_target(table, given_targets) for table in tables)
    if (has_only_test_files or lacks_target) and not train_file and (classes := folder_of_classes(folder)):
        return _list_images(folder, classes, sample, given_targets)
    if not tables:
        raise RunnerError(
            f"{folder.path}: no table or folder of images was found. Check the path, and unpack any archive."
        )
    main = guess_main_tables(tables, sample, given_targets, train_file)
    if main.test is None and sample and (folder.image_folders() or _holds_only_labels(main.train, sample)):
        # Where the inputs are images or related tables, the rows to score may be listed by the sample alone.
        return replace(main, test=sample)
    return main


def _holds_only_labels(train: TypedTable, sample: TypedTable) -> bool:
    """Return whether a table has the sample's id, and beside it one column or only those of the sample."""
    beside_sample = [name for name in train.columns if not sample.column(name)]
    return train.column(sample.columns[0]) is not None and (not beside_sample or train.cells.width == 2)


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
