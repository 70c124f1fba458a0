"""Ideas from what other agents wrote: a template that had winners may have more, once the model has moved on."""

from collections.abc import Iterator

from runner.agents.builtin import own_rounds
from runner.agents.builtin.ideas.idea import Idea
from runner.agents.builtin.parent_round import ParentRound
from runner.records.search_tree import is_promising

ARM = "templates of others"
_MOST_REPEATS = 2
_KEYS_OF_A_TEMPLATE = ("sql", "tool", "args", "choices")
_COST = 2.5


def ideas(parent: ParentRound) -> Iterator[Idea]:
    """Yield the idea of screening again each template that gained, the latest first."""
    brief = parent.brief
    for round_ in reversed(brief.rounds):
        template = round_.template
        if not template or "choices" not in template or not round_.is_from_outside:
            continue
        if round_.suspect or not is_promising(round_.lift) or parent.room_for_features <= 0:
            continue
        stem = f"more_of_round_{round_.round}"
        earlier_parents = own_rounds.parents_of_numbered(stem, brief)
        if len(earlier_parents) < _MOST_REPEATS and parent.inputs_since > max([round_.round, *earlier_parents]):
            yield Idea(
                parent=parent,
                name=own_rounds.next_name(stem, brief),
                hypothesis=f"the template {round_.name} has more to give, now that the model has other inputs.",
                family=round_.family or "aggregates",
                kinds=(),
                proposal_fields={key: template[key] for key in _KEYS_OF_A_TEMPLATE if key in template},
                cost=_COST,
            )
