"""Cleaning steps, learned on a fold's training rows. Only those rows are ever dropped."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from runner.families.training import Floats, Mask

Change = dict[str, Any]
"""What is done to the input at `position` of every row, as JSON."""

_FEWEST_KEPT = 0.5


def learn(steps: list[dict[str, Any]], inputs: pa.Table, labels: Floats) -> tuple[list[Change], pa.Table, Mask]:
    """The changes, the cleaned inputs of the rows that are kept, and which those are."""
    changes, kept = list[Change](), np.ones(len(labels), bool)
    for step in steps:
        if step["tool"] == "drop_duplicates":
            rows = inputs.select(step["positions"]).append_column(
                "label", pa.array(np.unique(labels, axis=0, return_inverse=True)[1].ravel())
            )
            numbered = rows.append_column("row", pa.array(np.arange(len(labels))))
            first = numbered.group_by(rows.column_names, use_threads=False).aggregate([("row", "min")])["row_min"]
            kept &= np.isin(np.arange(len(labels)), first.to_numpy())
            continue
        for position in step["positions"] * (step["tool"] != "relative_to"):
            if (change := _change(step["tool"], step["args"], inputs[position].filter(kept))) is None:
                continue
            if step["args"].get("treatment") != "drop":
                changes.append(change | {"position": position})
                inputs = apply(changes[-1:], inputs)
                continue
            values = inputs[position].to_numpy()
            inside = kept & ~((values < change["clip"][0]) | (values > change["clip"][1]))
            kept = inside if inside.mean() >= _FEWEST_KEPT else kept
    return changes, inputs if kept.all() else inputs.filter(kept), kept


def apply(changes: list[Change], inputs: pa.Table) -> pa.Table:
    for change in changes:
        column = inputs[change["position"]]
        if "fill" in change:
            column = column.fill_null(change["fill"])
        else:
            column = pa.array(np.clip(column.to_numpy(), *change["clip"]), column.type, from_pandas=True)
        inputs = inputs.set_column(change["position"], str(change["position"]), column)
    return inputs


def _change(tool: str, args: dict[str, Any], column: pa.ChunkedArray) -> Change | None:
    known, is_number = column.drop_null(), pa.types.is_floating(column.type)
    if not len(known) or (tool != "fill_missing" and not is_number):
        return None
    if tool == "fill_missing" and (not is_number or args["method"] == "mode"):
        counts = pa.Table.from_struct_array(pc.value_counts(known))
        return {"fill": counts.sort_by([("counts", "descending"), ("values", "ascending")])["values"][0].as_py()}
    values = known.to_numpy().astype(np.float64)
    if tool == "fill_missing":
        return {"fill": float({"median": np.median(values), "mean": values.mean(), "zero": 0}[args["method"]])}
    low, high = np.quantile(values, [0.25, 0.75]) if tool == "iqr_outliers" else (values.mean(),) * 2
    margin = args["threshold"] * (high - low if tool == "iqr_outliers" else values.std())
    # Where most rows hold one value, every other value would count as an outlier.
    return {"clip": [float(low - margin), float(high + margin)]} if margin else None
