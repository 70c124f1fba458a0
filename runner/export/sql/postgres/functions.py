"""The functions of one row that are allowed, each as DuckDB computes it."""

import inspect
from collections.abc import Callable
from functools import partial

from runner.export.sql import time_spellings
from runner.export.sql.dialects import POSTGRES
from runner.export.sql.postgres import operators
from runner.export.sql.postgres.aggregates import AggregateCall, aggregate
from runner.export.sql.postgres.patterns import in_case, translated_pattern
from runner.export.sql.postgres.values import INFINITY, NAN, TIMES, SqlValue, ValueType, cast, number, unified
from runner.export.sql.refusal import Inexpressible
from runner.export.sql.steps import case

_JUST_UNDER_A_HALF = POSTGRES.number(0.49999999999999994)
"""Adding this and cutting off the fraction rounds halves away from zero, with no error at any double."""
_UNICODE_SPACES = " \u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000"
_DATE_PARTS = {
    **{part: part for part in ("year", "quarter", "month", "week", "day", "hour", "minute", "second", "isodow")},
    "dayofweek": "dow",
    "weekday": "dow",
    "dayofyear": "doy",
    "dayofmonth": "day",
    "weekofyear": "week",
    "isoyear": "isoyear",
}
_TRUNCATED_UNITS = ("year", "quarter", "month", "week", "day", "hour", "minute", "second")
_SECONDS_IN_UNIT = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}
_MONTHS_IN_UNIT = {"year": 12, "quarter": 3, "month": 1}
_AGGREGATES_OF_LISTS = ("avg", "min", "max", "sum", "count", "median", "stddev_pop", "stddev_samp", "var_pop")


def check_is_known(name: str) -> None:
    """Refuse a function that is not allowed."""
    if name not in _FUNCTIONS:
        raise Inexpressible(f"calls {name}(), which has no translation for PostgreSQL")


def call(name: str, arguments: list[SqlValue]) -> SqlValue:
    """Return the value of a function that is known, or refuse these arguments."""
    function = _FUNCTIONS[name]
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        raise Inexpressible(f"calls {name}() with {len(arguments)} arguments, which has no translation") from None
    return function(*arguments)


def _literal(value: SqlValue, function: str) -> str:
    if value.literal is None:
        raise Inexpressible(f"calls {function}() with an argument that must be a literal for PostgreSQL")
    return value.literal


def _small_integer(value: SqlValue) -> str:
    return f"CAST({value.sql} AS integer)"


# Numbers.


def _of_same_type(function: str, value: SqlValue) -> SqlValue:
    return SqlValue(f"{function}({value.sql})", value.type)


def _of_double(function: str, value: SqlValue) -> SqlValue:
    return SqlValue(f"{function}({number(value)})", "number")


def _to_whole(function: str, value: SqlValue) -> SqlValue:
    if value.type == "decimal":
        return _of_same_type(function, value)
    return cast(_of_double(function, value), "single" if value.type == "single" else "number")


def _round(value: SqlValue, digits: SqlValue | None = None) -> SqlValue:
    places = int(_literal(digits, "round")) if digits else 0
    if value.type in ("integer", "decimal"):
        return cast(SqlValue(f"round(CAST({value.sql} AS numeric), {places})", "decimal"), value.type)
    scale = POSTGRES.number(10.0 ** abs(places))
    there, back = ("*", "/") if places >= 0 else ("/", "*")
    x = number(value)
    rounded = f"(trunc({x} {there} {scale} + sign({x}) * {_JUST_UNDER_A_HALF}) {back} {scale})"
    return cast(SqlValue(rounded, "number"), value.type)


def _sign(value: SqlValue) -> SqlValue:
    return SqlValue(f"CAST(sign({number(value)}) AS bigint)", "integer")


def _square_root(value: SqlValue) -> SqlValue:
    x = number(value)
    return SqlValue(case([(f"{x} < 0", NAN)], f"sqrt({x})"), "number")


def _log(first: SqlValue, second: SqlValue | None = None) -> SqlValue:
    if second is None:
        return operators.logarithm_of(first, "log10")
    return operators.quotient(operators.logarithm_of(second, "log10"), operators.logarithm_of(first, "log10"))


