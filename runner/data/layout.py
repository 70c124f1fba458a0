"""The data section with names as the files spell them, and each column's type. A model stores one."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from runner.contract.data_section import BASE, HISTORY, Data, RelatedTable
from runner.contract.sections import Span
from runner.data.columns import ColumnType
from runner.errors import ContractError, suggestion
from runner.records.recipe import Kind, Value, qualified


class Layout(Value):
    data: Data
    types: dict[str, dict[str, ColumnType]]
    is_binary: bool = False
    label_delay: Span | None = None
    horizon: Span | None = None
    last_label: datetime | None = None
    """Under a horizon, forecast origins are counted back from this time."""

    def kinds(self) -> dict[str, Kind]:
        """Every column, under the name the contract would use."""
        return {qualified(t, name): self.kind(t, name) for t, types in self.types.items() for name in types}

    def kind(self, table: str, name: str) -> Kind:
        """As feature code sees it."""
        is_flag = table == HISTORY and name in self.data.targets and self.is_binary
        return "integer" if is_flag else self.types[table][name].kind

    def links(self, table: str) -> set[str]:
        """The columns that join a table to its parent and to its children."""
        own = () if table == BASE else self.data.tables[table].key
        return {*own, *(name for child in self.data.children_of(table) for name in self.data.tables[child].linked_by)}

    def keys(self, table: str) -> set[str]:
        """The columns that name, link or date rows. Feature code sees them, but they are no inputs by themselves."""
        data = self.data
        roles = (data.id, data.group, data.cohort, data.time) if table == BASE else _clocks(data.tables[table])
        files = [spec.column for spec in data.images.values() if table == BASE]
        return self.links(table) | {name for name in (*roles, *files) if name}

    def offered(self, table: str) -> list[str]:
        """The columns that the `columns` allow-list admits. Keys need no listing."""
        allowed = (self.data if table == BASE else self.data.tables[table]).columns
        texts = [spec.column for spec in self.data.sentences.values()]
        free = {*self.keys(table), *{BASE: [*self.data.media, *texts], HISTORY: self.data.targets}.get(table, ())}
        return [name for name in self.types[table] if allowed is None or name in allowed or name in free]

    def with_copies(self, columns: Iterable[str]) -> set[str]:
        """These columns, and every key that a join matches with one of them and so shows the same values."""
        data, found = self.data, set(columns)
        joins = [
            {qualified(name, own), qualified(data.parent_of(name), parents)}
            for name, table in data.tables.items()
            for own, parents in zip(table.key, table.linked_by, strict=True)
        ]
        while more := {column for join in joins if join & found for column in join} - found:
            found |= more
        return found

    def named(self, name: str) -> list[str]:
        """What `table.column` names; for a bare name, that column in every table that has it."""
        return [qualified(t, c) for t, types in self.types.items() for c in types if refers_to(name, t, c)]


def refers_to(name: str, table: str, column: str) -> bool:
    return name.strip().lower() in (column.lower(), f"{table}.{column}".lower())


def _clocks(table: RelatedTable) -> tuple[str | None, ...]:
    return table.time, table.offset


def match_column(name: str, columns: Iterable[str]) -> str | None:
    return next((column for column in columns if column.lower() == name.strip().lower()), None)


def fixed_date(when: str) -> datetime | None:
    try:
        return datetime.fromisoformat(when).replace(tzinfo=None)
    except ValueError:
        return None


def resolve_names(data: Data, headers: Mapping[str, Sequence[str]], labels: Mapping[str, str]) -> Data:
    """Respells each column that the contract names as its file does, and refuses those that are not there."""

    def find(name: str, table: str, *key: str) -> str:
        if found := match_column(name, headers[table]):
            return found
        message = f'{labels[table]} has no column "{name}". {suggestion(name, headers[table])}'
        raise ContractError(("data", *key), message)

    def find_all(names: Sequence[str] | None, table: str, *key: str) -> tuple[str, ...] | None:
        return None if names is None else tuple(find(name, table, *key) for name in names)

    def missing_values(table: str, own: Mapping[str, tuple[str, ...]], *key: str) -> dict[str, tuple[str, ...]]:
        dotted = {c: v for n, v in data.missing_values.items() for c in headers[table] if n == f"{table}.{c}"}
        return dotted | {find(name, table, *key, "missing_values", name): codes for name, codes in own.items()}

    tables = {}
    for name, table in data.tables.items():
        here = ("tables", name)
        known_at = {
            find(column, name, *here, "known_at"): when
            if fixed_date(when) and not match_column(when, headers[name])
            else find(when, name, *here, "known_at")
            for column, when in table.known_at.items()
        }
        clocks = {key: find(c, name, *here, key) for key in ("time", "offset") if (c := getattr(table, key))}
        link = "parent_key" if table.parent_key else "key"
        tables[name] = table.model_copy(
            update={
                **clocks,
                "key": find_all(table.key, name, *here, "key"),
                "parent_key": find_all(table.linked_by, data.parent_of(name), *here, link),
                "columns": find_all(table.columns, name, *here, "columns"),
                "known_at": known_at,
                "missing_values": missing_values(name, table.missing_values, *here),
            }
        )
    related = {f"{table}.{column}" for table in data.tables for column in headers[table]}
    own_codes = {name: codes for name, codes in data.missing_values.items() if name not in related}
    every = [f"{table}.{column}" for table in headers for column in headers[table]]
    for name in data.scheduled:
        if not any(refers_to(name, table, column) for table in headers for column in headers[table]):
            raise ContractError(("data", "scheduled"), f'no table has a column "{name}". {suggestion(name, every)}')
    roles = {
        key: find(column, BASE, key)
        for key in ("id", "time", "group", "cohort", "weight", "fold")
        if (column := getattr(data, key))
    }
    targets = [find(name, BASE, "target") for name in data.targets]
    for key, column in roles.items():
        if column in targets:
            raise ContractError(("data", key), f'"{column}" is the target, so it cannot also be `{key}`.')
    columns, codes = find_all(data.columns, BASE, "columns"), missing_values(BASE, own_codes)
    respelled: dict[str, object] = {"target": tuple(targets) if len(targets) > 1 else targets[0], **roles}
    for kind, specs in (("images", data.images), ("sentences", data.sentences)):
        respelled[kind] = {
            name: spec.model_copy(update={"column": find(data.column_of(spec), BASE, kind, name, "column")})
            for name, spec in specs.items()
        }
    if data.history:
        respelled["history"] = data.history.model_copy(update={"key": tables[HISTORY].key})
    return data.model_copy(update={**respelled, "tables": tables, "columns": columns, "missing_values": codes})
