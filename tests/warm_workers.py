"""Runs inside a test process hand their idle workers on to the next run. Starting them is a third of a small run."""

from collections import defaultdict

from runner.workers.pool import Pool
from runner.workers.process import ProcessWorker

_idle_workers_by_module = defaultdict(list)


class SharedPool(Pool):
    """A pool that sets its workers aside where it would kill them, and takes those before it starts new ones."""

    def __init__(self, module, size, cores, inherits):
        self._module = module
        self._inherits = inherits
        self._idle_workers = _idle_workers_by_module[module]
        super().__init__(self._idle_or_new_worker, size, cores)

    @classmethod
    def of(cls, module, size, cores=None, inherits=()):
        return cls(module, size, cores, inherits)

    def resize(self, size):
        self._idle_workers += self._workers[size:]
        del self._workers[size:]
        super().resize(size)

    @staticmethod
    def end_all():
        """Kill the workers that every pool has set aside."""
        for workers in _idle_workers_by_module.values():
            while workers:
                workers.pop().kill()

    def _idle_or_new_worker(self):
        if self._idle_workers:
            return self._idle_workers.pop()
        return ProcessWorker(self._module, self._inherits)
