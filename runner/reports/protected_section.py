"""The section of the model card on protected columns, and the concerns that follow from it."""

from collections import defaultdict
from collections.abc import Iterator

from runner.errors import counted, listed
from runner.metrics.registry import RANKING
from runner.records.state import RunState
from runner.records.stored_figures import PROXIES_SHOWN_FOR_A_COLUMN, StoredAudit, StoredProxy, StoredScores
from runner.reports.approval_ratios import FEWEST_ROWS_OF_A_YARDSTICK, FOUR_FIFTHS, approval_ratios
from runner.reports.blocks import Block, Heading, Paragraph, Table
from runner.reports.evidence import RunEvidence
from runner.reports.score_tables import rows_left_out, score_table

_MOST_COLUMNS_NAMED = 30
_MOST_INPUTS_NAMED = 5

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

    limit = contract.promotion.proxy_limit
    audited_columns = listed(sorted({group["column"] for group in audit["groups"]}), _MOST_COLUMNS_NAMED)
    covered = audited_columns or "none: no group has 20 rows"
    if contract.audit.incumbent and is_a_guess:
        covered = f"{audited_columns or 'none'}, and never the incumbent score, {contract.audit.incumbent}"
    whose = f"{_GUESS} They serve" if is_a_guess else "The protected ones serve"
    yield Paragraph(
        f"{_say_since_when_closed(evidence.state)} {whose} this audit only, which covers {covered}. "
        f"A proxy is one input that tells a group from the rest with an {RANKING.title} above {limit:g}. "
        "It is measured on rows outside the holdout. Several inputs together may do so too."
    )
    yield from _proxies(evidence, audit, "Forbidden column" if is_a_guess else "Protected column")
    yield from _rebuilding(audit, limit)
    yield from _groups(evidence, audit)
    if lacking := _columns_without_groups(evidence, audit):
        yield Paragraph(f"Not audited, for want of a group of 20 rows: {listed(lacking, _MOST_COLUMNS_NAMED)}.", "note")


def _columns_without_groups(evidence: RunEvidence, audit: StoredAudit) -> list[str]:
    contract = evidence.state.contract
    audited = {group["column"].lower() for group in audit["groups"]} | {(contract.audit.incumbent or "").lower()}
    audited |= {name.partition(".")[2] for name in audited}
    return [name for name in contract.protected_columns if name.lower() not in audited]


def _proxies(evidence: RunEvidence, audit: StoredAudit, title: str) -> Iterator[Block]:
    """Yield the strongest inputs for each protected column, with all that are flagged, and count the others."""
    limit = evidence.state.contract.promotion.proxy_limit
    told = _proxy_groups(audit)
    by_column = defaultdict(list)
    for name, column, strength in audit["proxies"]:
        by_column[column].append((name, strength))
    rows = []
    for column, inputs in by_column.items():
        for place, (name, strength) in enumerate(inputs):
            if place < PROXIES_SHOWN_FOR_A_COLUMN or strength > limit:
                proxy = told.get((name, column))
                area = _area_in_words(strength, proxy["margin"]) if proxy else f"{strength:.3f}"
                rows.append([name, column, "proxy" if strength > limit else "", _who(proxy) if proxy else "", area])
    yield Table(["Input", title, "Flag", "Tells", f"{RANKING.title} (95% interval)"], rows, text_columns=4)
    columns = by_column.keys() | {group["column"] for group in audit["groups"]}
    if left_out := len(evidence.recipe.inputs) * len(columns) - len(rows):
        yield Paragraph(f"The table leaves out {counted(left_out, 'weaker pair')} of an input and a column.", "note")


def _proxy_groups(audit: StoredAudit) -> dict[tuple[str, str], StoredProxy]:
    return {(proxy["name"], proxy["column"]): proxy for proxy in audit.get("proxy_groups", ())}


def _who(proxy: StoredProxy) -> str:
    return f"{proxy['group']} ({counted(proxy['rows'], 'row')}) from all others ({counted(proxy['other_rows'], 'row')})"


