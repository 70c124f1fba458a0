"""The base of all that the journal stores."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """A frozen value that the journal stores: an event, or a part of one."""

    model_config = ConfigDict(frozen=True)
