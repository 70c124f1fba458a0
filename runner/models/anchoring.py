"""Amounts as their distance from one input, so that series of any size look alike to a model."""

from typing import Any

import numpy as np
import pyarrow as pa

from runner.families.training import Floats

Anchor = dict[str, Any]


def learn(steps: list[dict[str, Any]], inputs: pa.Table, labels: Floats, logarithmic: bool) -> Anchor | None:
    step = next((step for step in reversed(steps) if step["tool"] == "relative_to"), None)
    if step is None:
        return None
    # A difference of logarithms is a ratio already.
    is_ratio = step["args"]["by"] == "ratio" and not logarithmic
    floor = max(0.01 * float(np.abs(labels).mean()), 1e-12) if is_ratio else None
    return {"position": step["positions"][0], "fill": float(np.median(labels)), "floor": floor}


def level_and_scale(anchor: Anchor, inputs: pa.Table, logarithmic: bool) -> tuple[Floats, Floats]:
    level = inputs[anchor["position"]].fill_null(anchor["fill"]).to_numpy().astype(np.float64)
    scale = np.abs(level) + anchor["floor"] if anchor["floor"] else np.ones(len(level))
    return np.log1p(np.maximum(level, 0)) if logarithmic else level, scale
