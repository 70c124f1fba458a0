"""The shape in which predictions leave: the sample submission's, where there is one."""

import itertools

import polars as pl

from runner.contract.schema import Evaluation
from runner.data.columns import as_text
from runner.data.files import RawTable
from runner.data.labels import Floats, Target
from runner.data.layout import match_column
from runner.data.numbers import parse_numbers
from runner.errors import ContractError, counted, listed
from runner.metrics.registry import (
    traits_of,
)
from runner.records.events import Warned
from runner.records.recipe import Value

_KEY = ("data", "sample_submission")


class Form(Value):
    id: str | None
    outputs: tuple[str, ...]
    """A column for each target, or for each class in the target's order."""
    order: tuple[str, ...]
    as_labels: bool

    def fill(self, target: Target, ids: pl.Series | None, predictions: Floats) -> pl.DataFrame:
        each = [pl.Series(own) for own in predictions.T]
        if self.as_labels:
            chosen = [predictions.argmax(axis=1)] if target.task == "multiclass" else predictions.T > 0.5
            each = [pl.Series(target.classes).gather(own.astype(int)) for own in chosen]
        elif len(self.outputs) > len(each):  # A column for each of two classes.
            each = [1 - each[0], each[0]]
        columns = dict(zip(self.outputs, each, strict=True)) | ({self.id: ids} if self.id and ids is not None else {})
        return pl.DataFrame({name: columns[name] for name in self.order if name in columns})

    def faults(self, given: pl.DataFrame, ids: list[str] | None, target: Target, metric: str) -> list[str]:
        """How a submission departs from this form, whose rows are those of `ids`."""
        if tuple(given.columns) != self.order:
            return [f"Its columns are {listed(given.columns, 20)}, and should be {listed(self.order, 20)}."]
        found = []
        if ids is not None and given.height != len(ids):
            found.append(f"It has {counted(given.height, 'row')}, and should have {len(ids):,}.")
        elif ids is not None and self.id and (own := as_text(given[self.id]).to_list()) != ids:
            absent = len(set(ids) - set(own))
            found.append(f"It lacks {counted(absent, 'id')}." if absent else "Its ids are not in the sample's order.")
        for name in self.outputs:
            wanted, fits = self._fitting(given[name], target, metric)
            if not fits.all():
                first = int((~fits).arg_true()[0]) + 1
                found.append(f'"{name}" is not {wanted} in {counted(int((~fits).sum()), "row")} (first: row {first}).')
        return found

    def _fitting(self, cells: pl.Series, target: Target, metric: str) -> tuple[str, pl.Series]:
        if self.as_labels:
            return f"one of {listed(target.classes)}", as_text(cells).is_in(target.classes).fill_null(False)
        values = cells.cast(pl.Float64) if cells.dtype.is_numeric() else parse_numbers(as_text(cells), ".")
        if target.task != "regression":
            return "a probability from 0 to 1", values.is_between(0, 1).fill_null(False)
        if traits_of(metric).objective.logarithmic:
            return "a number of 0 or more", (values.is_finite() & (values >= 0)).fill_null(False)
        return "a number", values.is_finite().fill_null(False)


def read_form(
    sample: RawTable | None, test: RawTable | None, id_name: str | None, target: Target, evaluation: Evaluation
) -> Form:
    as_labels = evaluation.wants_labels
    outputs = target.classes if target.task == "multiclass" and not as_labels else target.names
    if sample is None:
        return Form(id=id_name, outputs=outputs, order=(*filter(None, [id_name]), *outputs), as_labels=as_labels)
    header = sample.frame.columns
    sample_id = match_column(id_name, header) if id_name else None
    every, tested = [name for name in header if name != sample_id], test.frame.columns if test else []
    unrepeated = [name for name in every if match_column(name, target.names) or not match_column(name, tested)]
    forms = [outputs, *[target.classes] * (target.task == "binary" and len(outputs) == 1 and not as_labels)]
    for others, wanted in itertools.product([every, unrepeated], forms):
        # Such headers are the classes or the targets, bare or after a prefix such as `Status_`.
        fits = [
            [n for n in others if n.lower() == own.lower()] or [n for n in others if n.endswith(f"_{own}")]
            for own in wanted
        ]
        matched = [names[0] for names in fits if len(names) == 1]
        if len(wanted) == 1 and not matched and not set(target.classes[:1]) & set(others):
            matched = others[-1:]
        rest = [name for name in others if name not in matched]
        if len(matched) == len(wanted) and len(rest) <= (sample_id is None):
            return Form(id=[*rest, sample_id][0], outputs=tuple(matched), order=tuple(header), as_labels=as_labels)
    columns = listed([*filter(None, [id_name]), *outputs])
    raise ContractError(
        _KEY,
        f"{sample.label} has the columns {listed(header)}, but this run writes {columns}. Check it and the metric.",
    )


