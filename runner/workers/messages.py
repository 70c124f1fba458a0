"""What crosses the pipe to a worker and back: JSON and Arrow, never a pickle.

A message is one line of JSON, with its values and the size of each table, and then each table as an Arrow stream.
"""

import io
import json
from dataclasses import dataclass, field
from typing import IO, Any

import numpy as np
import pyarrow as pa

from runner.errors import RoundEnded

# These name two of the tables that an agent's Python is sent. No contract can give a table such a name.
INPUTS = "$inputs"
LABELS = "$labels"

_UNLIMITED_BYTES = 2**62


@dataclass(frozen=True)
class Message:
    """A task for a worker, or its reply: values that JSON can hold, and tables by name."""

    values: dict[str, Any]
    tables: dict[str, pa.Table] = field(default_factory=dict)


def label_columns(labels: np.ndarray) -> dict[str, np.ndarray]:
    """Return the labels as columns of a table: `label`, and for further targets `label_2` and so on."""
    if labels.ndim == 1:
        return {"label": labels}
    columns = {}
    for number, target_labels in enumerate(labels.T, start=1):
        name = "label" if number == 1 else f"label_{number}"
        columns[name] = target_labels
    return columns


def labels_in(table: pa.Table) -> np.ndarray:
    """Return the labels that `label_columns` put in a table: a vector for one target, else rows × targets."""
    columns = [table[name].to_numpy() for name in table.column_names if name.startswith("label")]
    if len(columns) > 1:
        return np.column_stack(columns)
    return np.array(columns[0])


def ending_reply(ended: RoundEnded) -> Message:
    """Return the reply by which a worker says that its task has ended the round."""
    return Message({"ended": [ended.verdict, ended.rule, ended.reason, ended.log]})


def raise_if_ending(reply: Message) -> None:
    """Raise what an `ending_reply` holds. Never pass a reply from the sandbox, whose code could forge a verdict."""
    if "ended" in reply.values:
        raise RoundEnded(*reply.values["ended"])


def send(pipe: IO[bytes], message: Message) -> None:
    """Write a whole message to a pipe, and flush it."""
    streams = {name: _arrow_stream(table) for name, table in message.tables.items()}
    sizes = {name: stream.size for name, stream in streams.items()}
    pipe.write(json.dumps({"values": message.values, "sizes": sizes}).encode() + b"\n")
    for stream in streams.values():
        pipe.write(stream)
    pipe.flush()


def receive(pipe: IO[bytes], most_bytes: int = _UNLIMITED_BYTES) -> Message:
    """Read one message from a pipe.

    Raises EOFError if it is cut short, and ValueError if its first line, or its tables together, exceed `most_bytes`.
    """
    line = pipe.readline(most_bytes)
    if not line.endswith(b"\n"):
        if len(line) == most_bytes:
            raise ValueError
        raise EOFError
    header = json.loads(line)
    bytes_left = most_bytes
    tables = {}
    for name, size in header["sizes"].items():
        if not 0 <= size <= bytes_left:
            raise ValueError
        stream = pipe.read(size)
        if len(stream) < size:
            raise EOFError
        bytes_left -= size
        tables[name] = pa.ipc.open_stream(stream).read_all()
    return Message(header["values"], tables)


def as_bytes(message: Message) -> bytes:
    """Return what `send` would write for a message."""
    content = io.BytesIO()
    send(content, message)
    return content.getvalue()


def from_bytes(content: bytes) -> Message:
    """Return the message that `as_bytes` turned into these bytes."""
    return receive(io.BytesIO(content))


def _arrow_stream(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()
