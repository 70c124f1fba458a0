"""The contract's `data` section: the files, their roles, and when each row became known."""

import codecs
import re
import zoneinfo
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import Field, SerializerFunctionWrapHandler, field_serializer, field_validator, model_validator

from runner.contract import units
from runner.contract.documents import fault_at
from runner.contract.media import Images, Sentences, Tensor
from runner.contract.sections import Section, Span, Text, Texts
from runner.errors import suggestion

BASE = "base"
FEATURES = "features"
HISTORY = "history"
ROW = "_row"
AGE = "_age_days"

UNIT_DAYS = {
    "seconds": 1 / units.DAY,
    "minutes": 1 / 1440,
    "hours": 1 / 24,
    "days": 1.0,
    "weeks": 7.0,
    "months": units.DAYS_PER_MONTH,
    "years": 365.25,
}


class Spelling(Section):
    """How a file is written. A table that is silent on one of these takes it from `data`."""

    encoding: Text | None = None
    separator: Text | None = None
    decimal: Literal[".", ","] | None = None
    date_format: Text | None = None
    timezone: Text | None = None

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "".encode(name)
            return codecs.lookup(name).name
        except LookupError:
            raise ValueError(f'"{name}" is not an encoding. Common ones are utf-8, cp1252 and utf-16.') from None

    @field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str) -> str:
        separator = "\t" if separator in ("\\t", "tab") else separator
        if len(separator.encode()) != 1 or separator in '"\r\n':
            raise ValueError('a separator is one character, such as ";" or "\\t".')
        return separator

    @field_validator("date_format")
    @classmethod
    def _strftime(cls, pattern: str) -> str:
        if "%" not in pattern:
            raise ValueError('write the format with % codes and in quotes, such as "%d/%m/%Y".')
        return pattern

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        if name not in zoneinfo.available_timezones():
            raise ValueError(f'"{name}" is not a time zone. Write one such as UTC or Europe/Prague.')
        return name


class TableSource(Spelling):
    """What the rows to predict and the related tables have in common."""

    where: Text | None = None
    columns: Texts | None = None
    missing_values: dict[str, Texts] = Field(default_factory=dict)
    time: Text | None = None


class RelatedTable(TableSource):
    path: Text
    key: Annotated[Texts, Field(min_length=1)]
    parent: Text | None = None
    parent_key: Texts | None = None
    offset: Text | None = None
    unit: Literal["seconds", "minutes", "hours", "days", "weeks", "months", "years"] = "days"
    timeless: bool = False
    lag: Span | None = None
    inclusive: bool = False
    max_age: Span | None = None
    known_at: dict[str, Text] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        stated = [key for key in ("time", "offset", "timeless") if getattr(self, key)]
        if len(stated) > 1:
            raise fault_at(stated[1], message=f"a table states both `{stated[0]}` and `{stated[1]}`. Keep one.")
        if self.parent_key is not None and len(self.parent_key) != len(self.key):
            raise fault_at("parent_key", message="`parent_key` and `key` must name the same number of columns.")
        if self.unit != "days" and not self.offset:
            raise fault_at("unit", message="`unit` applies to `offset`, and this table has none. Remove it.")
        if not self.is_events:
            for key in ("max_age", *(() if self.known_at else ("lag", "inclusive"))):
                if getattr(self, key):
                    raise fault_at(key, message=f"`{key}` needs a `time` or an `offset` to count from. Add one.")
        return self

    @property
    def is_events(self) -> bool:
        return bool(self.time or self.offset)

    @property
    def linked_by(self) -> tuple[str, ...]:
        """The parent's columns that match `key`."""
        return self.parent_key or self.key


class History(Section):
    key: Texts = ()
    """With none, all the rows are one series."""
    max_age: Span | None = None


