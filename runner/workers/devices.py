"""Which families fit on a GPU under `resources.device: gpu`. A worker tries each on a few made-up rows."""

from runner.contract.schema import Contract
from runner.errors import ContractError
from runner.families.registry import FAMILIES
from runner.workers.limits import Limits
from runner.workers.messages import Message
from runner.workers.pool import TaskRunner


def families_on_the_gpu(contract: Contract, pool: TaskRunner) -> frozenset[str]:
    """Return the families in scope that can use a GPU here, and refuse a contract that asks for one if none can."""
    if contract.resources.device == "cpu":
        return frozenset()
    able = [name for name, family in FAMILIES.items() if family.can_use_a_gpu]
    tried = [name for name in able if name in contract.scope.models and FAMILIES[name].is_installed]
    replies = pool.run([Message({"task": "try_gpu", "family": name}) for name in tried], Limits())
    faults = {name: reply.values["fault"] for name, reply in zip(tried, replies, strict=True)}
    if usable := frozenset(name for name, fault in faults.items() if not fault):
        return usable
    causes = "".join(f"\n  {name}: {fault}" for name, fault in faults.items())
    raise ContractError(
        ("resources", "device"),
        f"no model in scope can use a GPU here. Set `device: cpu`, or install a driver and a GPU build of one of "
        f"{', '.join(able)}.{causes}",
    )
