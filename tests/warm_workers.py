"""Runs inside a test process hand their idle workers on to the next run. Starting them is a third of a small run."""

from collections import defaultdict

from runner.workers import pool


class SharedPool(pool.Pool):
    idle = defaultdict(list)  # noqa: RUF012

    def __init__(self, module, size):
        self._idle = self.idle[module]
        super().__init__(lambda: self._idle.pop() if self._idle else pool._ModuleWorker(module), size)

    @classmethod
    def of(cls, module, size):
        return cls(module, size)

    def resize(self, size):
        self._idle += self._workers[size:]
        del self._workers[size:]
        super().resize(size)

    @classmethod
    def end_all(cls):
        for workers in cls.idle.values():
            while workers:
                workers.pop().kill()
