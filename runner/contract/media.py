"""The parts of `data` that are not cells of a table. Each becomes a column of `base` that holds a tensor."""

from pydantic import Field, field_validator

from runner.contract.sections import Section, Text


class Tensor(Section):
    """Files of arrays, whose first axis follows the rows of the training and the test file."""

    train: Text
    test: Text | None = None


class Sentences(Section):
    """A column of text, which a pretrained backbone turns into an embedding."""

    column: Text
    backbone: Text = "sentence-transformers/all-MiniLM-L6-v2"


class Images(Section):
    """An image file for each row, which a pretrained backbone turns into an embedding."""

    column: Text | None = None
    train: Text = "{}"
    """The path of a training row's image, with `{}` where the row's cell in `column` goes."""
    test: Text | None = None
    backbone: Text = "facebook/dinov2-small"
    size: int = Field(default=224, ge=28, le=1024)

    @field_validator("train", "test")
    @classmethod
    def _check_placeholder(cls, pattern: str) -> str:
        if "{}" not in pattern:
            raise ValueError('write {} where the cell goes, and quote it, such as "images/{}.jpg".')
        return pattern
