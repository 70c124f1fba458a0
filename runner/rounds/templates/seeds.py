"""A proposal's own expressions as candidates: each alone, and under the grammar's arithmetic with other amounts."""

import itertools

from runner.agents.builtin.grammar.arithmetic import operated
from runner.agents.builtin.grammar.vocabulary import Term
from runner.agents.builtin.ideas.idea import is_amount
from runner.contract.data_section import BASE
from runner.errors import RoundEnded
from runner.inbox.entry import Entry
from runner.records.candidates import Frame
from runner.records.findings import Seed
from runner.records.proposal import Proposal
from runner.records.recipe import Recipe
from runner.records.text import sql_name
from runner.rounds.actions.shared import known_names
from runner.rounds.context import BuildContext
from runner.rounds.new_outputs import real_outputs
from runner.rounds.new_sets import describe_code
from runner.rounds.templates.expansion import TemplateCandidate, adding

_FRAME = Frame("SELECT _row", f"FROM {BASE}")
_LEADING_AMOUNTS = 8
_OPERATIONS = ("per", "times", "minus")


def alone(proposal: Proposal) -> list[TemplateCandidate]:
    """Return a candidate for each of a proposal's seeds."""
    # An expression may end in a comment.
    return [
        TemplateCandidate(name, f"({sql}\n)" if "--" in sql else f"({sql})", _FRAME)
        for name, sql in proposal.seeds.items()
    ]


def checked_seeds(proposal: Proposal, parent: Recipe, context: BuildContext) -> tuple[Seed, ...]:
    """Return a proposal's seeds once they have passed as row features, or end its round."""
    known_names(proposal.monotone, proposal.seeds)
    candidates = alone(proposal)
    group = describe_code(Entry(adding(candidates, proposal), "").proposal(), parent, context)
    if group.reads.keys() - {BASE} or [feature.name for feature in group.features] != list(proposal.seeds):
        raise RoundEnded("failed", "proposal", "Each seed is one expression of the columns of `base`.")
    real_outputs(group, parent, context)
    return tuple(
        Seed(name=feature.name, sql=candidate.expression, kind=feature.kind, sources=feature.sources)
        for feature, candidate in zip(group.features, candidates, strict=True)
    )


def grown(seeds: tuple[Seed, ...], parent: Recipe, context: BuildContext) -> list[TemplateCandidate]:
    """Return the seeds, and arithmetic of each numeric one with the others and with the leading amounts."""
    terms = [Term(seed.name, seed.sql, seed.kind, seed.sources) for seed in seeds]
    numeric = [term for term in terms if term.kind in ("integer", "number")]
    pairs = [*itertools.combinations(numeric, 2), *itertools.product(numeric, _leading_amounts(parent, context))]
    terms += [operated(word, first, second) for first, second in pairs for word in _OPERATIONS]
    return list(
        {term.name.lower(): TemplateCandidate(term.name, term.sql, _FRAME) for term in reversed(terms)}.values()
    )[::-1]


def _leading_amounts(parent: Recipe, context: BuildContext) -> list[Term]:
    importances = context.rounds[context.champion_round].importances
    columns = [one for one in context.evaluator.profiles[BASE].columns if one.name in parent.columns and is_amount(one)]
    columns.sort(key=lambda column: -importances.get(column.name, 0))
    return [Term(one.name, sql_name(one.name), one.kind, (one.name,)) for one in columns[:_LEADING_AMOUNTS]]
