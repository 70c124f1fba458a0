"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Folder = Annotated[
    Path, typer.Option("--workspace", metavar="DIR", help="Holds journal/, experiments/ and feature_cache/.")
]
RunName = Annotated[
    str | None, typer.Option("--run", metavar="NAME", help="Needed where the workspace has several runs.")
]
