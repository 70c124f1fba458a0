"""Tensors, images and sentences as columns of `base`. A backbone learns nothing here, so it runs once for all folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from runner.contract.data_section import BASE, Data
from runner.contract.media import Images, Sentences, Tensor
from runner.data.column_types import ColumnType, as_text
from runner.data.dataset import Dataset
from runner.data.frames import POSITION
from runner.data.layout import match_column
from runner.data.sources import hash_of_file, outside_answers
from runner.data.tensors import Shape, from_vectors, read_tensor
from runner.errors import ContractError, Key, RoundEnded
from runner.features.embeddings import Embedder
from runner.records.storage import digest

_MOST_LOG_CHARACTERS = 500


@dataclass(frozen=True)
class TensorColumn:
    """A tensor for each of some rows, with the shape of one and a hash of what they were read from."""

    column: pl.Series
    shape: Shape
    fingerprint: str


@dataclass(frozen=True)
class Media:
    """Reads the tensors that a contract names, and embeds its images and sentences."""

    data: Data
    folder: Path
    """The data's folder."""
    cache: Path
    """The folder in which embeddings are kept."""
    workers: int

    def tensor(self, name: str, part: str, rows: int) -> TensorColumn:
        """Read the "train" or the "test" part of a tensor, which must have so many rows."""
        key = ("data", "tensors", name, part)
        file = getattr(self.data.tensors[name], part)
        if file is None:
            raise ContractError(key, f'there is a test file, so "{name}" needs a `test` too. Add it.')
        path = outside_answers(self.folder / file, self.folder, key)
        column, shape = read_tensor(path, rows, str(path))
        return TensorColumn(column, shape, hash_of_file(path))

    def embedded(self, name: str, cells: pl.Series, parts: Sequence[str]) -> TensorColumn:
        """Return a vector for each cell, which is a sentence or names an image. A blank cell has none.

        An image is looked for by the pattern of each of `parts` in turn. The part "" takes the cell as the path.
        """
        section = self.data.media[name]
        assert not isinstance(section, Tensor)
        key = _key_of(name, section)
        items = as_text(cells).drop_nulls().to_list()
        if isinstance(section, Images):
            items = [str(self._find_image(section, cell, parts, key)) for cell in items]
            item_hashes = [hash_of_file(Path(path)) for path in items]
        else:
            item_hashes = [digest(sentence) for sentence in items]
        try:
            vectors = self._embedder(section, key).vectors(items, item_hashes)
        except RoundEnded as ended:
            raise ContractError(key, f"{ended.reason} {ended.log[-_MOST_LOG_CHARACTERS:]}".strip()) from None
        column = from_vectors(vectors, cells.is_not_null().to_numpy())
        return TensorColumn(column, (vectors.shape[1], 1), digest(item_hashes))

    def _find_image(self, section: Images, cell: str, parts: Sequence[str], key: Key) -> Path:
        paths = [self.folder / _pattern_of(section, part).replace("{}", cell.replace("\\", "/")) for part in parts]
        for path in paths:
            if path.is_file():
                return outside_answers(path, self.folder, key)
        advice = f'Set `{parts[0]}` to where the images are, such as "{parts[0]}/{{}}.jpg".'
        raise ContractError(key, f"there is no image {paths[0]}. {advice}")

    def _embedder(self, section: Images | Sentences, key: Key) -> Embedder:
        local_folder = (self.folder / Path(section.backbone).expanduser()).resolve()
        backbone = str(local_folder) if local_folder.is_dir() else section.backbone
        if isinstance(section, Images):
            task_values = {"task": "images", "size": section.size, "backbone": backbone}
        else:
            task_values = {"task": "sentences", "size": 0, "backbone": backbone}
        weight_hashes = [hash_of_file(path) for path in sorted(local_folder.glob("*.safetensors"))]
        return Embedder(
            task_values=task_values, weight_hashes=weight_hashes, cache=self.cache, workers=self.workers, key=key
        )


def with_media(dataset: Dataset, media: Media) -> Dataset:
    """Return the dataset with a column of `base` for each tensor and embedding that the contract names."""
    rows = dataset.rows
    base_types = dict(dataset.layout.types[BASE])
    fingerprints = dict(dataset.fingerprints)
    test_fingerprints = []
    for name, section in media.data.media.items():
        key = _key_of(name, section)
        if match_column(name, [*dataset.headers[BASE], *dataset.layout.types]):
            raise ContractError(key, f'a column or a table is named "{name}" already. Choose another name.')
        parts = _read_parts(name, dataset, media)
        train = parts[0]
        test = parts[-1]  # With no test file, the training part stands in for it.
        if test.shape != train.shape and test.shape[0]:
            raise ContractError(key, f"a training row is {train.shape} and a test row {test.shape}. Check both.")
        rows = rows.with_columns(pl.concat([part.column for part in parts]).rechunk().alias(name))
        base_types[name] = ColumnType(kind="tensor", shape=train.shape)
        fingerprints[name] = train.fingerprint
        test_fingerprints.append(test.fingerprint)
    return replace(
        dataset,
        rows=rows,
        layout=dataset.layout.model_copy(update={"types": dataset.layout.types | {BASE: base_types}}),
        fingerprints=fingerprints,
        test_fingerprint=digest([dataset.test_fingerprint, test_fingerprints]),
    )


def _read_parts(name: str, dataset: Dataset, media: Media) -> list[TensorColumn]:
    """Return a tensor or an embedding for the training rows and then, if there are any, for the test rows."""
    section = media.data.media[name]
    rows_by_part = {"train": dataset.rows.head(dataset.labelled), "test": dataset.rows[dataset.labelled :]}
    columns = []
    for (part, rows), rows_in_file in zip(rows_by_part.items(), dataset.heights, strict=True):
        if not rows_in_file:
            continue
        if isinstance(section, Tensor):
            # A tensor follows the rows of the file, some of which the dataset may have left out.
            whole_file = media.tensor(name, part, rows_in_file)
            columns.append(replace(whole_file, column=whole_file.column.gather(rows[POSITION])))
        else:
            columns.append(media.embedded(name, rows[media.data.column_of(section)], [part]))
    return columns


def _key_of(name: str, section: Tensor | Images | Sentences) -> Key:
    if isinstance(section, Tensor):
        return ("data", "tensors", name)
    if isinstance(section, Images):
        return ("data", "images", name)
    return ("data", "sentences", name)


def _pattern_of(section: Images, part: str) -> str:
    """Return the path of a part's images, with {} where the cell goes. It defaults to the training images' path."""
    if not part:
        return "{}"
    return str(getattr(section, part) or section.train)
