"""Ideas about columns that belong together: a series laid across them, or parts of one total."""

import itertools
import re
from collections.abc import Iterator

from runner.agents.builtin import pairs
from runner.agents.builtin.ideas import Ground, Idea, is_amount, label
from runner.errors import listed
from runner.records.candidates import Output
from runner.records.text import sql_name

_MOST, _KEEP, _SCALARS, _STEPS = 60, 14, 4, 12


def levels(ground: Ground) -> Idea:
    outputs = []
    for stem, names in _series(ground).items():
        outputs += [_summary(stem, names, name) for name in ("mean", "min", "max", "std", "positive")]
        outputs.append(Output(label(stem, "first_to_last"), f"{_cell(names[0])} - {_cell(names[-1])}", names))
    for stem, names in _parts(ground).items():
        outputs += [_summary(stem, names, name) for name in ("total", "positive")]
    named = listed(dict.fromkeys(name for output in outputs for name in output.columns), 3)
    claim = f"{named} belong together, and their level and range matter."
    return Idea(ground, "across_columns", claim, "aggregates", ("series",), None, tuple(outputs[:_MOST]), "FROM base")


def details(ground: Ground) -> Idea:
    found, outputs = _series(ground), list[Output]()
    members = {name for names in found.values() for name in names}
    scalars = [a for a in pairs.amounts(ground) if a.cell.startswith("base") and a.name not in members][:_SCALARS]
    for stem, names in found.items():
        own = list(_shapes(stem, names))
        sizes = [_summary(stem, names, name) for name in ("mean", "max", "std")] + [
            _alone(n) for n in (*names[:2], names[-1])
        ]
        outputs += own + [
            Output(
                label(size.name, word, scalar.name), f"({size.expression}) {sign} {scalar.cell}", (*names, scalar.name)
            )
            for size, scalar in itertools.product(sizes, scalars)
            for word, sign in (("per", "/"), ("minus", "-"))
        ]
    for (one, first), (other, second) in itertools.permutations(found.items(), 2):
        totals = (_summary(stem, names, "total").expression for stem, names in ((one, first), (other, second)))
        outputs.append(Output(label(one, "per", other), " / ".join(totals), first + second))
        for shift in (0, 1) if len(first) == len(second) else ():
            for a, b in itertools.islice(zip(first, second[shift:], strict=False), _STEPS):
                outputs.append(Output(label(a, "per", b), f"{_cell(a)} / {_cell(b)}", (a, b)))
                outputs.append(Output(label(a, "minus", b), f"{_cell(a)} - {_cell(b)}", (a, b)))
    for stem, names in _parts(ground).items():
        total = _summary(stem, names, "total")
        outputs += [Output(label(n, "share"), f"{_cell(n)} / {total.expression}", names) for n in names]
        subsets = (some for size in (2, 3) for some in itertools.combinations(names[:8], size))
        outputs += [_summary(label(*some), some, "total") for some in subsets]
    claim = "how a series moves, and how it compares with others, says more than its level."
    return Idea(
        ground, "series_details", claim, "trends", ("series", "trends"), None, tuple(outputs), "FROM base", _KEEP
    )


def _shapes(stem: str, names: tuple[str, ...]) -> Iterator[Output]:
    middle, cells = (len(names) - 1) / 2, [f"coalesce({_cell(name)}, 0)" for name in names]
    yield Output(label(stem, "slope"), " + ".join(f"{place - middle} * {c}" for place, c in enumerate(cells)), names)
    yield _summary(stem, names, "zeros")
    # Nothing says which end is the latest.
    for end, ordered in (("first", names), ("last", names[::-1])):
        weighted = " + ".join(f"{0.6**place:.3g} * coalesce({_cell(n)}, 0)" for place, n in enumerate(ordered[:_STEPS]))
        yield Output(label(stem, end, "weighted"), weighted, names)
        yield from (_summary(label(stem, end, 3), ordered[:3], name) for name in ("mean", "max", "min", "positive"))
        flags = ", ".join(f"{_cell(name)} > 0" for name in ordered)
        yield Output(label(stem, end, "positive_at"), f"list_position([{flags}], true)", names)
    for a, b in itertools.islice(itertools.pairwise(names), _STEPS):
        yield Output(label(a, "minus", b), f"{_cell(a)} - {_cell(b)}", (a, b))


def _cell(name: str) -> str:
    return f"{sql_name(name)}::DOUBLE"


def _alone(name: str) -> Output:
    return Output(name, _cell(name), (name,))


def _summary(stem: str, names: tuple[str, ...], statistic: str) -> Output:
    if test := {"positive": "> 0", "zeros": "= 0"}.get(statistic):
        return Output(
            label(stem, statistic), f"list_sum([{', '.join(f'({sql_name(n)} {test})::INT' for n in names)}])", names
        )
    function = {"mean": "avg", "std": "stddev_pop", "total": "sum"}.get(statistic, statistic)
    return Output(label(stem, statistic), f"list_{function}([{', '.join(map(_cell, names))}])", names)


def _series(ground: Ground) -> dict[str, tuple[str, ...]]:
    """Columns that differ only by a number."""
    found: dict[str, list[str]] = {}
    for column in filter(is_amount, ground.columns):
        if (stem := re.sub(r"\d+", "", column.name)) != column.name:
            found.setdefault(stem, []).append(column.name)
    return {stem: tuple(names) for stem, names in found.items() if 3 <= len(names) <= 100}


def _parts(ground: Ground) -> dict[str, tuple[str, ...]]:
    """Columns that end in the same word; and those that are mostly zero, as ways to spend or to be late are."""
    in_series = {name for names in _series(ground).values() for name in names}
    found: dict[str, list[str]] = {}
    for column in (c for c in ground.columns if is_amount(c) and c.name not in in_series):
        if word := re.search(r"(?<=[a-z])[A-Z][A-Za-z]?[a-z]*$|(?<=[_ ])[A-Za-z]+$", column.name):
            found.setdefault(word[0], []).append(column.name)
        if column.distinct > 3 and column.zeros > (0.5 if column.distinct > 50 else 0.7):
            found.setdefault("occasional_amounts" if column.distinct > 50 else "occasional_counts", []).append(
                column.name
            )
    return {stem: tuple(names) for stem, names in found.items() if 2 <= len(names) <= 100}
