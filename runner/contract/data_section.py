"""The contract's `data` section: the files, their roles, and when each row became known.

docs/contract.md describes every key.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    PrivateAttr,
    SerializerFunctionWrapHandler,
    field_serializer,
    field_validator,
    model_validator,
)

from runner.contract import units
from runner.contract.addresses import FRAME_PREFIX, Address, Snapshot, files_at, is_frame, needs_snapshot
from runner.contract.codes import SpecialCodes
from runner.contract.faults import fault_at
from runner.contract.media import Images, Sentences, Tensor
from runner.contract.sections import Section, Span, Text, Texts
from runner.contract.spelling import Spelling
from runner.errors import suggestion

BASE = "base"
"""The table of the rows to predict, one for each decision."""
FEATURES = "features"
"""The table of the features that a recipe already has, on which new ones may build."""
HISTORY = "history"
"""The table of earlier rows of `base` and their known outcomes."""
ROW = "_row"
"""The column that says which decision a row belongs to."""
AGE = "_age_days"
"""The column that says how many days before its decision an event happened."""

MAIN_TABLES = ("train", "test", "sample_submission")
"""The keys of `data` that each give the address of a table."""

UNIT_DAYS = {
    "seconds": 1 / units.DAY,
    "minutes": 1 / (24 * 60),
    "hours": 1 / 24,
    "days": 1.0,
    "weeks": 7.0,
    "months": units.DAYS_PER_MONTH,
    "years": units.DAYS_PER_YEAR,
}
"""The length in days of each unit that an `offset` may have."""

TimeUnit = Literal["year", "half", "quarter", "month", "week", "day", "hour", "minute", "exact"]
"""The lengths of time to which a time may be known, from the coarsest to the finest."""

_TABLE_NAME = r"[^\W\d]\w*"
_MEDIA_NAME = r"[^\W\d_]\w*"
_EXAMPLE_OPTION = r"(rows|seed|columns|months)=\d{1,9}"
_SOURCE = rf"example:loan-book(\?{_EXAMPLE_OPTION}(&{_EXAMPLE_OPTION})*)?|kaggle:\w[\w-]*"


class TableSource(Spelling):
    """The keys that the rows to predict and the related tables have in common."""

    where: Text | None = None
    columns: Texts | None = None
    missing_values: dict[str, Texts] = Field(default_factory=dict)
    special_values: dict[str, SpecialCodes] = Field(default_factory=dict)
    """The codes that each mean something of their own, by column."""
    time: Text | None = None
    precision: TimeUnit | None = None
    """How exactly the table's times are known, where their spelling or their values would mislead."""


class RelatedTable(TableSource):
    """A table that joins to `base` or to another table, and the rules for when a decision may see its rows."""

    path: Address
    key: Annotated[Texts, Field(min_length=1)]
    parent: Text | None = None
    parent_key: Texts | None = None
    offset: Text | None = None
    """A column of times relative to the decision, in `unit`."""
    unit: Literal["seconds", "minutes", "hours", "days", "weeks", "months", "years"] = "days"
    timeless: bool = False
    lag: Span | None = None
    """How long after its time a row becomes known."""
    inclusive: bool = False
    """Whether events at the decision time itself are visible."""
    max_age: Span | None = None
    known_at: dict[str, Text] = Field(default_factory=dict)
    """For each column that is filled in later, the column or the fixed date that says when."""

    @model_validator(mode="after")
    def _check_keys_fit_together(self) -> Self:
        timings = [key for key in ("time", "offset", "timeless") if getattr(self, key)]
        if len(timings) > 1:
            raise fault_at(timings[1], message=f"a table states both `{timings[0]}` and `{timings[1]}`. Keep one.")
        if self.parent_key is not None and len(self.parent_key) != len(self.key):
            raise fault_at("parent_key", message="`parent_key` and `key` must name the same number of columns.")
        if self.unit != "days" and not self.offset:
            raise fault_at("unit", message="`unit` applies to `offset`, and this table has none. Remove it.")
        if not self.is_events:
            # `lag` and `inclusive` also apply to the moments in `known_at`.
            keys_for_events = ["max_age"] if self.known_at else ["max_age", "lag", "inclusive"]
            for key in keys_for_events:
                if getattr(self, key):
                    raise fault_at(key, message=f"`{key}` needs a `time` or an `offset` to count from. Add one.")
        return self

    @property
    def is_events(self) -> bool:
        """Whether each row happened at some time, which decides who may see it."""
        return bool(self.time or self.offset)

    @property
    def linked_by(self) -> tuple[str, ...]:
        """The parent's columns that match `key`."""
        return self.parent_key or self.key


class History(Section):
    """Asks for earlier rows of `base`, with any outcomes that are known, as the related table `history`."""

    key: Texts = ()
    """The columns that tell one series from another. With none, all the rows are one series."""
    keys: tuple[Annotated[Texts, Field(min_length=1, max_length=8)], ...] = ()
    """Further keys, each a column or several, by which the built-in search measures earlier rows."""
    max_age: Span | None = None


