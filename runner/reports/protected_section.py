"""The section of the model card on protected columns, and the concerns that follow from it."""

from collections.abc import Iterator

from runner.errors import listed
from runner.metrics.registry import RANKING
from runner.records.state import RunState
from runner.records.stored_figures import StoredAudit
from runner.reports.blocks import Block, Heading, Paragraph, Table
from runner.reports.evidence import RunEvidence
from runner.reports.score_tables import score_table

_MOST_PROXIES_SHOWN = 10
_MOST_COLUMNS_NAMED = 30
_MOST_INPUTS_NAMED = 5
_FOUR_FIFTHS = 0.8

_GUESS = "The contract has no audit.protected, so it is a guess that the forbidden columns are the protected ones."


def section(evidence: RunEvidence, audit: StoredAudit) -> Iterator[Block]:
    """Yield the section, if the contract forbids or protects any column."""
    contract = evidence.state.contract
    if not contract.closed_columns:
        return
    is_a_guess = contract.audit.protected is None
    yield Heading("Forbidden columns" if is_a_guess else "Forbidden and protected columns", level=3)
    if not contract.protected_columns:
        yield Paragraph(f"{_say_since_when_closed(evidence.state)} The contract says that no column is protected.")
        return

    limit = evidence.proxy_limit
    audited_columns = listed(sorted({group["column"] for group in audit["groups"]}), _MOST_COLUMNS_NAMED)
    covered = audited_columns or "none: no group has 20 rows"
    if contract.audit.incumbent and is_a_guess:
        covered = f"{audited_columns or 'none'}, and never the incumbent score, {contract.audit.incumbent}"
    whose = f"{_GUESS} They serve" if is_a_guess else "The protected ones serve"
    yield Paragraph(
        f"{_say_since_when_closed(evidence.state)} {whose} this audit only, which covers {covered}. "
        f"A proxy is one input that tells a group from the rest with an {RANKING.title} above {limit:g}. "
        "Several inputs together may do so too."
    )
    rows = []
    for name, column, strength in audit["proxies"][:_MOST_PROXIES_SHOWN]:
        rows.append([name, column, "proxy" if strength > limit else "", f"{strength:.3f}"])
    yield Table(["Input", "Forbidden column" if is_a_guess else "Protected column", "Flag", RANKING.title], rows, 3)
    yield from _rebuilding(audit, limit)
    yield score_table(evidence, audit, audit["groups"], labels={"column": "Column", "name": "Group"})


def _rebuilding(audit: StoredAudit, limit: float) -> Iterator[Block]:
    rows = []
    for told in audit.get("rebuilding", ()):
        interval = f"{max(told['area'] - told['margin'], 0):.3f} to {min(told['area'] + told['margin'], 1):.3f}"
        flag = "rebuilt" if told["area"] > limit else ""
        rows.append([told["column"], told["group"], flag, f"{told['area']:.3f} ({interval})"])
    if rows:
        yield Paragraph(
            "A booster was trained on all the inputs together to tell each group, and scored on other rows."
        )
        yield Table(["Protected column", "Clearest group", "Flag", f"{RANKING.title} (95% interval)"], rows, 3)


def _say_since_when_closed(state: RunState) -> str:
    """Say from which round on each such column has been kept from agents and models without a break."""
    closed_since: dict[str, int] = {}
    for first_round, contract in zip([0, *state.amended_at], state.contracts, strict=True):
        closed_since = {name: closed_since.get(name, first_round) for name in contract.closed_columns}
    sentences = []
    for first_round in sorted(set(closed_since.values())):
        names = listed((name for name, since in closed_since.items() if since == first_round), _MOST_COLUMNS_NAMED)
        if first_round == 0:
            sentences.append(f"No agent or model saw {names}.")
        else:
            sentences.append(f"No agent or model saw {names} from round {first_round} on.")
    return " ".join(sentences)


def concerns(evidence: RunEvidence, audit: StoredAudit) -> Iterator[str]:
    """Yield the proxies, the columns that the inputs rebuild, and the groups that are approved far less often."""
    limit = evidence.proxy_limit
    proxies = [
        f"{name} for {column} ({RANKING.title} {strength:.2f})"
        for name, column, strength in audit["proxies"]
        if strength > limit
    ]
    found = [f"Possible proxy: {listed(proxies, _MOST_INPUTS_NAMED)}."] if proxies else []
    for told in audit.get("rebuilding", ()):
        if told["area"] > limit:
            found.append(f"The inputs together tell {told['column']} ({RANKING.title} {told['area']:.2f}).")
    found += _unequal_approval(audit)
    yield from found
    if found and evidence.state.contract.audit.protected is None:
        yield f"{_GUESS} List the columns that are."


def _unequal_approval(audit: StoredAudit) -> Iterator[str]:
    """Name each group that is approved under four fifths as often as another group of the same column."""
    for group in audit["groups"]:
        if "approved" not in group:
            continue
        highest = max(other["approved"] for other in audit["groups"] if other["column"] == group["column"])
        if group["approved"] < _FOUR_FIFTHS * highest:
            shares = f"{group['approved']:.0%}, against {highest:.0%}"
            yield f"{group['column']} {group['name']} is approved under four fifths as often as another ({shares})."
