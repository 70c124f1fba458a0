"""Many variants at once, each cross-validated against its parent within the discovery rows. That costs no round."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from runner.agent_host import disclosure
from runner.agent_host.laboratory import trials
from runner.agent_host.laboratory.request import TIME_RULE, LabRequest
from runner.agent_host.laboratory.trials import Gain, TrialResult
from runner.agent_host.laboratory.variants import variants_of
from runner.errors import RoundEnded
from runner.evaluation.repeats import find_repeats
from runner.inbox.entry import Entry
from runner.records.recipe import Recipe
from runner.rounds.challenger import build_recipe
from runner.rounds.early_endings import contained

ONLY_IN_A_ROUND = "There is nothing to screen: tuning and ensembles search within their round."
MOST_VARIANTS = 1000
_VARIANTS_AT_ONCE = 16
_MOST_OUTPUTS_LEFT_OUT = 48
"""Leaving an output out costs a cross-validation, so the variants of one experiment share this many."""
_MOST_OUTPUTS_LEFT_OUT_OF_A_VARIANT = 12
_SHARE_OF_THE_RUN_FOR_LEAVING_OUT = 0.015
_LEAST_SECONDS_FOR_LEAVING_OUT = 20
_LOG_CHARACTERS = 1000


class OutputResult(NamedTuple):
    """What one new feature of a variant adds."""

    name: str
    share: float
    """Its share of the model's gain."""
    adds: Gain | None
    """What the variant would lose without it, where that was measured."""
    repeats: str | None
    """An input that orders the rows in nearly the same way, if there is one and that may be told."""

    def as_json(self) -> dict[str, Any]:
        """Return it as `runner experiment --json` prints it."""
        return {"name": self.name, "share": round(self.share, 4), **_as_json(self.adds), "repeats": self.repeats}


@dataclass(frozen=True)
class VariantResult:
    """A variant's gain over its parent, or else its error."""

    name: str
    gain: Gain | None = None
    outputs: list[OutputResult] = field(default_factory=list)
    error: str | None = None
    parent: int | None = None
    """The round that it was compared with."""

    def as_json(self) -> dict[str, Any]:
        """Return it as `runner experiment --json` prints it."""
        outputs = [output.as_json() for output in self.outputs]
        return {
            "name": self.name,
            **_as_json(self.gain),
            "error": self.error,
            "parent": self.parent,
            "outputs": outputs,
        }


class ExperimentReport(NamedTuple):
    """The results of an experiment, in the order of its variants."""

    results: list[VariantResult]
    rows: int
    seconds: float


class _Built(NamedTuple):
    """A variant's recipe and its parent's, each with the model under which they are compared."""

    name: str
    parent_round: int
    parent: Recipe
    recipe: Recipe
    added: tuple[str, ...]


def run(request: LabRequest, entries: Sequence[Entry | VariantResult]) -> list[VariantResult]:
    """Return a result for each variant of these entries. One that fails, or that time does not reach, has an error.

    A result among the entries stands for a file that could not be read, and keeps its place.
    """
    variants: list[Entry | VariantResult] = []
    for entry in entries:
        if isinstance(entry, VariantResult):
            variants.append(entry)
            continue
        try:
            with contained():
                variants += _within_the_limit(variants_of(entry), len(variants))
        except RoundEnded as ended:
            variants.append(_failure(entry.name, ended, request))
    results = []
    for start in range(0, len(variants), _VARIANTS_AT_ONCE):
        batch = [_build(variant, request) for variant in variants[start : start + _VARIANTS_AT_ONCE]]
        built = [one for one in batch if isinstance(one, _Built)]
        parents = list({one.parent.hash: one.parent for one in built}.values())
        trials.fit_together([*parents, *(one.recipe for one in built)], request)
        results += [_measure(one, len(variants), request) if isinstance(one, _Built) else one for one in batch]
        request.evaluator.keep_only([request.view.brief.testing_recipe, *parents])
    return results


