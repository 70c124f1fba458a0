"""Tells which file is which in a folder of data. It knows Kaggle's layout, MLE-bench's and RD-Agent's."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from runner.data.arrow_files import ARROW_SUFFIXES
from runner.data.parquet_folders import is_folder_of_parts
from runner.data.sources import images_in, is_answers
from runner.data.statistical_files import STATISTICAL_FORMATS
from runner.errors import RunnerError

_PLAIN_FORMATS = "csv|tsv|parquet|pq|xlsx|json|jsonl|ndjson"
_OTHER_FORMATS = "|".join(suffix.removeprefix(".") for suffix in (*ARROW_SUFFIXES, *STATISTICAL_FORMATS))
_TABLE_FILE = re.compile(rf"(?i)(?P<stem>.+?)\.({_PLAIN_FORMATS}|(?P<other>{_OTHER_FORMATS}))(\.(gz|bz2|xz|zip))?")
_SAMPLE_SUBMISSION = re.compile(r"(?i)submission|^sample$")
_ABOUT_THE_DATA = re.compile(r"(?i)description|dictionary|readme|overview|leaderboard")
_NAME_OF_A_PART = re.compile(r"(?i)(train|test)(ing)?")
_FOLDER_OF_A_PART = re.compile(r"(?i)^(train|test)|[_ -](train|test)(ing)?$")
_STARTS_AS_JSON_ROWS = re.compile(rb"\W{0,3}?\s*(\[\s*\{|\{.*\}\s*\n\s*\{)")
"""The start of an array of objects or of an object on each line, perhaps after a byte order mark."""
_BYTES_TO_TELL_JSON = 2**22
_GRADERS_SUFFIXES = (".csv", ".json", ".jsonl")
_MOST_TABLES_IN_A_FOLDER = 100
_LONGEST_RUN_NAME = 80


@dataclass(frozen=True)
class DataFolder:
    """A competition's public files. They are named by their paths relative to `path`."""

    name: str
    """The competition's name, made fit to name a run."""
    path: Path
    tables: list[str]
    """The files that hold data, which the sample submission does not."""
    sample: str | None
    """The file that is named like a sample submission."""
    description: str | None
    crowded_folders: list[str]
    """The inner folders with so many tables that each must be about one row, as a recording is. None is read."""

    def test_counterpart(self, train: str) -> str | None:
        """Return the file or folder whose name has `test` where this one's has `train`, if there is one."""
        name = re.sub("(?i)train(ing)?", lambda word: "Test" if word[0].istitle() else "test", train)
        if name != train and (self.path / name).exists():
            return name
        return None

    def training_tensors(self) -> list[str]:
        """Return the NumPy files that have `train` in their own name or in their folder's."""
        paths = [*self.path.glob("*train*.np[yz]"), *self.path.glob("train*/*.np[yz]")]
        return sorted(path.relative_to(self.path).as_posix() for path in paths)

    def image_folders(self) -> list[str]:
        """Return the folders that hold images, but for hidden ones and those that hold answers."""
        folders = [path for path in sorted(self.path.iterdir()) if path.is_dir() and not path.name.startswith(".")]
        return [folder.name for folder in folders if not _holds_answers(folder, self.path) and images_in(folder)]


def survey_folder(given: Path) -> DataFolder:
    """Find the public data in or below the folder that the user named, and sort its files by their names."""
    if not given.is_dir():
        raise RunnerError(f"{given}: there is no such folder. Name the one that holds the data, unpacked.")
    path = _public_folder(given).resolve()
    if _holds_answers(path, path):
        raise RunnerError(f"{given}: this folder holds the answers, which no run reads. Name the one with the data.")
    files = _visible_files(path)
    tables = _distinct_tables([name for name in files if not _is_other_json(path / name)], path)
    counts = Counter(Path(name).parent.name for name in tables)
    crowded_folders = sorted(name for name, count in counts.items() if name and count > _MOST_TABLES_IN_A_FOLDER)
    tables = [name for name in tables if Path(name).parent.name not in crowded_folders]
    samples = [name for name in tables if _is_named_like_a_sample(name, tables)]
    descriptions = [name for name in files if _ABOUT_THE_DATA.search(name) and name.endswith((".md", ".txt"))]
    run_name = re.sub(r"[^\w.-]+", "-", competition_name(path)).strip(".-")[:_LONGEST_RUN_NAME]
    return DataFolder(
        name=run_name or "data",
        path=path,
        tables=sorted(name for name in tables if name not in samples and not _ABOUT_THE_DATA.search(name)),
        sample=max(samples, key=lambda name: "sample" in name.lower(), default=None),
        description=max(descriptions, key=lambda name: name == "description.md", default=None),
        crowded_folders=crowded_folders,
    )


