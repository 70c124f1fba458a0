"""The vectors that a backbone gives to images or sentences: from a folder of cached chunks, or else from workers."""

import contextlib
import importlib.util
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from runner.errors import ContractError, Key
from runner.records.storage import digest, write_whole
from runner.workers.limits import Limits
from runner.workers.messages import Message
from runner.workers.pool import Pool

_BACKBONE_TASKS = "runner.features.backbones"
_LIBRARIES_OF_THE_EXTRA = ("torch", "transformers", "PIL")
_ITEMS_IN_A_CHUNK = 256
# Chunks are sent and saved a few at a time, so that an interrupted run keeps what it has.
_CHUNKS_AT_ONCE_FOR_A_WORKER = 2
_FILE_NAME_CHARACTERS = 32


@dataclass(frozen=True)
class _Chunk:
    """The items of one task, and the file that holds their vectors once they are known."""

    position: int
    items: list[str]
    file: Path


@dataclass(frozen=True, kw_only=True)
class Embedder:
    """Embeds images or sentences with one backbone."""

    task_values: dict[str, Any]
    """All that a worker is told beside the items: `task`, `size` and `backbone`."""
    weight_hashes: list[str]
    """A hash of each file of weights, if the backbone is a folder on this machine."""
    cache: Path
    workers: int
    key: Key
    """The key of the contract that asks for the embedding."""

    def vectors(self, items: list[str], item_hashes: list[str]) -> np.ndarray:
        """Return items × dimensions for some texts or paths of images, given a hash of the content of each."""
        chunks = list(self._chunks(items, item_hashes))
        if not chunks:
            return np.zeros((0, 0), np.float32)
        vectors_by_chunk = {}
        for chunk in chunks:
            with contextlib.suppress(OSError, ValueError, EOFError):  # A missing or damaged file is made again.
                vectors_by_chunk[chunk.position] = np.load(chunk.file, allow_pickle=False)
        if missing := [chunk for chunk in chunks if chunk.position not in vectors_by_chunk]:
            vectors_by_chunk |= self._compute_and_save(missing)
        return np.concatenate([vectors_by_chunk[chunk.position] for chunk in chunks])

    def _chunks(self, items: list[str], item_hashes: list[str]) -> Iterator[_Chunk]:
        for position, start in enumerate(range(0, len(items), _ITEMS_IN_A_CHUNK)):
            span = slice(start, start + _ITEMS_IN_A_CHUNK)
            name = digest([self.task_values, self.weight_hashes, item_hashes[span]])[:_FILE_NAME_CHARACTERS]
            yield _Chunk(position, items[span], self.cache / f"{name}.npy")

    def _compute_and_save(self, chunks: Sequence[_Chunk]) -> dict[int, np.ndarray]:
        """Return the vectors of each chunk, by its position."""
        if not all(importlib.util.find_spec(library) for library in _LIBRARIES_OF_THE_EXTRA):
            raise ContractError(self.key, "a backbone needs an extra. Run: pip install 'governed-runner[pretrained]'.")
        vectors_by_chunk = {}
        with contextlib.closing(Pool.of(_BACKBONE_TASKS, min(self.workers, len(chunks)))) as pool:
            at_once = _CHUNKS_AT_ONCE_FOR_A_WORKER * pool.size
            for start in range(0, len(chunks), at_once):
                sent = chunks[start : start + at_once]
                replies = pool.run([Message(self.task_values | {"items": chunk.items}) for chunk in sent], Limits())
                for chunk, reply in zip(sent, replies, strict=True):
                    vectors = reply.tables["vectors"]["value"].to_numpy().reshape(len(chunk.items), -1)
                    _save(vectors, chunk.file)
                    vectors_by_chunk[chunk.position] = vectors
        return vectors_by_chunk


def _save(vectors: np.ndarray, file: Path) -> None:
    content = io.BytesIO()
    np.save(content, vectors)
    write_whole(file, content.getvalue())
