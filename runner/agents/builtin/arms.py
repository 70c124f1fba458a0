"""The arms of the search. An arm is a source of ideas, which the scheduler gives time by what it has paid."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from runner.agents.builtin.grammar import arithmetic, codes, earlier_rows, groups, related
from runner.agents.builtin.grammar.vocabulary import FeatureVocabulary
from runner.agents.builtin.ideas import (
    columns,
    fitted,
    forecasts,
    library,
    models,
    others,
    pairs,
    revisions,
    series,
    targets,
    unstructured,
)
from runner.agents.builtin.ideas.idea import Idea
from runner.agents.builtin.ideas.tables import aggregates, pools
from runner.agents.builtin.parent_round import ParentRound
from runner.families.registry import FAMILIES
from runner.records.brief import TableProfile
from runner.records.events import LIBRARY, QUICK_MODEL, STEADY_MODEL, Round

_OPENING = "opening"
_LEAST_PRIOR_OF_A_FAMILY = 0.2
_PRIOR_FOR_A_POINT_OF_PRIORITY = 0.004
_PRIOR_OF_A_BOOSTER = 0.4


@dataclass(frozen=True)
class Arm:
    """A source of ideas."""

    name: str
    prior: float
    """The reward, from 0 to 1, that a try is expected to earn before there has been any."""
    source: Callable[[], Iterable[Idea | None]]
    knows_its_costs: bool = False
    """Whether its ideas differ so much that its record says nothing of what the next will cost."""

    def ideas(self) -> Iterator[Idea]:
        """Yield the arm's ideas in the order in which to try them, including some that have been tried."""
        return (replace(idea, arm=self.name) for idea in self.source() if idea)


def essentials(parent: ParentRound) -> Arm:
    """Return the arm without which a task of forecasts, texts or tensors has no model worth improving."""
    return Arm(_OPENING, 1, lambda: [*forecasts.opening(parent), *unstructured.opening(parent)], knows_its_costs=True)


def quick_model(parent: ParentRound) -> Arm:
    """Return the arm that makes the rounds of features cheaper."""
    return Arm(QUICK_MODEL, 1, partial(models.quicker, parent), knows_its_costs=True)


def steady_model(parent: ParentRound) -> Arm:
    """Return the arm that makes the rounds of features surer again."""
    return Arm(STEADY_MODEL, 1, partial(models.steadier, parent), knows_its_costs=True)


def opening(vocabulary: FeatureVocabulary) -> Arm:
    """Return the arm of what nearly always pays and needs no screen, but for what lost in an earlier run."""
    parent = vocabulary.parent
    lost_before = {lesson.name for lesson in parent.brief.earlier_rounds if (lesson.gain or 0) < 0}
    shapes = [revisions.large_trees(parent), revisions.small_trees(parent)]
    stock = [*_stock_moves(vocabulary), *shapes, unstructured.phrases(parent)]
    moves = [idea for idea in stock if idea and idea.name not in lost_before]
    return Arm(_OPENING, 1, lambda: moves, knows_its_costs=True)


def _stock_moves(vocabulary: FeatureVocabulary) -> Iterator[Idea | None]:
    parent = vocabulary.parent
    yield from essentials(parent).ideas()
    yield from targets.opening(parent)
    for table in parent.tables:
        yield aggregates.overview(parent, table)
    yield revisions.single_categories(parent)
    yield columns.parts_of_text(parent)
    yield series.levels(parent)
    yield codes.stock(vocabulary)


def of_features(vocabulary: FeatureVocabulary) -> list[Arm]:
    """Return the arms whose rounds later ones build on: features, and the shape of the model that tests them."""
    parent = vocabulary.parent
    of_codes = codes.importance_of_codes(vocabulary)
    arms = [
        Arm("columns", 0.4, partial(_about_columns, vocabulary)),
        Arm("pairs", 0.45, partial(pairs.ideas, parent)),
        Arm("arithmetic", 0.35, partial(arithmetic.ideas, vocabulary)),
        Arm("codes", 0.3 + of_codes / 2, partial(codes.ideas, vocabulary)),
        Arm("groups", 0.3 + of_codes / 2, partial(groups.ideas, vocabulary)),
        Arm("earlier rows", 0.35 + of_codes, partial(earlier_rows.ideas, vocabulary)),
        Arm("shapes", 0.4, lambda: [*revisions.tree_shapes(parent), *revisions.cleaning(parent)]),
        Arm("targets", 0.35, partial(targets.ideas, parent)),
        Arm("tuning", 0.2, lambda: models.tuning(parent) if parent.recipe.inputs else ()),
        Arm("revisions", 0.25, lambda: [revisions.prune(parent), revisions.bundle(parent)]),
        Arm("fitted", 0.2, lambda: fitted.ideas(parent) if fitted.are_due(parent) else ()),
    ]
    arms.append(Arm(others.ARM, 0.5, partial(others.ideas, parent)))
    for table in parent.tables_of_many_rows:
        arms.append(Arm(f"aggregates of {table.name}", 0.5, partial(_about_table, parent, table)))
        arms.append(Arm(f"values derived in {table.name}", 0.5, partial(related.ideas, vocabulary, table)))
    return arms


def _about_columns(vocabulary: FeatureVocabulary) -> Iterator[Idea | None]:
    parent = vocabulary.parent
    yield from forecasts.details(parent)
    yield unstructured.phrases(parent)
    yield from unstructured.details(parent)
    yield series.details(parent)
    yield from columns.ideas(parent)
    # The opening passes over those of these that lost in an earlier run.
    yield from _stock_moves(vocabulary)


def _about_table(parent: ParentRound, table: TableProfile) -> Iterator[Idea]:
    yield aggregates.mix(parent, table)
    if parent.brief.can_screen:
        yield from pools.ideas(parent, table)


def careful_model(parent: ParentRound) -> Arm:
    """Return the arm that fits a quick parent's model at the usual learning rate."""
    return Arm(f"{LIBRARY} at the usual rate", 1, partial(library.at_the_usual_rate, parent), knows_its_costs=True)


def of_the_library(vocabulary: FeatureVocabulary, cost_of: Callable[[Round], float]) -> list[Arm]:
    """Return the arms whose models ensembles are chosen from. `cost_of` gives what an earlier round cost."""
    parent = vocabulary.parent
    of_codes = codes.importance_of_codes(vocabulary)
    arms = []
    for name, priority in models.families_worth_trying(parent).items():
        family = FAMILIES[name]
        prior = _LEAST_PRIOR_OF_A_FAMILY + _PRIOR_FOR_A_POINT_OF_PRIORITY * priority
        if not family.hints.joins_blends:
            prior /= 2
        # The rounds of features have put many models of the parent's family in the library already.
        if family.is_boosted and name not in parent.recipe.families:
            prior += _PRIOR_OF_A_BOOSTER
        shelves = [(library.Shelf(family), prior)]
        if family.hints.is_for_codes and of_codes:
            shelves.append((library.Shelf(family, takes_codes=True), _LEAST_PRIOR_OF_A_FAMILY + of_codes))
        for shelf, its_prior in shelves:
            arms.append(Arm(shelf.arm, its_prior, partial(shelf.ideas, vocabulary, cost_of), knows_its_costs=True))
    slower = partial(library.with_shorter_steps, parent, cost_of)
    arms.append(Arm(library.SHORTER_STEPS, 0.6, slower, knows_its_costs=True))
    return [*arms, Arm(f"{LIBRARY} tuning", 0.15, partial(library.tuning, parent))]
