"""Finds a folder's tensors and images, and guesses which rows they belong to."""

import itertools
import re
from pathlib import Path

from runner.competitions.contract_draft import ContractDraft
from runner.competitions.data_folder import DataFolder, table_stem
from runner.competitions.typed_table import MainTables, TypedTable
from runner.data.column_types import as_text
from runner.data.layout import match_column
from runner.data.sources import IMAGE_SUFFIXES, images_in

_SMALL_IMAGE_PIXELS = 48
"""An image is small if its longer side is no more than this."""
_SIZE_FOR_SMALL_IMAGES = 84
_CELLS_TO_TRY = 20
_LONGEST_FILE_NAME = 199
_INNER_FOLDERS_TO_TRY = 5


def draft_tensors(draft: ContractDraft, folder: DataFolder, train: TypedTable) -> None:
    """Draft `data.tensors`, with an entry for each NumPy file of the training rows."""
    for file in folder.training_tensors():
        name = re.sub(r"(?i)train|\W", "", table_stem(file)).strip("_")
        if not name[:1].isalpha() or match_column(name, train.columns):
            name = f"tensor_{name}".strip("_")
        files = {"train": file, "test": folder.test_counterpart(file)}
        draft.put(f"data.tensors.{name}", files, "its first axis follows the rows")


def draft_images(draft: ContractDraft, folder: DataFolder, tables: MainTables, targets: list[str]) -> None:
    """Draft `data.images` for the first column whose cells name image files."""
    image_folders = folder.image_folders()
    if not image_folders:
        return
    train = tables.train
    for column in train.columns:
        if column in targets:
            continue
        pattern = _path_pattern(folder, image_folders, train, column, "train")
        if pattern is None:
            continue
        images: dict[str, object] = {"column": column, "train": pattern}
        if tables.test and column in tables.test.columns:
            images["test"] = _path_pattern(folder, image_folders, tables.test, column, "test")
        first_cell = as_text(train.cells[column]).drop_nulls()[0]
        if _is_small(folder.path / pattern.replace("{}", first_cell)):
            images["size"] = _SIZE_FOR_SMALL_IMAGES
        name = "image_vector" if match_column("image", train.columns) else "image"
        draft.put(f"data.images.{name}", images, f"{column} names a file. It needs the `pretrained` extra")
        return
    draft.ask_to_check("data", f"The images in {image_folders[0]} are left out, since no column names their files.")


def folder_of_classes(folder: DataFolder) -> str | None:
    """Return the folder that holds a folder of images for each class, which may be the data folder itself."""
    image_folders = folder.image_folders()
    nested = [name for name in image_folders if all("/" in image for image in images_in(folder.path / name))]
    if nested:
        return max(nested, key=lambda name: "train" in name.lower())
    if len(image_folders) > 1 and not any(folder.test_counterpart(name) for name in image_folders):
        return "."
    return None


def _path_pattern(
    folder: DataFolder, image_folders: list[str], table: TypedTable, column: str, part: str
) -> str | None:
    """Return a pattern such as `train/{}.png` that turns each of a column's first cells into an image of its own."""
    first_cells = as_text(table.cells[column]).drop_nulls().head(_CELLS_TO_TRY)
    cells = [cell for cell in first_cells if len(cell) <= _LONGEST_FILE_NAME]
    prefixes = _path_prefixes(folder, image_folders, part)
    for prefix, suffix in itertools.product(prefixes, ["", *IMAGE_SUFFIXES, ".JPG"]):
        paths = [folder.path / f"{prefix}{cell}{suffix}" for cell in cells]
        are_distinct = len(set(paths)) == len(paths)
        if paths and are_distinct and all(path.suffix.lower() in IMAGE_SUFFIXES and path.is_file() for path in paths):
            return prefix + "{}" + suffix
    return None


def _path_prefixes(folder: DataFolder, image_folders: list[str], part: str) -> list[str]:
    """Return what may come before a cell in an image's path. Folders with `part` in their names come first."""
    inner_folders = []
    for name in image_folders:
        inner_folders += [f"{name}/{path.name}" for path in (folder.path / name).iterdir() if path.is_dir()]
    names = [*image_folders, *inner_folders[:_INNER_FOLDERS_TO_TRY]]
    names.sort(key=lambda name: part not in name.lower())
    return [*(f"{name}/" for name in names), ""]


def _is_small(path: Path) -> bool:
    """Return whether an image is small. One that cannot be opened here is taken not to be."""
    try:
        from PIL import Image

        with Image.open(path) as image:
            return int(max(image.size)) <= _SMALL_IMAGE_PIXELS
    except (ImportError, OSError):
        return False
