"""Finds out what the contract leaves unsaid about a metric of the user's own, by trying it on made-up predictions."""

import numpy as np

from runner.contract.data_section import BASE
from runner.contract.loading import ContractFile, load_contract
from runner.data import sources
from runner.data.columns import Typer
from runner.data.labels import Target, holds_amounts
from runner.data.layout import match_column
from runner.errors import ContractError
from runner.fitting.own_metric import KEY, MetricFunction

_ROWS = 600


def settled(file: ContractFile) -> ContractFile:
    """With `task`, `predictions` and `better` filled in, where the metric is the user's own."""
    data, evaluation = file.contract.data, file.contract.evaluation
    if not evaluation.is_own or (evaluation.task and evaluation.better and evaluation.predictions):
        return file
    with file.locating():
        metric = MetricFunction.load(evaluation.metric, file.path.parent)
        sources.fetch(data.source, file.data_dir)
        raw = sources.read_named(data, file.data_dir, data.train, "train")
        if (name := match_column(data.targets[0], raw.frame.columns)) is None:
            return file  # Loading the data says what is wrong.
        typer = Typer(raw, data.spelling_of(BASE), data.timezone)
        kind = typer.infer(name)
        values = typer.convert(name, kind).drop_nulls()
        task = evaluation.task or ("amounts" if holds_amounts(values) else "classes")
        classes = () if task == "amounts" else tuple(map(str, values.unique().sort()))
        problem = "regression" if task == "amounts" else "multiclass" if len(classes) > 2 else "binary"
        target = Target.model_validate({"names": data.targets, "task": problem, "kind": kind.kind, "classes": classes})
        found = _traits(metric, target, evaluation.predictions) | {"task": task}
    unsaid = {key: value for key, value in found.items() if not getattr(evaluation, key)}
    return load_contract(file.path, {**file.flags, **unsaid}, file.document.label)


def _traits(metric: MetricFunction, target: Target, stated: str | None) -> dict[str, str]:
    random, classes = np.random.RandomState(0), len(target.classes)
    labels = random.permutation(np.arange(_ROWS * len(target.names)) % (classes or 50)) + 1.0 * (not classes)
    labels = labels.reshape(_ROWS, -1)
    truth = np.eye(classes)[labels[:, 0].astype(int)] if target.task == "multiclass" else labels
    good = 0.9 * truth + 0.1 * (random.dirichlet(np.ones(classes), _ROWS) if classes > 2 else random.rand(*truth.shape))
    faults = []
    for form in [stated] if stated else ["probabilities", "labels"][: 1 + bool(classes)]:
        as_labels, known = form == "labels" and bool(classes), labels.squeeze()
        try:
            right, wrong = (
                metric.call(target, as_labels, known, own, np.ones(_ROWS)) for own in (good, random.permutation(good))
            )
        except Exception as error:
            faults.append(f"raised {type(error).__name__}: {error}")
            continue
        if np.isfinite([right, wrong]).all() and right != wrong:
            return {"predictions": form, "better": "higher" if right > wrong else "lower"}
        faults.append(f"gave {right} for good ones and {wrong} for shuffled ones")
    advice = "It must take (y_true, y_pred) and return a number."
    raise ContractError(KEY, f"tried on made-up predictions, the metric {faults[0][:300]}. {advice}")
