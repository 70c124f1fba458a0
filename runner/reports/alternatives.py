"""The sections of the model card on what else could have shipped: simpler models, and fairer ones."""

from collections.abc import Iterator, Sequence

from runner.errors import listed
from runner.records.events import Alternative, ApprovalRatio, Compared
from runner.records.text import figure
from runner.reports.blocks import Block, Heading, Paragraph, Table
from runner.reports.charts import Chart, PlotSeries
from runner.reports.evidence import RunEvidence
from runner.rounds import alternatives
from runner.rounds.files import RoundFiles


def simplicity(evidence: RunEvidence) -> Iterator[Block]:
    """Yield the best model of each kind, with what it gives up against the best of them all."""
    state = evidence.state
    best = alternatives.best_of_each_kind(state, RoundFiles(evidence.paths))
    if not best or (len(best) == 1 and not evidence.is_lending):
        return
    sign = state.contract.evaluation.sign
    top = max(sign * one.score for one in best)
    score_title = f"CV {evidence.metric_title}"
    rows = [
        [
            one.name + (" (the champion)" if one.recipe == state.champion.recipe else ""),
            one.origin,
            listed(dict.fromkeys(one.models)),
            str(one.inputs),
            figure(one.score) + (" (suspect)" if one.round is not None and state.rounds[one.round].suspect else ""),
            figure(top - sign * one.score, like=one.score),
        ]
        for one in best
    ]
    yield Heading("The price of simplicity", level=3)
    yield Paragraph("These are the best of each kind in cross-validation. None was chosen by the holdout.")
    yield Table(["Kind", "From", "Family", "Inputs", score_title, "Short of the best"], rows, text_columns=3)
    if len(best) > 1:
        series = [PlotSeries(one.name, [one.inputs], [one.score], "points") for one in best]
        yield Chart("Score against size", "inputs", score_title, series)
    measured = {one.name for one in best}
    lacking = [kind for kind in alternatives.KINDS if kind not in measured and kind != alternatives.SINGLE_MODEL]
    if lacking and evidence.is_lending:
        yield Paragraph(f"Not measured in this run: {listed(lacking)}.", "note")
    advice = "To ship one of them: runner choose KIND."
    if not any(compared.simpler for compared in state.comparisons):
        advice += " To fit simpler kinds on the champion's inputs: runner compare."
    yield Paragraph(advice, "note")
    for note in state.comparisons[-1].notes if state.comparisons else ():
        yield Paragraph(note.replace("`", ""), "note")


def fairness(evidence: RunEvidence) -> Iterator[Block]:
    """Yield all that the searches for fairer models tried, and their frontiers."""
    for search in alternatives.fairness_searches_to_report(evidence.state):
        yield from _fairness_search(evidence, search)


def _fairness_search(evidence: RunEvidence, search: Compared) -> Iterator[Block]:
    if search.approval is None:
        return
    state = evidence.state
    champion = state.rounds[search.champion].champion
    on_frontier = frontier(search, champion.score, state.contract.evaluation.sign)
    score_title = f"CV {evidence.metric_title}"
    if search.champion == state.champion.round:
        yield Heading("Fairer alternatives", level=3)
    else:
        yield Heading("The search that the choice was made from", level=3)
        yield Paragraph(f"Here the champion is the one before the choice, of round {search.champion}.")
    yield Paragraph(
        f"The approval ratio is the lowest of any protected column: the approval rate of its least approved group over "
        f"that of its most approved, out of fold, with {state.contract.audit.approval_rate:.0%} of rows approved. "
        f"An alternative may lose up to {figure(search.max_loss, like=champion.score)} of {score_title}. It is on the "
        "frontier if it is fairer than the champion, and nothing that was tried is both fairer and better."
    )
    if on_frontier:
        yield Paragraph(f"On the frontier: {listed(one.name for one in on_frontier)}. To ship one: runner choose NAME.")
    else:
        yield Paragraph("Nothing that was tried is fairer than the champion within that loss. Other models may be.")

    rows = [
        ["champion", f"Round {champion.round}", "", *_cells(search.approval, len(champion.features), champion.score)]
    ]
    for one in search.fairer:
        is_too_weak = state.contract.evaluation.sign * (champion.score - one.score) > search.max_loss
        result = "frontier" if one in on_frontier else "loses too much" if is_too_weak else ""
        rows.append([one.name, one.origin, result, *_cells(one.approval, one.inputs, one.score)])
    yield Table(
        ["Name", "What was tried", "Result", "Groups", "Inputs", score_title, "Ratio ± standard error"],
        rows,
        text_columns=4,
    )
    series = [
        PlotSeries("champion", [search.approval.ratio], [champion.score], "points"),
        _series("frontier", on_frontier),
        _series("others tried", [one for one in search.fairer if one not in on_frontier]),
    ]
    yield Chart("Score against approval ratio", "approval ratio", score_title, series)


def frontier(search: Compared, champion_score: float, sign: int) -> list[Alternative]:
    """Return the alternatives within the loss that are fairer than the champion and than every better one."""
    fairest = search.approval.ratio if search.approval else 1
    found = []
    for one in sorted(search.fairer, key=lambda one: -sign * one.score):
        if one.approval and one.approval.ratio > fairest and sign * (champion_score - one.score) <= search.max_loss:
            fairest = one.approval.ratio
            found.append(one)
    return found


def _cells(approval: ApprovalRatio | None, inputs: int, score: float) -> list[str]:
    groups = f"{approval.column}: {approval.group} against {approval.against}" if approval else ""
    return [groups, str(inputs), figure(score), f"{approval.ratio:.3f} ± {approval.stderr:.3f}" if approval else ""]


def _series(name: str, tried: Sequence[Alternative]) -> PlotSeries:
    ratios = [one.approval.ratio for one in tried if one.approval]
    return PlotSeries(name, ratios, [one.score for one in tried if one.approval], "points")