def graders_folder(data_dir: Path) -> Path:
    """Return where the data folder's layout keeps what only grading may read."""
    if data_dir.name == "public":
        return data_dir.with_name("private")
    return data_dir.parent / "eval" / data_dir.name


def first_table(folder: Path, stems: Iterable[str]) -> Path | None:
    """Return the first file in the folder that has one of these names, as CSV or as JSON."""
    paths = [folder / f"{stem}{suffix}" for stem in stems for suffix in _GRADERS_SUFFIXES]
    return next((path for path in paths if path.exists()), None)


def has_mle_bench_layout(data_dir: Path) -> bool:
    """Return whether the data lies where MLE-bench puts it, in `COMPETITION/prepared/public`."""
    return data_dir.parts[-2:] == ("prepared", "public")


def competition_name(data_dir: Path) -> str:
    """Return the name of the data's folder or, in MLE-bench's layout, of the competition's folder above it."""
    return next(part for part in reversed(data_dir.resolve().parts) if part not in ("public", "prepared"))


def is_test_file(name: str) -> bool:
    """Return whether a word of the name begins with "test". No word of "latest" does."""
    return re.search("(?<![a-zA-Z])(?i:test)|Test", name) is not None


def are_named_as_a_pair(train: str, test: str) -> bool:
    """Return whether the second table has `test` in its path where the first has `train`, and is else named alike."""

    def without_part(name: str) -> str:
        return _NAME_OF_A_PART.sub("*", f"{Path(name).parent}/{table_stem(name)}".lower())

    return without_part(train) == without_part(test) and train.lower().count("train") > test.lower().count("train")


def table_stem(name: str) -> str:
    """Return a file's name without its folder, its format's suffix or its compression's."""
    match = _TABLE_FILE.fullmatch(Path(name).name)
    return match["stem"] if match else Path(name).stem


def _public_folder(given: Path) -> Path:
    """Return the folder of public data, which in MLE-bench's and RD-Agent's layouts may lie below the given one."""
    with_answers = [path for path in given.iterdir() if path.is_dir() and (given / "eval" / path.name).is_dir()]
    if (given / "prepared" / "public").is_dir():
        return given / "prepared" / "public"
    if (given / "private").is_dir() and (given / "public").is_dir():
        return given / "public"
    if len(with_answers) == 1:
        return with_answers[0]
    return given


def _holds_answers(folder: Path, data_dir: Path) -> bool:
    return is_answers(folder / "any", data_dir)


def _visible_files(folder: Path) -> list[str]:
    """Return the files in the folder and in its training and test folders, but for hidden and temporary ones.

    A folder of Parquet parts counts as one file.
    """
    paths = list(folder.iterdir())
    for inner in folder.iterdir():
        is_of_train_or_test = inner.is_dir() and _FOLDER_OF_A_PART.search(inner.name)
        if is_of_train_or_test and not _holds_answers(inner, folder) and not is_folder_of_parts(inner):
            paths += inner.iterdir()
    visible = [path for path in sorted(paths) if not path.name.startswith((".", "~"))]
    files = [path for path in visible if path.is_file() or _is_table_in_parts(path, folder)]
    return [path.relative_to(folder).as_posix() for path in files]


def _is_table_in_parts(path: Path, folder: Path) -> bool:
    """Return whether a folder is a whole table in parts, which neither a partition nor a folder of answers is."""
    return "=" not in path.name and not _holds_answers(path, folder) and is_folder_of_parts(path)


def _is_other_json(path: Path) -> bool:
    """Return whether a file is JSON that holds no rows, such as settings or the notes on one image."""
    if path.suffix.lower() != ".json":
        return False
    try:
        with path.open("rb") as file:
            return _STARTS_AS_JSON_ROWS.match(file.read(_BYTES_TO_TELL_JSON)) is None
    except OSError:
        # Reading it as a table will tell the user why it cannot be read.
        return False


def _is_named_like_a_sample(name: str, tables: list[str]) -> bool:
    """Return whether a table is named like a sample submission, which `train_submissions` and its twin are not."""
    if not _SAMPLE_SUBMISSION.search(table_stem(name)):
        return False
    return not any(are_named_as_a_pair(name, other) or are_named_as_a_pair(other, name) for other in tables)


def _distinct_tables(files: list[str], folder: Path) -> list[str]:
    """Return the files and the folders that hold tables, from last to first.

    Of a table in several formats, the first file is kept, and one in a plain format before any other.
    """
    tables: dict[str, str] = {}
    for name in reversed(files):
        match = _TABLE_FILE.fullmatch(name)
        table = table_stem(name) + str(Path(name).parent)
        if match and not match["other"]:
            tables[table] = name
        elif match or (folder / name).is_dir():
            tables.setdefault(table, name)
    return list(tables.values())
