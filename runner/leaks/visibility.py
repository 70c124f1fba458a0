"""Which columns agents and models may see under a contract, and why the others are hidden.

A column is visible if its table's `columns` list admits it and no rule in `_hidden_columns` hides it. The brief, the
agents' tools and feature code all get their tables from `Visibility.tables`.

This module is about columns only. `runner.data` cuts a related table to the rows that a decision sees, and
`runner.agent_host` limits the cell values that an agent is told. `permitted.py`, beside this file, takes hidden columns
out of a recipe that was built before they were hidden.

Columns are named as the contract names them: `income` in `base`, and `bureau.balance` in a related table.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from runner.contract.data_section import BASE, FEATURES, HISTORY
from runner.contract.schema import Contract
from runner.data.dataset import Dataset
from runner.data.layout import Layout
from runner.records.events import Warned
from runner.records.recipe import Kind, Recipe, qualified
from runner.referee import integrity

_INTEGRITY_RULE = "integrity"
_ID_RULE = "scope.use_id"
_FORBIDDEN_RULE = "scope.forbidden_columns"
_PROTECTED_RULE = "audit.protected"


@dataclass(frozen=True)
class Hidden:
    """Why a column is hidden."""

    rule: str
    """The key of the contract that hides it."""
    why: str
    """The reason in a few words, such as "forbidden" or "the id", for refusals and reports."""
    releasable: bool = False
    """Whether a person can make it visible by listing it in `integrity.trusted`."""


class Visibility:
    """The columns that may be seen under one contract, given the warnings that stand. It holds no row."""

    def __init__(self, dataset: Dataset, contract: Contract, warnings: Iterable[Warned]) -> None:
        all_warnings = [*dataset.notes, *warnings]
        self.contract = contract
        self.labelled_rows = dataset.labelled
        self.hidden = _hidden_columns(dataset.layout, contract, all_warnings)
        """Each hidden column, and why it is hidden."""
        self.suspects = _suspected_columns(all_warnings, contract)
        """The columns that may leak. That alone does not hide them."""
        code_columns = dataset.layout.code_columns()
        self.suspects += [code_columns[name] for name in self.suspects if name in code_columns]
        self.layout = dataset.layout
        self._kinds = dataset.layout.kinds()

    def tables(self) -> dict[str, dict[str, Kind]]:
        """Return each table as agents and feature code see it: its visible columns, with their kinds."""
        return {table: self._visible_columns(table) for table in self.layout.types}

    def _visible_columns(self, table: str) -> dict[str, Kind]:
        names = [name for name in self.layout.offered(table) if qualified(table, name) not in self.hidden]
        return {name: self.layout.kind(table, name) for name in names}

    def tables_over(self, parent: Recipe) -> dict[str, dict[str, Kind]]:
        """Return the tables that a proposal may read, with the table `features` that its parent offers to build on."""
        features = {name: feature.kind for name, feature in parent.row_features().items()}
        return self.tables() | {FEATURES: features}

    def raw_inputs(self) -> tuple[str, ...]:
        """Return the visible columns of `base` that a model can take as they are: not keys, tensors or codes."""
        keys = self.layout.keys(BASE) | self.layout.code_columns().keys()
        columns = self._visible_columns(BASE)
        return tuple(name for name, kind in columns.items() if name not in keys and kind != "tensor")

    def trusts(self, column: str) -> bool:
        """Return whether a person has vouched that this column is known at the decision."""
        return integrity.is_trusted(column, self.contract.integrity)

    def hidden_kinds(self) -> dict[str, Kind]:
        """Return the kind of each hidden column that the data has."""
        return {name: self._kinds[name] for name in self.hidden if name in self._kinds}

    def kinds_in(self, recipe: Recipe) -> dict[str, Kind]:
        """Return the kind of each of a recipe's inputs."""
        kinds = {name: self._kinds[name] for name in recipe.columns}
        computed = recipe.computed()
        for name in recipe.features:
            _, feature = computed[name]
            kinds[name] = feature.kind
        return kinds

    def suspects_in(self, recipe: Recipe) -> list[str]:
        """Return the suspected columns that a recipe's inputs come from."""
        used_columns = {source for sources in recipe.sources().values() for source in sources}
        return [name for name in dict.fromkeys(self.suspects) if name in used_columns]


