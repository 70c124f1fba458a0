"""Pictures of the final model: the effects of its leading inputs, its curves, its classes and its residuals."""

from collections.abc import Iterator, Sequence
from typing import Literal

from runner.errors import counted
from runner.journal.run_account import suspicion_of
from runner.metrics.registry import RANKING
from runner.records.stored_pictures import StoredClass, StoredEffect, StoredPictures
from runner.records.text import amount, figure, may_be_years
from runner.reports.blocks import Block, Heading, Paragraph, Table
from runner.reports.charts import Chart, PlotSeries
from runner.reports.evidence import RunEvidence

_MOST_SERIES = 8
_MOST_TARGETS_WITH_RESIDUALS = 3
_MOST_CLASSES_IN_THE_TABLE = 30
_LONGEST_TITLE_OF_A_COLUMN = 10


def effects(evidence: RunEvidence) -> Iterator[Block]:
    """Yield a chart for each leading input."""
    pictures = evidence.pictures
    if not pictures or not pictures["effects"]["of"]:
        return
    measured = pictures["effects"]["of"]
    yield Heading("The effect of each leading feature", level=3)
    words = (
        f"Each chart sets one feature to a value on {counted(pictures['effects']['rows'], 'row')}, and gives the "
        "shipped model's mean prediction. All other features stay as they are, even those that would move with it."
    )
    kinds = evidence.state.started.columns | {
        name: one.feature.kind for name, one in evidence.recipe.computed().items()
    }
    if any(kinds.get(effect["name"]) in ("date", "datetime") for effect in measured):
        words += (
            f" A date counts in days {'before the decision' if evidence.state.contract.data.time else 'since 1970'}."
        )
    if others := len(evidence.recipe.inputs) - len(measured):
        words += f" The charts leave out the model's {counted(others, 'other feature')}."
    yield Paragraph(words + _outputs_left_out(len(pictures["outputs"]), _MOST_SERIES))
    every_mean = [mean for effect in measured for means in effect["means"] for mean in means[:_MOST_SERIES]]
    for effect in measured:
        yield _effect_chart(effect, pictures, scale=[min(every_mean), max(every_mean)])


def _effect_chart(effect: StoredEffect, pictures: StoredPictures, scale: Sequence[float]) -> Chart:
    outputs = pictures["outputs"][:_MOST_SERIES]
    is_amount = bool(pictures["residuals"])
    y_title = "mean prediction" if is_amount else "mean probability"
    title = effect["name"]
    means = effect["means"]
    numbers = [value for value in effect["values"] if not isinstance(value, str)]
    labels = []
    if len(numbers) > 2:
        series = [PlotSeries(name, numbers, [one[n] for one in means]) for n, name in enumerate(outputs)]
        if "if_blank" in effect and len(outputs) == 1:
            series.append(PlotSeries("when blank", [numbers[0], numbers[-1]], effect["if_blank"] * 2, "dashes"))
    else:
        labels = [
            value if isinstance(value, str) else amount(value, 6, not may_be_years(numbers))
            for value in effect["values"]
        ]
        if "if_blank" in effect:
            labels.append("(blank)")
            means = [*means, effect["if_blank"]]
        places = range(len(labels))
        series = [PlotSeries(name, places, [one[n] for one in means], "points") for n, name in enumerate(outputs)]
    if effect["categories_left_out"]:
        title += f", without its {counted(effect['categories_left_out'], 'rarer value')}"
    shares: Literal["", "y"] = "" if is_amount else "y"
    return Chart(title, effect["name"], y_title, series, labels, shares, names_every_place=bool(labels), y_holds=scale)


def performance(evidence: RunEvidence) -> Iterator[Block]:
    """Yield whichever of the classes, the curves and the residuals suit the task."""
    if pictures := evidence.pictures:
        yield from _classes(evidence, pictures)
        yield from _curves(evidence, pictures)
        yield from _residuals(evidence, pictures)


def _classes(evidence: RunEvidence, pictures: StoredPictures) -> Iterator[Block]:
    classes = pictures["classes"]
    if not classes:
        return
    areas = {curve["name"]: figure(curve["area"]) for curve in pictures["curves"]} if len(classes) > 2 else {}
    rows = []
    for number, one in enumerate(classes):
        size = sum(one["predicted_as"])
        chosen = sum(other["predicted_as"][number] for other in classes)
        right = one["predicted_as"][number]
        rates = [f"{right / whole:.1%}" if whole else "" for whole in (size, chosen)]
        rows.append([one["name"], f"{size:,}", f"{chosen:,}", *rates, *([areas.get(one["name"], "")] if areas else [])])
    header = ["Class", "Rows", "Predicted", "Recall", "Precision"]
    if areas:
        header.append(f"{evidence.titled(RANKING.title)} against the rest")
    yield Heading("Results by class", level=3)
    yield Paragraph(
        f"There are {len(classes):,} classes. On {evidence.audited_rows}, recall is the share of a class's rows that "
        "were given that class, and precision the share of the rows given a class that belong to it."
    )
    yield Table(header, rows)
    yield from _confusion(evidence, classes)


