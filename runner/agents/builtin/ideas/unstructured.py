"""Ideas about free text, tensors and embeddings: a model of each, whose output is the feature."""

from collections.abc import Iterator
from typing import Any

from runner.agents.builtin.ideas import Ground, Idea, label
from runner.errors import listed

_COST = 6


def opening(ground: Ground) -> Iterator[Idea]:
    if prose := _prose(ground):
        claim = f"the words of {listed(prose, 3)} tell the outcome."
        yield _idea(ground, "words", claim, "text_model", columns=prose)
    for column in _tensors(ground):
        claim = f"the outcome is a weighted sum of the cells of {column}."
        yield _idea(ground, label(column, "linear"), claim, "tensor_model", columns=[column])
        if column in ground.brief.contract.data.tensors:
            claim = f"a few cells of {column} matter, by thresholds and together."
            yield _idea(ground, label(column, "trees"), claim, "tensor_model", columns=[column], model="trees")


def ideas(ground: Ground) -> Iterator[Idea]:
    claim = "a far stronger penalty suits so many weak signals."
    if prose := _prose(ground):
        yield _idea(ground, "cautious_words", claim, "text_model", columns=prose, penalty=1, name="cautious_text_model")
    for column in _tensors(ground):
        about = f"the main directions in {column} interact with each other and with the other inputs."
        yield _idea(ground, label(column, "components"), about, "tensor_components", columns=[column])
        name = label(column, "cautious")
        yield _idea(ground, name, claim, "tensor_model", columns=[column], penalty=2, name=name)


def _prose(ground: Ground) -> list[str]:
    return [column.name for column in ground.columns if column.is_prose and ground.brief.python][:10]


def _tensors(ground: Ground) -> list[str]:
    return [column.name for column in ground.columns if column.kind == "tensor" and ground.brief.python]


def _idea(ground: Ground, title: str, claim: str, tool: str, **args: Any) -> Idea:
    family, kind = ("text", "text") if tool == "text_model" else ("neighbours", "tensors")
    return Idea(ground, title, claim, family, (kind,), other={"tool": tool, "args": args}, cost=_COST)
