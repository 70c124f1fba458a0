"""A run's workers: processes here, or a Dask cluster in their place. An agent's Python always stays here."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from runner.contract.schema import Contract
from runner.workers.messages import Message
from runner.workers.pool import Limits, Pool
from runner.workers.sandbox.host import Sandbox

if TYPE_CHECKING:
    from runner.workers.cluster import Cluster

MODEL_TASKS, SQL_TASKS = "runner.models.tasks", "runner.features.confined"


class Workers:
    """They start warming up at once, but for the sandbox's, which start when Python is first run."""

    def __init__(self, contract: Contract, protected: list[Path], size: int) -> None:
        self.cluster: Cluster | None = None
        self.models, self.sql = _Team(self, MODEL_TASKS, size), _Team(self, SQL_TASKS, size)
        self.sandbox = Sandbox(protected, contract, size)

    def follow(self, contract: Contract) -> None:
        """Changes nothing if the contract's cluster cannot be reached."""
        self._connect(contract.resources.cluster)
        self.sandbox.contract = contract
        self._resize(contract.resources.workers)

    def close(self) -> None:
        self._resize(0)
        self._connect(None)

    def _connect(self, address: str | None) -> None:
        if address == (self.cluster.address if self.cluster else None):
            return
        old = self.cluster
        if address:
            from runner.workers import cluster  # Dask is an extra.

            self.cluster = cluster.Cluster(address)
        else:
            self.cluster = None
        if old:
            old.close()

    def _resize(self, size: int) -> None:
        self.sandbox.resize(size)
        for team in (self.models, self.sql):
            team.here.resize(0 if self.cluster else size)


class _Team:
    def __init__(self, workers: Workers, module: str, size: int) -> None:
        self._workers, self._module, self.here = workers, module, Pool.of(module, size)

    @property
    def size(self) -> int:
        return max(self._workers.cluster.threads(), 1) if self._workers.cluster else self.here.size

    def run(self, tasks: Iterable[Message], limits: Limits) -> list[Message]:
        cluster = self._workers.cluster
        return cluster.run(self._module, tasks, limits) if cluster else self.here.run(tasks, limits)
