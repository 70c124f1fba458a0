"""Does the same work on several tables or columns at once, with the results and the first error of doing it in turn."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def map_in_threads(work: Callable[[str], _Result], names: Iterable[str], threads: int) -> dict[str, _Result]:
    """Return the result of `work` for each name, in their order. If some fail, raise the error of the earliest.

    Threads are enough, since NumPy, Polars, Arrow and DuckDB release the GIL. A thread cannot be killed, so `work` must
    be the project's own code. No two calls may use the same frame.
    """
    names = list(dict.fromkeys(names))
    threads = min(threads, len(names))
    if threads <= 1:
        return {name: work(name) for name in names}

    # Imported here, since every worker process loads this module and none of them calls it.
    from joblib import Parallel, delayed

    outcomes: dict[str, Future[_Result]] = {name: Future() for name in names}
    try:
        Parallel(n_jobs=threads, backend="threading")(delayed(_settle)(outcomes[name], work, name) for name in names)
    finally:
        # After an interrupt joblib abandons its threads, and one in native code can abort the process as it exits.
        begun = [outcome for outcome in outcomes.values() if not outcome.cancel()]
        wait(begun)
    return {name: outcome.result() for name, outcome in outcomes.items()}


def in_order_from_threads(work: Callable[[_Item], _Result], items: Iterable[_Item], threads: int) -> Iterator[_Result]:
    """Yield the result of `work` for each item in turn. Only so many items are held as there are threads.

    joblib would go on taking items while their results pile up unread.
    """
    with ThreadPoolExecutor(threads) as executor:
        under_way: deque[Future[_Result]] = deque()
        for item in items:
            under_way.append(executor.submit(work, item))
            if len(under_way) > threads:
                yield under_way.popleft().result()
        while under_way:
            yield under_way.popleft().result()


def _settle(outcome: Future[_Result], work: Callable[[str], _Result], name: str) -> None:
    """Store one result or its error. Left to itself, joblib would raise whichever error came first in time."""
    if not outcome.set_running_or_notify_cancel():
        return
    try:
        outcome.set_result(work(name))
    except BaseException as error:
        outcome.set_exception(error)
