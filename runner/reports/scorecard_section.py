"""The model card's section on a scorecard: its scale, its inputs, and those that left."""

from collections.abc import Iterator
from typing import NamedTuple, cast

from runner.contract.schema import Contract
from runner.errors import counted, listed
from runner.families.scorecards.selection import LEVEL_OF_CHANCE
from runner.records.stored_scorecard import StoredCardInput, StoredLeftInput, StoredScorecard
from runner.reports.blocks import Block, Folded, Heading, Paragraph, Table
from runner.reports.evidence import RunEvidence
from runner.reports.scorecard_inputs import input_blocks, points_text

_TRENDS = {"increasing": "rises", "decreasing": "falls", "peak": "has one peak", "valley": "has one valley"}
_SUMS = {
    "plain": "the prediction",
    "logarithm": "the logarithm of 1 plus the prediction",
    "other": "the model's output, which is then scaled or shifted to give the prediction",
}


class _OutcomeWords(NamedTuple):
    """How a scorecard's two outcomes are spoken of. More points make the first likelier."""

    good: str
    bad: str
    rate: str


_LENDING = _OutcomeWords("good", "bad", "bad rate")


def _plain_words(contract: Contract) -> _OutcomeWords:
    if contract.audit.adverse == "higher":
        return _OutcomeWords("negative", "positive", "positive rate")
    return _OutcomeWords("positive", "negative", "negative rate")


def section(evidence: RunEvidence) -> Iterator[Block]:
    """Yield the section, if the model has one."""
    card = cast(StoredScorecard, evidence.model_figures("scorecard.json"))
    if not card:
        return
    contract = evidence.state.contract
    yield Heading("The scorecard", level=3)
    words = _LENDING if evidence.is_lending else _plain_words(contract)
    yield Paragraph(_scale_in_words(card, contract, words))
    yield Paragraph(_rows_in_words(card, evidence))
    if card["problem"] == "binary":
        yield Paragraph(_method_in_words(contract, words), "note")
    yield _summary(card, words)
    if card["left"]:
        yield Paragraph(f"{counted(len(card['left']), 'input')} left the scorecard, with no points.")
        rows = [[one["name"], _why(one, card, contract), _iv_text(one["iv"])] for one in card["left"]]
        header = ["Input", "Why it left", "IV"] if card["problem"] == "binary" else ["Input", "Why it left"]
        yield Table(header, [row[: len(header)] for row in rows], text_columns=2)
    if unused := _unused_bins(evidence):
        yield Paragraph(
            f"The contract's scorecard.bins had no effect for {listed(unused, most=len(unused))}: the model has "
            "no such input, or the input is of the other kind, or a direction overrules its shape."
        )
    yield Table(
        ["Period", "Decided", "Rows"],
        [[period["name"], period["span"], f"{period['rows']:,}"] for period in card["periods"] if period["span"]],
        text_columns=2,
    )
    yield Paragraph("Each input has its own tables and charts.")
    for one in card["inputs"]:
        yield Folded(one["name"], list(input_blocks(one, card, words.rate)))


def _scale_in_words(card: StoredScorecard, contract: Contract, outcomes: _OutcomeWords) -> str:
    base = ", ".join(map(points_text, card["base_points"]))
    if card["problem"] == "multiclass":
        return (
            f"A row has points for each of the classes {listed(card['classes'], most=len(card['classes']))}: the base "
            f"points, {base}, plus those of its bin for each input. Their softmax gives its probabilities."
        )
    total = f"A row's points are the base points, {base}, plus those of its bin for each input."
    if card["problem"] == "regression":
        return f"{total} Their sum is {_SUMS[card['scale_of_amounts']]}."
    terms = contract.scorecard
    words = (
        f"{total} On its scale, {terms.base_score} points are odds of {terms.base_odds:g} to 1 against the "
        f"{outcomes.bad} outcome, and {terms.points_to_double:g} points more double those odds."
    )
    if contract.calibration.is_applied or contract.evaluation.wants_labels:
        return f"{words} That holds exactly for the probability before it is calibrated or shifted to a threshold."
    return f"{words} The model's probability follows exactly from the points."


