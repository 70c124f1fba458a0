"""All that a contract says of a model's reasons: which way is adverse, and the words and the code of each input."""

import re
from collections.abc import Mapping

from runner.contract.schema import Contract
from runner.data.layout import Layout
from runner.records.meanings import meaning
from runner.records.recipe import Recipe, Value
from runner.serving.grades import Adverse

_WORDS_OF_A_STATEMENT = r"\b(is|are|was|has|have|no|too|high|higher|low|lower|many|few)\b"


class InputWords(Value):
    """How one input is spoken of."""

    meaning: str
    can_take_a_verb: bool
    """Whether the meaning is a bare name. A person's own words may already say that something is high."""
    code: str | None = None


class ReasonBook(Value):
    """What reasons are written from. An export holds it in place of the contract."""

    adverse: Adverse
    inputs: dict[str, InputWords]
    sentences: dict[str, str]
    """The exact sentence of each code."""


def reason_book(recipe: Recipe, layout: Layout, contract: Contract) -> ReasonBook:
    """Return the words and the code of each of a recipe's inputs."""
    labelled = layout.meanings()
    stated = {name.lower() for name in contract.audit.meanings}
    codes = codes_of_inputs(recipe, contract)
    inputs = {}
    for name in recipe.inputs:
        words = meaning(name, recipe, contract, labelled)
        is_a_statement = name.lower() in stated or re.search(_WORDS_OF_A_STATEMENT, words, re.IGNORECASE)
        inputs[name] = InputWords(meaning=words, can_take_a_verb=not is_a_statement, code=codes.get(name))
    sentences = {code: reason.text for code, reason in contract.audit.reasons.items()}
    return ReasonBook(adverse=contract.audit.adverse, inputs=inputs, sentences=sentences)


def codes_of_inputs(recipe: Recipe, contract: Contract) -> dict[str, str]:
    """Return the code of each input that has one: its own, or else the contract's first for a source of it."""
    by_name = {name.strip().lower(): code for code, reason in contract.audit.reasons.items() for name in reason.of}
    codes = {}
    for name, sources in recipe.sources().items():
        if code := by_name.get(name.lower()) or _first_code(by_name, sources):
            codes[name] = code
    return codes


def _first_code(codes_by_name: Mapping[str, str], sources: tuple[str, ...]) -> str | None:
    """Return the first code whose name is one of these columns, with or without its table, or else is that table."""
    columns = {spelling for source in sources for spelling in (source.lower(), source.lower().partition(".")[2])}
    tables = {source.lower().partition(".")[0] for source in sources if "." in source}
    for names in (columns, tables):
        for name, code in codes_by_name.items():
            if name in names:
                return code
    return None
