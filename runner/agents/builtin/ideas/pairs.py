"""Ideas about two inputs at a time: ratios, gaps, sums, products and crosses."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from runner.agents.builtin import own_rounds
from runner.agents.builtin.ideas.idea import Idea, is_amount, name_from
from runner.agents.builtin.parent_round import ParentRound
from runner.records.candidates import Output
from runner.records.text import sql_name

JOIN_WITH_FEATURES = "features USING"
"""The words by which a query of the agent's reads its parent's features, and so depends on them."""

_FEWEST_VALUES_OF_AN_AMOUNT = 4
_MOST_VIEWS_OF_A_COLUMN = 3
"""A column's further windows and statistics would crowd out everything else."""
_LEADING_AMOUNTS = 18
_PAIRS_TO_KEEP = 8
_CHANGES_BETWEEN_SCREENS = 2
_MOST_LOG_RATIO_OF_LIKE_SCALES = 2

_LEADING_CATEGORIES = 12
_TOO_MANY_VALUES_TO_CROSS = 30
_MOST_CELLS_OF_A_CROSS = 150
_FEWEST_ROWS_PER_CELL = 30
_CROSSES_TO_KEEP = 3


@dataclass(frozen=True)
class _Operation:
    """A way to make one number of two."""

    word: str
    """What stands between the two names in the feature's name."""
    kind: str
    """The kind of idea by which a nudge asks for it."""
    template: str
    needs_like_scales: bool


_RATIO = _Operation("per", "ratios", "{0} / nullif({1}, 0)", needs_like_scales=False)
_DIFFERENCE = _Operation("minus", "differences", "{0}::DOUBLE - {1}", needs_like_scales=True)
_SUM = _Operation("plus", "sums", "{0}::DOUBLE + {1}", needs_like_scales=True)
_PRODUCT = _Operation("times", "products", "{0}::DOUBLE * {1}", needs_like_scales=False)
_OPERATIONS = (_RATIO, _DIFFERENCE, _SUM, _PRODUCT)
_NAME_OF_A_PAIR = re.compile(f"_({'|'.join(operation.word for operation in _OPERATIONS)})_")


@dataclass(frozen=True)
class Amount:
    """A number that each row has: a column of `base`, or one of the parent's features."""

    name: str
    is_feature: bool
    sources: tuple[str, ...]
    """The raw columns behind it."""
    scale: float = 0
    """Its median size, or 0 where that is not known."""

    @property
    def sql(self) -> str:
        table = "features" if self.is_feature else "base"
        return f"{table}.{sql_name(self.name)}"


def amounts_by_importance(parent: ParentRound) -> list[Amount]:
    """Return the amounts that are worth pairing, the most important first."""
    amounts = [*_column_amounts(parent), *_feature_amounts(parent)]
    views = Counter[tuple[str, ...]]()
    kept = []
    for amount in sorted(amounts, key=lambda amount: -parent.importance(amount.name)):
        views[amount.sources] += 1
        if views[amount.sources] <= _MOST_VIEWS_OF_A_COLUMN:
            kept.append(amount)
    return kept


def _column_amounts(parent: ParentRound) -> Iterator[Amount]:
    for column in parent.columns:
        if is_amount(column) and column.distinct >= _FEWEST_VALUES_OF_AN_AMOUNT:
            yield Amount(column.name, is_feature=False, sources=(column.name,), scale=column.scale)


def _feature_amounts(parent: ParentRound) -> Iterator[Amount]:
    for name, feature in parent.recipe.row_features().items():
        # Pairs of pairs cannot be explained to anyone. Only its name says that a feature is a pair.
        is_pair = _NAME_OF_A_PAIR.search(name)
        if feature.kind in ("integer", "number") and not is_pair and parent.suspects.isdisjoint(feature.sources):
            yield Amount(name, is_feature=True, sources=feature.sources)


def ideas(parent: ParentRound) -> Iterator[Idea]:
    """Yield the ideas about pairs of the leading amounts, if they are due, and about pairs of categories."""
    if _is_due("ratios", parent):
        hypothesis = "one leading input relative to another says more than either alone."
        yield _leading_pairs(parent, "ratios", hypothesis, (_RATIO, _DIFFERENCE))
    if _is_due("interactions", parent):
        hypothesis = "two leading inputs act together, by their product or their sum."
        yield _leading_pairs(parent, "interactions", hypothesis, (_PRODUCT, _SUM))
    yield _crosses(parent)


