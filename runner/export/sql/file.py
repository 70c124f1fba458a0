"""`runner export --format sql`: writes the query of a run's final model, once it has been tried."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from runner.commands.output_files import check_output_path
from runner.commands.run_models import model_warnings, stored_model
from runner.contract.codes import coded_column
from runner.contract.data_section import BASE, HISTORY
from runner.data.files import RawTable
from runner.data.layout import match_column
from runner.errors import RunnerError, counted, listed, suggestion
from runner.export.sql.dialects import DIALECTS, DUCKDB, SqlDialect
from runner.export.sql.header import is_unedited_export, with_header
from runner.export.sql.history import with_every_extreme
from runner.export.sql.members import FAMILIES_IN_SQL
from runner.export.sql.refusal import Inexpressible
from runner.export.sql.run_data import RunData, run_data
from runner.export.sql.scoring_query import ROW_NUMBER, ScoringQuery, WantedColumns, check_is_expressible, scoring_query
from runner.export.sql.spellings import columns_with_blank_words, known_spellings
from runner.export.sql.training_keys import TrainingKeys
from runner.export.sql.trial import QueryTrial, try_query
from runner.families.registry import FAMILIES
from runner.features.new_rows import children_read, columns_read
from runner.journal.replay import load_state
from runner.records.storage import write_whole
from runner.records.workspace import RunPaths
from runner.serving.extras import Extras
from runner.serving.final_model import FinalModel

_WAYS_ON = (
    "`runner compare` measures simpler models and `runner choose` makes one, or an earlier round, the final model. "
    f"`scope.models: [{', '.join(name for name in FAMILIES if name in FAMILIES_IN_SQL)}]` and `scope.languages: [sql]` "
    "keep a run to what SQL can hold."
)


class SqlExport(NamedTuple):
    """What was written."""

    model: FinalModel
    dialect: SqlDialect
    trial: QueryTrial | None
    """How the query for DuckDB did on a sample, if the run's data could be read."""
    warnings: list[str]


def dialect_named(name: str) -> SqlDialect:
    """Return the dialect that `--dialect` names."""
    key = name.lower().replace("postgresql", "postgres")
    if key not in DIALECTS:
        raise RunnerError(
            f'--dialect: there is no query for "{name}", since none could be trusted to score as `predict` does. '
            f"Choose {' or '.join(DIALECTS)}."
        )
    return DIALECTS[key]


def export_sql(paths: RunPaths, out: Path, dialect: SqlDialect, extras: Extras, kept: Sequence[str] = ()) -> SqlExport:
    """Write a run's final model as one query, which returns the `kept` columns of `base` too."""
    state = load_state(paths)
    model = stored_model(paths, state)
    check_output_path(paths, out, [])
    _check_replaceable(out)
    try:
        check_is_expressible(model)
        with run_data(paths, state, model) as data:
            query, trial, warnings = tried_query(data, dialect, extras, kept)
    except Inexpressible as refusal:
        raise RunnerError(
            f"The model of round {model.manifest.round} cannot be written as SQL for {dialect.title}: "
            f"{str(refusal).rstrip('.')}. {_WAYS_ON}"
        ) from None
    warnings += _cautions(model, query)
    try:
        write_whole(out, with_header(query, model, dialect, warnings))
    except OSError as error:
        raise RunnerError(
            f"{out}: the query cannot be written here ({error.strerror}). Choose another --out."
        ) from None
    return SqlExport(model, dialect, trial, warnings + model_warnings(model, state))


