"""Warnings about what new rows hold that the training rows did not, and how the model treats it."""

from collections.abc import Mapping, Sequence

import polars as pl

from runner.data.columns import kind_of
from runner.data.layout import Layout
from runner.errors import counted, listed
from runner.fitting.inputs import input_table
from runner.models.fitted import Fitted
from runner.records.recipe import Recipe, qualified


def widened_types(recipe: Recipe, layout: Layout, frames: Mapping[str, pl.DataFrame]) -> list[str]:
    """Warn of the columns that feature code reads and that have a wider type in these tables than in training."""
    read_columns = set()
    for feature_set in recipe.sets:
        for table, names in feature_set.reads.items():
            read_columns |= {(table, name) for name in names}
    widened = [
        qualified(table, name)
        for table, name in sorted(read_columns)
        if name in frames.get(table, ()) and kind_of(frames[table][name].dtype) != layout.kind(table, name)
    ]
    if not widened:
        return []
    return [
        f"Fractions or times of day are in {listed(widened)}, which had none in training. Feature SQL now sees a "
        "DOUBLE or a TIMESTAMP there, so operators such as // may give other values for every row."
    ]


def unfamiliar_values(fitted: Fitted, names: Sequence[str], inputs: Mapping[str, pl.Series]) -> list[str]:
    """Warn of the categories and the blanks that are left, after cleaning, and that a model did not train on."""
    cleaned = pl.DataFrame(fitted.cleaned(input_table(inputs[name] for name in names)))
    with_unseen_categories = []
    with_new_blanks = []
    for name, column, encoding in zip(names, cleaned, fitted.encoding.columns, strict=True):
        categories = encoding.get("categories")
        unseen_rows = int((~column.is_in(categories)).sum()) if categories else 0
        if unseen_rows:
            with_unseen_categories.append(f"{name} ({counted(unseen_rows, 'row')})")
        elif encoding.get("fill") is not None and column.has_nulls():
            with_new_blanks.append(f"{name} ({counted(column.null_count(), 'row')})")
    warnings = []
    if with_unseen_categories:
        where = listed(with_unseen_categories)
        warnings.append(f"Categories that were rare or unseen in training are scored as missing: {where}.")
    if with_new_blanks:
        where = listed(with_new_blanks)
        warnings.append(f"Blanks in columns that had none are scored as the training median: {where}.")
    return warnings
