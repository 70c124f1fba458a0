"""How each provider's server differs from Anthropic's: its paths, credentials, errors and streams."""

import base64
import json
import re
import struct
import zlib
from collections.abc import Mapping
from urllib.parse import unquote

from api_rules import Json

_PATHS = {
    "anthropic": r"/v1/messages",
    "bedrock": r"/model/(?P<model>[^/]+)/invoke-with-response-stream",
    "vertex": r"/v1/projects/[^/]+/locations/[^/]+/publishers/anthropic/models/(?P<model>[^/]+):streamRawPredict",
    "foundry": r"/anthropic/v1/messages",
}
_AWS_STRING_HEADER = 7


def model_asked_for(provider: str, path: str, body: Json) -> str | None:
    """Return the model that a request names, in its path or in its body, or None if the path is not the provider's."""
    found = re.fullmatch(_PATHS[provider], path)
    if found is None:
        return None
    return unquote(found["model"]) if found.groupdict() else body["model"]


def credential(provider: str, headers: Mapping[str, str]) -> str | None:
    """Return the key that a request gives. Of an AWS signature it is the key's id, and the signature is not checked."""
    if provider == "foundry":
        return headers.get("api-key")
    authorization = headers.get("authorization")
    if authorization is None:
        return None
    signed = re.match(r"AWS4-HMAC-SHA256 Credential=([^/]+)/\d{8}/[\w-]+/bedrock/", authorization)
    return signed[1] if signed and provider == "bedrock" else authorization.removeprefix("Bearer ")


def error_body(provider: str, status: int, kind: str, message: str, code: str | None) -> Json | list[Json]:
    """Return the body of an error."""
    if provider == "bedrock":
        return {"message": message}
    if provider == "vertex":
        return [{"error": {"code": status, "message": message, "status": kind}}]
    return {"type": "error", "error": {"type": kind, "message": message, "details": {"error_code": code}}}


def content_type_of_stream(provider: str) -> str:
    """Return the media type of a streamed answer."""
    return "application/vnd.amazon.eventstream" if provider == "bedrock" else "text/event-stream"


def encoded_event(provider: str, event: Json) -> bytes:
    """Return one event of a stream as it goes over the wire."""
    if provider != "bedrock":
        return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()
    if event["type"] == "error":
        headers = {":message-type": "exception", ":exception-type": "throttlingException"}
        return _aws_frame(headers, {"message": event["error"]["message"]})
    chunk = {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}
    return _aws_frame({":message-type": "event", ":event-type": "chunk"}, chunk)


def _aws_frame(headers: dict[str, str], payload: Json) -> bytes:
    """Return a message of AWS's event stream: two lengths and their checksum, headers, payload, and a checksum."""
    packed_headers = b""
    for name, value in headers.items():
        packed_headers += bytes([len(name)]) + name.encode()
        packed_headers += struct.pack(">BH", _AWS_STRING_HEADER, len(value)) + value.encode()
    content = packed_headers + json.dumps(payload).encode()
    lengths = struct.pack(">II", len(content) + 16, len(packed_headers))
    frame = lengths + struct.pack(">I", zlib.crc32(lengths)) + content
    return frame + struct.pack(">I", zlib.crc32(frame))
