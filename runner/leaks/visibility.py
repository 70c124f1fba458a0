"""Which columns agents and models may see under a contract, and why the others are hidden."""

from collections.abc import Iterable
from dataclasses import dataclass

from runner.contract.data_section import BASE, FEATURES, HISTORY
from runner.contract.schema import Contract
from runner.data.dataset import Dataset
from runner.data.layout import match_column, refers_to
from runner.errors import ContractError, suggestion
from runner.families.registry import (
    FAMILIES,
    is_installed,
    usable_families,
)
from runner.records.events import Warned
from runner.records.recipe import Kind, Model, Recipe, qualified
from runner.referee import integrity, scope

FORBIDDEN = "scope.forbidden_columns"


@dataclass(frozen=True)
class Hidden:
    rule: str
    why: str
    releasable: bool = False


class Visibility:
    def __init__(self, dataset: Dataset, contract: Contract, warnings: Iterable[Warned]) -> None:
        layout = self._layout = dataset.layout
        self._contract, self._kinds = contract, layout.kinds()
        self.hidden: dict[str, Hidden] = {}
        self.suspects: list[str] = []
        self._rows = round(dataset.labelled * (1 - contract.evaluation.holdout))
        for warning in [*dataset.notes, *warnings]:
            for column in warning.columns:
                if warning.rule == "integrity" and self.trusts(column):
                    continue
                if warning.effect == "suspected":
                    self.suspects.append(column)
                elif warning.effect:
                    why = "quarantined" if warning.effect == "quarantined" else "left out (the journal says why)"
                    self.hidden[column] = Hidden(warning.rule, why, warning.rule == "integrity")
        if layout.data.id and not contract.scope.use_id:
            self.hidden |= dict.fromkeys(
                sorted({*layout.with_copies([layout.data.id]), *layout.named(layout.data.id)}),
                Hidden("scope.use_id", "the id"),
            )
        for name in contract.scope.forbidden_columns:
            self.hidden |= dict.fromkeys(sorted(layout.with_copies(layout.named(name))), Hidden(FORBIDDEN, "forbidden"))
        data = layout.data
        for name, column in data.embedded.items():
            source = self.hidden.get(column)
            self.hidden |= {name: source} if source and source.rule != "scope.use_id" else {}
        # A path often holds the name of the class.
        self.hidden |= {data.column_of(spec): Hidden("integrity", "a path") for spec in data.images.values()}
        self.hidden |= {name: Hidden("integrity", role) for name, role in data.unseen.items()}
        mirrored = (name for name in layout.types.get(HISTORY, ()) if name in self.hidden and name not in data.targets)
        self.hidden |= {qualified(HISTORY, name): self.hidden[name] for name in mirrored}

    def trusts(self, column: str) -> bool:
        return integrity.is_trusted(column, self._contract.integrity)

    def tables(self) -> dict[str, dict[str, Kind]]:
        """Each table as feature code sees it."""
        return {
            table: {
                name: self._layout.kind(table, name)
                for name in self._layout.offered(table)
                if qualified(table, name) not in self.hidden
            }
            for table in self._layout.types
        }

    def tables_over(self, parent: Recipe) -> dict[str, dict[str, Kind]]:
        return self.tables() | {FEATURES: {name: feature.kind for name, feature in parent.row_features().items()}}

    def raw_inputs(self) -> tuple[str, ...]:
        keys = self._layout.keys(BASE)
        return tuple(name for name, kind in self.tables()[BASE].items() if name not in keys and kind != "tensor")

    def suspects_in(self, recipe: Recipe) -> list[str]:
        used = {source for sources in recipe.sources().values() for source in sources}
        return [name for name in dict.fromkeys(self.suspects) if name in used]

    def kinds_in(self, recipe: Recipe) -> dict[str, Kind]:
        computed = recipe.computed()
        return {n: self._kinds[n] for n in recipe.columns} | {n: computed[n][1].kind for n in recipe.features}

    def permitted(self, recipe: Recipe) -> Recipe:
        """The recipe without what is now hidden, and with the contract's directions."""
        members = len(recipe.members)
        recipe = recipe.withholding({name: self._kinds[name] for name in self.hidden if name in self._kinds})
        ordered = tuple(name for name, kind in self.kinds_in(recipe).items() if kind != "text")
        monotone = recipe.monotone | scope.directions(self._contract.scope, ordered)
        recipe, allowed = recipe.model_copy(update={"monotone": monotone}), self._contract.scope
        if recipe.members:
            able = [m for m in recipe.members if scope.allows(m.model.family, allowed, bool(monotone))]
            able = able[: self._contract.simplicity.max_models if "ensemble" in allowed.actions else 1]
            # A stack's weights mean nothing once a member has gone, so what is left of it is a blend.
            whole = len(able) == members
            recipe = recipe if whole else recipe.model_copy(update={"intercept": ()}).with_members(able)
        is_able = scope.allows(recipe.model.family, allowed, bool(monotone)) and (
            recipe.inputs or not recipe.model.python
        )
        return recipe if is_able else recipe.with_model(self.first_model(bool(monotone)))

    @property
    def has_directions(self) -> bool:
        return bool(self._contract.scope.monotone)

    def first_model(self, directed: bool) -> Model:
        """The baseline's family, which also takes the place of a model that the contract no longer allows."""
        allowed = self._contract.scope.models
        family = (usable_families(allowed, directed) or usable_families(allowed, False))[0]
        return Model(family=family, params=FAMILIES[family].defaults(self._rows))


def check_names(dataset: Dataset, contract: Contract) -> None:
    """A misspelt name in `scope` would protect nothing, silently."""
    layout, kinds = dataset.layout, dataset.layout.kinds()
    for position, name in enumerate(contract.scope.forbidden_columns):
        if (
            not any(refers_to(name, table, column) for table, header in dataset.headers.items() for column in header)
            and name not in layout.data.media
        ):
            message = f'no table has a column "{name}" to forbid. {suggestion(name, kinds)}'
            raise ContractError(("scope", "forbidden_columns", position), message)
    audit = contract.audit
    for key, name in [*(("segments", name) for name in audit.segments), ("incumbent", audit.incumbent or "")]:
        if name and not (found := match_column(name, layout.types[BASE])):
            raise ContractError(
                ("audit", key), f'the rows have no column "{name}". {suggestion(name, layout.types[BASE])}'
            )
        if name and key == "incumbent" and kinds[str(found)] not in ("integer", "number"):
            raise ContractError(("audit", key), f'"{name}" does not hold numbers, so it is no score.')
    if not usable_families(contract.scope.models, bool(contract.scope.monotone)):
        missing = next(name for name in contract.scope.models if not is_installed(name))
        raise ContractError(("scope", "models"), FAMILIES[missing].how_to_install)
    if contract.scope.monotone and dataset.target.task == "multiclass":
        raise ContractError(("scope", "monotone"), "a direction has no meaning with more than two classes. Remove it.")
    for name in scope.directions(contract.scope, tuple(layout.types[BASE])):
        if kinds[name] == "text":
            raise ContractError(("scope", "monotone", name), f'"{name}" is text, which has no direction. Remove it.')
