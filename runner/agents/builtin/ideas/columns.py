"""Ideas about one column at a time: the parts of a text or a date, and blanks."""

from collections.abc import Iterator

from runner.agents.builtin.ideas.cycles import cycles_of
from runner.agents.builtin.ideas.idea import Idea, columns_in_words, is_date, name_from
from runner.agents.builtin.parent_round import ParentRound
from runner.records.brief import ColumnProfile
from runner.records.candidates import Output
from runner.records.text import number_in, sql_name, sql_value

_MOST_OUTPUTS = 60
_MOST_USABLE_CATEGORIES = 250
_MOST_VALUES_TAKEN_WHOLE = 50
"""A text with no more values than this is not searched for words."""
_WORDS_TO_KEEP = 3
_FEWEST_COLUMNS_WITH_BLANKS = 3
_MOST_COLUMNS_WITH_BLANKS = 200


def parts_of_text(parent: ParentRound) -> Idea:
    """Split texts into their parts and numbers. A column with more values than a model can use gives way to them."""
    outputs: list[Output] = []
    replaced = []
    for column in _texts(parent):
        outputs += _parts(column)
        is_wholly_split = bool(column.parts) and all(column.parts)
        if is_wholly_split and column.distinct > _MOST_USABLE_CATEGORIES and column.name in parent.recipe.inputs:
            replaced.append(column.name)
    return Idea(
        parent=parent,
        name="parts_of_text",
        hypothesis=f"the parts and numbers inside {columns_in_words(outputs)} mean what the whole text hides.",
        family="text",
        kinds=("text",),
        outputs=tuple(outputs[:_MOST_OUTPUTS]),
        source="FROM base",
        proposal_fields={"replaces": replaced},
    )


def ideas(parent: ParentRound) -> Iterator[Idea]:
    """Yield the ideas about single columns that come after the opening."""
    yield _date_parts(parent)
    yield _words_of_text(parent)
    yield _blank_cells(parent)


def _texts(parent: ParentRound) -> list[ColumnProfile]:
    return [column for column in parent.columns if column.kind == "text" and not column.is_key and column.distinct > 1]


def _parts(column: ColumnProfile) -> Iterator[Output]:
    """Yield each usable part of a text, and the first number in it if no part is a number."""
    cell = sql_name(column.name)
    for place, kind in enumerate(column.parts, start=1):
        if not kind:
            continue
        part = f"nullif(trim(split_part({cell}, {sql_value(column.separator)}, {place})), '')"
        sql = number_in(part) if kind == "number" else part
        yield Output(name_from(column.name, "part", place), sql, (column.name,))
    if column.has_digits and "number" not in column.parts:
        yield Output(name_from(column.name, "number"), number_in(cell), (column.name,))


def _date_parts(parent: ParentRound) -> Idea:
    count = parent.brief.contract.data.count_without_origin
    outputs = []
    for column in filter(is_date, parent.columns):
        time = sql_name(column.name)
        has_hours = column.kind == "datetime"
        parts = ["month", "dayofweek", "day", *(["hour"] if has_hours else [])]
        expressions = cycles_of(count, time, has_hours) if count else {part: f"{part}({time})" for part in parts}
        outputs += [Output(name_from(column.name, word), sql, (column.name,)) for word, sql in expressions.items()]
    outputs = outputs[:_MOST_OUTPUTS]
    followed = "a cycle in the count" if count else "the season and the weekday"
    return Idea(
        parent=parent,
        name="date_parts",
        hypothesis=f"the outcome follows {followed} of {columns_in_words(outputs)}.",
        family="calendar",
        kinds=("dates",),
        outputs=tuple(outputs),
        source="FROM base",
    )


def _words_of_text(parent: ParentRound) -> Idea:
    outputs = []
    for column in _texts(parent):
        if column.distinct > _MOST_VALUES_TAKEN_WHOLE:
            outputs += _beginnings_and_endings(column)
    return Idea(
        parent=parent,
        name="words_of_text",
        hypothesis=f"how {columns_in_words(outputs)} begins and ends groups rows that its whole value does not.",
        family="text",
        kinds=("text",),
        outputs=tuple(outputs),
        source="FROM base",
        keep=_WORDS_TO_KEEP,
    )


def _beginnings_and_endings(column: ColumnProfile) -> list[Output]:
    cell = sql_name(column.name)
    expressions = {
        "first_letter": f"left({cell}, 1)",
        "first_word": rf"regexp_extract({cell}, '\pL+')",
        "second_word": rf"regexp_extract({cell}, '\pL+\PL+(\pL+)', 1)",
        "last_word": rf"regexp_extract({cell}, '(\pL+)\PL*$', 1)",
        "ending": f"right({cell}, 3)",
        "length": f"length({cell})",
        "words": f"len(string_split({cell}, ' '))",
    }
    return [Output(name_from(column.name, suffix), sql, (column.name,)) for suffix, sql in expressions.items()]


def _blank_cells(parent: ParentRound) -> Idea:
    """Count each row's blanks, over the columns that are sometimes blank and sometimes not."""
    names = [column.name for column in parent.columns if 0.005 < column.missing < 0.995]
    outputs = []
    if len(names) >= _FEWEST_COLUMNS_WITH_BLANKS:
        sql = " + ".join(f"({sql_name(name)} IS NULL)::INT" for name in names[:_MOST_COLUMNS_WITH_BLANKS])
        outputs.append(Output("blank_cells", sql, tuple(names)))
    return Idea(
        parent=parent,
        name="blank_cells",
        hypothesis="rows with many blanks differ from complete ones.",
        family="ratios",
        kinds=("blanks",),
        outputs=tuple(outputs),
        source="FROM base",
    )
