"""Workers and memory default to what the process may use, but only for new runs."""

import os
import subprocess
import sys

import pytest

from runner.contract import machine
from runner.contract.amending import differences
from runner.contract.loading import load_contract

VERSION_2 = {
    "proc/self/cgroup": "0::/jobs/night\n",
    "sys/fs/cgroup/jobs/cpu.max": "50000 100000\n",
    "sys/fs/cgroup/jobs/memory.max": "1000000000\n",
    "sys/fs/cgroup/jobs/night/cpu.max": "max 100000\n",
    "sys/fs/cgroup/jobs/night/memory.max": "max\n",
}
VERSION_1_IN_A_CONTAINER = {
    "proc/self/cgroup": "5:memory:/docker/abc\n4:cpu,cpuacct:/docker/abc\n",
    "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "100000\n",
    "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": "1000000000\n",
}


@pytest.mark.parametrize("files", [VERSION_2, VERSION_1_IN_A_CONTAINER])
def test_a_cgroups_limits_hold(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert (machine.usable_cores(tmp_path), machine.usable_memory(tmp_path)) == (1, 1_000_000_000)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no affinity")
def test_affinity_holds():
    program = (
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]);"
        "from runner.contract.schema import Resources; print(Resources().worker_count)"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "1\n"


def test_a_new_run_follows_the_machine_unamended_and_an_old_one_keeps_its_defaults(project, monkeypatch):
    del project.contract["resources"]
    before = load_contract(project.amend().rules).contract
    monkeypatch.setattr(machine, "usable_cores", lambda: 48)
    monkeypatch.setattr(machine, "usable_memory", lambda: 100 * 10**9)
    after = load_contract(project.rules).contract
    assert (after.resources.worker_count, after.resources.memory_bytes) == (48, 70 * 10**9)
    assert differences(before, after) == {}

    first_edition = load_contract(project.amend(edition=1).rules).contract.resources
    assert (first_edition.worker_count, first_edition.memory_bytes) == (2, 8 * 10**9)
