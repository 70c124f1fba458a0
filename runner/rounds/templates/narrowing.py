"""Turns a template into the plain proposal of its best candidates. Only discovery rows' labels have a say in which."""

from collections.abc import Sequence
from dataclasses import replace

from runner.contract.data_section import BASE
from runner.errors import RoundEnded, counted
from runner.inbox.entry import Entry
from runner.records.proposal import Proposal
from runner.rounds.actions.shared import known_names
from runner.rounds.admission import AdmittedProposal
from runner.rounds.candidates import CANDIDATES_IN_A_QUERY, ScreenPool
from runner.rounds.context import BuildContext
from runner.rounds.early_endings import EndedWithAttempt, reporting
from runner.rounds.new_sets import taken_names
from runner.rounds.templates import seeds
from runner.rounds.templates.expansion import TemplateCandidate, adding, expand

_MOST_WINNERS = 24
_FAULTS_TO_GIVE_UP = 20
"""If so many candidates fail before any has worked, the fault is the template's."""
_LONGEST_FAULT = 300


def narrowed(admitted: AdmittedProposal, context: BuildContext) -> AdmittedProposal:
    """Screen a template's candidates and return the proposal of the winners, or end the round if there are none."""
    room = context.contract.simplicity.max_features - len(admitted.parent.inputs) + len(admitted.proposal.replaces)
    admitted, pool, candidates = _computed(admitted, context)
    with reporting(admitted.attempt):
        replaced = known_names(admitted.proposal.replaces, admitted.parent.inputs)
        winners = pool.winners(min(_MOST_WINNERS, max(room, 1)), replaced)
    if not winners:
        reason = f"None of its {counted(len(pool.names), 'candidate')} gained on discovery rows, so none was measured."
        raise EndedWithAttempt(RoundEnded("rejected", "promotion", reason), admitted.attempt)
    remark = f"The best {len(winners)} of its {counted(len(pool.names), 'candidate')} on discovery rows."
    admitted = replace(admitted, attempt=admitted.attempt.remarking(remark))
    return _with_only([candidates[name] for name in winners], admitted)


def sampled(admitted: AdmittedProposal, context: BuildContext, count: int) -> AdmittedProposal:
    """Compute a template's candidates for a dry run, and return the proposal of so many of them, evenly spread."""
    admitted, pool, candidates = _computed(admitted, context)
    remark = f"It makes {counted(len(pool.names), 'candidate')}, of which a round measures the best."
    admitted = replace(admitted, attempt=admitted.attempt.remarking(remark))
    step = max(len(pool.names) // count, 1)
    return _with_only([candidates[name] for name in pool.names[::step][:count]], admitted)


def _with_only(candidates: Sequence[TemplateCandidate], admitted: AdmittedProposal) -> AdmittedProposal:
    with reporting(admitted.attempt):
        proposal = Entry(adding(candidates, admitted.proposal), "").proposal()
    attempt = replace(admitted.attempt, written=proposal.as_json(), template=admitted.attempt.written)
    return replace(admitted, proposal=proposal, attempt=attempt)


def _computed(
    admitted: AdmittedProposal, context: BuildContext
) -> tuple[AdmittedProposal, ScreenPool, dict[str, TemplateCandidate]]:
    """Compute every candidate that is new and works. Return the proposal with remarks on the rest, and those."""
    template = admitted.proposal
    attempt = admitted.attempt
    with reporting(attempt):
        if template.seeds:
            attempt = replace(attempt, seeds=seeds.checked_seeds(template, admitted.parent, context))
            candidates = seeds.grown(attempt.seeds, admitted.parent, context)
        else:
            candidates = expand(template)
    with reporting(attempt):
        taken = taken_names(admitted.parent, context)
        new = {candidate.name: candidate for candidate in candidates if candidate.name.lower() not in taken}
        if not new:
            raise RoundEnded("duplicate", "promotion", "Every one of its candidates has the name of an input.")
        context.limits.doing(f"screening {len(new):,} candidates for {template.name}")
        filler = _PoolFiller(admitted, context)
        filler.add(list(new.values()))
    attempt = replace(attempt, candidates=len(filler.pool.names))
    if len(new) < len(candidates):
        attempt = attempt.remarking(f"Passed over {counted(len(candidates) - len(new), 'name')} that it has already.")
    if filler.faults:
        name, fault = filler.faults[0]
        attempt = attempt.remarking(
            f"Passed over {counted(len(filler.faults), 'candidate')} that failed, such as {name}: "
            f"{fault.reason[:_LONGEST_FAULT].rstrip('.')}."
        )
    return replace(admitted, attempt=attempt), filler.pool, new


class _PoolFiller:
    """Computes candidates many at a time. Some choices never fit together, so a batch that fails is halved."""

    def __init__(self, admitted: AdmittedProposal, context: BuildContext) -> None:
        self._template = admitted.proposal
        self._context = context
        self.pool = ScreenPool(admitted.parent, context)
        self.faults: list[tuple[str, RoundEnded]] = []

    def add(self, candidates: list[TemplateCandidate]) -> None:
        """Add those of the candidates that work to the pool, or end the round if none does."""
        batches: dict[object, list[TemplateCandidate]] = {}
        for place, candidate in enumerate(candidates):
            batches.setdefault((candidate.frame, place // CANDIDATES_IN_A_QUERY), []).append(candidate)
        for batch in batches.values():
            self._add_batch(batch)
        if self.faults and not self.pool.names:
            raise self.faults[0][1]
        if not self.pool.names:
            raise RoundEnded("refused", "scope.monotone", "Every one of its candidates could undo a direction.")

    def _add_batch(self, batch: list[TemplateCandidate]) -> None:
        try:
            proposal = Entry(adding(batch, self._template), "").proposal()
            self._refuse_outcomes_of_other_rows(proposal)
            self.pool.add(proposal, [candidate.name for candidate in batch])
        except RoundEnded as ended:
            if ended.verdict != "failed" or ended.rule not in ("sql", "proposal"):
                raise
            if len(batch) == 1:
                self._note_fault(batch[0], ended)
                return
            self._add_batch(batch[: len(batch) // 2])
            self._add_batch(batch[len(batch) // 2 :])

    def _note_fault(self, candidate: TemplateCandidate, fault: RoundEnded) -> None:
        self.faults.append((candidate.name, fault))
        if len(self.faults) >= _FAULTS_TO_GIVE_UP and not self.pool.names:
            raise self.faults[0][1]

    def _refuse_outcomes_of_other_rows(self, proposal: Proposal) -> None:
        """Refuse statistics that could read scored rows' outcomes, since which of them win would tell of those."""
        if not proposal.tool or not self._context.evaluator.dataset.layout.shows_outcomes:
            return
        if any(group.reads.keys() - {BASE} for group in self.pool.sets_of(proposal)):
            reason = "Where `history` has outcomes, a template of statistics may read only the columns of `base`."
            raise RoundEnded("refused", "integrity", reason)