def _log2(value: SqlValue) -> SqlValue:
    """Return the logarithm to the base 2. A quotient of logarithms would fall just short of some whole numbers."""
    x = number(value)
    inexact = f"{operators.logarithm_of(value).sql} / ln({POSTGRES.number(2)})"
    is_a_power = case([(f"{x} BETWEEN 1e-300 AND 1e300", f"power(2, round({inexact})) = {x}")])
    return SqlValue(case([(is_a_power, f"round({inexact})")], inexact), "number")


def _test_of_number(comparison: str, value: SqlValue) -> SqlValue:
    return SqlValue(f"(abs({number(value)}) {comparison})", "boolean")


# Choices.


def _coalesce(*values: SqlValue) -> SqlValue:
    alike = unified(values)
    return SqlValue(f"coalesce({', '.join(value.sql for value in alike)})", alike[0].type)


def _extreme(function: str, *values: SqlValue) -> SqlValue:
    alike = unified(values)
    return SqlValue(f"{function}({', '.join(value.ordered for value in alike)})", alike[0].type)


def _nullif(value: SqlValue, blank: SqlValue) -> SqlValue:
    first, second = unified([value, blank])
    if first.type == value.type:
        return SqlValue(f"nullif({first.sql}, {second.sql})", value.type, is_never_zero=blank.literal == "0")
    return SqlValue(case([(f"{first.sql} = {second.sql}", "NULL")], value.sql), value.type)


# Times.


def _date_part(part: str, time: SqlValue) -> SqlValue:
    if part == "epoch":
        return _epoch(time)
    field = _DATE_PARTS.get(part) or _DATE_PARTS.get(part.removesuffix("s")) or {"dow": "dow", "doy": "doy"}.get(part)
    if field is None or time.type not in TIMES:
        raise Inexpressible(f"takes the {part} of a value of the type {time.type}")
    return SqlValue(f"CAST(floor(extract({field} FROM {cast(time, 'datetime').sql})) AS bigint)", "integer")


def _named_date_part(part: SqlValue, time: SqlValue) -> SqlValue:
    return _date_part(_literal(part, "date_part").lower(), time)


def _epoch(value: SqlValue) -> SqlValue:
    source = value if value.type == "interval" else cast(value, "datetime")
    return SqlValue(f"CAST(extract(epoch FROM {source.sql}) AS float8)", "number")


def _epoch_us(time: SqlValue) -> SqlValue:
    return SqlValue(POSTGRES.microseconds_since_1970(cast(time, "datetime").sql), "integer")


def _date_trunc(unit: SqlValue, time: SqlValue) -> SqlValue:
    name = _literal(unit, "date_trunc").lower().removesuffix("s")
    if name not in _TRUNCATED_UNITS:
        raise Inexpressible(f"calls date_trunc() for the unit {name!r}")
    return SqlValue(f"date_trunc('{name}', {cast(time, 'datetime').sql})", "datetime")


def _date_diff(unit: SqlValue, start: SqlValue, end: SqlValue) -> SqlValue:
    """Return how many starts of a unit lie between two times."""
    name = _literal(unit, "date_diff").lower().removesuffix("s")

    def count_at(time: SqlValue) -> str:
        time = cast(time, "datetime")
        if name in _MONTHS_IN_UNIT:
            months = f"{_date_part('year', time).sql} * 12 + {_date_part('month', time).sql} - 1"
            return f"({months}) / {_MONTHS_IN_UNIT[name]}"
        return f"CAST(floor(extract(epoch FROM {time.sql}) / {_SECONDS_IN_UNIT[name]}) AS bigint)"

    if name not in _MONTHS_IN_UNIT | _SECONDS_IN_UNIT:
        raise Inexpressible(f"calls date_diff() for the unit {name!r}")
    return SqlValue(f"({count_at(end)} - {count_at(start)})", "integer")


def _last_day(time: SqlValue) -> SqlValue:
    month = f"date_trunc('month', {cast(time, 'datetime').sql})"
    return SqlValue(f"(CAST({month} + INTERVAL '1 month' AS date) - 1)", "date")


def _time_bucket(width: SqlValue, time: SqlValue) -> SqlValue:
    if width.literal != "6 month":
        raise Inexpressible("calls time_bucket() for another width than six months")
    months = f"{_date_part('month', time).sql} / 7 * INTERVAL '6 months'"
    return cast(SqlValue(f"(date_trunc('year', {cast(time, 'datetime').sql}) + {months})", "datetime"), time.type)


def _interval_of(unit: str, count: SqlValue) -> SqlValue:
    return SqlValue(f"({number(count)} * INTERVAL '1 {unit}')", "interval")


