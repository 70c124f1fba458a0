"""Tells which file is which in a folder of data. It knows Kaggle's layout, MLE-bench's and RD-Agent's."""

import glob
import re
from dataclasses import dataclass
from pathlib import Path

from runner.data.sources import images_in, is_answers
from runner.errors import RunnerError

_TABLE_FILE = re.compile(r"(?i)(?P<stem>.+?)\.(csv|tsv|parquet|pq|xlsx|jsonl|ndjson)(\.(gz|bz2|xz|zip))?")
_SAMPLE_SUBMISSION = re.compile(r"(?i)submission|^sample$")
_ABOUT_THE_DATA = re.compile(r"(?i)description|dictionary|readme|overview|leaderboard")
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
    """The sample submission."""
    description: str | None

    def test_counterpart(self, train: str) -> str | None:
        """Return the file or folder whose name has `test` where this one's has `train`, if there is one."""
        name = re.sub("(?i)train(ing)?", lambda word: "Test" if word[0].istitle() else "test", train)
        if name != train and (self.path / name).exists():
            return name
        return None

    def pattern_with_counterpart(self, train: str) -> str | None:
        """Return a glob pattern that matches this file and its test counterpart, and nothing else."""
        # The second is narrower: it asks for the last letter of "train", "training" or "test".
        for after_t in ("*", "*[ngtNGT]"):
            pattern = re.sub("(?i)(t)rain(ing)?", rf"\1{after_t}", glob.escape(train))
            if set(glob.glob(pattern, root_dir=self.path)) == {train, self.test_counterpart(train)}:
                return pattern
        return None

    def training_candidates(self) -> list[str]:
        """Return the tables that may be the training file, the likeliest first."""
        candidates = [name for name in self.tables if re.search("(?i)train|labels", name)]
        if not candidates:
            candidates = [name for name in self.tables if not is_test_file(name)]

        def likelihood(name: str) -> tuple[bool, bool, int]:
            size = (self.path / name).stat().st_size
            return table_stem(name).lower() == "train", self.test_counterpart(name) is not None, size

        return sorted(candidates, key=likelihood, reverse=True)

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
    tables = _distinct_tables(files)
    samples = [name for name in tables if _SAMPLE_SUBMISSION.search(table_stem(name))]
    descriptions = [name for name in files if _ABOUT_THE_DATA.search(name) and name.endswith((".md", ".txt"))]
    run_name = re.sub(r"[^\w.-]+", "-", competition_name(path)).strip(".-")[:_LONGEST_RUN_NAME]
    return DataFolder(
        name=run_name or "data",
        path=path,
        tables=sorted(name for name in tables if name not in samples and not _ABOUT_THE_DATA.search(name)),
        sample=max(samples, key=lambda name: "sample" in name.lower(), default=None),
        description=max(descriptions, key=lambda name: name == "description.md", default=None),
    )


def graders_folder(data_dir: Path) -> Path:
    """Return where the data folder's layout keeps what only grading may read."""
    if data_dir.name == "public":
        return data_dir.with_name("private")
    return data_dir.parent / "eval" / data_dir.name


def competition_name(data_dir: Path) -> str:
    """Return the name of the data's folder or, in MLE-bench's layout, of the competition's folder above it."""
    return next(part for part in reversed(data_dir.resolve().parts) if part not in ("public", "prepared"))


def is_test_file(name: str) -> bool:
    """Return whether a word of the name begins with "test". No word of "latest" does."""
    return re.search("(?<![a-zA-Z])(?i:test)|Test", name) is not None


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
    """Return the files in the folder and in its training and test folders, but for hidden and temporary ones."""
    paths = sorted([*folder.glob("*"), *folder.glob("train*/*"), *folder.glob("test*/*")])
    files = [path for path in paths if path.is_file() and not path.name.startswith((".", "~"))]
    return [path.relative_to(folder).as_posix() for path in files]


def _distinct_tables(files: list[str]) -> list[str]:
    """Return the files that hold tables, from last to first. Of a table in several formats, the first file is kept."""
    tables = {}
    for name in reversed(files):
        if _TABLE_FILE.fullmatch(name):
            tables[table_stem(name) + str(Path(name).parent)] = name
    return list(tables.values())
