"""What every section of the contract shares, and the types of its values."""

from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    PlainValidator,
    SerializationInfo,
    model_validator,
)

from runner.contract import units


def _as_text(value: Any) -> Any:
    """Return a flag or a number as text, since `positive: 1` means the label "1"."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return str(value)
    return value


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Text = Annotated[str, BeforeValidator(_as_text)]
"""Text, even where it looks like a number or a flag."""
Texts = Annotated[tuple[Text, ...], BeforeValidator(_as_list)]
"""A list of texts. A single one needs no brackets."""
FOR_PEOPLE = "for people"
"""The context of a dump that people will read."""


def _spell_span(span: units.Span, info: SerializationInfo) -> str:
    """Return a span as a person would write it, or else in seconds, on which the keys of stored caches rest."""
    if info.context == FOR_PEOPLE:
        return str(span)
    return span.spelled(lambda seconds: f"{seconds}s")


Span = Annotated[units.Span, PlainValidator(units.Span.parse), PlainSerializer(_spell_span)]
"""A stretch of the data's calendar, such as `12mo`."""
Margin = Annotated[units.Margin, PlainValidator(units.Margin.parse), PlainSerializer(str)]
"""A difference in score, such as `0.03%`."""
Seconds = Annotated[float, PlainValidator(units.parse_seconds), PlainSerializer(units.spell_seconds)]
"""A time on the clock, such as `20m`."""
Bytes = Annotated[int, PlainValidator(units.parse_bytes), PlainSerializer(units.format_bytes)]
"""A size, such as `8GB`."""


class Section(BaseModel):
    """A frozen group of keys that a person or an agent writes. An unknown key is refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _drop_blank_keys(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        # `scope:` with nothing under it, or `test: null`, asks for the default.
        return {key: value for key, value in values.items() if value is not None or key not in cls.model_fields}
