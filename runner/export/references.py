"""Reads from a syntax tree which names a statement defines, and which of its parts count at run time.

Copied code begins with `from __future__ import annotations`, so Python itself evaluates no annotation in it. Pydantic
evaluates those of its models, and of every type inside one. Such a definition is called inspected here.
"""

import ast
import contextlib
from collections.abc import Iterator

Import = ast.Import | ast.ImportFrom

_DATACLASS_MARKERS = ("ClassVar", "InitVar", "KW_ONLY")
"""A dataclass looks these up by name in an annotation's text. One that is not found would leave an ordinary field."""
_INSPECTING_CALLS = ("TypeAdapter", "get_type_hints")
_INSPECTING_DECORATORS = ("computed_field", "field_serializer", "model_serializer")


def bound_name(alias: ast.alias) -> str:
    """Return the name that one item of an import binds."""
    return alias.asname or alias.name.partition(".")[0]


def defined_names(node: ast.AST) -> set[str]:
    """Return the names that a top-level statement binds in its module when it runs."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return {node.name}
    if isinstance(node, Import):
        return {bound_name(alias) for alias in node.names}
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        return {node.id}
    names: set[str] = set()
    if not isinstance(node, ast.comprehension):
        for child in _executed_children(node):
            names |= defined_names(child)
    return names


def executed_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Yield a node and all below it, but for annotations and for what stands under `if TYPE_CHECKING`."""
    yield node
    for child in _executed_children(node):
        yield from executed_nodes(child)


def inspected_nodes(statement: ast.stmt, is_inspected: bool) -> Iterator[ast.AST]:
    """Yield the nodes of a top-level statement whose names must exist, and are inspected in their turn."""
    types = _inspected_types(statement) if is_inspected else []
    for node in executed_nodes(statement):
        if isinstance(node, ast.Call) and _last_name(node.func) in _INSPECTING_CALLS:
            types += node.args
    for expression in types:
        yield from ast.walk(expression)
        for quoted in _quoted_types(expression):
            yield from ast.walk(quoted)


def _executed_children(node: ast.AST) -> list[ast.AST]:
    if isinstance(node, ast.If) and _last_name(node.test) == "TYPE_CHECKING":
        return [node.test, *node.orelse]
    annotation = getattr(node, "annotation", None) or getattr(node, "returns", None)
    children = [child for child in ast.iter_child_nodes(node) if child is not annotation]
    if annotation is not None and _last_name(annotation) in _DATACLASS_MARKERS:
        children.append(annotation.value if isinstance(annotation, ast.Subscript) else annotation)
    return children


def _inspected_types(statement: ast.stmt) -> list[ast.expr]:
    """Return the expressions that pydantic takes for types when it inspects a class, an alias or a function."""
    if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
        return [statement.value]
    if isinstance(statement, ast.FunctionDef) and statement.returns:
        return [statement.returns]
    if not isinstance(statement, ast.ClassDef):
        return []
    types = list(statement.bases)
    for member in statement.body:
        if isinstance(member, ast.AnnAssign):
            types.append(member.annotation)
        elif isinstance(member, ast.FunctionDef):
            decorators = {_last_name(decorator) for decorator in member.decorator_list}
            if decorators.intersection(_INSPECTING_DECORATORS):
                types += _inspected_types(member)
    return types


def _quoted_types(expression: ast.expr) -> Iterator[ast.expr]:
    """Yield the types that an annotation spells as strings, as `list["Node"]` does, parsed."""
    if isinstance(expression, ast.Constant) and isinstance(expression.value, str):
        with contextlib.suppress(SyntaxError):  # It is plain text, such as a pattern that a field must match.
            yield ast.parse(expression.value, mode="eval").body
    elif not isinstance(expression, ast.Call) and _last_name(expression) != "Literal":
        for child in ast.iter_child_nodes(expression):
            if isinstance(child, ast.expr):
                yield from _quoted_types(child)


def _last_name(expression: ast.expr) -> str | None:
    """Return the name that an expression calls, subscripts or ends in: `b` for each of `b`, `a.b[c]` and `b(c)`."""
    if isinstance(expression, ast.Subscript):
        return _last_name(expression.value)
    if isinstance(expression, ast.Call):
        return _last_name(expression.func)
    if isinstance(expression, ast.Attribute):
        return expression.attr
    return expression.id if isinstance(expression, ast.Name) else None
