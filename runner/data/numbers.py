"""Numbers as people write them: `$10,300`, `83.70%`, `1 234,5`, `(12.50)`."""

import polars as pl

_SPACES = " \u00a0\u202f'\u2019"
_CURRENCY = r"(?:\p{Sc}|USD|EUR|GBP|CHF)"


def _pattern(decimal: str) -> str:
    mark, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{group}{_SPACES}][0-9]{{3}})+|[1-9][0-9]?(?:{group}[0-9]{{2}})+{group}[0-9]{{3}}"
    return rf"^[-+]?(?:(?:{grouped}|[0-9]+)(?:{mark}[0-9]*)?|{mark}[0-9]+)(?:[eE][-+]?[0-9]+)?$"


def _bare(text: pl.Series) -> pl.Series:
    """Without currency, percent sign and the accountant's ways to write a minus."""
    text = text.str.replace(rf"\s*{_CURRENCY}\s*", "").str.replace(r"\s*%$", "").str.replace("\u2212", "-")
    return text.str.replace(r"^\((.*)\)$", "-$1").str.replace(r"^([0-9][^-]*)-$", "-$1")


def parse_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """Floats, and null where a cell is no number with this decimal mark."""
    if decimal == ".":
        plain = text.cast(pl.Float64, strict=False)
        if plain.null_count() == text.null_count():
            return plain
    bare = _bare(text)
    digits = bare.str.replace_all(f"[{',' if decimal == '.' else '.'}{_SPACES}]", "").str.replace(",", ".")
    valid = bare.str.contains(_pattern(decimal)) | bare.str.contains(r"(?i)^[-+]?inf(inity)?$")
    return digits.cast(pl.Float64, strict=False).set(~valid.fill_null(False), None)


def decimal_marks(values: pl.Series) -> list[str]:
    """The decimal marks under which every one of these values is a number."""
    if not values.cast(pl.Float64, strict=False).has_nulls():
        dotted = values.filter(values.str.contains(".", literal=True))
        return [".", ","] if dotted.str.contains(r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$").all() else ["."]
    if not values.head(50).str.contains("[0-9]|(?i)inf").all():
        return []
    return [
        mark
        for mark in ".,"
        if not parse_numbers(values.head(50), mark).has_nulls() and not parse_numbers(values, mark).has_nulls()
    ]


def is_code(values: pl.Series) -> bool:
    """Digits that would lose their meaning as a number: `007`, or more of them than an integer holds."""
    return bool(values.str.contains(r"^(0[0-9]+|[0-9]{20,})$").any()) or (
        bool(values.str.contains(r"^[0-9]+$").all()) and values.cast(pl.Int64, strict=False).has_nulls()
    )
