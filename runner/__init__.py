"""Improves a tabular model overnight. The agent proposes; only the supervisor measures.

The names in `__all__` are the whole public Python interface. Every submodule is private.
"""

from typing import TYPE_CHECKING, Any

from runner.errors import RunnerError

if TYPE_CHECKING:
    from runner._api import Run, load_run, start

__all__ = ["Run", "RunnerError", "load_run", "start"]


def __getattr__(name: str) -> Any:
    # Lazy, so that worker processes and `runner --help` do not pay for the whole program.
    if name in __all__:
        from runner import _api

        return getattr(_api, name)
    raise AttributeError(f"module 'runner' has no attribute {name!r}")
