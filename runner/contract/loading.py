"""Makes a contract from a file and the command line's flags, with errors that name the line."""

import copy
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from runner.contract import editions
from runner.contract.addresses import FRAME_PREFIX, Snapshot
from runner.contract.data_section import MAIN_TABLES
from runner.contract.documents import Document, parse_document, read_text
from runner.contract.faults import explain
from runner.contract.schema import Contract
from runner.contract.units import GIGABYTE
from runner.errors import ContractError, Key, RunnerError, suggestion

_KEY_OF_FLAG = {
    "agent": ("agent", "kind"),
    "max_rounds": ("stopping", "max_rounds"),
    "max_time": ("stopping", "max_time"),
    # These are no flags, but are held the same way: what was found out about a metric of the user's own.
    "better": ("evaluation", "better"),
    "task": ("evaluation", "task"),
    "predictions": ("evaluation", "predictions"),
    # So are the lists that a resumed run keeps from the release that started it.
    "actions": ("scope", "actions"),
    "models": ("scope", "models"),
}
_FIRST_DEFAULTS = {
    "actions": {"add_features", "drop_features", "clean", "set_model", "tune", "ensemble"},
    "models": {"lightgbm", "linear", "scorecard", "forest", "neural", "kernel", "xgboost", "catboost", "python"},
}
"""What `scope` allowed by default in the first release. Every later default holds these, so this never changes."""
_FIRST_RESOURCES = {"workers": 2, "memory": 8 * GIGABYTE}
_FIRST_LIMITS = {"max_rounds": 500, "patience": 40}


@dataclass(frozen=True)
class ContractFile:
    """A contract, with the file and the flags that it was made from."""

    path: Path
    flags: Mapping[str, Any]
    """The values that stand in for keys of the file, by the flag's name."""
    document: Document
    """The file as it is written, without the flags."""
    contract: Contract

    @property
    def data_dir(self) -> Path:
        """The absolute path of `data.dir`, which the contract gives relative to its own file."""
        return (self.path.parent / Path(self.contract.data.dir).expanduser()).resolve()

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Add the file and the line to faults of the contract that only show once the data is read."""
        try:
            yield
        except ContractError as error:
            raise RunnerError(f"{self.document.place(error.key)}: {error}") from None

    def reread(self) -> "ContractFile":
        """Load the file again. A flag stays in force until its key is edited, since the edit is the later word."""
        edited = self.with_flags(self.flags)
        flags_in_force = {}
        for flag, value in self.flags.items():
            if edited._written_for(flag) == self._written_for(flag):
                flags_in_force[flag] = value
        if flags_in_force == self.flags:
            return edited
        return self.with_flags(flags_in_force)

    def with_flags(self, flags: Mapping[str, Any]) -> "ContractFile":
        """Load the file again with other flags, the same frames and snapshots, and its edition unless it states one."""
        data = self.contract.data
        document = read_document(self.path, self.document.label)
        file = contract_of(document, self.path, flags, data.frames, self.contract.edition)
        return file.with_snapshots(data.snapshots)

    def with_snapshots(self, snapshots: Mapping[str, Snapshot]) -> "ContractFile":
        """Return the file with these snapshots standing in for the databases and frames at their addresses."""
        data = self.contract.data.with_snapshots(snapshots)
        return replace(self, contract=self.contract.model_copy(update={"data": data}))

    def keeping_defaults_of(self, recorded: Contract) -> "ContractFile":
        """Return the file with a stored run's own edition, actions and models, where it leaves them to the default.

        A release that adds a rule, an action or a family would otherwise amend every stored run that it resumes.
        """
        kept = {}
        for key, first_default in _FIRST_DEFAULTS.items():
            allowed = getattr(recorded.scope, key)
            was_a_default = first_default.issubset(allowed)
            if (
                was_a_default
                and self._written_for(key) is None
                and set(allowed) != set(getattr(self.contract.scope, key))
            ):
                kept[key] = allowed
        edition = self.document.values.get("edition") or recorded.edition
        scope = self.contract.scope.model_copy(update=kept)
        contract = self.contract.model_copy(update={"edition": int(edition), "scope": scope})
        return replace(self, flags={**self.flags, **kept}, contract=_with_limits_of_its_edition(contract))

    def _written_for(self, flag: str) -> Any:
        """Return what the file itself says for the key that a flag stands in for."""
        section, key = _KEY_OF_FLAG[flag]
        return (self.document.values.get(section) or {}).get(key)


def load_contract(
    path: Path, flags: Mapping[str, Any] | None = None, label: str | None = None, edition: int = editions.LATEST
) -> ContractFile:
    """Read and validate a contract, which is of this edition unless it states one.

    Flags that are not None stand in for its keys, and errors call the file `label`.
    """
    return contract_of(read_document(path, label or str(path)), path, flags or {}, edition=edition)


def read_document(path: Path, label: str) -> Document:
    """Read and parse a contract's file, and validate nothing yet. Errors call the file `label`."""
    return parse_document(read_text(path, label), label)