def _try_strptime(text: SqlValue, date_format: SqlValue) -> SqlValue:
    written = _literal(date_format, "try_strptime")
    spelling = time_spellings.spelling_of_format(written, allows_more=False)
    if any(code in written for code in ("%z", "%f", "%.f")):
        raise Inexpressible(f"calls try_strptime() with the format {written!r}")
    ordered = time_spellings.in_order(POSTGRES, f'lower({text.sql} COLLATE "C")', [spelling])
    iso = time_spellings.as_iso(POSTGRES, "_ordered")
    source = f"(SELECT {iso} AS _iso FROM (SELECT {ordered} AS _ordered OFFSET 0) AS _parts OFFSET 0) AS _written"
    return SqlValue(f"(SELECT {case(time_spellings.time_in(POSTGRES, '_iso'))} FROM {source})", "datetime")


# Text.


def _text(value: SqlValue) -> str:
    return cast(value, "text").sql


def _of_texts(template: str, result: ValueType, first: SqlValue, second: SqlValue) -> SqlValue:
    return SqlValue(template.format(_text(first), _text(second)), result)


def _in_case(function: str, text: SqlValue) -> SqlValue:
    return SqlValue(in_case(_text(text), function), "text")


def _length(value: SqlValue) -> SqlValue:
    if value.items:
        return SqlValue(f"CAST({len(value.items)} AS bigint)", "integer")
    function = "cardinality" if value.type == "list" else "length"
    return SqlValue(f"CAST({function}({value.sql}) AS bigint)", "integer")


def _trim(function: str, text: SqlValue, characters: SqlValue | None = None) -> SqlValue:
    removed = _text(characters) if characters else POSTGRES.text(_UNICODE_SPACES)
    return SqlValue(f"{function}({_text(text)}, {removed})", "text")


def _end_of_text(function: str, text: SqlValue, count: SqlValue) -> SqlValue:
    return SqlValue(f"{function}({_text(text)}, {_small_integer(count)})", "text")


def _substring(text: SqlValue, start: SqlValue, length: SqlValue | None = None) -> SqlValue:
    numbers = [int(_literal(value, "substring")) for value in (start, length) if value]
    if min(numbers) < 1:
        raise Inexpressible("calls substring() with a start or a length below 1")
    return SqlValue(f"substr({_text(text)}, {', '.join(map(str, numbers))})", "text")


def _separator(value: SqlValue, function: str) -> str:
    if not _literal(value, function):
        raise Inexpressible(f"calls {function}() with an empty separator")
    return value.sql


def _split_part(text: SqlValue, separator: SqlValue, place: SqlValue) -> SqlValue:
    parts = f"{_text(text)}, {_separator(separator, 'split_part')}, {_small_integer(place)}"
    return SqlValue(f"split_part({parts})", "text")


def _string_split(text: SqlValue, separator: SqlValue) -> SqlValue:
    parts = f"string_to_array({_text(text)}, {_separator(separator, 'string_split')})"
    return SqlValue(case([(f"{_text(text)} = ''", "ARRAY['']")], parts), "list")


def _replace(text: SqlValue, old: SqlValue, new: SqlValue) -> SqlValue:
    return SqlValue(f"replace({_text(text)}, {_text(old)}, {_text(new)})", "text")


def _concat(*values: SqlValue) -> SqlValue:
    return SqlValue(f"concat({', '.join(map(_text, values))})", "text")


def _concat_ws(separator: SqlValue, *values: SqlValue) -> SqlValue:
    return SqlValue(f"concat_ws({', '.join(map(_text, (separator, *values)))})", "text")


def _regexp_matches(text: SqlValue, pattern: SqlValue) -> SqlValue:
    return SqlValue(POSTGRES.matches(_text(text), translated_pattern(pattern, is_extracted=False)), "boolean")


def _regexp_extract(text: SqlValue, pattern: SqlValue, group: SqlValue | None = None) -> SqlValue:
    whole = POSTGRES.text(f"({translated_pattern(pattern, is_extracted=True)})")
    place = int(_literal(group, "regexp_extract")) + 1 if group else 1
    # A match that is not found is an empty text, and only a blank gives a blank.
    return SqlValue(f"coalesce((regexp_match({_text(text)}, {whole}))[{place}], left({_text(text)}, 0))", "text")