class Data(TableSource):
    dir: Text = "."
    source: Text | None = None
    train: Text
    test: Text | None = None
    sample_submission: Text | None = None
    description: Text | None = None
    id: Text | None = None
    target: Text | tuple[Text, ...]
    positive: Text | None = None
    unlabelled: Literal["refuse", "drop"] = "refuse"
    as_of: date | None = None
    group: Text | None = None
    cohort: Text | None = None
    scheduled: Texts = ()
    weight: Text | None = None
    fold: Text | None = None
    history: History | None = None
    tables: dict[str, RelatedTable] = Field(default_factory=dict)
    """With `history` among them, if it is asked for."""
    tensors: dict[str, Tensor] = Field(default_factory=dict)
    images: dict[str, Images] = Field(default_factory=dict)
    sentences: dict[str, Sentences] = Field(default_factory=dict)

    @field_validator("target", mode="before")
    @classmethod
    def _distinct_targets(cls, target: Any) -> Any:
        names = target if isinstance(target, list | tuple) else [target]
        if not names or any(isinstance(name, list | dict | None) for name in names):
            raise ValueError("name a column, or a list of columns.")
        if len({str(name).lower() for name in names}) < len(names):
            raise ValueError("a column is listed twice. Keep one.")
        return names if len(names) > 1 else names[0]

    @field_validator("tables")
    @classmethod
    def _plain_names(cls, tables: dict[str, RelatedTable]) -> dict[str, RelatedTable]:
        for name in tables:
            if not re.fullmatch(r"[^\W\d]\w*", name) or name.lower() in (BASE, FEATURES, HISTORY):
                message = f'"{name}" cannot name a table. Use letters, digits and _, and not base, features or history.'
                raise fault_at(name, message=message)
        return tables

    @field_serializer("tables", mode="wrap")
    def _as_written(self, tables: dict[str, RelatedTable], serialise: SerializerFunctionWrapHandler) -> Any:
        return serialise({name: table for name, table in tables.items() if name != HISTORY})

    @field_validator("as_of", mode="before")
    @classmethod
    def _iso_date(cls, value: Any) -> date:
        try:
            return date.fromisoformat(str(value))
        except ValueError:
            raise ValueError(f'"{value}" is not a date in the form 2026-06-30. Write it so.') from None

    @field_validator("source")
    @classmethod
    def _known_source(cls, source: str) -> str:
        option = r"(rows|seed|columns|months)=\d{1,9}"
        if not re.fullmatch(rf"example:loan-book(\?{option}(&{option})*)?|kaggle:\w[\w-]*", source):
            examples = "kaggle:titanic, example:loan-book or example:loan-book?rows=5000&seed=1"
            raise ValueError(f'"{source}" is not known. Write one such as {examples}.')
        return source

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        for key in ("as_of", "scheduled", "history"):
            if getattr(self, key) and not self.time:
                raise fault_at(key, message=f"`{key}` needs `data.time`, the column of decision times. Add it.")
        if self.source and self.dir == ".":
            raise fault_at("source", message="`source` fills `dir`, which is not set. Add `dir: ../data/loan-book`.")
        if self.history:
            own = {key: getattr(self, key) for key in ("time", "where", "columns")} | dict(self.history)
            self.tables.setdefault(HISTORY, RelatedTable.model_construct(path=self.train, **own))
        for kind in ("tensors", "images", "sentences"):
            for name, spec in getattr(self, kind).items():
                if not re.fullmatch(r"[^\W\d_]\w*", name) or self.media[name] is not spec:
                    raise fault_at(kind, name, message=f'"{name}" names a column: use letters, digits and _, once.')
        for name in self.tables:
            self._check_table(name)
        return self

    def _check_table(self, name: str) -> None:
        table, taken = self.tables[name], [other.lower() for other in self.tables]
        if taken.count(name.lower()) > 1:
            raise fault_at("tables", name, message=f'two tables are named "{name}" but for case. Rename one.')
        if table.time and not self.time:
            message = f'table "{name}" has times, but there is no decision time to cut them at. Add `data.time`.'
            raise fault_at("tables", name, "time", message=message)
        chain = [name]
        while (parent := self.tables[chain[-1]].parent) not in (None, BASE):
            if parent not in self.tables:
                message = f'the parent "{parent}" is not a table. {suggestion(str(parent), self.tables)}'
                raise fault_at("tables", chain[-1], "parent", message=message)
            if parent in chain:
                message = f"the tables {' → '.join([*chain, parent])} are their own ancestors. Remove one `parent`."
                raise fault_at("tables", name, "parent", message=message)
            chain.append(parent)

    @property
    def targets(self) -> tuple[str, ...]:
        return (self.target,) if isinstance(self.target, str) else self.target

    @property
    def files(self) -> list[str]:
        """The paths and patterns that are read from `dir`, but for images."""
        tensors = (path for tensor in self.tensors.values() for path in (tensor.train, tensor.test))
        own = self.train, self.test, self.sample_submission, self.description
        return [path for path in (*own, *(table.path for table in self.tables.values()), *tensors) if path]

    @property
    def unseen(self) -> dict[str, str]:
        """The columns that only the supervisor reads, and what each is."""
        roles = {self.weight: "the weight", self.fold: "the fold column"} | dict.fromkeys(self.targets, "the target")
        return {name: role for name, role in roles.items() if name}

    @property
    def media(self) -> dict[str, Tensor | Images | Sentences]:
        return {**self.tensors, **self.images, **self.sentences}

    @property
    def embedded(self) -> dict[str, str]:
        """The column from which each embedding is made."""
        return {name: self.column_of(spec) for name, spec in self.media.items() if not isinstance(spec, Tensor)}

    def column_of(self, spec: Images | Sentences) -> str:
        """For images it defaults to the id, which a folder of them is given where the contract names none."""
        return spec.column or self.id or "file"

    def parent_of(self, name: str) -> str:
        return self.tables[name].parent or BASE

    def lineage(self, name: str) -> list[str]:
        """The tables from the one linked to `base` down to this one."""
        return [] if name == BASE else [*self.lineage(self.parent_of(name)), name]

    def children_of(self, name: str) -> list[str]:
        return [child for child in self.tables if self.parent_of(child) == name]

    def lag_of(self, name: str) -> units.Span:
        """A table's own lag, or else that of its nearest ancestor with one."""
        lags = [self.tables[table].lag for table in reversed(self.lineage(name))]
        return next((lag for lag in lags if lag is not None), units.Span())

    def spelling_of(self, name: str) -> Spelling:
        own: Spelling = self if name == BASE else self.tables[name]
        return Spelling(**{key: getattr(own, key) or getattr(self, key) for key in Spelling.model_fields})
