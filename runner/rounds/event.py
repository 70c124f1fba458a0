"""The last step: a verdict becomes the round's event and its files, and a promotion changes the champion."""

from dataclasses import replace

from runner.features.veil import FIXED_REASONS
from runner.records.clock import awake_time
from runner.records.events import Champion, Round
from runner.referee import integrity
from runner.rounds.context import RoundContext
from runner.rounds.diagnosis import diagnose
from runner.rounds.files import predictions_hash
from runner.rounds.insights import Insights, find_insights
from runner.rounds.verdict import Evidence, Verdict


def conclude_round(verdict: Verdict, context: RoundContext, began: float) -> Round:
    """Carry out a verdict, write the round's files, and return its event. The round `began` on the monotonic clock."""
    evidence = verdict.evidence
    if evidence and verdict.is_promotion:
        insights = evidence.insights or find_insights(evidence.result.recipe, context)
        verdict = replace(verdict, evidence=replace(evidence, insights=insights))
        context.champion.replace_with(evidence.result)
    diagnosis = diagnose(verdict, context)
    event = _as_event(verdict, context, seconds=awake_time() - began).model_copy(update={"diagnosis": diagnosis})
    recipe = evidence.result.recipe if evidence else None
    keeps_predictions = verdict.is_promotion or context.contract.logging.keep_predictions
    predictions = evidence.result.predictions if evidence and keeps_predictions else None
    context.files.write(event, verdict.log or context.limits.printed, recipe, predictions)
    if evidence and predictions is not None and not evidence.result.recipe.members:
        context.files.write_for_library(event, max(evidence.result.slowest_fits, default=0), evidence.result.unshifted)
    context.evaluator.keep_only([context.champion.recipe, *verdict.attempt.recipes])
    return event


def _as_event(verdict: Verdict, context: RoundContext, seconds: float) -> Round:
    attempt = verdict.attempt
    entry = attempt.entry
    event = Round(
        round=len(context.rounds),
        seconds=round(seconds, 3),
        seconds_aside=round(entry.seconds_aside, 3),
        champion=_champion_after(verdict, context),
        # Who brought it.
        author=entry.author,
        cause=entry.cause,
        file=entry.file,
        family=entry.provenance.family,
        notes=entry.provenance.notes,
        stand_in=entry.provenance.stand_in,
        draft=entry.provenance.draft,
        cost_usd=entry.provenance.cost_usd,
        tokens=entry.provenance.tokens,
        arm=entry.provenance.arm,
        # What it tried.
        proposal=attempt.written,
        answers=attempt.answers,
        parent=attempt.parent_round,
        added=attempt.added,
        dropped=attempt.dropped,
        definition=attempt.definition,
        values=attempt.values,
        members=attempt.members,
        limited_by=attempt.limited_by,
        template=attempt.template,
        candidates=attempt.candidates,
        seeds=attempt.seeds,
        # How it came out.
        verdict=verdict.name,
        rule=verdict.rule,
        reason=" ".join([*attempt.remarks, verdict.reason]),
        score=verdict.figures.score,
        gain=verdict.figures.gain,
        stderr=verdict.figures.stderr,
        held=verdict.held,
        sources=verdict.sources,
        work=0 if verdict.reason in FIXED_REASONS else round(verdict.work, 3),
    )
    if verdict.evidence is None:
        return event
    return _with_evidence(event, verdict.evidence, context)


def _with_evidence(event: Round, evidence: Evidence, context: RoundContext) -> Round:
    result = evidence.result
    insights = evidence.insights or Insights()
    suspected_columns = context.visibility.suspects_in(result.recipe)
    return event.model_copy(
        update={
            "comparison": evidence.test,
            "lift": evidence.lift,
            "suspect": integrity.doubt_about_score(context.leak_screen.task, result.strength, suspected_columns),
            "recipe": result.recipe.hash,
            "predictions": predictions_hash(result.predictions),
            "models": result.recipe.families,
            "importances": insights.importances,
            "segments": insights.segments,
        }
    )


def _champion_after(verdict: Verdict, context: RoundContext) -> Champion:
    if verdict.evidence is None or not verdict.is_promotion:
        return context.rounds[-1].champion
    result = verdict.evidence.result
    return Champion(round=len(context.rounds), score=result.scored.score, features=result.recipe.inputs)