def _regexp_replace(text: SqlValue, pattern: SqlValue, new: SqlValue, options: SqlValue | None = None) -> SqlValue:
    if options and options.literal != "g":
        raise Inexpressible("calls regexp_replace() with other options than 'g'")
    replacement = _literal(new, "regexp_replace").replace(r"\0", r"\&")
    translated = translated_pattern(pattern, is_extracted=True)
    return SqlValue(POSTGRES.replaced(_text(text), translated, replacement, everywhere=bool(options)), "text")


# Lists that are written out.


def _array_of(values: SqlValue, function: str) -> SqlValue:
    if values.type != "list" or not values.items:
        raise Inexpressible(f"calls {function}() on a list that is not written out")
    items = unified(values.items)
    return SqlValue(f"ARRAY[{', '.join(item.sql for item in items)}]", items[0].type)


def _of_list(function: str, values: SqlValue) -> SqlValue:
    array = _array_of(values, f"list_{function}")
    result = aggregate(AggregateCall(function, [SqlValue("_item", array.type)]))
    return SqlValue(f"(SELECT {result.sql} FROM unnest({array.sql}) AS _items (_item))", result.type)


def _list_position(values: SqlValue, wanted: SqlValue) -> SqlValue:
    array = _array_of(values, "list_position")
    _literal(wanted, "list_position")
    if unified([array, wanted])[0].type != array.type:
        raise Inexpressible("calls list_position() for a value of another type than the list's")
    return SqlValue(f"CAST(array_position({array.sql}, {cast(wanted, array.type).sql}) AS bigint)", "integer")


_FUNCTIONS: dict[str, Callable[..., SqlValue]] = {
    "abs": partial(_of_same_type, "abs"),
    **{name: partial(_to_whole, name) for name in ("floor", "ceil", "ceiling")},
    **{name: partial(_of_double, name) for name in ("cbrt", "sin", "cos", "tan", "atan", "tanh", "asinh", "radians")},
    "round": _round,
    "sign": _sign,
    "sqrt": _square_root,
    "exp": operators.exponential,
    "ln": lambda value: operators.logarithm_of(value),
    "log": _log,
    "log10": lambda value: _log(value),
    "log2": _log2,
    "pow": operators.power,
    "power": operators.power,
    "mod": operators.remainder,
    "pi": lambda: SqlValue("pi()", "number"),
    "isnan": partial(_test_of_number, f"= {NAN}"),
    "isinf": partial(_test_of_number, f"= {INFINITY}"),
    "isfinite": partial(_test_of_number, f"< {INFINITY}"),
    "coalesce": _coalesce,
    "ifnull": _coalesce,
    "nullif": _nullif,
    **{name: partial(_extreme, name) for name in ("least", "greatest")},
    **{part: partial(_date_part, part) for part in _DATE_PARTS},
    **dict.fromkeys(("date_part", "datepart"), _named_date_part),
    **dict.fromkeys(("date_trunc", "datetrunc"), _date_trunc),
    **dict.fromkeys(("date_diff", "datediff"), _date_diff),
    **{f"to_{unit}s": partial(_interval_of, unit) for unit in ("second", "minute", "hour", "day", "month", "year")},
    "epoch": _epoch,
    "epoch_us": _epoch_us,
    "last_day": _last_day,
    "time_bucket": _time_bucket,
    "try_strptime": _try_strptime,
    **{name: partial(_in_case, name) for name in ("lower", "upper")},
    **dict.fromkeys(("length", "len"), _length),
    "trim": partial(_trim, "btrim"),
    **{name: partial(_trim, name) for name in ("ltrim", "rtrim")},
    **{name: partial(_end_of_text, name) for name in ("left", "right")},
    **dict.fromkeys(("substring", "substr"), _substring),
    **dict.fromkeys(("strpos", "instr"), partial(_of_texts, "CAST(strpos({0}, {1}) AS bigint)", "integer")),
    "contains": partial(_of_texts, "(strpos({0}, {1}) > 0)", "boolean"),
    "starts_with": partial(_of_texts, "(strpos({0}, {1}) = 1)", "boolean"),
    "ends_with": partial(_of_texts, "(right({0}, length({1})) = {1})", "boolean"),
    "split_part": _split_part,
    "string_split": _string_split,
    "replace": _replace,
    "concat": _concat,
    "concat_ws": _concat_ws,
    "regexp_matches": _regexp_matches,
    "regexp_extract": _regexp_extract,
    "regexp_replace": _regexp_replace,
    **{f"list_{name}": partial(_of_list, name) for name in _AGGREGATES_OF_LISTS},
    "list_position": _list_position,
}
