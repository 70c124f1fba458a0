"""Ideas about two inputs at a time: ratios, gaps, sums, products and crosses."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from runner.agents.builtin.ideas import Ground, Idea, is_amount, label
from runner.records.candidates import Output
from runner.records.text import sql_name

_LEADING, _CATEGORIES, _KEEP, _MOST_CELLS = 18, 12, 8, 150
_OPERATIONS = {
    "per": ("ratios", "{0} / nullif({1}, 0)"),
    "minus": ("differences", "{0}::DOUBLE - {1}"),
    "plus": ("sums", "{0}::DOUBLE + {1}"),
    "times": ("products", "{0}::DOUBLE * {1}"),
}


@dataclass(frozen=True)
class Amount:
    name: str
    cell: str
    sources: tuple[str, ...]
    scale: float
    """0 where it is not known."""


def amounts(ground: Ground) -> list[Amount]:
    """The most important first."""
    found = [
        Amount(c.name, f"base.{sql_name(c.name)}", (c.name,), c.scale)
        for c in ground.columns
        if is_amount(c) and c.distinct > 3
    ]
    found += [
        Amount(name, f"features.{sql_name(name)}", feature.sources, 0)
        for name, feature in ground.recipe.row_features().items()
        # Pairs of pairs cannot be explained to anyone.
        if feature.kind in ("integer", "number") and not re.search("_(per|minus|plus|times)_", name)
        if not ground.suspects & set(feature.sources)
    ]
    found.sort(key=lambda amount: -ground.importances.get(amount.name, 0))
    # Three views of one column are enough: its other windows would crowd out everything else.
    sources = [amount.sources for amount in found]
    return [amount for place, amount in enumerate(found) if sources[:place].count(amount.sources) < 3]


def source_of(ground: Ground) -> str:
    return "FROM base JOIN features USING (_row)" if ground.recipe.row_features() else "FROM base"


def ideas(ground: Ground) -> Iterator[Idea]:
    """Pairs are screened again whenever the inputs have changed twice, since other ones may lead by then."""
    changes = [r.round for r in ground.brief.tree.branch(ground.round) if r.added or r.dropped]
    for stem, words, claim in [
        ("ratios", ("per", "minus"), "one leading input relative to another says more than either alone."),
        ("interactions", ("times", "plus"), "two leading inputs act together, by their product or their sum."),
    ]:
        if not (tried := ground.tried(stem)) or sum(number > tried[-1] for number in changes) > 2 * len(tried):
            leading = amounts(ground)[:_LEADING]
            outputs = _outputs([(a, b) for place, b in enumerate(leading) for a in leading[:place]], words)
            kinds = tuple(_OPERATIONS[word][0] for word in words)
            yield Idea(ground, ground.numbered(stem), claim, "ratios", kinds, None, outputs, source_of(ground), _KEEP)
    yield _crosses(ground)


def about(ground: Ground, name: str) -> list[Idea]:
    """For a nudge that names a column. Nothing is screened, since a person has asked to see it tried."""
    found = amounts(ground)
    pairs = [(focus, other) for focus in found if focus.name == name for other in found if other != focus][:_KEEP]
    return [
        Idea(
            ground,
            label(name, kind),
            f"{name} says more in its {kind} with the leading inputs than alone.",
            "ratios",
            (kind,),
            outputs=_outputs(pairs, (word,)),
            source=source_of(ground),
        )
        for word, (kind, _) in _OPERATIONS.items()
    ]


def _outputs(pairs: list[tuple[Amount, Amount]], words: tuple[str, ...]) -> tuple[Output, ...]:
    outputs = []
    for (a, b), word in itertools.product(pairs, words):
        is_alike = not (a.scale and b.scale) or abs(math.log(a.scale / b.scale)) < 2
        if is_alike or word in ("per", "times"):
            outputs.append(
                Output(label(a.name, word, b.name), _OPERATIONS[word][1].format(a.cell, b.cell), a.sources + b.sources)
            )
    return tuple(outputs)


def _crosses(ground: Ground) -> Idea:
    found = [c for c in ground.columns if c.levels and 1 < c.distinct < 30 and c.name in ground.recipe.inputs]
    found.sort(key=lambda column: -ground.importances.get(column.name, 0))
    outputs = tuple(
        Output(label(a.name, "and", b.name), f"concat({sql_name(a.name)}, ' & ', {sql_name(b.name)})", (a.name, b.name))
        for a, b in itertools.combinations(found[:_CATEGORIES], 2)
        if a.distinct * b.distinct <= min(_MOST_CELLS, ground.brief.rows / 30) and {a.kind, b.kind} != {"integer"}
    )
    claim = "some combinations of two categories are unlike either alone."
    return Idea(ground, "crosses", claim, "ratios", ("products", "categories"), None, outputs, "FROM base", 3)
