"""What a stored model says of itself, and the files that it is kept in."""

from runner.data.labels import Target
from runner.data.submission import Form
from runner.records.recipe import Value

FORMAT_VERSION = 1
FILES = {"recipe": "recipe", "layout": "schema", "state": "state", "manifest": "manifest"}


class Manifest(Value):
    format: int = FORMAT_VERSION
    run: str
    round: int
    metric: str
    rows: int
    target: Target
    form: Form
