"""Where a workspace keeps each run's files. docs/journal.md shows the whole tree."""

from dataclasses import dataclass
from pathlib import Path

from runner.errors import RunnerError, listed, suggestion
from runner.records.storage import digest


def snapshot_name(key: tuple[str, ...]) -> str:
    """Return the name of the snapshot of the table that the contract gives at this key under `data`."""
    return f"{'.'.join(key[:2])}.parquet"


@dataclass(frozen=True)
class Workspace:
    """The folder that holds `journal/`, `experiments/` and `feature_cache/` for any number of runs."""

    root: Path

    @property
    def experiments(self) -> Path:
        """The folder that holds the inbox, and a folder for each run."""
        return self.root / "experiments"

    @property
    def inbox(self) -> Path:
        """The folder in which nudges, proposals and control files wait for whichever run is live."""
        return self.experiments / "inbox"

    @property
    def embeddings(self) -> Path:
        """The cache of the vectors of images and sentences, which all runs share."""
        return self.root / "feature_cache" / "embeddings"

    def written_contract(self, name: str) -> Path:
        """Return the file that holds a run's contract, where that was given in Python as a dict."""
        return self.root / f"{name}.contract.yaml"

    @property
    def large_tables(self) -> Path:
        """The converted copies of related tables that stay on disk, which all runs share."""
        return self.root / "feature_cache" / "tables"

    def shorten(self, path: Path) -> str:
        """Return a path relative to the root if it lies inside, so that a workspace can be moved, or else absolute.

        Either way, `root / shorten(path)` is the path again.
        """
        root = self.root.resolve()
        absolute = path.parent.resolve() / path.name
        if absolute.is_relative_to(root):
            return str(absolute.relative_to(root))
        return str(absolute)

    def run_names(self) -> list[str]:
        """Return the sorted names of the runs whose journals are not empty."""
        journals = (self.root / "journal").glob("*.jsonl")
        return sorted(path.stem for path in journals if path.is_file() and path.stat().st_size)

    def find(self, name: str | None) -> "RunPaths":
        """Return the paths of an existing run. Its name may be None where the workspace has only one."""
        names = self.run_names()
        if not names:
            raise RunnerError(f"{self.root}: there is no run here. Start one, or pass --workspace.")
        if name is None and len(names) > 1:
            raise RunnerError(f"{self.root}: there are several runs here ({listed(names)}). Pass --run NAME.")
        if name is not None and name not in names:
            raise RunnerError(f'{self.root}: there is no run "{name}" here. {suggestion(name, names)}')
        return RunPaths(self, name or names[0])


@dataclass(frozen=True)
class RunPaths:
    """The paths of one run's files, whether or not they exist yet."""

    workspace: Workspace
    name: str

    @property
    def journal(self) -> Path:
        """The record of the run, with one event a line."""
        return self.workspace.root / "journal" / f"{self.name}.jsonl"

    @property
    def markdown(self) -> Path:
        """The journal as people read it."""
        return self.workspace.root / "journal" / f"{self.name}.md"

    @property
    def cache(self) -> Path:
        """The database of computed features, which may be deleted."""
        return self.workspace.root / "feature_cache" / f"{self.name}.duckdb"

    @property
    def folder(self) -> Path:
        """The folder that holds all the run's other files."""
        return self.workspace.experiments / self.name

    @property
    def head(self) -> Path:
        """The file that holds the journal's length and last hash."""
        return self.folder / "head.json"

    @property
    def pulse(self) -> Path:
        """The file in which the supervisor notes the time used and the work under way."""
        return self.folder / "pulse.json"

    @property
    def settled_contract(self) -> Path:
        """The copy of the contract's text as it last settled, against which a half-saved one shows."""
        return self.folder / "settled-contract.json"

    @property
    def snapshots(self) -> Path:
        """The folder with a Parquet copy of each table that came from a database or a frame."""
        return self.folder / "snapshots"

    @property
    def spare_recipes(self) -> Path:
        """The folder with a second copy of each champion's recipe."""
        return self.folder / "champions"

    @property
    def alternatives(self) -> Path:
        """The folder with the recipe of each alternative to the champion that had no round."""
        return self.folder / "alternatives"

    @property
    def brief(self) -> Path:
        """The page with all that an agent is told at present."""
        return self.folder / "brief.md"

    @property
    def sent_requests(self) -> Path:
        """The log of every request to Claude."""
        return self.folder / "sent.jsonl"

    @property
    def experiment_log(self) -> Path:
        """The log of the experiments that were run from outside the supervisor."""
        return self.folder / "experiments.jsonl"

    @property
    def taken_from_inbox(self) -> Path:
        """The folder of the files that the run has taken from the inbox."""
        return self.folder / "inbox"

    @property
    def submission(self) -> Path:
        """The predictions on `data.test`: the champion's, and at the end the final model's."""
        return self.folder / "submission.csv"

    @property
    def grade(self) -> Path:
        """The file that holds what `runner grade` last reported."""
        return self.folder / "grade.json"

    @property
    def data_overview(self) -> Path:
        """The overview of the data, from which the phase reports beside it are written."""
        return self.folder / "phases" / "figures.json"

    @property
    def report(self) -> Path:
        """The report as a web page. Its markdown and the model card lie beside it."""
        return self.folder / "report.html"

    @property
    def monitoring_page(self) -> Path:
        """The page of the rows that `runner monitor` was last given."""
        return self.folder / "monitoring.html"

    def monitoring(self, model: int) -> Path:
        """Return the folder with the history of a final model's monitoring, and a page for each input."""
        return self._monitoring_folder / str(model)

    def round(self, number: int) -> Path:
        """Return the folder of a round's proposal, log, recipe and predictions."""
        return self._rounds_folder / f"{number:04d}"

    def model(self, number: int) -> Path:
        """Return the folder of a final model. Each finish of the run writes one, numbered from 1."""
        return self._models_folder / str(number)

    @property
    def _rounds_folder(self) -> Path:
        return self.folder / "rounds"

    @property
    def _models_folder(self) -> Path:
        return self.folder / "models"

    @property
    def _monitoring_folder(self) -> Path:
        return self.folder / "monitoring"

    def has_results(self) -> bool:
        """Return whether the run's folder holds any round or final model."""
        return self._rounds_folder.exists() or self._models_folder.exists()

    def final_recipes(self) -> list[Path]:
        """Return the recipe's file of each final model."""
        return sorted(self._models_folder.glob("*/recipe.json"))

    def model_hashes(self, number: int) -> dict[str, str]:
        """Return the hash of each file of a final model, by name. Hidden files are not part of it."""
        return {path.name: digest(path.read_bytes()) for path in sorted(self.model(number).glob("[!.]*"))}

    def check_model(self, number: int, hashes: dict[str, str]) -> None:
        """Raise unless a final model's files have these hashes, which the journal records."""
        on_disk = self.model_hashes(number)
        for name, recorded in hashes.items():
            if on_disk.get(name) != recorded:
                path = self.model(number) / name
                raise RunnerError(f"{path}: it is missing, or not what the journal records. Restore it from a copy.")

    def is_record(self, path: Path) -> bool:
        """Return whether a path is among a run's records, which no `--out` may name."""
        records = (
            self.journal.parent,
            self.cache.parent,
            self._rounds_folder,
            self._models_folder,
            self._monitoring_folder,
            self.spare_recipes,
            self.alternatives,
            self.snapshots,
            self.settled_contract,
            self.head,
            self.submission,
        )
        return any(path.resolve().is_relative_to(record.resolve()) for record in records)
