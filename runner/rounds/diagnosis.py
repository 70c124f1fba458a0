"""Tells a proposal's author what became of its inputs. All of it comes from a quick model on the discovery rows."""

import contextlib

from runner.data.labels import Floats
from runner.errors import RoundEnded
from runner.evaluation import segments
from runner.evaluation.repeats import find_repeats
from runner.evaluation.segments import RowErrors, RowPart
from runner.records.findings import Diagnosis, Segment
from runner.records.recipe import Recipe
from runner.rounds.context import RoundContext
from runner.rounds.early_endings import contained
from runner.rounds.limits import RoundInterrupted
from runner.rounds.verdict import Verdict

_STDERRS_OF_A_FINDING = 2.5
"""Some hundred segments are looked at, so the usual two would find several by chance alone."""
_MOST_SEGMENTS = 3


def diagnose(verdict: Verdict, context: RoundContext) -> Diagnosis | None:
    """Return the diagnosis of a round that was judged on other inputs than its parent's. It never fails a round."""
    attempt = verdict.attempt
    if not attempt.entry.is_from_outside or verdict.name not in ("promoted", "rejected"):
        return None
    if len(attempt.recipes) < 2 or not (attempt.added or attempt.dropped):
        return None
    parent, challenger = attempt.recipes
    with contextlib.suppress(RoundEnded, RoundInterrupted), context.limits.limiting(context.contract), contained():
        return _diagnosis(parent, challenger, attempt.added, context)
    return None


def _diagnosis(parent: Recipe, challenger: Recipe, added: tuple[str, ...], context: RoundContext) -> Diagnosis | None:
    evaluator = context.evaluator
    inputs = evaluator.inputs(challenger, context.limits)
    before = segments.quick_errors(evaluator.fitter, parent, evaluator.inputs(parent, context.limits), context.limits)
    after = segments.quick_errors(evaluator.fitter, challenger, inputs, context.limits)
    if before is None or after is None:
        return None
    new = sorted((name for name in added if name in after.importances), key=lambda name: -after.importances[name])
    # Outside a fold, the values of a fitted feature draw on the scored rows too.
    unfitted = {*challenger.columns, *challenger.row_features()}
    columns = {name: column.gather(after.rows) for name, column in inputs.columns.items() if name in unfitted}
    leading = {name: columns[name] for name in segments.leading_inputs(challenger, after.importances)}
    parts = list(segments.parts_along(evaluator, challenger, leading))
    return Diagnosis(
        shares={name: round(after.importances[name], 4) for name in new},
        repeats=tuple(find_repeats(new, columns)),
        helped=_most_changed(parts, before, after, before.losses - after.losses),
        hurt=_most_changed(parts, before, after, after.losses - before.losses),
    )


def _most_changed(
    parts_by_column: list[list[RowPart]], before: RowErrors, after: RowErrors, changes: Floats
) -> tuple[Segment, ...]:
    """Return the segments, one to a column, in which these changes of the rows' losses are most surely above 0."""

    def stderrs(part: RowPart) -> float:
        inside = changes[part.is_inside]
        return float(inside.mean() / inside.std() * len(inside) ** 0.5) if inside.std() else 0.0

    surest = sorted((max(parts, key=stderrs) for parts in parts_by_column if parts), key=stderrs, reverse=True)
    return tuple(
        part.as_segment(float(after.losses[part.is_inside].sum() / before.losses[part.is_inside].sum()))
        for part in segments.without_twins(surest)[:_MOST_SEGMENTS]
        if stderrs(part) > _STDERRS_OF_A_FINDING and before.losses[part.is_inside].any()
    )
