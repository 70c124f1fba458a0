"""All the workers of one run: processes here, or a Dask cluster in their place."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from runner.contract.schema import Contract
from runner.workers.cores import Cores
from runner.workers.devices import families_on_the_gpu
from runner.workers.limits import Limits
from runner.workers.messages import Message
from runner.workers.pool import Pool
from runner.workers.process import ProcessWorker
from runner.workers.sandbox.host import Sandbox
from runner.workers.shared_columns import column_file
from runner.workers.spare import SparePool
from runner.workers.worker import Worker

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
        self.cores = Cores(size, contract.resources.memory_bytes)
        self._for_models = (column_file().descriptor,)
        self.models = _LocalOrClusterPool(self, MODEL_TASKS, size, self._for_models)
        self.sql = _LocalOrClusterPool(self, SQL_TASKS, size, ())
        self.sandbox = Sandbox(protected, contract, size, self.cores)
        self.families_on_the_gpu: frozenset[str] = frozenset()
        self.spare = SparePool(self._new_spare_worker, self.cores)
        """Fits models that no verdict waits for yet."""

    def follow(self, contract: Contract) -> None:
        """Take on a contract's cluster and number of workers. Nothing changes if that cluster cannot be reached."""
        self._connect(contract.resources.cluster)
        self.resize(self.sandbox.contract.resources.worker_count)
        self.families_on_the_gpu = families_on_the_gpu(contract, self.models)
        self.sandbox.contract = contract
        self.resize(contract.resources.worker_count)
        self.cores.memory = None if self.cluster else contract.resources.memory_bytes
        if self.cluster:
            # A task on a cluster cannot be paused, so spare work leaves room for a round's folds.
            self.cores.count = max(self.cluster.size - contract.evaluation.folds, 0)

    def close(self) -> None:
        """Kill the workers on this machine, and leave the cluster."""
        self.spare.close()
        self.resize(0)
        self._connect(None)

    def _new_spare_worker(self) -> Worker:
        if self.cluster:
            return self.cluster.worker(MODEL_TASKS, self.sandbox.contract.resources.memory_bytes)
        return ProcessWorker(MODEL_TASKS, self._for_models)

    def _connect(self, address: str | None) -> None:
        """Move to the cluster at an address, or to none. The old one is left only once the new one has answered."""
        old_cluster = self.cluster
        old_address = old_cluster.address if old_cluster else None
        if address == old_address:
            return
        self.spare.close()
        if address:
            from runner.workers import cluster  # Dask is an extra.

            self.cluster = cluster.Cluster(address)
        else:
            self.cluster = None
        if old_cluster:
            old_cluster.close()

    def resize(self, size: int) -> None:
        """Have so many workers of each kind."""
        self.cores.count = size
        self.sandbox.resize(size)
        local_size = 0 if self.cluster else size
        self.models.local.resize(local_size)
        self.sql.local.resize(local_size)


class _LocalOrClusterPool:
    """Runs one module's tasks on the run's cluster while it has one, and otherwise in processes here."""

    def __init__(self, workers: RunWorkers, module: str, size: int, inherits: tuple[int, ...]) -> None:
        self._workers = workers
        self._module = module
        self.local = Pool.of(module, size, workers.cores, inherits)

    @property
    def size(self) -> int:
        """How many tasks can run at once."""
        if cluster := self._workers.cluster:
            return cluster.size
        return self.local.size

    @property
    def is_local(self) -> bool:
        """Whether its workers can read this machine's files."""
        return self._workers.cluster is None

    def run(self, tasks: Iterable[Message], limits: Limits) -> list[Message]:
        """Return a reply for each task, in the order of the tasks."""
        if cluster := self._workers.cluster:
            return cluster.run(self._module, tasks, limits)
        return self.local.run(tasks, limits)
