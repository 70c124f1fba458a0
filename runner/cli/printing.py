"""How commands print what is not their result."""

import sys
from collections.abc import Iterable

from runner.records.text import printable


def print_warnings(warnings: Iterable[str]) -> None:
    """Print each warning on standard error, so that a command's result can be piped without them."""
    for warning in warnings:
        print(f"Warning: {printable(warning)}", file=sys.stderr)
