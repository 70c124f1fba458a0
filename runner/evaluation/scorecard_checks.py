"""The checks of a contract's `scorecard` section that need the data."""

from runner.contract import editions
from runner.contract.data_section import BASE
from runner.contract.schema import Contract
from runner.contract.scorecard_section import ScorecardSection, SetBins
from runner.data.dataset import Dataset
from runner.data.layout import Layout, match_column
from runner.errors import ContractError
from runner.referee.scope import directions

_KEYS_FOR_TWO_CLASSES = ("base_score", "base_odds", "points_to_double", "points", "min_iv")


def check_scorecard(dataset: Dataset, contract: Contract) -> None:
    """Raise a `ContractError` for the first entry of `scorecard` that cannot be applied to this data."""
    section = contract.scorecard
    if section == ScorecardSection():
        return
    if contract.edition < editions.SIGNED_SCORECARDS:
        message = (
            "`scorecard` needs the contract's second edition, and this run is of the first. Remove it, or pick a new "
            "`name` to start a new run."
        )
        raise ContractError(("scorecard",), message)
    stated = section.model_dump(exclude_defaults=True)
    for key in _KEYS_FOR_TWO_CLASSES:
        if key in stated and dataset.target.task != "binary":
            raise ContractError(("scorecard", key), f"`scorecard.{key}` is for two classes. Remove it.")
    if "max_correlation" in stated and dataset.target.task == "multiclass":
        message = "`scorecard.max_correlation` has no meaning with more than two classes. Remove it."
        raise ContractError(("scorecard", "max_correlation"), message)
    for name, bins in section.bins.items():
        _check_kind(name, bins, dataset.layout)
        if bins.shape:
            _check_a_turn_is_possible(name, dataset, contract)


def _check_kind(name: str, bins: SetBins, layout: Layout) -> None:
    """Refuse bins of the wrong kind for a raw column. Any other name may be that of a feature yet to come."""
    column = match_column(name, layout.types[BASE])
    if not column or bins.suits(layout.kind(BASE, column)):
        return
    if bins.groups:
        message = f'"{name}" is not text, so it has no `groups`. Give `edges`, such as [10, 20].'
    else:
        message = f'"{name}" is text, so it has no `edges` or `shape`. Give `groups`, such as [[a, b], [c]].'
    raise ContractError(("scorecard", "bins", name), message)


def _check_a_turn_is_possible(name: str, dataset: Dataset, contract: Contract) -> None:
    key = ("scorecard", "bins", name, "shape")
    if dataset.target.task == "multiclass":
        raise ContractError(key, "a shape has no meaning with more than two classes. Remove it.")
    if directions(contract.scope, (name,)):
        raise ContractError(
            key, f'"{name}" has a direction in `scope.monotone`, so it cannot turn. Remove one of them.'
        )
