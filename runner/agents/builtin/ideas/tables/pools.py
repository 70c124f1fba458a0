"""Ideas about a related table that have too many features to propose. Each is a pool of candidates for the screen."""

import itertools
from collections.abc import Iterator

from runner.agents.builtin.ideas.idea import Idea, name_from
from runner.agents.builtin.ideas.tables import time_pools, value_pools
from runner.agents.builtin.ideas.tables.outline import TableOutline
from runner.agents.builtin.ideas.tables.signals import CandidatePool, TableSignals
from runner.agents.builtin.parent_round import ParentRound
from runner.records.brief import TableProfile

_MOST_CANDIDATES = 400
_CANDIDATES_TO_KEEP = 10


def ideas(parent: ParentRound, profile: TableProfile) -> Iterator[Idea]:
    """Yield an idea for each pool that suits the table. Those about time come first, and need a table of events."""
    table = TableOutline(profile)
    signals = TableSignals(parent, table)
    pools: list[CandidatePool] = []
    if table.windows:
        pools += time_pools.pools(signals)
    pools += value_pools.pools(signals, parent.brief.contract.data.tables[table.name])
    for pool in pools:
        yield _as_idea(pool, parent, table)


def _as_idea(pool: CandidatePool, parent: ParentRound, table: TableOutline) -> Idea:
    return Idea(
        parent=parent,
        name=name_from(table.name, pool.suffix),
        hypothesis=pool.hypothesis,
        family=pool.family,
        kinds=("aggregates", pool.kind),
        table=table.name,
        outputs=tuple(itertools.islice(pool.candidates, _MOST_CANDIDATES)),
        source=pool.source,
        keep=_CANDIDATES_TO_KEEP,
        cost=2,
    )
