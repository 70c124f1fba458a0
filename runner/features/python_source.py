"""What can be told of an agent's Python by reading it. Confinement rests on none of this."""

import ast
import re
import warnings
from dataclasses import dataclass
from typing import Literal

from runner.errors import RoundEnded

_CLOCK = {"now", "utcnow", "today"}


@dataclass(frozen=True)
class PythonSource:
    text: str
    tree: ast.Module

    @classmethod
    def parse(cls, text: str) -> "PythonSource":
        try:
            with warnings.catch_warnings(action="ignore"):
                source = cls(text, ast.parse(text))
        except SyntaxError as error:
            raise RoundEnded("failed", "python", f"Line {error.lineno or 1} cannot be parsed: {error.msg}.") from None
        except (ValueError, RecursionError, MemoryError):
            raise RoundEnded("failed", "python", "The code nests too deep or holds a NUL character.") from None
        # The subset test cannot catch a clock that is read by the day.
        calls = (node.func for node in ast.walk(source.tree) if isinstance(node, ast.Call))
        if any(isinstance(function, ast.Attribute) and function.attr in _CLOCK for function in calls):
            reason = "It reads the clock, which is later than the decision. Count from the decision, or use _age_days."
            raise RoundEnded("refused", "integrity", reason)
        return source

    @property
    def summary(self) -> str:
        return " ".join((ast.get_docstring(self.tree) or "").split())

    @property
    def functions(self) -> dict[str, int]:
        """The number of parameters of each."""
        defined = (node for node in self.tree.body if isinstance(node, ast.FunctionDef))
        return {node.name: len(node.args.posonlyargs + node.args.args) for node in defined}

    @property
    def learns(self) -> Literal["rows", "labels"] | None:
        functions = self.functions
        if "transform" not in functions and "build" in self.words:
            return None
        if functions.get("fit") not in (1, 2) or "transform" not in functions:
            raise RoundEnded(
                "failed",
                "python",
                "A row feature defines build(tables). A fitted one defines fit(tables, labels), or fit(tables), "
                "and transform(tables, state).",
            )
        return "labels" if functions["fit"] == 2 else "rows"

    def check_model(self) -> None:
        if self.functions.get("fit") != 3 or "predict" not in self.functions:
            raise RoundEnded("failed", "python", "A model defines fit(X, y, weights) and predict(X, state).")

    @property
    def strings(self) -> set[str]:
        constants = (node.value for node in ast.walk(self.tree) if isinstance(node, ast.Constant))
        return {value for value in constants if isinstance(value, str)}

    @property
    def words(self) -> set[str]:
        """Whatever might name a table or a column."""
        return {*self.strings, *re.findall(r"\w+", self.text)}