def tried_query(
    data: RunData, dialect: SqlDialect, extras: Extras, kept: Sequence[str]
) -> tuple[ScoringQuery, QueryTrial | None, list[str]]:
    """Return the query, how its form for DuckDB did on the sample, and a warning if there is no sample."""
    model = data.model
    unread = None
    try:
        sample = data.sample
        if HISTORY in sample and model.manifest.target.task == "regression":
            model = model.model_copy(update={"layout": with_every_extreme(model.layout, sample[HISTORY])})
    except RunnerError as error:
        sample, unread = {}, error
    id_column = _id_column(model, sample)
    kept = _kept_columns(model, kept) if kept or id_column else _columns_behind_a_score(model)
    wanted = WantedColumns(id_column, kept, extras.points, extras.grades)
    spellings = known_spellings(model, sample)
    keys = TrainingKeys(model.layout, data.training_cells)
    query = scoring_query(model, dialect, wanted, spellings, keys)
    try:
        expected = None if unread else data.predictions(extras)
    except RunnerError as error:
        expected, unread = None, error
    if expected is None:
        return query, None, [f"The query was not tried, since the run's rows cannot be scored: {unread}"]
    tried = query if dialect is DUCKDB else scoring_query(model, DUCKDB, wanted, spellings, keys)
    return query, try_query(tried.sql, sample, expected.drop(filter(None, [model.manifest.form.id]), strict=False)), []


def _id_column(model: FinalModel, sample: Mapping[str, RawTable]) -> str | None:
    """Return the column of `base` that gives the submission's id, if the rows to score have one."""
    form_id = model.manifest.form.id
    if form_id is None:
        return None
    columns = sample[BASE].frame.columns if sample else model.layout.types[BASE]
    return model.layout.data.id or match_column(form_id, columns)


def _kept_columns(model: FinalModel, names: Sequence[str]) -> list[str]:
    columns = model.layout.types[BASE]
    for name in names:
        if not match_column(name, columns):
            raise RunnerError(f'--keep: the training data has no column "{name}". {suggestion(name, columns)}')
    return list(dict.fromkeys(str(match_column(name, columns)) for name in names))


def _columns_behind_a_score(model: FinalModel) -> list[str]:
    """Return the columns of `base` that decide a row's score, by which a row that has no id can be found again."""
    layout = model.layout
    reads = columns_read(layout, model.recipe)
    names = {*map(coded_column, reads[BASE]), *reads[BASE], layout.data.time}
    names.update(name for child in children_read(BASE, layout, reads) for name in layout.data.tables[child].linked_by)
    return [name for name in layout.types[BASE] if name in names and name not in layout.code_columns()]


def _check_replaceable(out: Path) -> None:
    """Allow a new file, an empty one, and an earlier export that was not edited."""
    if out.is_dir():
        raise RunnerError(f"{out}: it is a folder. Name a file, such as {out / 'model.sql'}.")
    if out.exists() and out.stat().st_size and not is_unedited_export(out.read_bytes().decode(errors="replace")):
        raise RunnerError(f"{out}: no export wrote it, or it was edited since. Choose another --out, or remove it.")


def _cautions(model: FinalModel, query: ScoringQuery) -> Iterator[str]:
    """Yield what the query holds of the training data, and what its user must see to."""
    if model.manifest.form.id not in query.columns:
        yield (
            f"The rows have no id, so the query returns columns of {BASE} beside each score. Its {ROW_NUMBER} counts "
            "them as the database reads them, which may not be the order of a file. Use --keep for a key of your own."
        )
    for feature_set in model.recipe.sets:
        names = [name for columns in feature_set.reads.values() for name in columns]
        if feature_set.reads_earlier_rows:
            yield (
                f"The query holds every training row's time, id and {listed(names, len(names))}, as they were "
                f'written, for the feature set "{feature_set.name}". The table {BASE} must hold every row since then.'
            )
    fitted = model.recipe.fitted_sets()
    if keys := list(dict.fromkeys(name for one in fitted for statistic in one.statistics for name in statistic.by)):
        figures = "mean label and other figures" if model.recipe.fitted_on_labels() else "figures"
        yield (
            f"The query holds the training data's values of {listed(keys, len(keys))}, as they were written, with the "
            f"{figures} of each. Those of a value that few rows had tell of those rows."
        )
    if texts := [name for name, value in model.state["typical"].items() if isinstance(value, str)]:
        yield f"The query holds the categories of {listed(texts, len(texts))}. Check that none of them names a person."
    if HISTORY in query.names_read:
        yield f"The query needs the training rows as the table {HISTORY}."
    if columns := list(columns_with_blank_words(model, query.names_read)):
        yield (
            f"Words such as NA are values in {counted(len(columns), 'column')} ({listed(columns)}), and must not be "
            "loaded as NULL. With pandas, read with keep_default_na=False."
        )