def about_column(parent: ParentRound, name: str) -> list[Idea]:
    """Pair a column that a nudge names with the leading amounts. Nothing is screened, since a person asked for it."""
    amounts = amounts_by_importance(parent)
    named = [amount for amount in amounts if amount.name == name]
    pairs = [(first, second) for first, second in itertools.product(named, amounts) if first != second]
    return [
        Idea(
            parent=parent,
            name=name_from(name, operation.kind),
            hypothesis=f"{name} says more in its {operation.kind} with the leading inputs than alone.",
            family="ratios",
            kinds=(operation.kind,),
            outputs=_outputs(pairs[:_PAIRS_TO_KEEP], (operation,)),
            source=_source(parent),
        )
        for operation in _OPERATIONS
    ]


def _is_due(stem: str, parent: ParentRound) -> bool:
    """Return whether to screen these pairs, as at first and once the inputs have changed enough for others to lead.

    Each further screen waits for more changes than the one before.
    """
    earlier_parents = own_rounds.parents_of_numbered(stem, parent.brief)
    if not earlier_parents:
        return True
    changes_since = sum(number > earlier_parents[-1] for number in parent.changes_of_inputs)
    return changes_since > _CHANGES_BETWEEN_SCREENS * len(earlier_parents)


def _leading_pairs(parent: ParentRound, stem: str, hypothesis: str, operations: tuple[_Operation, ...]) -> Idea:
    leading = amounts_by_importance(parent)[:_LEADING_AMOUNTS]
    # In this order, all the pairs among the first few amounts come before any pair with a later one.
    pairs = [(first, second) for place, second in enumerate(leading) for first in leading[:place]]
    return Idea(
        parent=parent,
        name=own_rounds.next_name(stem, parent.brief),
        hypothesis=hypothesis,
        family="ratios",
        kinds=tuple(operation.kind for operation in operations),
        outputs=_outputs(pairs, operations),
        source=_source(parent),
        keep=_PAIRS_TO_KEEP,
    )


def _source(parent: ParentRound) -> str:
    if parent.recipe.row_features():
        return f"FROM base JOIN {JOIN_WITH_FEATURES} (_row)"
    return "FROM base"


def _outputs(pairs: list[tuple[Amount, Amount]], operations: tuple[_Operation, ...]) -> tuple[Output, ...]:
    outputs = []
    for (first, second), operation in itertools.product(pairs, operations):
        if _may_have_like_scales(first, second) or not operation.needs_like_scales:
            name = name_from(first.name, operation.word, second.name)
            sql = operation.template.format(first.sql, second.sql)
            outputs.append(Output(name, sql, first.sources + second.sources))
    return tuple(outputs)


def _may_have_like_scales(first: Amount, second: Amount) -> bool:
    if not first.scale or not second.scale:
        return True
    return abs(math.log(first.scale / second.scale)) < _MOST_LOG_RATIO_OF_LIKE_SCALES


def _crosses(parent: ParentRound) -> Idea:
    """Join the values of two leading categories into one, unless both are whole numbers or the cells would be small."""
    categories = [
        column
        for column in parent.columns_by_importance
        if column.levels and 1 < column.distinct < _TOO_MANY_VALUES_TO_CROSS and column.name in parent.recipe.inputs
    ]
    most_cells = min(_MOST_CELLS_OF_A_CROSS, parent.brief.rows / _FEWEST_ROWS_PER_CELL)
    outputs = []
    for first, second in itertools.combinations(categories[:_LEADING_CATEGORIES], 2):
        if first.distinct * second.distinct > most_cells or first.kind == second.kind == "integer":
            continue
        sql = f"concat({sql_name(first.name)}, ' & ', {sql_name(second.name)})"
        outputs.append(Output(name_from(first.name, "and", second.name), sql, (first.name, second.name)))
    return Idea(
        parent=parent,
        name="crosses",
        hypothesis="some combinations of two categories are unlike either alone.",
        family="ratios",
        kinds=("products", "categories"),
        outputs=tuple(outputs),
        source="FROM base",
        keep=_CROSSES_TO_KEEP,
    )
