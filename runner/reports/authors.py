"""What each author gained and cost."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from runner.contract.units import format_seconds
from runner.records.text import figure
from runner.reports.blocks import Block, Heading, Paragraph, Table
from runner.reports.evidence import RunEvidence

_TITLES = {"builtin": "The built-in search", "claude": "Claude", "inbox": "The inbox", "supervisor": "The supervisor"}


@dataclass
class _Account:
    rounds: int = 0
    variants: int = 0
    promoted: int = 0
    gain: float = 0.0
    features: int = 0
    share: float = 0.0
    seconds: float = 0.0


def section(evidence: RunEvidence) -> Iterator[Block]:
    """Yield a table with a row for each author, unless the built-in search was the only one."""
    state = evidence.state
    accounts = _accounts(evidence)
    if accounts.keys() <= {"builtin", "supervisor"}:
        return
    rows = [
        [
            _TITLES.get(author, author),
            f"{account.rounds:,}",
            f"{account.variants:,}",
            f"{account.promoted:,}",
            figure(account.gain, signed=True, like=state.champion.champion.score),
            f"{account.features:,} ({account.share:.0%})",
            format_seconds(account.seconds),
            f"${state.spending.total:.2f}" if author == "claude" else "",
        ]
        for author, account in accounts.items()
    ]
    yield Heading("What each author gained and cost", level=3)
    header = ["Author", "Rounds", "Variants tried", "Promoted", "CV gain", "Features (share)", "Time"]
    if state.spending.total:
        header.append("Cost")
    yield Table(header, [row[: len(header)] for row in rows])
    yield Paragraph(
        "A gain is the sum of the author's promotions, each of which includes the unproven gains of the rounds that it "
        "built on. Features are the champion's, with their share of the model. Time is that of rounds, screens and "
        "experiments. What an outside agent costs is not known here.",
        "note",
    )


def _accounts(evidence: RunEvidence) -> dict[str, _Account]:
    state = evidence.state
    accounts: dict[str, _Account] = defaultdict(_Account)
    for round_ in state.rounds[1:]:
        account = accounts[round_.author]
        account.rounds += 1
        account.variants += round_.candidates
        account.seconds += round_.seconds
        if round_.verdict == "promoted":
            account.promoted += 1
            account.gain += round_.gain or 0
    for screen in state.screens:
        accounts["builtin"].variants += screen.candidates
        accounts["builtin"].seconds += screen.seconds
    for experiment in state.experiments:
        accounts[experiment.author].variants += experiment.variants
        accounts[experiment.author].seconds += experiment.seconds
    for feature in evidence.features():
        if feature["name"] in evidence.recipe.features:
            account = accounts[state.rounds[feature["round"]].author]
            account.features += 1
            account.share += feature["share"]
    if state.spending.total:
        accounts.setdefault("claude", _Account())
    return dict(accounts)
