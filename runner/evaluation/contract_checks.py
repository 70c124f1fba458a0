"""The checks of a contract's `scope` and `audit` that need the data, or need to know what is installed."""

from runner.contract import editions
from runner.contract.data_section import BASE
from runner.contract.lending import Audit
from runner.contract.schema import Contract, Scope
from runner.data.dataset import Dataset
from runner.data.layout import Layout, match_column, refers_to
from runner.errors import ContractError, suggestion
from runner.evaluation.directions.columns import raw_columns_named
from runner.evaluation.scorecard_checks import check_scorecard
from runner.families.registry import FAMILIES, is_installed, usable_families
from runner.records.recipe import qualified
from runner.referee.scope import directions


def check_scope_and_audit(dataset: Dataset, contract: Contract) -> None:
    """Raise a `ContractError` for the first entry of `scope` or `audit` that cannot be applied to this data."""
    _check_closed_columns(dataset, contract.scope.forbidden_columns, ("scope", "forbidden_columns"), "forbid")
    _check_closed_columns(dataset, contract.audit.protected or (), ("audit", "protected"), "protect")
    _check_calibration_and_strategy(dataset, contract)
    check_scorecard(dataset, contract)
    _check_audited_columns(dataset.layout, contract.audit)
    _check_a_family_is_installed(contract.scope)
    _check_directions(dataset, contract.scope)
    if contract.edition >= editions.DIRECTIONS_BIND_SOURCES:
        _check_related_directions(dataset.layout, contract.scope)


def _check_closed_columns(dataset: Dataset, names: tuple[str, ...], key: tuple[str, str], verb: str) -> None:
    """Refuse a name that no table has. Misspelt, it would protect nothing, and nobody would be told."""
    for position, name in enumerate(names):
        if not _is_in_a_file(name, dataset) and name not in dataset.layout.data.media:
            message = f'no table has a column "{name}" to {verb}. {suggestion(name, dataset.layout.kinds())}'
            raise ContractError((*key, position), message)


def _is_in_a_file(name: str, dataset: Dataset) -> bool:
    return any(refers_to(name, table, column) for table, header in dataset.headers.items() for column in header)


def _check_audited_columns(layout: Layout, audit: Audit) -> None:
    for name in audit.segments:
        if name:
            _require_base_column(name, layout, ("audit", "segments"))
    if audit.incumbent:
        column = _require_base_column(audit.incumbent, layout, ("audit", "incumbent"))
        if layout.kind(BASE, column) not in ("integer", "number"):
            message = f'"{audit.incumbent}" does not hold numbers, so it is no score.'
            raise ContractError(("audit", "incumbent"), message)


def _check_calibration_and_strategy(dataset: Dataset, contract: Contract) -> None:
    for name, section in (("calibration", contract.calibration), ("strategy", contract.strategy)):
        if section != type(section)() and not dataset.target.has_two_outcomes:
            raise ContractError((name,), f"`{name}` is for one target with two classes. Remove it.")
    for key, name in contract.strategy.columns.items():
        column = _require_base_column(name, dataset.layout, ("strategy", key))
        if dataset.layout.kind(BASE, column) not in ("integer", "number"):
            raise ContractError(("strategy", key), f'"{name}" does not hold numbers. Name a column that does.')


def _require_base_column(name: str, layout: Layout, key: tuple[str, str]) -> str:
    """Return a column's name as the training file spells it, or refuse the key that gave the name."""
    columns = layout.types[BASE]
    column = match_column(name, columns)
    if not column:
        raise ContractError(key, f'the rows have no column "{name}". {suggestion(name, columns)}')
    return column


def _check_a_family_is_installed(scope: Scope) -> None:
    if not usable_families(scope.models, bool(scope.monotone)):
        missing = next(name for name in scope.models if not is_installed(name))
        raise ContractError(("scope", "models"), FAMILIES[missing].how_to_install)


def _check_directions(dataset: Dataset, scope: Scope) -> None:
    if scope.monotone and dataset.target.task == "multiclass":
        raise ContractError(("scope", "monotone"), "a direction has no meaning with more than two classes. Remove it.")
    for name in directions(scope, tuple(dataset.layout.types[BASE])):
        if dataset.layout.kind(BASE, name) == "text":
            raise ContractError(("scope", "monotone", name), f'"{name}" is text, which has no direction. Remove it.')


def _check_related_directions(layout: Layout, scope: Scope) -> None:
    """Refuse a direction for a related table's text, key or time, which could not be held."""
    for name in scope.monotone:
        for table, column in raw_columns_named(name, layout):
            if table != BASE and (layout.kind(table, column) == "text" or column in layout.keys(table)):
                message = (
                    f'"{qualified(table, column)}" is text, a key or a time, and so has no direction. '
                    "Remove it, or name the column that you mean as `table.column`."
                )
                raise ContractError(("scope", "monotone", name), message)
