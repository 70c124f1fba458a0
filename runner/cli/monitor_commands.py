"""The command `monitor`."""

import typer

app = typer.Typer()