def _area_in_words(area: float, margin: float) -> str:
    return f"{area:.3f} ({max(area - margin, 0):.3f} to {min(area + margin, 1):.3f})"


def _groups(evidence: RunEvidence, audit: StoredAudit) -> Iterator[Block]:
    yield score_table(evidence, audit, audit["groups"], labels={"column": "Column", "name": "Group"})
    yield from rows_left_out(audit, audit["groups"])
    ratios = list(approval_ratios(audit["groups"])) if evidence.is_lending else []
    if not ratios:
        return
    yield Paragraph(
        f"With {evidence.state.contract.audit.approval_rate:.0%} of {evidence.audited_rows} approved, each group is "
        f"set against the most approved group of its column. That one has {FEWEST_ROWS_OF_A_YARDSTICK} rows or more, "
        "unless none has."
    )
    rows = []
    for one in ratios:
        flag = "under four fifths" if one.ratio < FOUR_FIFTHS else ""
        rows.append([one.group["column"], _approved(one.group), _approved(one.against), flag, one.in_words])
    yield Table(["Column", "Group", "Against", "Flag", "Approval ratio (95% interval)"], rows, text_columns=4)


def _approved(group: StoredScores) -> str:
    return f"{group['name']} ({group['approved']:.0%} of {counted(int(group['rows']), 'row')})"


def _rebuilding(audit: StoredAudit, limit: float) -> Iterator[Block]:
    rows = []
    for told in audit.get("rebuilding", ()):
        flag = "rebuilt" if told["area"] > limit else ""
        rows.append([told["column"], told["group"], flag, _area_in_words(told["area"], told["margin"])])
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
    limit = evidence.state.contract.promotion.proxy_limit
    found = list(_possible_proxies(audit, limit))
    for told in audit.get("rebuilding", ()):
        if told["area"] > limit:
            found.append(
                f"The inputs together tell {told['column']} ({RANKING.title} {told['area']:.2f}), most clearly "
                f"{told['group']} from all others."
            )
    if evidence.is_lending:
        found += _unequal_approval(audit)
    yield from found
    if evidence.is_guessed_not_to_be_lending and audit["groups"]:
        yield "No group was held to the four-fifths rule. Set audit.lending to say whether it applies."
    if found and evidence.state.contract.audit.protected is None:
        yield f"{_GUESS} List the columns that are."


def _possible_proxies(audit: StoredAudit, limit: float) -> Iterator[str]:
    """Name the proxies of each protected column, and say whom the strongest tells from whom."""
    flagged = defaultdict(list)
    for name, column, strength in audit["proxies"]:
        if strength > limit:
            flagged[column].append((name, strength))
    for column, ((name, strength), *others) in flagged.items():
        concern = f"Possible proxy: {name} for {column} ({RANKING.title} {strength:.2f})."
        if proxy := _proxy_groups(audit).get((name, column)):
            concern += f" It tells {_who(proxy)}, with {RANKING.title} {_area_in_words(strength, proxy['margin'])}."
        if others:
            weaker = [f"{other} ({RANKING.title} {area:.2f})" for other, area in others]
            concern += f" Weaker ones are {listed(weaker, _MOST_INPUTS_NAMED)}."
        yield concern


def _unequal_approval(audit: StoredAudit) -> Iterator[str]:
    """Name each group that is approved under four fifths as often as another group of the same column."""
    for one in approval_ratios(audit["groups"]):
        if one.ratio < FOUR_FIFTHS:
            concern = (
                f"{one.group['column']} {_approved(one.group)} is approved under four fifths as often as "
                f"{_approved(one.against)}. The ratio is {one.ratio:.2f}, with a 95% interval of {one.low:.2f} to "
                f"{one.high:.2f}."
            )
            if one.high >= FOUR_FIFTHS:
                concern += " That interval reaches four fifths, so the shortfall may be chance."
            yield concern
