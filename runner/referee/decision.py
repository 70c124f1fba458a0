"""The clauses in their order. A round, a retry and `verify` all ask here."""

from runner.contract.schema import Contract
from runner.metrics.registry import (
    RANKING,
)
from runner.records.events import PairedTest
from runner.referee import promotion, simplicity
from runner.referee.promotion import Decision


def decide(test: PairedTest, best: float | None, contract: Contract) -> Decision:
    """`best` is the best score so far, where being simpler may count."""
    decision, limits = promotion.decide(test, contract), contract.promotion
    decision = decision if best is None else simplicity.reconsider(decision, test, best, contract)
    if decision.promoted and test.drift and limits.max_psi and test.drift[1] > limits.max_psi:
        finding = f"{test.drift[0]} is unstable: its PSI is {test.drift[1]:.2f}, and the limit is {limits.max_psi:g}."
        return Decision(False, "promotion.max_psi", f"{decision.reason} But {finding}")
    if decision.promoted and test.proxy and limits.max_proxy and test.proxy[2] > limits.max_proxy:
        finding = f"{test.proxy[0]} tells a forbidden column with {RANKING.title} {test.proxy[2]:.2f}"
        return Decision(
            False, "promotion.max_proxy", f"{decision.reason} But {finding}, and the limit is {limits.max_proxy:g}."
        )
    return decision
