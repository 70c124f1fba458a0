"""Each row's main adverse reasons, in words."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from runner.contract.schema import Contract
from runner.fitting.scorer import Scorer
from runner.records.meanings import meaning
from runner.records.text import one_line, sheet_text
from runner.serving.contributions import explain

_LEAST = 1e-9


def reasons(
    scorer: Scorer,
    inputs: Mapping[str, pl.Series],
    values: Mapping[str, pl.Series],
    rows: int,
    count: int,
    contract: Contract,
) -> pl.DataFrame:
    """`base_score`, the contributions and `other_contributions` add up to `raw_score`."""
    names, sign = scorer.recipe.inputs, 1 if contract.audit.adverse == "higher" else -1
    raw, base, shares = explain(scorer, inputs, rows) if rows else (np.zeros(0), np.zeros(0), np.zeros((0, len(names))))
    shares = np.pad(shares, [(0, 0), (0, max(count - len(names), 0))])
    words = [meaning(name, scorer.recipe, contract) for name in names]
    columns, rest = {"raw_score": pl.Series(raw), "base_score": pl.Series(base)}, raw - base

    def told(row: int, at: int) -> str:
        name = names[at]
        value, given, typical = values[name][row], inputs[name][row], scorer.state["typical"][name]
        shown = format(value, ",.0f" if abs(value) >= 1000 else ".4g") if isinstance(value, float) else value
        if given is None:
            state = "is missing"
        elif isinstance(value, bool | str) or values[name].dtype.is_temporal() or typical in (None, given):
            state = f"is {shown}"
        else:
            state = f"is {'high' if given > typical else 'low'} ({shown})"
        return sheet_text(one_line(f"{words[at][:1].upper()}{words[at][1:]} {state}"))

    for rank, chosen in enumerate(np.argsort(-sign * shares, axis=1, kind="stable").T[:count], start=1):
        own = shares[np.arange(rows), chosen]
        places = [(row, int(at)) if sign * own[row] > _LEAST else None for row, at in enumerate(chosen)]
        columns[f"reason_{rank}"] = pl.Series([place and told(*place) for place in places], dtype=pl.String)
        columns[f"reason_{rank}_feature"] = pl.Series([p and sheet_text(names[p[1]]) for p in places], dtype=pl.String)
        columns[f"reason_{rank}_contribution"] = pl.Series(own := own * (sign * own > _LEAST) + 0.0)
        rest = rest - own
    return pl.DataFrame(columns | {"other_contributions": pl.Series(rest)})
