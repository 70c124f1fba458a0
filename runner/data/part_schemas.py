"""Joins the parts of one table, whose columns may have changed between one write and the next."""

from collections.abc import Mapping

import polars as pl

from runner.errors import RunnerError, listed


def merge_parts(parts: Mapping[str, pl.DataFrame]) -> tuple[pl.DataFrame, list[str]]:
    """Return the rows of these parts, by their names in messages, and a warning if some of them lack a column.

    Columns are matched in any case. Where their types differ, the wider one holds both.
    """
    spellings: dict[str, str] = {}
    frames = {}
    for label, frame in parts.items():
        frames[label] = frame.rename({name: spellings.setdefault(name.lower(), name) for name in frame.columns})
    names = list(spellings.values())
    warnings = _warn_of_absent_columns(frames, names)
    # A part that has only blanks in a column says nothing of its type.
    filled = {label: [column for column in frame if column.count()] for label, frame in frames.items()}
    _refuse_unlike_types(filled)
    dtypes = {column.name: column.dtype for columns in filled.values() for column in columns}
    alike = [
        frame.with_columns(_ready_to_join(column, dtypes.get(column.name, pl.String())) for column in frame)
        for frame in frames.values()
    ]
    return pl.concat(alike, how="diagonal_relaxed").select(pl.selectors.by_name(names)), warnings


def _warn_of_absent_columns(frames: Mapping[str, pl.DataFrame], names: list[str]) -> list[str]:
    """Warn of the columns that some parts lack, and refuse parts so unlike that they must be different tables."""
    (first_label, first), *others = frames.items()
    for label, frame in others:
        if 2 * len(set(frame.columns) & set(first.columns)) <= min(frame.width, first.width):
            raise RunnerError(
                f"{label}: it has few of the columns of {first_label}, so the two cannot be parts of one table. "
                "Name the file that you mean."
            )
    lacking = {label: frame for label, frame in frames.items() if frame.width < len(names)}
    if not lacking:
        return []
    absent = [name for name in names if any(name not in frame.columns for frame in lacking.values())]
    return [
        f"Some parts lack {listed(absent)}, which is blank in their rows: {len(lacking):,} of {len(frames):,} "
        f"(first: {next(iter(lacking))}). If those rows have values, export the table again."
    ]


def _refuse_unlike_types(filled: Mapping[str, list[pl.Series]]) -> None:
    """Refuse a column whose parts no one type holds. Text goes with any, since it is typed as a CSV's cells are."""
    first_seen: dict[str, tuple[str, str]] = {}
    for label, columns in filled.items():
        for column in columns:
            if column.dtype == pl.String:
                continue
            held = _contents_in_words(column.dtype)
            first_label, first_held = first_seen.setdefault(column.name, (label, held))
            if held != first_held:
                raise RunnerError(
                    f'{label}: "{column.name}" holds {held}, and in {first_label} it holds {first_held}. '
                    "Export the table again, with one type for the column."
                )


def _contents_in_words(dtype: pl.DataType) -> str:
    if not dtype.is_temporal():
        return "numbers"
    return "times with a zone" if getattr(dtype, "time_zone", None) else "dates or times without a zone"


def _ready_to_join(column: pl.Series, dtype_elsewhere: pl.DataType) -> pl.Series:
    if not column.count():
        column = pl.Series(column.name, dtype=dtype_elsewhere).clear(len(column))
    return column.dt.convert_time_zone("UTC") if getattr(column.dtype, "time_zone", None) else column
