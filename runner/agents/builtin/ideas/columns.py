"""Ideas about one column at a time: the parts of a text or a date, and blanks."""

from collections.abc import Iterator

from runner.agents.builtin.ideas import Ground, Idea, is_date, label
from runner.errors import listed
from runner.records.brief import ColumnProfile
from runner.records.candidates import Output
from runner.records.text import number_in, sql_name, sql_value

_MOST, _CATEGORIES_KEPT = 60, 250


def parts_of_text(ground: Ground) -> Idea:
    """A column with more values than a model can use gives way to its parts."""
    texts, outputs, spent = _texts(ground), [], []
    for column in texts:
        cell = sql_name(column.name)
        for place, kind in enumerate(column.parts, start=1):
            part = f"nullif(trim(split_part({cell}, {sql_value(column.separator)}, {place})), '')"
            sql = number_in(part) if kind == "number" else part
            outputs += [Output(label(column.name, "part", place), sql, (column.name,))] * bool(kind)
        if column.has_digits and "number" not in column.parts:
            outputs.append(Output(label(column.name, "number"), number_in(cell), (column.name,)))
        if column.parts and all(column.parts) and column.distinct > _CATEGORIES_KEPT:
            spent += [column.name] * (column.name in ground.recipe.inputs)
    claim = f"the parts and numbers inside {_named(outputs)} mean what the whole text hides."
    return Idea(
        ground,
        "parts_of_text",
        claim,
        "text",
        ("text",),
        None,
        tuple(outputs[:_MOST]),
        "FROM base",
        0,
        {"replaces": spent},
    )


def ideas(ground: Ground) -> Iterator[Idea]:
    def idea(name: str, hypothesis: str, family: str, kind: str, outputs: list[Output], keep: int = 0) -> Idea:
        return Idea(ground, name, hypothesis, family, (kind,), None, tuple(outputs), "FROM base", keep)

    dated = [output for column in ground.columns if is_date(column) for output in _date_parts(column)][:_MOST]
    yield idea(
        "date_parts", f"the outcome follows the season and the weekday of {_named(dated)}.", "calendar", "dates", dated
    )
    words = [output for column in _texts(ground) if column.distinct > 50 for output in _words(column)]
    claim = f"how {_named(words)} begins and ends groups rows that its whole value does not."
    yield idea("words_of_text", claim, "text", "text", words, 3)
    gappy = [column.name for column in ground.columns if 0.005 < column.missing < 0.995]
    blanks = Output("blank_cells", " + ".join(f"({sql_name(name)} IS NULL)::INT" for name in gappy[:200]), tuple(gappy))
    yield idea(
        "blank_cells",
        "rows with many blanks differ from complete ones.",
        "ratios",
        "blanks",
        [blanks] * (len(gappy) > 2),
    )


def _texts(ground: Ground) -> list[ColumnProfile]:
    return [column for column in ground.columns if column.kind == "text" and not column.is_key and column.distinct > 1]


def _named(outputs: list[Output]) -> str:
    return listed(dict.fromkeys(name for output in outputs for name in output.columns), 3)


def _words(column: ColumnProfile) -> list[Output]:
    parts = {
        "first_letter": "left({}, 1)",
        "first_word": r"regexp_extract({}, '\pL+')",
        "second_word": r"regexp_extract({}, '\pL+\PL+(\pL+)', 1)",
        "last_word": r"regexp_extract({}, '(\pL+)\PL*$', 1)",
        "ending": "right({}, 3)",
        "length": "length({})",
        "words": "len(string_split({}, ' '))",
    }
    return [
        Output(label(column.name, part), sql.format(sql_name(column.name)), (column.name,))
        for part, sql in parts.items()
    ]


def _date_parts(column: ColumnProfile) -> list[Output]:
    parts = ["month", "dayofweek", "day", *(["hour"] if column.kind == "datetime" else [])]
    return [Output(label(column.name, part), f"{part}({sql_name(column.name)})", (column.name,)) for part in parts]