def contract_of(
    document: Document,
    path: Path,
    flags: Mapping[str, Any],
    frames: Collection[str] = (),
    edition: int = editions.LATEST,
) -> ContractFile:
    """Validate the document of the file at `path`. The tables named in `frames` are frames, whatever it says."""
    flags = {flag: value for flag, value in flags.items() if value is not None}
    values = _values_with_flags(document, flags)
    for name in frames:
        _give_address_of_frame(values, name, document)
    if values.get("edition") is None:
        values["edition"] = edition
    try:
        contract = _with_limits_of_its_edition(Contract.model_validate(values))
    except ValidationError as error:
        fault = explain(error, Contract)
        raise RunnerError(f"{_place_of(fault.key, document, flags)}: {fault}") from None
    return ContractFile(path.absolute(), flags, document, contract)


def _with_limits_of_its_edition(contract: Contract) -> Contract:
    """Return the contract with the limits that its edition sets where neither a key nor a flag does."""
    if contract.edition < editions.RESOURCES_OF_THE_MACHINE:
        resources = contract.resources
        unset = {key: limit for key, limit in _FIRST_RESOURCES.items() if getattr(resources, key) is None}
        contract = contract.model_copy(update={"resources": resources.model_copy(update=unset)})
    if contract.edition >= editions.RUNS_LAST_THE_NIGHT:
        return contract
    stopping = contract.stopping
    unset = {key: limit for key, limit in _FIRST_LIMITS.items() if key not in stopping.model_fields_set}
    return contract.model_copy(update={"stopping": stopping.model_copy(update=unset)})


def _values_with_flags(document: Document, flags: Mapping[str, Any]) -> dict[str, Any]:
    values = copy.deepcopy(document.values)
    for flag, value in flags.items():
        section, key = _KEY_OF_FLAG[flag]
        written = values.get(section) or {}
        # A section of any other shape is left for validation to refuse.
        if isinstance(written, dict):
            values[section] = {**written, key: value}
    return values


def _give_address_of_frame(values: dict[str, Any], name: str, document: Document) -> None:
    """Write a frame's address into a contract's values. A section of another shape is left for validation to refuse."""
    data = values.get("data")
    if not isinstance(data, dict):
        return
    tables = data.get("tables") or {}
    if name in MAIN_TABLES:
        data[name] = FRAME_PREFIX + name
    elif isinstance(tables, dict) and name not in tables:
        raise RunnerError(
            f'{document.place(("data", "tables"))}: there is a frame "{name}", and no such table. Give its `key` under '
            f"`data.tables.{name}`, or rename it. {suggestion(name, [*MAIN_TABLES, *tables])}"
        )
    elif isinstance(tables, dict) and isinstance(tables[name], dict | None):
        tables[name] = {**(tables[name] or {}), "path": FRAME_PREFIX + name}


def _place_of(key: Key, document: Document, flags: Mapping[str, Any]) -> str:
    """Return where a key's value came from: a flag, or else a line of the file."""
    for flag in flags:
        if _KEY_OF_FLAG[flag] == key:
            return f"--{flag.replace('_', '-')}"
    return document.place(key)