def _within_the_limit(variants: list[Entry], earlier: int) -> list[Entry]:
    if earlier + len(variants) > MOST_VARIANTS:
        raise RoundEnded("failed", "proposal", f"An experiment takes up to {MOST_VARIANTS:,} variants in all.")
    return variants


def _build(variant: Entry | VariantResult, request: LabRequest) -> _Built | VariantResult:
    if isinstance(variant, VariantResult):
        return variant
    try:
        with contained():
            request.limits.check()
            admitted = request.admitted(variant)
            if admitted is None:
                return VariantResult(variant.name, error=ONLY_IN_A_ROUND)
            challenger = build_recipe(admitted, request.context)
    except RoundEnded as ended:
        return _failure(variant.name, ended, request)
    parent, recipe = admitted.parent, challenger.recipe
    if admitted.proposal.action in ("add_features", "drop_features"):
        parent, recipe = (trials.with_testing_model(one, request) for one in (parent, recipe))
    added = tuple(name for name in challenger.attempt.added if name in recipe.inputs)
    return _Built(variant.name, admitted.parent_round, parent, recipe, added)


def _measure(built: _Built, variants: int, request: LabRequest) -> VariantResult:
    try:
        with contained():
            result = trials.trial(built.recipe, request)
            gain = trials.gain_over(trials.trial(built.parent, request), result, request)
            outputs = _outputs(built, result, gain, _most_left_out(result, variants, request), request)
            return VariantResult(built.name, gain, outputs, parent=built.parent_round)
    except RoundEnded as ended:
        return _failure(built.name, ended, request)


def _most_left_out(result: TrialResult, variants: int, request: LabRequest) -> int:
    """Return for how many outputs a variant may be cross-validated again, as one of so many variants."""
    contract = request.view.brief.contract
    seconds = max(_SHARE_OF_THE_RUN_FOR_LEAVING_OUT * contract.stopping.max_time, _LEAST_SECONDS_FOR_LEAVING_OUT)
    in_all = _MOST_OUTPUTS_LEFT_OUT
    if result.seconds:
        in_all = int(min(in_all, seconds * contract.resources.worker_count / result.seconds))
    return min(in_all // variants, _MOST_OUTPUTS_LEFT_OUT_OF_A_VARIANT)


def _outputs(built: _Built, result: TrialResult, gain: Gain, most: int, request: LabRequest) -> list[OutputResult]:
    """Return each new feature's share, the largest first, and for the first few what the variant loses without them."""
    shares = trials.shares_of_inputs(built.recipe, result, request) if built.added else {}
    names = sorted(built.added, key=lambda name: -shares[name])
    if len(names) == 1 and len(built.recipe.inputs) > len(built.parent.inputs):
        adds = {names[0]: gain}
    else:
        adds = _losses_without(names[:most], built.recipe, result, request)
    repeated = {}
    if disclosure.may_show_aggregates(request.privacy):
        columns = request.evaluator.inputs(built.recipe, request.limits).columns
        repeated = {repeat.feature: repeat.of for repeat in find_repeats(names, columns)}
    return [OutputResult(name, shares[name], adds.get(name), repeated.get(name)) for name in names]


def _losses_without(names: list[str], recipe: Recipe, result: TrialResult, request: LabRequest) -> dict[str, Gain]:
    """Return what a recipe loses without each of these inputs, for as many of them as there is time for."""
    without = {name: recipe.without([name]) for name in names}
    trials.fit_together(list(without.values()), request)
    losses = {}
    try:
        for name, smaller in without.items():
            losses[name] = trials.gain_over(trials.trial(smaller, request), result, request)
    except RoundEnded as ended:
        if ended.rule != TIME_RULE:
            raise
    return losses


def _failure(name: str, ended: RoundEnded, request: LabRequest) -> VariantResult:
    error = ended.account
    if ended.log and disclosure.may_show_rows(request.privacy):
        error += f" Its log: {ended.log[-_LOG_CHARACTERS:]}"
    return VariantResult(name, error=error)


def _as_json(gain: Gain | None) -> dict[str, float | None]:
    return gain._asdict() if gain else dict.fromkeys(Gain._fields)
