"""The plain proposals of an experiment: one for each combination of a template's choices."""

from dataclasses import replace
from typing import Any

from runner.inbox.entry import Entry
from runner.records.proposal import LONGEST_NAME, Proposal
from runner.rounds.templates import choices, seeds
from runner.rounds.templates.expansion import adding, expand, is_of_features


def variants_of(entry: Entry) -> list[Entry]:
    """Return an entry's variants, which are the entry itself unless it is a template. A faulty one ends the request."""
    proposal = entry.proposal()
    if not proposal.is_template:
        return [entry]
    if proposal.seeds:
        written = {seed.name: adding([seed], proposal) for seed in seeds.alone(proposal)}
    else:
        written = _by_combination(proposal)
    # The file's lines are those of the template, so an error in a variant names none.
    return [replace(entry, written=one | {"name": name[:LONGEST_NAME]}, document=None) for name, one in written.items()]


def _by_combination(proposal: Proposal) -> dict[str, dict[str, Any]]:
    """Return a template's variants by name. Their features have the names that they would have in its round."""
    template = {key: value for key, value in proposal.as_json().items() if key not in ("choices", "name")}
    choices.require_placeholders(template, proposal.choices)
    candidates = expand(proposal) if is_of_features(proposal) else []
    variants = {}
    for combination in choices.combinations(template, proposal.choices):
        name = choices.name_for(proposal.name, combination)
        if candidates:
            outputs = [one for one in candidates if one.combination.items() <= combination.items()]
            variants[name] = adding(outputs, proposal)
        else:
            variants[name] = choices.filled(template, combination)
    return variants