def _rows_in_words(card: StoredScorecard, evidence: RunEvidence) -> str:
    contract = evidence.state.contract
    words = f"Each input's first table is of the {counted(card['rows'], 'row')} that the shipped model was trained on"
    if any(period["name"] == "Holdout" for period in card["periods"]):
        words += ", which include the holdout" if contract.evaluation.refit else ", which leave out the holdout"
    words += "."
    if card["periods"]:
        words += " The others put all labelled rows in the same bins by period, with the PSI against those rows."
    if contract.data.weight:
        words += " Shares and outcomes are weighted, and counts of rows and the PSI are not."
    if any(step.tool == "recency_weights" for step in evidence.recipe.model.steps):
        words += " In the first table, recent rows weigh more, as they did in the fit."
    if evidence.recipe.fitted_sets():
        words += " A feature that is fitted has, by period, values from fits other than the shipped one."
    return words


def _method_in_words(contract: Contract, words: _OutcomeWords) -> str:
    if contract.scorecard.points == "proportional":
        slopes = "An input's points are a positive multiple of its WoE, rounded."
    else:
        slopes = "An input's points never fall as its WoE rises, and each step between its bins is fitted."
    return (
        f"WoE is the logarithm of a bin's share of the {words.good} rows over its share of the {words.bad} ones, and "
        "IV the difference of those shares times the WoE. "
        "The first table has the WoE that the model used, which is moderated for a bin "
        "that has few rows or one class, and pooled for neighbours that go against the trend. By period it is as "
        f"observed, and a bin of one class has none. {slopes}"
    )


def _summary(card: StoredScorecard, words: _OutcomeWords) -> Table:
    is_binary = card["problem"] == "binary"
    rows = []
    for one in card["inputs"]:
        points = [figure for bin_ in one["bins"] for figure in bin_["points"]]
        row = [
            one["name"],
            _bins_in_words(one, words.rate if is_binary else "outcome"),
            points_text(min(points)),
            points_text(max(points)),
        ]
        rows.append([*row, _iv_text(one["iv"])] if is_binary else row)
    return Table(["Input", "Bins", "Fewest points", "Most points", *(["IV"] if is_binary else [])], rows, 2)


def _bins_in_words(one: StoredCardInput, outcome: str) -> str:
    origin = "Set in the contract" if one["is_set"] else "Fitted"
    if not one["trend"]:
        return origin
    return f"{origin}; the {outcome} {_TRENDS[one['trend']]}"


def _why(one: StoredLeftInput, card: StoredScorecard, contract: Contract) -> str:
    terms = contract.scorecard
    match one["why"]:
        case "weak":
            return f"Weak: its IV is below {terms.min_iv:g}."
        case "chance":
            return f"Weak: its bins differ no more than by chance (chi-square test, p above {LEVEL_OF_CHANCE:g})."
        case "collinear":
            return (
                f"Collinear: its evidence has a correlation of {one['correlation']:.2f} with that of the stronger "
                f"{one['rival']}, and the limit is {terms.max_correlation:g}."
            )
        case "sign":
            return "Wrong sign: beside the other inputs, its points would run against its own evidence."
    return f"All its bins would have the same {'whole ' if card['problem'] == 'binary' else ''}points."


def _iv_text(iv: float | None) -> str:
    return "" if iv is None else f"{iv:.3f}"


def _unused_bins(evidence: RunEvidence) -> list[str]:
    """Return the names in `scorecard.bins` that did not decide what they say of an input."""
    recipe = evidence.recipe
    applied = recipe.model.scorecard.bins if recipe.model.scorecard else {}
    obeyed = {name.lower() for name, bins in applied.items() if not (bins.shape and name in recipe.monotone)}
    return [name for name in evidence.state.contract.scorecard.bins if name.lower() not in obeyed]
