"""A template's choices, and the text that results once each `{placeholder}` has been given one of its values."""

import itertools
import json
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from runner.agents.builtin.ideas.idea import name_from
from runner.errors import RoundEnded
from runner.records.proposal import Choices

MOST_COMBINATIONS = 1000
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_LONGEST_LABEL = 30
_WORDS_FOR_SIGNS = {
    "<=": "le",
    ">=": "ge",
    "<>": "ne",
    "!=": "ne",
    "<": "lt",
    ">": "gt",
    "=": "eq",
    "+": "plus",
    "-": "minus",
    "*": "times",
    "/": "per",
}
_SIGN = re.compile("|".join(map(re.escape, _WORDS_FOR_SIGNS)))


class Option(NamedTuple):
    """One value of a placeholder, and the word by which names refer to it."""

    label: str
    value: Any


Combination = Mapping[str, Option]
"""A value for each of some placeholders, by the placeholder's name."""


def placeholders_in(template: Any, choices: Choices) -> list[str]:
    """Return the choices that a text, or any text within a value, has a placeholder for, in that order."""
    found = _PLACEHOLDER.findall(json.dumps(template, ensure_ascii=False, default=str))
    return [name for name in dict.fromkeys(found) if name in choices]


def require_placeholders(template: Any, choices: Choices) -> None:
    """End the round if a choice has no placeholder, which is most likely a slip of the pen."""
    used = placeholders_in(template, choices)
    for name in choices:
        if name not in used:
            reason = f'The choice "{name}" is never used. Write {{{name}}} where it belongs, or remove it.'
            raise RoundEnded("failed", "proposal", reason)


def combinations(template: Any, choices: Choices) -> Iterator[Combination]:
    """Yield every way to fill the placeholders in a template, or end the round if there are too many."""
    names = placeholders_in(template, choices)
    require_few(math.prod(len(choices[name]) for name in names))
    for options in itertools.product(*(_options_of(choices[name]) for name in names)):
        yield dict(zip(names, options, strict=True))


def require_few(count: int) -> None:
    """End the round if a template has come to more candidates than a screen takes."""
    if count > MOST_COMBINATIONS:
        reason = f"Its choices make {count:,} candidates or more, and the limit is {MOST_COMBINATIONS:,}. Split it up."
        raise RoundEnded("failed", "proposal", reason)


def filled(template: Any, combination: Combination) -> Any:
    """Return a value with its placeholders filled. A text that is one placeholder alone becomes its value, as it is."""
    if isinstance(template, dict):
        return {key: filled(value, combination) for key, value in template.items()}
    if isinstance(template, list | tuple):
        return [filled(value, combination) for value in template]
    if not isinstance(template, str):
        return template
    alone = _PLACEHOLDER.fullmatch(template)
    if alone and alone[1] in combination:
        return combination[alone[1]].value
    return filled_text(template, combination)


def filled_text(template: str, combination: Combination) -> str:
    """Return a text with its placeholders filled. Braces around any other word stay, since SQL and Python use them."""

    def text_of(match: re.Match[str]) -> str:
        if match[1] not in combination:
            return match[0]
        value = combination[match[1]].value
        return ", ".join(map(str, value)) if isinstance(value, list) else str(value)

    return _PLACEHOLDER.sub(text_of, template)


def name_for(template: str, combination: Combination) -> str:
    """Return a name that tells a combination from the others: labels fill its placeholders, and the rest follow it."""
    labels = {name: Option(option.label, option.label) for name, option in combination.items()}
    unplaced = [option.label for name, option in combination.items() if f"{{{name}}}" not in template]
    return "_".join([filled_text(template, labels), *unplaced])


def _options_of(values: list[Any] | dict[str, Any]) -> list[Option]:
    """Return a choice's options under labels that differ, even in a database that ignores case."""
    pairs = values.items() if isinstance(values, dict) else [(value, value) for value in values]
    options: list[Option] = []
    for place, (words, value) in enumerate(pairs, start=1):
        spelled = _SIGN.sub(lambda sign: f" {_WORDS_FOR_SIGNS[sign[0]]} ", str(words))
        label = name_from(spelled)[:_LONGEST_LABEL].rstrip("_")
        if not label or any(label.lower() == option.label.lower() for option in options):
            label = name_from(label, place)
        options.append(Option(label, value))
    return options
