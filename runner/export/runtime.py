"""Copies the definitions that a script uses out of this package, and no others.

An export then reads files and applies models by the very code that `predict` runs, with no second version to keep true.
A definition is copied whole, and whatever it imports, even inside a function, becomes a requirement of the export. What
only annotations mention is left behind, unless pydantic reads them. Top-level statements that bind no name are too.
"""

import ast
import re
import sys
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from importlib import import_module
from importlib.resources import files
from importlib.resources.abc import Traversable

from pydantic import BaseModel

from runner.export.references import Import, bound_name, defined_names, executed_nodes, inspected_nodes

RUNTIME_PACKAGE = "runtime"
"""The name of the package that holds the copies."""


@dataclass
class _Module:
    """A module of the package, and which of its top-level names are wanted."""

    name: str
    path: str
    """Its file, relative to the package's folder."""
    lines: list[str]
    statements: list[ast.stmt]
    definitions: dict[str, list[ast.stmt]]
    """The statements that bind each top-level name."""
    imported_modules: dict[str, str]
    """The package's modules that it imports whole, by the names that it gives them."""
    wanted: set[str] = field(default_factory=set)


class RuntimeCopier:
    """Follows names through a package's source, and then writes out each module with only the names it reached."""

    def __init__(self, skipped: Collection[str] = (), package: str = "runner") -> None:
        """`skipped` are modules that the script imports only for cases which this model does not have."""
        self.libraries: set[str] = set()
        """The top-level names of all that the copies import, but for the standard library."""
        self._skipped = skipped
        self._package = package
        self._paths = _module_paths(files(package), package)
        self._modules: dict[str, _Module] = {}
        self._followed: set[tuple[str, str, bool]] = set()

    def take(self, module_name: str, name: str, *, is_inspected: bool = False) -> None:
        """Add a module's top-level name to the copy, with all that it needs. A name that it lacks is passed over.

        `is_inspected` says that pydantic reads the definition's annotations, as a part of one of its models.
        """
        if (module_name, name, is_inspected) in self._followed:
            return
        self._followed.add((module_name, name, is_inspected))
        module = self._module(module_name)
        module.wanted.add(name)
        for statement in module.definitions.get(name, []):
            if isinstance(statement, Import):
                for alias in statement.names:
                    if bound_name(alias) == name:
                        self._take_import(statement, alias, is_inspected)
            else:
                is_read = is_inspected or _is_pydantic_model(module, statement)
                self._take_references(module, executed_nodes(statement), is_inspected=False)
                self._take_references(module, inspected_nodes(statement, is_read), is_inspected=True)

    def sources(self) -> dict[str, str]:
        """Return the text of each copy, by its path in the package."""
        return {module.path: self._copy_of(module) for module in self._modules.values()}

    def relative_sources(self) -> dict[str, str]:
        """Return the same with relative imports, so that the package can be imported under any name."""
        own_import = re.compile(rf"from {RUNTIME_PACKAGE}(?:\.|(?= import ))")
        return {path: own_import.sub("from ." + "." * path.count("/"), text) for path, text in self.sources().items()}

    def _take_references(self, module: _Module, nodes: Iterable[ast.AST], is_inspected: bool) -> None:
        for node in nodes:
            if isinstance(node, ast.Name):
                self.take(module.name, node.id, is_inspected=is_inspected)
            elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
                imported = module.imported_modules.get(node.value.id)
                if imported and imported not in self._skipped:
                    self.take(imported, node.attr, is_inspected=is_inspected)
            elif isinstance(node, Import):
                for alias in node.names:
                    self._take_import(node, alias, is_inspected)

    def _take_import(self, statement: Import, alias: ast.alias, is_inspected: bool) -> None:
        """Note the library that one item of an import needs, or else follow it into the package."""
        origin = (statement.module or "") if isinstance(statement, ast.ImportFrom) else alias.name
        library = origin.partition(".")[0]
        submodule = f"{origin}.{alias.name}"
        if library != self._package:
            if library not in sys.stdlib_module_names:
                self.libraries.add(library)
        elif origin in self._skipped or submodule in self._skipped:
            return
        elif submodule in self._paths:
            self._module(submodule)  # Its file must exist. Its names are taken where they are used.
        else:
            self.take(origin, alias.name, is_inspected=is_inspected)

    def _module(self, name: str) -> _Module:
        if name not in self._modules:
            self._modules[name] = self._parse(name)
        return self._modules[name]

    def _parse(self, module_name: str) -> _Module:
        path = self._paths[module_name]
        text = files(self._package).joinpath(*path.split("/")).read_text(encoding="utf-8")
        tree = ast.parse(text)
        definitions: dict[str, list[ast.stmt]] = {}
        for statement in tree.body:
            for name in defined_names(statement):
                definitions.setdefault(name, []).append(statement)
        return _Module(module_name, path, text.splitlines(), tree.body, definitions, self._imported_modules(tree))

    def _imported_modules(self, tree: ast.Module) -> dict[str, str]:
        modules = {}
        for node in executed_nodes(tree):
            if isinstance(node, ast.ImportFrom):
                for alias in node.names:
                    if f"{node.module}.{alias.name}" in self._paths:
                        modules[bound_name(alias)] = f"{node.module}.{alias.name}"
        return modules

    def _copy_of(self, module: _Module) -> str:
        """Return a module's docstring, its wanted imports, and its wanted definitions as they are written."""
        imports = ["from __future__ import annotations\n"]
        definitions = []
        for index, statement in enumerate(module.statements):
            if not defined_names(statement) & module.wanted:
                continue
            if isinstance(statement, Import):
                imports.append(_import_of(statement, module.wanted))
            else:
                definitions.append(_text_of(module, index))
        text = "\n\n\n".join(["\n".join(imports), *definitions]) + "\n"
        if module.statements and _is_docstring(module.statements[0]):
            text = f"{_text_of(module, 0)}\n\n{text}"
        return re.sub(rf"from {self._package}(?=\.| import )", f"from {RUNTIME_PACKAGE}", text)


def _module_paths(folder: Traversable, package: str, prefix: str = "") -> dict[str, str]:
    """Return the path of each module in or below a package's folder, by the module's name."""
    paths = {package: f"{prefix}__init__.py"}
    for child in folder.iterdir():
        if child.is_dir() and child.joinpath("__init__.py").is_file():
            paths |= _module_paths(child, f"{package}.{child.name}", f"{prefix}{child.name}/")
        elif child.name.endswith(".py") and child.name != "__init__.py":
            paths[f"{package}.{child.name.removesuffix('.py')}"] = prefix + child.name
    return paths


def _is_pydantic_model(module: _Module, statement: ast.stmt) -> bool:
    if not isinstance(statement, ast.ClassDef) or not statement.bases:
        return False
    return issubclass(getattr(import_module(module.name), statement.name), BaseModel)


def _import_of(statement: Import, wanted: set[str]) -> str:
    """Return an import with only those of its items that are wanted."""
    aliases = [alias for alias in statement.names if bound_name(alias) in wanted]
    if isinstance(statement, ast.Import):
        return ast.unparse(ast.Import(aliases))
    return ast.unparse(ast.ImportFrom(statement.module, aliases, statement.level))


def _text_of(module: _Module, index: int) -> str:
    """Return a top-level statement as it is written, with its decorators and with any docstring that follows it."""
    statement = module.statements[index]
    first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
    last = statement.end_lineno
    following = module.statements[index + 1 : index + 2]
    if following and _is_docstring(following[0]):
        last = following[0].end_lineno
    return "\n".join(module.lines[first - 1 : last])


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
