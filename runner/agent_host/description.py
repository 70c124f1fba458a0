"""Shows an agent all that people have written about the data, for which the brief has too little room."""

import math

from runner.agents.service import ToolAnswer
from runner.errors import counted

_PAGE_CHARACTERS = 12_000
_LONGEST_PARAGRAPH = 1500
"""A longer one, such as a whole table, is searched line by line."""


def read(description: str, dictionary: str, search: str, page: int) -> ToolAnswer:
    """Return a page of the description and the dictionary, or of those passages that mention a text."""
    documents = {"Description": description, "Dictionary": dictionary}
    if not any(text.strip() for text in documents.values()):
        return ToolAnswer("The contract names no `data.description` and no `data.dictionary`.")
    if search:
        documents = {title: _passages_with(search, text) for title, text in documents.items()}
    text = "\n\n".join(f"# {title}\n\n{text.strip()}" for title, text in documents.items() if text.strip())
    if not text:
        return ToolAnswer("Nothing mentions that.")
    pages = math.ceil(len(text) / _PAGE_CHARACTERS)
    if not 1 <= page <= pages:
        return ToolAnswer(f"There is no page {page}: it has {counted(pages, 'page')}.", ok=False)
    shown = text[(page - 1) * _PAGE_CHARACTERS : page * _PAGE_CHARACTERS]
    return ToolAnswer(shown if pages == 1 else f"{shown}\n\n(Page {page} of {pages}.)")


def _passages_with(search: str, text: str) -> str:
    passages = []
    for paragraph in text.split("\n\n"):
        passages += [paragraph] if len(paragraph) <= _LONGEST_PARAGRAPH else paragraph.splitlines()
    return "\n\n".join(passage.strip("\n") for passage in passages if search.lower() in passage.lower())
