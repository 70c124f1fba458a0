"""What a request to the Messages API is, and the three ways in which one can end."""

import json
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

Request = dict[str, Any]
"""The body of a request, as the API spells it."""
ContentBlock = dict[str, Any]
"""One block of a message, such as a text or a tool call, as the API spells it."""

MALFORMED_TOOL_CALL = "schema_enforcement_failed"
"""The API's stop reason for a tool call that does not fit its schema. A reply that cannot be parsed gets it too."""


@dataclass(frozen=True)
class Reply:
    """A whole answer from the model."""

    content: list[ContentBlock]
    stop_reason: str

    def blocks(self, block_type: str) -> list[ContentBlock]:
        """Return the blocks of one type, in their order."""
        return [block for block in self.content if block.get("type") == block_type]


class Obstacle(Enum):
    """What holds up every request until a person mends it."""

    SETUP = auto()
    """The client lacks something, such as credentials, and sent nothing."""
    CREDENTIALS = auto()
    """The server does not accept the credentials."""
    FUNDS = auto()
    """The account has reached a spend limit, or has no credit."""
    RETENTION = auto()
    """The model is served only to accounts whose requests the provider may keep."""
    MODEL = auto()
    """The server has no such model."""
    ACCOUNT = auto()
    """The server refuses even the smallest request, for some other reason."""


class ApiUnavailable(Exception):
    """The request failed, and the same request may work later."""

    def __init__(self, why: str, retry_after: float = 0, obstacle: Obstacle | None = None) -> None:
        super().__init__(why)
        self.retry_after = retry_after
        """The seconds to wait before it is sent again."""
        self.obstacle = obstacle
        """What a person must mend first, unless the failure passes by itself."""


class RequestRejected(Exception):
    """The request failed, and the same request will never work."""

    def __init__(self, why: str, too_long: bool) -> None:
        super().__init__(why)
        self.too_long = too_long
        """Whether it was rejected for its length, so that a shorter brief may help."""


CallResult = Reply | ApiUnavailable | RequestRejected


def smallest_request() -> Request:
    """Return a request, without its model, that costs next to nothing and shows whether the server answers."""
    return {"max_tokens": 16, "messages": [{"role": "user", "content": "Say OK."}]}


def size_in_bytes(request: Request) -> int:
    """Return the length of a request as JSON, from which its tokens are estimated."""
    return len(json.dumps(request, ensure_ascii=False).encode(errors="replace"))