def _hidden_columns(layout: Layout, contract: Contract, warnings: Sequence[Warned]) -> dict[str, Hidden]:
    """Apply every rule that hides a column. Where two hide the same one, the later rule gives the reason."""
    hidden = _quarantined_or_left_out(warnings, contract)
    hidden |= _ids(layout, contract)
    hidden |= _forbidden(layout, contract)
    hidden |= _with_special_values(hidden, layout)
    hidden |= _embeddings_of(hidden, layout)
    hidden |= _image_paths(layout)
    hidden |= _read_by_the_supervisor_alone(layout)
    hidden |= _copies_in_history_of(hidden, layout)
    return hidden


def _quarantined_or_left_out(warnings: Sequence[Warned], contract: Contract) -> dict[str, Hidden]:
    """Hide what the leak screen quarantined, unless a person trusts it, and what loading the data left out."""
    hidden = {}
    for warning in warnings:
        if warning.effect not in ("quarantined", "left_out"):
            continue
        why = "quarantined" if warning.effect == "quarantined" else "left out (the journal says why)"
        for column in _columns_still_warned_of(warning, contract):
            hidden[column] = Hidden(warning.rule, why, releasable=warning.rule == _INTEGRITY_RULE)
    return hidden


def _ids(layout: Layout, contract: Contract) -> dict[str, Hidden]:
    """Hide the id, the keys that are joined to it and the columns of its name, unless the contract allows the id."""
    id_column = layout.data.id
    if not id_column or contract.scope.use_id:
        return {}
    columns = {*layout.with_copies([id_column]), *layout.named(id_column)}
    return dict.fromkeys(sorted(columns), Hidden(_ID_RULE, "the id"))


def _forbidden(layout: Layout, contract: Contract) -> dict[str, Hidden]:
    """Hide the forbidden and the protected columns, and the keys that are joined to one and so show the same values."""
    hidden = {}
    for name in contract.closed_columns:
        is_protected = name in (contract.audit.protected or ())
        why = Hidden(_PROTECTED_RULE, "protected") if is_protected else Hidden(_FORBIDDEN_RULE, "forbidden")
        for column in sorted(layout.with_copies(layout.named(name))):
            hidden[column] = why
    return hidden


def _with_special_values(hidden: Mapping[str, Hidden], layout: Layout) -> dict[str, Hidden]:
    """Hide a column and the column of its special values together, since a model takes the two as one input."""
    both: dict[str, Hidden] = {}
    for codes, column in layout.code_columns().items():
        if why := hidden.get(column) or hidden.get(codes):
            both |= {column: why, codes: why}
    return both


def _embeddings_of(hidden: Mapping[str, Hidden], layout: Layout) -> dict[str, Hidden]:
    """Hide an embedding that is made from a hidden column. Images that are only found by the id stay visible."""
    return {
        embedding: hidden[source]
        for embedding, source in layout.data.embedded.items()
        if source in hidden and hidden[source].rule != _ID_RULE
    }


def _image_paths(layout: Layout) -> dict[str, Hidden]:
    """Hide the columns that name image files, since a path often holds the name of the class."""
    return {layout.data.column_of(images): Hidden(_INTEGRITY_RULE, "a path") for images in layout.data.images.values()}


def _read_by_the_supervisor_alone(layout: Layout) -> dict[str, Hidden]:
    """Hide the target, the weight and the fold column."""
    return {name: Hidden(_INTEGRITY_RULE, role) for name, role in layout.data.unseen.items()}


def _copies_in_history_of(hidden: Mapping[str, Hidden], layout: Layout) -> dict[str, Hidden]:
    """Hide in `history` what is hidden in `base`, but for the target: past outcomes are what `history` is for."""
    return {
        qualified(HISTORY, name): hidden[name]
        for name in layout.types.get(HISTORY, ())
        if name in hidden and name not in layout.data.targets
    }


def _suspected_columns(warnings: Sequence[Warned], contract: Contract) -> list[str]:
    suspects = []
    for warning in warnings:
        if warning.effect == "suspected":
            suspects += _columns_still_warned_of(warning, contract)
    return suspects


def _columns_still_warned_of(warning: Warned, contract: Contract) -> list[str]:
    """Return a warning's columns. A warning of a leak does not hold for those that a person trusts."""
    if warning.rule != _INTEGRITY_RULE:
        return list(warning.columns)
    return [column for column in warning.columns if not integrity.is_trusted(column, contract.integrity)]
