"""The order of ideas. A search opens with what nearly always pays, explores features, and closes with a blend."""

import math
from collections.abc import Iterator

from runner.agents.builtin.budget import Budget
from runner.agents.builtin.ideas import (
    columns,
    ensembles,
    fitted,
    forecasts,
    models,
    pairs,
    revisions,
    series,
    unstructured,
)
from runner.agents.builtin.ideas.idea import Idea, in_turns
from runner.agents.builtin.ideas.tables import aggregates, pools
from runner.agents.builtin.parent_round import ParentRound
from runner.records.brief import Brief

_CVS_FOR_OTHER_FAMILIES = 10
"""Once the champion is an ensemble, families are tried alone only with time for this many cross-validations."""


def ideas_in_order(brief: Brief, budget: Budget) -> Iterator[Idea]:
    """Yield ideas in the order in which they should be tried, including those that have been tried already."""
    best = ParentRound.best(brief)
    # Without these, a task of forecasts, texts or tensors has no model worth blending.
    yield from forecasts.opening(best)
    yield from unstructured.opening(best)
    if budget.is_closing:
        yield from closing(best, budget)
        yield from _before_closing(best, budget)
    else:
        yield from _before_closing(best, budget)
        yield from closing(best, budget)


def all_ideas(parent: ParentRound) -> list[Idea]:
    """Return the ideas of every stage, and then those that a stage may hold back, for a nudge to choose from."""
    ideas = [*opening(parent), *exploring(parent), *closing(parent, Budget(parent.brief, math.inf))]
    for table in parent.tables_of_many_rows:
        ideas += pools.ideas(parent, table)
    return [*ideas, *fitted.ideas(parent), *models.other_families(parent), models.tuning(parent)]


def _before_closing(best: ParentRound, budget: Budget) -> Iterator[Idea]:
    yield from opening(best)
    # This comes before many tries have made a lucky single model the champion, which no blend could be shown to beat.
    if budget.blends_early and (blend := ensembles.blend(best, budget)):
        yield blend
    yield from exploring(ParentRound(best.brief, best.brief.tree.parent()))


def opening(parent: ParentRound) -> list[Idea]:
    """Return the ideas that nearly always pay and need no screen, but for those that lost in an earlier run."""
    ideas = [
        *forecasts.opening(parent),
        *unstructured.opening(parent),
        *(aggregates.overview(parent, table) for table in parent.tables),
        columns.parts_of_text(parent),
        series.levels(parent),
    ]
    lost_before = {lesson.name for lesson in parent.brief.earlier_rounds if (lesson.gain or 0) < 0}
    return [idea for idea in ideas if idea.name not in lost_before]


def exploring(parent: ParentRound) -> Iterator[Idea]:
    """Yield the ideas of the middle of a search, with the families of idea that the search tree favours first."""
    ideas = [
        *_about_tables_in_turns(parent),
        *forecasts.details(parent),
        *unstructured.details(parent),
        series.details(parent),
        *pairs.ideas(parent),
        *columns.ideas(parent),
        *revisions.tree_shapes(parent),
        *revisions.cleaning(parent),
        revisions.prune(parent),
        revisions.bundle(parent),
    ]
    if fitted.are_due(parent):
        ideas += fitted.ideas(parent)
    # The opening passes over these where they lost in an earlier run.
    ideas += [aggregates.overview(parent, table) for table in parent.tables]
    ideas.append(series.levels(parent))
    places = {family: place for place, family in enumerate(parent.brief.tree.idea_families())}
    yield from sorted(filter(None, ideas), key=lambda idea: places.get(idea.family, len(places)))


def _about_tables_in_turns(parent: ParentRound) -> list[Idea]:
    """Return the further ideas about related tables: each table's first, then each table's second, and so on."""
    ideas_by_table = []
    for table in parent.tables_of_many_rows:
        ideas = [aggregates.mix(parent, table)]
        if parent.brief.can_screen:
            ideas += pools.ideas(parent, table)
        ideas_by_table.append(ideas)
    return in_turns(ideas_by_table)


def closing(best: ParentRound, budget: Budget) -> Iterator[Idea]:
    """Yield the ideas about the model that close a search.

    All the families join one blend, since each member alone adds too little to pass the promotion test.
    """
    brief = best.brief
    if not best.recipe.inputs:
        return
    blend = ensembles.blend(best, budget)
    if not budget.is_last_round and models.is_untuned(best):
        tuning = models.tuning(best)
        cost_of_blend = blend.cost if blend else 0
        if budget.affords(tuning.cost + cost_of_blend):
            yield tuning
    if blend:
        yield blend
    if budget.affords(_CVS_FOR_OTHER_FAMILIES) or not brief.recipe.members:
        yield from models.other_families(best)
        if best_few := ensembles.best_few(best):
            yield best_few
    champion = ParentRound.champion(brief)
    if prune := revisions.prune(champion):
        yield prune
    yield from models.refinements(champion)
    if bag := ensembles.bag(champion):
        yield bag
