"""All the workers of one run: processes here, or a Dask cluster in their place."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from runner.contract.schema import Contract
from runner.workers.limits import Limits
from runner.workers.messages import Message
from runner.workers.pool import Pool
from runner.workers.sandbox.host import Sandbox

if TYPE_CHECKING:
    from runner.workers.cluster import Cluster

# The modules whose functions the workers run. They lie above this package, and only a worker process imports them.
MODEL_TASKS = "runner.models.tasks"
SQL_TASKS = "runner.features.confined"


class RunWorkers:
    """The three kinds of worker that a run uses, kept apart so that no process that runs SQL has held a label.

    `models` fits models and `sql` runs queries. Both start warming up here at once, and move to the contract's cluster,
    if it names one, when `follow` is called. `sandbox` runs an agent's Python. It always stays on this machine, and
    starts when Python is first run.
    """

    def __init__(self, contract: Contract, protected: list[Path], size: int) -> None:
        """Start `size` workers of each kind. `protected` are the paths that the sandbox must be unable to read."""
        self.cluster: Cluster | None = None
        self.models = _LocalOrClusterPool(self, MODEL_TASKS, size)
        self.sql = _LocalOrClusterPool(self, SQL_TASKS, size)
        self.sandbox = Sandbox(protected, contract, size)

    def follow(self, contract: Contract) -> None:
        """Take on a contract's cluster and number of workers. Nothing changes if that cluster cannot be reached."""
        self._connect(contract.resources.cluster)
        self.sandbox.contract = contract
        self._resize(contract.resources.workers)

    def close(self) -> None:
        """Kill the workers on this machine, and leave the cluster."""
        self._resize(0)
        self._connect(None)

    def _connect(self, address: str | None) -> None:
        """Move to the cluster at an address, or to none. The old one is left only once the new one has answered."""
        old_cluster = self.cluster
        old_address = old_cluster.address if old_cluster else None
        if address == old_address:
            return
        if address:
            from runner.workers import cluster  # Dask is an extra.

            self.cluster = cluster.Cluster(address)
        else:
            self.cluster = None
        if old_cluster:
            old_cluster.close()

    def _resize(self, size: int) -> None:
        self.sandbox.resize(size)
        local_size = 0 if self.cluster else size
        self.models.local.resize(local_size)
        self.sql.local.resize(local_size)


class _LocalOrClusterPool:
    """Runs one module's tasks on the run's cluster while it has one, and otherwise in processes here."""

    def __init__(self, workers: RunWorkers, module: str, size: int) -> None:
        self._workers = workers
        self._module = module
        self.local = Pool.of(module, size)

    @property
    def size(self) -> int:
        """How many tasks can run at once."""
        if cluster := self._workers.cluster:
            return cluster.size
        return self.local.size

    def run(self, tasks: Iterable[Message], limits: Limits) -> list[Message]:
        """Return a reply for each task, in the order of the tasks."""
        if cluster := self._workers.cluster:
            return cluster.run(self._module, tasks, limits)
        return self.local.run(tasks, limits)