def unlike_sample(sample: RawTable | None, form: Form, target: Target, metric: str) -> list[Warned]:
    """A sample that would itself be refused hints at the wrong metric."""
    faults = form.faults(sample.frame, None, target, metric) if sample else []
    reason = f"The sample submission is not what this metric asks for: {' '.join(faults[:1])} Check the metric."
    return [Warned(rule="data.sample_submission", reason=reason)] * bool(faults)


def repeated_cells(form: Form, test: RawTable | None) -> list[pl.Series]:
    names = (name for name in form.order if name not in (form.id, *form.outputs))
    return [test.frame[str(match_column(name, test.frame.columns))].alias(name) for name in names] if test else []


def submitted_ids(
    sample: RawTable | None, form: Form, test: RawTable, ids: pl.Series | None, notes: list[Warned]
) -> pl.Series | None:
    """The test rows' ids. One that the training file lacks comes from the test file, or else from the sample."""
    if sample is None:
        return ids
    if form.id and (name := match_column(form.id, test.frame.columns)):
        return as_text(test.frame[name])
    if sample.frame.height != test.frame.height:
        counts = f"{sample.label} has {counted(sample.frame.height, 'row')} and the test file {test.frame.height:,}"
        raise ContractError(_KEY, f"{counts}. Use the sample that belongs to it, or remove `sample_submission`.")
    if form.id is None:
        return None
    own = as_text(sample.frame[form.id])
    if ids is not None and set(ids) == set(own):
        return ids
    if own.cast(pl.Int64, strict=False).is_sorted() and own.str.contains(r"^\d+$").all():
        return own
    if (composed := _composed(own, test)) is None:
        reason = f'The test file lacks "{form.id}", so its rows take the sample\'s ids in order. Check that they match.'
        notes.append(Warned(rule="data.sample_submission", reason=reason))
    return own if composed is None else composed


def _composed(ids: pl.Series, test: RawTable) -> pl.Series | None:
    """Ids such as Store_Dept_Date, put together from the test file's first columns."""
    cells, wanted, found = (
        {c.name: as_text(c) for c in test.frame.get_columns()[:10]},
        set(ids),
        dict[tuple[str, ...], str](),
    )
    first = {name: column[0] or "" for name, column in cells.items()}
    for size, separator in [(1, ""), *itertools.product((2, 3, 4), "_- ")]:
        for names in itertools.permutations(cells, size):
            if separator.join(first[name] for name in names) in wanted:
                own = pl.select(pl.concat_str([cells[name] for name in names], separator=separator)).to_series()
                if own.equals(ids):
                    return ids
                found |= {tuple(own): separator.join(names)} if set(own) == wanted else {}
    if len(found) > 1:
        raise ContractError(_KEY, f'"{ids.name}" may be any of {listed(found.values())}. Add it to the test file.')
    return pl.Series(next(iter(found))) if found else None


def sample_order(sample: RawTable | None, form: Form, test_ids: pl.Series | None) -> list[int] | None:
    """The test rows in the order that the sample lists them."""
    if sample is None or form.id is None or test_ids is None:
        return None
    position = {name: row for row, name in enumerate(test_ids)}
    wanted = as_text(sample.frame[form.id]).to_list()
    if len(wanted) != len(test_ids) or len(wanted) != len(position) or set(wanted) != position.keys():
        raise ContractError(
            _KEY,
            f"the {len(wanted):,} ids in {sample.label} are not the {len(position):,} in the test file. "
            "Use the sample that belongs to it, or remove `sample_submission`.",
        )
    return [position[name] for name in wanted]
