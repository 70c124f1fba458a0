"""A table in CSV, Parquet or DuckDB as batches of cells, each read as `files` would read the whole."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import duckdb
import polars as pl
import pyarrow.parquet as pq

from runner.contract.spelling import Spelling
from runner.data import compression, files
from runner.data.delimited import parse_delimited, parse_later_rows
from runner.data.file_patterns import address_of, matching_files
from runner.data.files import RawTable
from runner.data.large import text_blocks
from runner.data.parquet_folders import PARQUET_SUFFIXES, ParquetPart, doubts_about_parts, parquet_parts
from runner.errors import RunnerError, listed
from runner.records.storage import digest
from runner.records.text import sql_name

LARGE_BYTES = 200_000_000
"""A table that would take more than this as CSV is large. It is fixed, so that no result depends on the machine."""
BATCH_BYTES = 24_000_000
_BYTES_IN_A_CELL = 6
_USUAL_COMPRESSION = 5
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".psv", ".tab", ".dat")

PendingBatch = Callable[[], RawTable]
"""Parses one batch. Several may be called at once, in threads."""


@dataclass(frozen=True)
class BatchedTable:
    """The files of a large table. Get one from `large_table_at`."""

    label: str
    pieces: tuple[ParquetPart, ...]
    """Each file, with the columns that its folders add if it is a part."""
    table_in_file: str
    spelling: Spelling
    is_folder: bool
    """Whether its files are the parts of a folder, which may lack some of each other's columns."""
    size: int
    """Roughly the bytes that it would take as CSV."""

    @property
    def notes(self) -> list[str]:
        """Warnings about the files themselves."""
        return doubts_about_parts(self.pieces) if self.is_folder else []

    def pending(self) -> Iterator[PendingBatch]:
        """Yield the batches in order, each still to be parsed."""
        for piece in self.pieces:
            with files.failures_in_words(piece.path, self.spelling):
                if self.table_in_file:
                    yield from self._of_database(piece.path)
                elif self.is_folder or piece.path.suffix.lower() in PARQUET_SUFFIXES:
                    yield from self._of_parquet(piece)
                else:
                    yield from self._of_text(piece.path)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the content. That of a single file is the one that it has when it is read whole."""
        hashes = []
        for piece in self.pieces:
            with files.failures_in_words(piece.path, self.spelling):
                hashes.append(self._hash_of_database() if self.table_in_file else _hash_of_content(piece.path))
        if any(piece.partition for piece in self.pieces):
            return digest([hashes, [piece.partition for piece in self.pieces]])
        return digest(hashes) if len(hashes) > 1 else hashes[0]

    def refuse_other_columns(self, first: RawTable, batch: RawTable) -> None:
        """Refuse a batch from a file whose named columns are not those of the first."""
        unshared = set(first.frame.columns) ^ set(batch.frame.columns)
        if unshared and batch.label != first.label and not self.is_folder:
            raise RunnerError(
                f"{batch.label}: its columns differ from those of {first.label} in {listed(sorted(unshared))}."
            )

    def _hash_of_database(self) -> str:
        content = hashlib.sha256()
        for number, parse in enumerate(self.pending()):
            content.update(parse().frame.write_csv(include_header=number == 0).encode())
        return content.hexdigest()

    def _of_text(self, path: Path) -> Iterator[PendingBatch]:
        label = str(path)
        blocks = text_blocks.text_blocks(path, self.spelling.encoding, BATCH_BYTES)
        opening = files.checked_text(next(blocks, text_blocks.TextBlock("", 1)).text)
        parsed = parse_delimited(opening, label, self.spelling.separator)
        yield partial(files.from_delimited, parsed, opening, label)
        header = replace(parsed, cells=pl.DataFrame())
        del parsed, opening

        def parse(text: str, first_line: int) -> RawTable:
            with files.failures_in_words(path, self.spelling):
                return files.from_delimited(parse_later_rows(text, label, header, first_line), text, label, first_line)

        yield from (partial(parse, *block) for block in blocks)

    def _of_parquet(self, piece: ParquetPart) -> Iterator[PendingBatch]:
        with pq.ParquetFile(piece.path, pre_buffer=False) as file:
            rows_before = 0
            for batch in file.iter_batches(_rows_in_a_batch(len(file.schema_arrow))):
                cells = files.with_partition(pl.DataFrame(batch), piece)
                yield partial(_from_later_rows, cells, self._name_of(piece.path), rows_before)
                rows_before += cells.height

    def _of_database(self, path: Path) -> Iterator[PendingBatch]:
        with duckdb.connect(path, read_only=True) as database:
            table = _table_in(database, self.table_in_file)
            rows_before = 0
            for batch in table.to_arrow_reader(_rows_in_a_batch(len(table.columns))):
                yield partial(_from_later_rows, pl.DataFrame(batch), f"{path}:{self.table_in_file}", rows_before)
                rows_before += batch.num_rows

    def _name_of(self, path: Path) -> str:
        return self.label if len(self.pieces) == 1 else str(path)


def large_table_at(pattern: str, folder: Path, spelling: Spelling) -> BatchedTable | None:
    """Return the table that a path names if it is large, and is in a format that can be read in batches."""
    parts = parquet_parts(pattern, folder)
    pieces = parts or [ParquetPart(path, {}) for path in matching_files(pattern, folder)]
    table_in_file = address_of(pattern).part
    size = 0
    for piece in pieces:
        with files.failures_in_words(piece.path, spelling):
            piece_size = _bytes_as_csv(piece.path, table_in_file, is_part=bool(parts))
        if piece_size is None:
            return None
        size += piece_size
    if size <= LARGE_BYTES:
        return None
    return BatchedTable(str(folder / pattern), tuple(pieces), table_in_file, spelling, bool(parts), size)


def _bytes_as_csv(path: Path, table_in_file: str, is_part: bool) -> int | None:
    """Estimate a file's size as CSV, or return None if it can only be read whole."""
    suffix = path.suffix.lower()
    if table_in_file and suffix == ".duckdb":
        with duckdb.connect(path, read_only=True) as database:
            rows, columns = _table_in(database, table_in_file).shape
        return rows * columns * _BYTES_IN_A_CELL
    if is_part or suffix in PARQUET_SUFFIXES:
        metadata = pq.read_metadata(path)
        return int(metadata.num_rows * metadata.num_columns * _BYTES_IN_A_CELL)
    if not compression.inner_name(path).lower().endswith(_TEXT_SUFFIXES):
        return None
    return path.stat().st_size * (_USUAL_COMPRESSION if compression.is_compressed(path) else 1)


def _table_in(database: duckdb.DuckDBPyConnection, table: str) -> duckdb.DuckDBPyRelation:
    return database.sql(f"FROM {'.'.join(sql_name(part) for part in table.split('.'))}")


def _rows_in_a_batch(columns: int) -> int:
    return max(BATCH_BYTES // (columns * _BYTES_IN_A_CELL), 1)


def _from_later_rows(cells: pl.DataFrame, label: str, rows_before: int) -> RawTable:
    return replace(files.from_frame(cells, label), place=lambda row: f"{label}, row {rows_before + row + 1}")


def _hash_of_content(path: Path) -> str:
    content = hashlib.sha256()
    with compression.opened(path) as file:
        while block := file.read(BATCH_BYTES):
            content.update(block)
    return content.hexdigest()
