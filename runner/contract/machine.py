"""The cores and the memory that this process may really use, which a container or `taskset` may make few."""

import math
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath

_SYSTEM_ROOT = Path("/")


@cache
def usable_cores(root: Path = _SYSTEM_ROOT) -> int:
    """Return the cores that affinity and every enclosing cgroup allow. A part of one counts as one."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for group in _cgroups(root, "cpu"):
        quota_and_period = _numbers_in(group, "cpu.max") or _numbers_in(group, "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if len(quota_and_period) == 2:
            quota, period = quota_and_period
            limits.append(math.ceil(quota / period))
    return min(limits)


@cache
def usable_memory(root: Path = _SYSTEM_ROOT) -> int:
    """Return the bytes that the machine has, or fewer if an enclosing cgroup says so."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for group in _cgroups(root, "memory"):
        limits += _numbers_in(group, "memory.max", "memory.high", "memory.limit_in_bytes")
    return min(limits)


def _cgroups(root: Path, controller: str) -> Iterator[Path]:
    """Yield the folders of this process's cgroup and of those above it, in both versions of cgroups."""
    memberships = root / "proc/self/cgroup"
    for line in memberships.read_text().splitlines() if memberships.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = PurePosixPath(path.lstrip("/"))
            yield from (root / "sys/fs/cgroup" / controllers / group for group in (own, *own.parents))


def _numbers_in(group: Path, *names: str) -> list[int]:
    """Return the numbers in those of these files that exist. "max" and -1, which mean no limit, are left out."""
    words = [word for name in names if (group / name).exists() for word in (group / name).read_text().split()]
    return [int(word) for word in words if word.isdigit()]
