"""Features of a row's own values: arithmetic that composes, the digits of amounts, and gaps and parts of dates."""

import itertools
import math
from collections.abc import Iterator

from runner.agents.builtin.grammar.draws import Draw
from runner.agents.builtin.grammar.vocabulary import FeatureVocabulary, Term, built_from
from runner.agents.builtin.ideas.cycles import cycles_of
from runner.agents.builtin.ideas.idea import Idea, name_from
from runner.contract.time_counts import TimeCount
from runner.records.candidates import Output

_OPERATIONS = {
    "per": "({0} / nullif({1}, 0))",
    "times": "({0}::DOUBLE * {1})",
    "minus": "({0}::DOUBLE - {1})",
    "plus": "({0}::DOUBLE + {1})",
    "apart_from": "abs({0}::DOUBLE - {1})",
}
_CHANCES_OF_OPERATIONS = (4, 3, 3, 2, 1)
_MOST_LOG_RATIO_OF_LIKE_SCALES = 2
_CHANCE_OF_A_THIRD_TERM = 0.5
_CHANCE_OF_A_FOURTH_TERM = 0.15
_CHANCE_OF_DIGITS = 0.08

_DIGITS_OF_FRACTIONS = {"fraction": "round({0} - floor({0}), 3)"}
_DIGITS = {
    "last_digit": "floor(abs({0})) % 10",
    "last_two_digits": "floor(abs({0})) % 100",
    "last_three_digits": "floor(abs({0})) % 1000",
    "first_digit": "floor(abs({0}) / pow(10, floor(log10(nullif(abs({0}), 0)))))",
    "final_zeros": "({0} % 1 = 0)::INT + ({0} % 10 = 0)::INT + ({0} % 100 = 0)::INT + ({0} % 1000 = 0)::INT",
    **{f"modulo_{divisor}": f"floor(abs({{0}})) % {divisor}" for divisor in (2, 3, 5, 7, 12, 24, 60)},
}
_FEWEST_VALUES_FOR_DIGITS = 30
_AMOUNTS_WITH_DIGITS = 12
_MOST_DATES = 8
_PARTS_OF_A_DATE = ("dayofyear", "week", "quarter", "month", "dayofweek", "day")
_PARTS_OF_A_TIME = ("hour", "minute")


def ideas(vocabulary: FeatureVocabulary) -> Iterator[Idea]:
    """Yield the next draw of arithmetic. The first draws also go through every date and the leading amounts' digits."""
    draw = Draw(vocabulary.parent, "arithmetic")
    gaps = [days_between(*pair) for pair in itertools.combinations(vocabulary.dates[:_MOST_DATES], 2)]
    amounts = list({term.name: term for term in [*gaps, *vocabulary.amounts]}.values())

    def at_random() -> Output | None:
        if vocabulary.amounts and draw.random.random() < _CHANCE_OF_DIGITS:
            return draw.random.choice(_digits(draw.term(vocabulary.amounts))).as_output()
        return _expression(draw, amounts).as_output() if len(amounts) > 1 else None

    count = vocabulary.parent.brief.contract.data.count_without_origin
    in_order = [*gaps, *(part for date in vocabulary.dates[:_MOST_DATES] for part in _calendar(date, count))]
    columns = [(amount, amount.profile) for amount in vocabulary.amounts if amount.profile]
    with_digits = [amount for amount, profile in columns if profile.distinct > _FEWEST_VALUES_FOR_DIGITS]
    in_order += [digits for amount in with_digits[:_AMOUNTS_WITH_DIGITS] for digits in _digits(amount)]
    yield draw.idea(
        (term.as_output() for term in in_order),
        at_random,
        hypothesis="some arithmetic of a row's own amounts and dates says what trees can only piece together.",
        family="ratios",
        kinds=("arithmetic",),
    )


def days_between(first: Term, second: Term) -> Term:
    """Return the days from one date to another."""
    first, second = sorted((first, second), key=lambda term: term.name)
    sql = f"((epoch({second.sql}::TIMESTAMP) - epoch({first.sql}::TIMESTAMP)) / 86400)"
    return built_from(name_from("days_from", first.name, "to", second.name), sql, first, second)


def operated(word: str, first: Term, second: Term) -> Term:
    """Return the result of an operation, by the word that stands between the two terms in its name."""
    sql = _OPERATIONS[word].format(first.sql, second.sql)
    return built_from(name_from(first.name, word, second.name), sql, first, second)


def combined(draw: Draw, first: Term, second: Term) -> Term:
    """Return two terms under a random operation. Those of unlike size are only multiplied or divided."""
    words = list(_OPERATIONS)
    if first.scale and second.scale and abs(math.log(first.scale / second.scale)) > _MOST_LOG_RATIO_OF_LIKE_SCALES:
        words = ["per", "times"]
    (word,) = draw.random.choices(words, _CHANCES_OF_OPERATIONS[: len(words)])
    return operated(word, first, second)


def _expression(draw: Draw, amounts: list[Term]) -> Term:
    """Return arithmetic on two to four amounts. It is worked from the left, so its name reads as it is computed."""
    count = 2 + (draw.random.random() < _CHANCE_OF_A_THIRD_TERM) + (draw.random.random() < _CHANCE_OF_A_FOURTH_TERM)
    first, second, *others = draw.terms(amounts, count)
    expression = combined(draw, *sorted((first, second), key=lambda term: term.name))
    for other in others:
        expression = combined(draw, expression, other)
    return expression


def _digits(amount: Term) -> list[Term]:
    templates = _DIGITS if amount.kind == "integer" else _DIGITS_OF_FRACTIONS | _DIGITS
    number = f"{amount.sql}::DOUBLE"
    return [built_from(name_from(amount.name, word), sql.format(number), amount) for word, sql in templates.items()]


def _calendar(date: Term, count_without_origin: TimeCount | None) -> list[Term]:
    has_hours = date.kind == "datetime"
    if count_without_origin:
        expressions = cycles_of(count_without_origin, date.sql, has_hours)
    else:
        parts = _PARTS_OF_A_DATE + (_PARTS_OF_A_TIME if has_hours else ())
        expressions = {part: f"{part}({date.sql})" for part in parts}
        expressions["days_to_end_of_month"] = f"day(last_day({date.sql})) - day({date.sql})"
    return [built_from(name_from(date.name, word), sql, date) for word, sql in expressions.items()]
