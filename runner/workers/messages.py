"""What crosses the pipe to a worker and back: JSON and Arrow, never a pickle."""

import json
from dataclasses import dataclass, field
from typing import IO, Any

import pyarrow as pa


@dataclass(frozen=True)
class Message:
    values: dict[str, Any]
    tables: dict[str, pa.Table] = field(default_factory=dict)


def send(pipe: IO[bytes], message: Message) -> None:
    buffers = []
    for table in message.tables.values():
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        buffers.append(sink.getvalue())
    sizes = {name: buffer.size for name, buffer in zip(message.tables, buffers, strict=True)}
    pipe.write(json.dumps({"values": message.values, "sizes": sizes}).encode() + b"\n")
    for buffer in buffers:
        pipe.write(buffer)
    pipe.flush()


def receive(pipe: IO[bytes]) -> Message:
    line = pipe.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    header, tables = json.loads(line), {}
    for name, size in header["sizes"].items():
        if len(content := pipe.read(size)) < size:
            raise EOFError
        tables[name] = pa.ipc.open_stream(content).read_all()
    return Message(header["values"], tables)
