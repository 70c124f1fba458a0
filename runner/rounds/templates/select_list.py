"""Cuts a query at the items of its outermost select list. Its text is kept as written, placeholders and all."""

import itertools
import re
from typing import NamedTuple

from sqlglot import Token, TokenType, tokenize
from sqlglot.errors import TokenError

from runner.contract.data_section import ROW
from runner.errors import RoundEnded
from runner.records.candidates import Frame

_OPENING = (TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE)
_CLOSING = (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE)
_FORM = "Write a template as `SELECT _row, expression AS name, ... FROM ...`."


class SelectItem(NamedTuple):
    """An output of a query."""

    expression: str
    name: str


def split_query(sql: str) -> tuple[Frame, list[SelectItem]]:
    """Return a query's frame and its outputs, or end the round if it is not of the form that a template needs."""
    tokens = _outermost_tokens(sql)
    kinds = [token.token_type for token in tokens]
    start = kinds.index(TokenType.SELECT) + 1 if TokenType.SELECT in kinds else len(tokens)
    # The FROM of `IS DISTINCT FROM` begins no clause.
    froms = [
        at for at in range(start, len(kinds)) if kinds[at] == TokenType.FROM and kinds[at - 1] != TokenType.DISTINCT
    ]
    if not froms:
        raise RoundEnded("failed", "sql", _FORM)
    items: list[list[Token]] = [[]]
    for token in tokens[start : froms[0]]:
        if token.token_type == TokenType.COMMA:
            items.append([])
        else:
            items[-1].append(token)
    items = [item for item in items if item]
    if len(items) < 2 or items[0][-1].text.lower() != ROW:
        raise RoundEnded("failed", "sql", _FORM)
    frame = Frame(sql[: items[0][-1].end + 1].strip(), _text_of(tokens[froms[0] :], sql))
    outputs = [_as_item(item, sql) for item in items[1:]]
    _refuse_references(outputs)
    return frame, outputs


def _refuse_references(outputs: list[SelectItem]) -> None:
    """End the round if an output seems to use an earlier one, which may not be among the winners."""
    for earlier, later in itertools.combinations(outputs, 2):
        if re.search(rf"(?<![\w.'{{]){re.escape(earlier.name)}(?![\w'}}]|\s*\()", later.expression, re.IGNORECASE):
            reason = (
                f'"{later.name}" seems to use the output "{earlier.name}", and in a template each stands alone. '
                "Compute that in a subquery or, if a column is meant, give the output another name."
            )
            raise RoundEnded("failed", "sql", reason)


def _outermost_tokens(sql: str) -> list[Token]:
    """Return the tokens that lie within no brackets, and the outermost brackets themselves."""
    try:
        tokens = tokenize(sql, read="duckdb")
    except TokenError:
        raise RoundEnded("failed", "sql", "The template has a quote or a comment that is never closed.") from None
    outermost = []
    depth = 0
    for token in tokens:
        depth -= token.token_type in _CLOSING
        if depth == 0 and token.token_type != TokenType.SEMICOLON:
            outermost.append(token)
        depth += token.token_type in _OPENING
    return outermost


def _as_item(tokens: list[Token], sql: str) -> SelectItem:
    aliases = [at for at, token in enumerate(tokens) if token.token_type == TokenType.ALIAS]
    if not aliases or aliases[-1] in (0, len(tokens) - 1):
        raise RoundEnded("failed", "sql", f'The output "{_text_of(tokens, sql)[:60]}" has no name. {_FORM}')
    return SelectItem(_text_of(tokens[: aliases[-1]], sql), _text_of(tokens[aliases[-1] + 1 :], sql).strip('"'))


def _text_of(tokens: list[Token], sql: str) -> str:
    return sql[tokens[0].start : tokens[-1].end + 1]
