"""The sections of the model card that only a probability of two classes has: grades, cut-offs and the swap set."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from runner.errors import counted, listed
from runner.records.stored_figures import StoredAudit, StoredStrategy
from runner.reports.blocks import Block, Heading, Paragraph, Table
from runner.reports.charts import Chart, PlotSeries
from runner.reports.evidence import RunEvidence

_LEVEL_OF_A_GRADES_TEST = 0.05


def calibration_in_words(evidence: RunEvidence, audit: StoredAudit) -> str:
    """Say whether the model's probabilities were corrected, and how."""
    line = audit.get("line")
    if line is None:
        return "The probabilities are the model's own. No calibration was asked for."
    words = (
        f"The probabilities are calibrated on out-of-fold predictions: their log odds are multiplied by "
        f"{line['slope']:.4f}, and {line['intercept']:+.4f} is added."
    )
    if rate := evidence.state.contract.calibration.long_run_rate:
        words += (
            f" That moves their mean on those rows to the long-run rate of {rate:.2%}, so they are not meant to "
            "match the rate of any one period."
        )
    return f"{words} The card's figures are after that, and the journal's scores before it."


def grades(evidence: RunEvidence, audit: StoredAudit) -> Iterator[Block]:
    """Yield the master scale, with the test of each grade."""
    results = audit.get("grades")
    if not results:
        return
    is_given = isinstance(evidence.state.contract.calibration.grades, dict)
    origin = "the contract's" if is_given else "derived from out-of-fold predictions, in equal steps of the log odds"
    rows = []
    for grade in results:
        tested = ["", "", ""]
        if "p_value" in grade:
            tested = [f"{grade['predicted']:.2%}", f"{grade['observed']:.2%}", f"{grade['p_value']:.3f}"]
        flag = "too low" if grade.get("p_value", 1) < _LEVEL_OF_A_GRADES_TEST else ""
        rows.append([grade["name"], flag, f"{grade['limit']:.2%}", f"{grade['rows']:,}", f"{grade['bad']:,}", *tested])
    yield Heading("Grades", level=3)
    yield Paragraph(
        f"The scale is {origin}. Rates are of the adverse outcome, on {evidence.audited_rows}. The Jeffreys test is "
        f"one-sided: a p-value below {_LEVEL_OF_A_GRADES_TEST:g} says that the predicted rate is too low. One grade in "
        "twenty gets that by chance."
    )
    header = ["Grade", "Flag", "Up to", "Rows", "Adverse", "Predicted", "Observed", "Jeffreys p"]
    yield Table(header, rows, text_columns=2)


def concerns(audit: StoredAudit) -> Iterator[str]:
    """Name the grades whose predicted rate is too low, beyond what testing so many of them would give by chance."""
    tested = [grade for grade in audit.get("grades", ()) if "p_value" in grade]
    if failed := [grade["name"] for grade in tested if grade["p_value"] * len(tested) < _LEVEL_OF_A_GRADES_TEST]:
        yield f"The predicted rate is too low in grade {listed(failed)}, by the Jeffreys test."


def strategy(evidence: RunEvidence, audit: StoredAudit) -> Iterator[Block]:
    """Yield what each cut-off does, and the swap set against the incumbent."""
    figures = audit.get("strategy")
    if not figures:
        return
    cut_offs = figures["cut_offs"]
    yield Heading("Cut-offs", level=3)
    yield Paragraph(
        f"A row is approved if its probability of the adverse outcome is at most the cut-off. The figures are of "
        f"{evidence.audited_rows}, and cut-offs.csv in the model's folder has them for every cut-off."
    )
    if best := figures.get("most_profitable"):
        yield Paragraph(_profit_in_words(evidence, best, figures["rows_without_profit"]))
    yield _cut_off_table(cut_offs)
    rates = [one["approval_rate"] for one in cut_offs]
    bad_rates = [PlotSeries("bad rate", rates, [one["bad_rate"] for one in cut_offs])]
    yield Chart(
        f"Bad rate among the approved, on {evidence.audited_rows}", "approval rate", "bad rate", bad_rates, shares="xy"
    )
    if best:
        profits = [PlotSeries("profit", rates, [one["profit"] for one in cut_offs])]
        yield Chart(
            f"Profit of the approved, on {evidence.audited_rows}", "approval rate", "profit", profits, shares="x"
        )
    yield from _swap_set(evidence, figures)


def _profit_in_words(evidence: RunEvidence, best: dict[str, Any], rows_without_profit: int) -> str:
    terms = evidence.state.contract.strategy
    margin, loss = (term if isinstance(term, str) else f"{100 * (term or 0):g}%" for term in (terms.margin, terms.loss))
    words = (
        f"A good row earns {margin} of {terms.amount or 'one unit'}, and a bad one loses {loss} of it. Profit is "
        f"highest, at {best['profit']:,.0f}, with a cut-off of {_rounded_up(best['cut_off']):.4%}, which approves "
        f"{best['approval_rate']:.1%}. That cut-off was picked on these rows, which flatters it."
    )
    if best["profit"] <= 0:
        words += " No cut-off earns more than approving nobody."
    if rows_without_profit:
        words += f" It leaves out {counted(rows_without_profit, 'row')} with a blank in those columns."
    return words


def _cut_off_table(cut_offs: Sequence[dict[str, Any]]) -> Table:
    formats = {
        "cut_off": ("Cut-off", ".4%"),
        "points": ("Least points", ",.0f"),
        "rows": ("Rows approved", ","),
        "approval_rate": ("Approval rate", ".1%"),
        "bad_rate": ("Bad rate", ".2%"),
        "profit": ("Profit", ",.0f"),
    }
    shown = {key: column for key, column in formats.items() if key in cut_offs[0]}
    rounded = [one | {"cut_off": _rounded_up(one["cut_off"])} for one in cut_offs]
    rows = [[format(one[key], spec) for key, (_, spec) in shown.items()] for one in rounded]
    return Table([title for title, _ in shown.values()], rows, text_columns=0)


def _rounded_up(cut_off: float) -> float:
    """Return a cut-off as it is printed. Rounded down, it would decline the rows that lie on it."""
    return math.ceil(cut_off * 1e6) / 1e6


def _swap_set(evidence: RunEvidence, figures: StoredStrategy) -> Iterator[Block]:
    swaps = figures["swaps"]
    if not swaps:
        return
    audit = evidence.state.contract.audit
    rows = []
    for swap in swaps:
        bad_rate = f"{swap['bad_rate']:.2%}" if "bad_rate" in swap else ""
        profit = [f"{swap['profit']:,.0f}"] if "profit" in swap else []
        rows.append([swap["name"], f"{swap['rows']:,.0f}", f"{swap['share']:.1%}", bad_rate, *profit])
    yield Heading("The swap set", level=3)
    yield Paragraph(
        f"On {evidence.audited_rows}, the champion and {audit.incumbent} each approve {audit.approval_rate:.0%} of the "
        "rows that have both scores. "
        "Those that only the champion approves are swapped in. Rows that tie at a cut-off count in part."
    )
    yield Table(["Rows that are", "Rows", "Share", "Bad rate", *(["Profit"] if "profit" in swaps[0] else [])], rows)
