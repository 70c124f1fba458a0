"""Warnings that a related table tells the rows to score much less than it told the training rows."""

from collections.abc import Iterator, Mapping

from runner.data.join_warnings import near_misses
from runner.data.layout import Layout
from runner.data.whole_tables import WholeTables
from runner.serving.chance import is_beyond_chance
from runner.serving.seen_tables import Linkage, SeenTable
from runner.serving.training_profile import TrainingProfile, UsualLinkage

_NEGLIGIBLE_CHANCE_OF_NOTHING = 0.01
"""One new customer may well have no history. Nothing at all is a surprise only if it was this rare in training."""
_COLLAPSED_FRACTION = 0.5
_STALE_MULTIPLE = 3
_LEAST_DAYS_BETWEEN_EVENTS = 31


def table_surprises(seen: Mapping[str, SeenTable], profile: TrainingProfile, related: WholeTables) -> list[str]:
    """Return the warnings about the related tables, and then about keys that seem to be spelled in two ways."""
    return [*_of_linkages(seen, profile, related.layout), *_of_spellings(seen, related)]


def _of_spellings(seen: Mapping[str, SeenTable], related: WholeTables) -> Iterator[str]:
    layout = related.layout
    for table, seen_table in seen.items():
        if seen_table.linkage and seen_table.linkage.matched_share < 1:
            parent = seen[layout.data.parent_of(table)].frame
            yield from near_misses(layout, table, parent, related.frames[table])


def _of_linkages(seen: Mapping[str, SeenTable], profile: TrainingProfile, layout: Layout) -> list[str]:
    """Return at most one warning for each related table. One whose parent has a warning gets none of its own."""
    warnings: dict[str, str] = {}
    for table, seen_table in seen.items():
        linkage = seen_table.linkage
        if linkage is None or warnings.keys() & layout.data.lineage(table):
            continue
        usual = profile.linkages.get(table)
        warning = _of_nothing(table, linkage, usual)
        if usual and not warning:
            warning = _of_collapse(table, linkage, usual) or _of_staleness(table, linkage, usual)
        if warning:
            warnings[table] = warning
    return list(warnings.values())


def _of_nothing(table: str, linkage: Linkage, usual: UsualLinkage | None) -> str | None:
    """Warn of a table that matches no row or shows none anything, unless that was common in training."""
    usual_matched_share = usual.matched_share if usual else 1
    usual_visible_share = usual.visible_share if usual else 1
    if not linkage.matched_share:
        if _is_nothing_rare(usual_matched_share, linkage.parent_keys):
            return f'No row has any match in table "{table}". If it is out of date, pass a newer one.'
    elif not linkage.visible_share and _is_nothing_rare(usual_visible_share, linkage.decision_keys):
        return (
            f'Nothing in table "{table}" is visible to these rows: their keys match, but its rows are too late, too '
            "old or undated. Check the dates on both sides."
        )
    return None


def _is_nothing_rare(usual_share: float, draws: int) -> bool:
    return (1 - usual_share) ** draws < _NEGLIGIBLE_CHANCE_OF_NOTHING


def _of_collapse(table: str, linkage: Linkage, usual: UsualLinkage) -> str | None:
    if _has_collapsed(linkage.matched_share, usual.matched_share, linkage.parent_keys):
        return (
            f'Only {linkage.matched_share:.0%} of the rows have a match in table "{table}", against '
            f"{usual.matched_share:.0%} in training. Check how the keys are written, or pass a newer table."
        )
    if _has_collapsed(linkage.visible_share, usual.visible_share, linkage.decision_keys):
        return (
            f'Only {linkage.visible_share:.0%} of the rows have anything visible in table "{table}", against '
            f"{usual.visible_share:.0%} in training. Check the dates on both sides."
        )
    return None


def _has_collapsed(share: float, usual_share: float, draws: int) -> bool:
    return share <= _COLLAPSED_FRACTION * usual_share and is_beyond_chance(1 - share, 1 - usual_share, draws)


def _of_staleness(table: str, linkage: Linkage, usual: UsualLinkage) -> str | None:
    age = linkage.newest_ages.quantile(0.5)
    if age is None or usual.newest_age is None:
        return None
    if age <= _STALE_MULTIPLE * max(usual.newest_age, _LEAST_DAYS_BETWEEN_EVENTS):
        return None
    return (
        f'The newest event that a row sees in table "{table}" is typically {age:,.0f} days old, and in training it was '
        f"seldom over {usual.newest_age:,.0f}. If the table is out of date, pass a newer one."
    )
