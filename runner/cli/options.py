"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

WorkspaceOption = Annotated[
    Path, typer.Option("--workspace", metavar="DIR", help="Holds journal/, experiments/ and feature_cache/.")
]
RunOption = Annotated[
    str | None, typer.Option("--run", metavar="NAME", help="Needed where the workspace has several runs.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="For programs.")]
ProposalArgument = Annotated[Path, typer.Argument(metavar="FILE", help="A .sql, .py or .yaml proposal.")]
