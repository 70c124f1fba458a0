"""The texts that tell a language model how to work on a run."""

from importlib.resources import files

FOR_ANY_OUTSIDE_AGENT = ("guides/outside.md", "guides/features.md")


def read_guides(*paths: str) -> str:
    """Return these files of the package, one after another."""
    return "\n".join(files("runner.agents").joinpath(path).read_text(encoding="utf-8") for path in paths)
