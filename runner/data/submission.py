"""The shape in which predictions leave: the sample submission's, where there is one."""

import polars as pl

from runner.data.columns import as_text
from runner.data.files import RawTable
from runner.data.labels import Floats, Target
from runner.data.layout import match_column
from runner.errors import ContractError, listed
from runner.records.recipe import Value

_KEY = ("data", "sample_submission")


class Form(Value):
    id: str | None
    outputs: tuple[str, ...]
    """One column, or one for each class in the target's order."""
    order: tuple[str, ...]
    as_labels: bool

    def fill(self, target: Target, ids: pl.Series | None, predictions: Floats) -> pl.DataFrame:
        if self.as_labels:
            chosen = predictions.argmax(axis=1) if target.task == "multiclass" else predictions[:, 0] > 0.5
            columns = {self.outputs[0]: pl.Series(target.classes).gather(chosen.astype(int))}
        else:
            columns = {name: pl.Series(predictions[:, i]) for i, name in enumerate(self.outputs)}
        if self.id and ids is not None:
            columns[self.id] = ids
        return pl.DataFrame({name: columns[name] for name in self.order if name in columns})


def read_form(sample: RawTable | None, id_name: str | None, target: Target, metric: str) -> Form:
    as_labels = metric in ("accuracy", "f1")
    outputs = list(target.classes) if target.task == "multiclass" and not as_labels else [target.name]
    if sample is None:
        return Form(id=id_name, outputs=tuple(outputs), order=(*filter(None, [id_name]), *outputs), as_labels=as_labels)
    header = sample.frame.columns
    sample_id = match_column(id_name, header) if id_name else None
    others = [name for name in header if name != sample_id]
    if len(outputs) > 1:
        # Such headers are the classes, bare or after a prefix such as `Status_`.
        fits = [
            [n for n in others if n == label] or [n for n in others if n.endswith(f"_{label}")] for label in outputs
        ]
        matched = [names[0] for names in fits if len(names) == 1]
    else:
        matched = others[:1]
    if len(matched) != len(outputs) or set(matched) != set(others):
        wanted = listed([*filter(None, [id_name]), *outputs])
        fix = "Check the file and the metric." if id_name else "If one is an id, name it in `data.id`."
        raise ContractError(
            _KEY, f"{sample.label} has the columns {listed(header)}, but this run writes {wanted}. {fix}"
        )
    return Form(id=sample_id, outputs=tuple(matched), order=tuple(header), as_labels=as_labels)


def sample_order(sample: RawTable | None, form: Form, test_ids: pl.Series | None) -> list[int] | None:
    """The test rows in the order that the sample lists them."""
    if sample is None or form.id is None or test_ids is None:
        return None
    position = {name: row for row, name in enumerate(test_ids)}
    wanted = as_text(sample.frame[form.id]).to_list()
    if len(wanted) != len(position) or set(wanted) != position.keys():
        raise ContractError(
            _KEY,
            f"the {len(wanted):,} ids in {sample.label} are not the {len(position):,} in the test file. "
            "Use the sample that belongs to it, or remove `sample_submission`.",
        )
    return [position[name] for name in wanted]