class Data(TableSource):
    """The rows to predict, the role of their columns, and the tables and media that go with them."""

    dir: Text = "."
    source: Text | None = None
    train: Address
    test: Address | None = None
    sample_submission: Address | None = None
    description: Text | None = None
    dictionary: Text | None = Field(default=None, exclude_if=lambda path: path is None)
    """A file that says what the columns mean. Unset, it is in no key of a stored cache."""
    id: Text | None = None
    target: Text | tuple[Text, ...]
    positive: Text | None = None
    unlabelled: Literal["refuse", "drop"] = "refuse"
    extremes: Literal["cap", "keep"] = "cap"
    """What becomes of a few labels or weights that dwarf the rest."""
    as_of: date | None = None
    """The date of the extract. A row whose outcome was not yet known by then is left out."""
    group: Text | None = None
    cohort: Text | None = None
    """The column that marks rows which are decided together, so that features may compare them."""
    scheduled: Texts = ()
    """The date columns that lie in the future, but are known in advance."""
    weight: Text | None = None
    fold: Text | None = None
    history: History | None = None
    tables: dict[str, RelatedTable] = Field(default_factory=dict)
    """The related tables by name, with `history` among them if it is asked for."""
    tensors: dict[str, Tensor] = Field(default_factory=dict)
    images: dict[str, Images] = Field(default_factory=dict)
    sentences: dict[str, Sentences] = Field(default_factory=dict)

    # It is no key: neither a contract nor a journal nor a model holds it, so a workspace can be moved.
    _snapshots: dict[str, Snapshot] = PrivateAttr(default_factory=dict)

    @field_validator("target", mode="before")
    @classmethod
    def _check_target(cls, target: Any) -> Any:
        names = target if isinstance(target, list | tuple) else [target]
        if not names or any(isinstance(name, list | dict | None) for name in names):
            raise ValueError("name a column, or a list of columns.")
        if len({str(name).lower() for name in names}) < len(names):
            raise ValueError("a column is listed twice. Keep one.")
        return names if len(names) > 1 else names[0]

    @field_validator("tables")
    @classmethod
    def _check_table_names(cls, tables: dict[str, RelatedTable]) -> dict[str, RelatedTable]:
        for name in tables:
            if not re.fullmatch(_TABLE_NAME, name) or name.lower() in (BASE, FEATURES, HISTORY):
                message = f'"{name}" cannot name a table. Use letters, digits and _, and not base, features or history.'
                raise fault_at(name, message=message)
        return tables

    @field_serializer("tables", mode="wrap")
    def _serialise_tables(self, tables: dict[str, RelatedTable], serialise: SerializerFunctionWrapHandler) -> Any:
        """Serialise the tables as they were written. Validation adds `history` again when they are read back."""
        return serialise({name: table for name, table in tables.items() if name != HISTORY})

    @field_validator("as_of", mode="before")
    @classmethod
    def _parse_as_of(cls, value: Any) -> date:
        try:
            return date.fromisoformat(str(value))
        except ValueError:
            raise ValueError(f'"{value}" is not a date in the form 2026-06-30. Write it so.') from None

    @field_validator("source")
    @classmethod
    def _check_source(cls, source: str) -> str:
        if not re.fullmatch(_SOURCE, source):
            examples = "kaggle:titanic, example:loan-book or example:loan-book?rows=5000&seed=1"
            raise ValueError(f'"{source}" is not known. Write one such as {examples}.')
        return source

    @model_validator(mode="after")
    def _check_keys_and_add_history(self) -> Self:
        for key in ("as_of", "scheduled", "history"):
            if getattr(self, key) and not self.time:
                raise fault_at(key, message=f"`{key}` needs `data.time`, the column of decision times. Add it.")
        if self.source and self.dir == ".":
            raise fault_at("source", message="`source` fills `dir`, which is not set. Add `dir: ../data/loan-book`.")
        if self.history:
            self.tables.setdefault(HISTORY, self._history_table(self.history))
        self._check_media_names()
        for name in self.tables:
            self._check_table(name)
            self._check_ancestors(name)
        return self

    def _history_table(self, history: History) -> RelatedTable:
        """Return the training file as a related table. It skips validation, which would refuse an empty `key`."""
        return RelatedTable.model_construct(
            path=self.train,
            time=self.time,
            precision=self.precision,
            where=self.where,
            columns=self.columns,
            key=history.key or next(iter(history.keys), ()),
            max_age=history.max_age,
        )

    def _check_media_names(self) -> None:
        for kind in ("tensors", "images", "sentences"):
            for name, spec in getattr(self, kind).items():
                is_used_again = self.media[name] is not spec
                if not re.fullmatch(_MEDIA_NAME, name) or is_used_again:
                    raise fault_at(kind, name, message=f'"{name}" names a column: use letters, digits and _, once.')

    def _check_table(self, name: str) -> None:
        if any(other != name and other.lower() == name.lower() for other in self.tables):
            raise fault_at("tables", name, message=f'two tables are named "{name}" but for case. Rename one.')
        if self.tables[name].time and not self.time:
            message = f'table "{name}" has times, but there is no decision time to cut them at. Add `data.time`.'
            raise fault_at("tables", name, "time", message=message)

    def _check_ancestors(self, name: str) -> None:
        """Raise unless following `parent` from this table leads to `base`."""
        chain = [name]
        parent = self.tables[name].parent
        while parent is not None and parent != BASE:
            if parent not in self.tables:
                message = f'the parent "{parent}" is not a table. {suggestion(parent, self.tables)}'
                raise fault_at("tables", chain[-1], "parent", message=message)
            if parent in chain:
                message = f"the tables {' → '.join([*chain, parent])} are their own ancestors. Remove one `parent`."
                raise fault_at("tables", name, "parent", message=message)
            chain.append(parent)
            parent = self.tables[parent].parent

    @property
    def targets(self) -> tuple[str, ...]:
        """The columns to predict, be there one or several."""
        return (self.target,) if isinstance(self.target, str) else self.target

    @property
    def addresses(self) -> dict[tuple[str, ...], str]:
        """The address of each table, by its key under `data`. `history` has none of its own."""
        addresses: dict[tuple[str, ...], str] = {(key,): getattr(self, key) for key in MAIN_TABLES}
        addresses |= {("tables", name, "path"): table.path for name, table in self.tables.items() if name != HISTORY}
        return {key: address for key, address in addresses.items() if address}

    @property
    def snapshot_keys(self) -> dict[str, tuple[str, ...]]:
        """The addresses that are read through a snapshot, each with the first key under `data` that gives it."""
        keys: dict[str, tuple[str, ...]] = {}
        for key, address in self.addresses.items():
            if needs_snapshot(address):
                keys.setdefault(address, key)
        return keys

    @property
    def frames(self) -> list[str]:
        """The names under which tables were given as frames."""
        return [address.removeprefix(FRAME_PREFIX) for address in self.snapshot_keys if is_frame(address)]

    @property
    def snapshots(self) -> Mapping[str, Snapshot]:
        """The snapshots that stand in for databases and frames, by address."""
        return self._snapshots

    def with_snapshots(self, snapshots: Mapping[str, Snapshot]) -> Self:
        """Return the section with these snapshots standing in for their addresses."""
        data = self.model_copy()
        data._snapshots = dict(snapshots)
        return data

    @property
    def files(self) -> list[str]:
        """The paths and patterns that are read from `dir`, but for images."""
        paths = [
            self.description,
            self.dictionary and files_at(self.dictionary),
            *map(files_at, self.addresses.values()),
        ]
        for tensor in self.tensors.values():
            paths += [tensor.train, tensor.test]
        return [path for path in paths if path]

    @property
    def unseen(self) -> dict[str, str]:
        """The columns that only the supervisor reads, each with its role in words."""
        roles = {self.weight: "the weight", self.fold: "the fold column"} | dict.fromkeys(self.targets, "the target")
        return {name: role for name, role in roles.items() if name}

    @property
    def media(self) -> dict[str, Tensor | Images | Sentences]:
        """The tensors, images and sentences, by the name of the column that each becomes."""
        return {**self.tensors, **self.images, **self.sentences}

    @property
    def embedded(self) -> dict[str, str]:
        """The column from which each embedding is made."""
        return {name: self.column_of(spec) for name, spec in self.media.items() if not isinstance(spec, Tensor)}

    def column_of(self, spec: Images | Sentences) -> str:
        """Return the column that holds the sentences, or that names the images.

        For images it defaults to the id. A folder of images is given the id `file` where the contract names none.
        """
        return spec.column or self.id or "file"

    def codes_of(self, name: str) -> dict[str, tuple[str, ...]]:
        """Return the special values of a table, by column. `history` has those of `base`."""
        return self.special_values if name in (BASE, HISTORY) else self.tables[name].special_values

    def codes_among(self, columns: Collection[str]) -> dict[str, tuple[str, ...]]:
        """Return the special values of those of these columns of `base` that have any."""
        return {name: codes for name, codes in self.special_values.items() if name in columns}

    def parent_of(self, name: str) -> str:
        """Return the table that this one joins to, which may be `base`."""
        return self.tables[name].parent or BASE

    def lineage(self, name: str) -> list[str]:
        """Return the tables from the one that is linked to `base` down to this one."""
        if name == BASE:
            return []
        return [*self.lineage(self.parent_of(name)), name]

    def parents_first(self, names: Iterable[str]) -> list[str]:
        """Return the related tables among these names, each after any that it joins to."""
        return sorted(set(names) - {BASE}, key=lambda name: (len(self.lineage(name)), name))

    def children_of(self, name: str) -> list[str]:
        """Return the tables that join directly to this one."""
        return [child for child in self.tables if self.parent_of(child) == name]

    def lag_of(self, name: str) -> units.Span:
        """Return a table's own lag, or else that of its nearest ancestor with one, or else an empty span."""
        for table in reversed(self.lineage(name)):
            lag = self.tables[table].lag
            if lag is not None:
                return lag
        return units.Span()

    def spelling_of(self, name: str) -> Spelling:
        """Return how a table's file is written, taking from `data` whatever the table does not say."""
        table: Spelling = self if name == BASE else self.tables[name]
        return Spelling(**{key: getattr(table, key) or getattr(self, key) for key in Spelling.model_fields})
