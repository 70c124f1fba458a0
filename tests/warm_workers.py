"""Runs and predictions in a test process hand their idle workers on. Starting them is a third of a small run."""

import os
from collections import defaultdict

from runner.workers.pool import Pool
from runner.workers.process import ProcessWorker
from runner.workers.sandbox.template_worker import TemplateWorker

_idle_workers_by_module = defaultdict(list)
_idle_templates = []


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
        for workers in [*_idle_workers_by_module.values(), _idle_templates]:
            while workers:
                workers.pop().kill()

    def _idle_or_new_worker(self):
        if self._idle_workers:
            return self._idle_workers.pop()
        return ProcessWorker(self._module, self._inherits)


class SharedSandboxPool(Pool):
    """A sandbox's pool that sets its templates aside. They never see a row, and each call still gets a new process."""

    def resize(self, size):
        while len(self._workers) > size and self._workers[-1].alive and len(_idle_templates) < 2:
            _idle_templates.append(self._workers.pop())
        super().resize(size)


def idle_or_new_template(confined):
    """Return a template. The tests of the sandbox itself get a new one, which starts under what they have set up."""
    is_of_the_sandbox = os.environ.get("PYTEST_CURRENT_TEST", "").startswith("tests/workers/")
    for template in [] if is_of_the_sandbox else _idle_templates:
        if (template._readable is not None) == confined:
            _idle_templates.remove(template)
            return template
    return TemplateWorker(confined)