def _confusion(evidence: RunEvidence, classes: Sequence[StoredClass]) -> Iterator[Block]:
    largest_first = sorted(range(len(classes)), key=lambda number: -sum(classes[number]["predicted_as"]))
    shown = sorted(largest_first[:_MOST_CLASSES_IN_THE_TABLE])
    names = [classes[number]["name"] for number in shown]
    words = f"The confusion table of {evidence.audited_rows} has a row for each true class, and a column for each "
    words += "predicted one."
    if len(shown) < len(classes):
        words += f" It leaves out the {len(classes) - len(shown):,} smallest classes."
    titles = names
    if max(map(len, names)) > _LONGEST_TITLE_OF_A_COLUMN:
        titles = [f"({place})" for place in range(1, len(names) + 1)]
        names = [f"{title} {name}" for title, name in zip(titles, names, strict=True)]
        words += " The columns have the numbers of the rows."
    yield Paragraph(words)
    rows = [
        [name, *(f"{classes[row]['predicted_as'][column]:,}" for column in shown)]
        for name, row in zip(names, shown, strict=True)
    ]
    yield Table(["True class", *titles], rows, is_grid=True)


def _curves(evidence: RunEvidence, pictures: StoredPictures) -> Iterator[Block]:
    curves = pictures["curves"]
    if not curves:
        return
    yield Heading("ROC and gains curves", level=3)
    yield Paragraph(
        "Rows are taken from the highest predicted probability down. The curves show how much of a class is then "
        "caught, against the share of the other rows and against the share of all rows that are taken."
        + _outputs_left_out(len(curves), _MOST_SERIES)
    )
    if not pictures["classes"] and len(curves) > 1:
        areas = [[curve["name"], figure(curve["area"])] for curve in curves]
        yield Table(["Target", evidence.titled(RANKING.title)], areas)
    chance = PlotSeries("chance", [0, 1], [0, 1], "dashes")
    roc = [PlotSeries(curve["name"], curve["of_others"], curve["of_class"]) for curve in curves[:_MOST_SERIES]]
    gains = [PlotSeries(curve["name"], curve["of_rows"], curve["of_class"]) for curve in curves[:_MOST_SERIES]]
    title = f"ROC curve on {evidence.audited_rows}"
    if len(curves) == 1:
        title += f": {RANKING.title} {figure(curves[0]['area'])}"
    if suspicion_of(evidence.state):
        title += " (suspect)"
    yield Chart(title, "false positive rate", "true positive rate", [*roc, chance], shares="xy")
    title = f"Gains curve on {evidence.audited_rows}"
    yield Chart(title, "share of all rows taken", "share of the class caught", [*gains, chance], shares="xy")


def _residuals(evidence: RunEvidence, pictures: StoredPictures) -> Iterator[Block]:
    targets = pictures["residuals"]
    if not targets:
        return
    yield Heading("Residuals", level=3)
    yield Paragraph(
        f"A residual is the outcome less its prediction, on {evidence.audited_rows}. The histogram's outermost bars "
        "also hold the 1% that lie beyond them." + _outputs_left_out(len(targets), _MOST_TARGETS_WITH_RESIDUALS)
    )
    for one in targets[:_MOST_TARGETS_WITH_RESIDUALS]:
        name = one["name"]
        series = [
            PlotSeries("median", one["predicted"], one["middle"]),
            PlotSeries("90th percentile", one["predicted"], one["high"], "dashes"),
            PlotSeries("10th percentile", one["predicted"], one["low"], "dashes"),
        ]
        yield Chart(f"Residuals of {name}, by tenth of the prediction", f"predicted {name}", "residual", series)
        bars = [PlotSeries("rows", one["centres"], one["shares"], "bars")]
        yield Chart(f"Spread of the residuals of {name}", "residual", "share of the rows", bars, shares="y")


def _outputs_left_out(outputs: int, most: int) -> str:
    if outputs <= most:
        return ""
    return f" Only the first {most} of the model's {outputs:,} outputs are drawn."
