"""What comes before a round where an agent has many candidates: they are screened, and the winners written up."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import polars as pl

from runner.agents import AgentProposal
from runner.contract.schema import Direction
from runner.data.folds import Fold
from runner.data.labels import Rows
from runner.errors import RoundEnded
from runner.evaluation.directions.binding import bind
from runner.families.registry import holds_directions
from runner.features.batches import Columns
from runner.fitting.inputs import as_input
from runner.records.candidates import Output, code_of
from runner.records.clock import awake_time
from runner.records.events import Screened
from runner.records.proposal import Proposal
from runner.records.recipe import FeatureSet, Recipe
from runner.rounds.actions.add_statistics import describe_sets
from runner.rounds.context import BuildContext
from runner.rounds.early_endings import contained
from runner.rounds.new_sets import describe_code
from runner.search.candidate_screen import CandidateScreen, screen_rows
from runner.search.over_time import latest_of

CANDIDATES_IN_A_QUERY = 250
_KEYS_OF_CODE = ("sql", "tool", "args", "features")


def screen_candidates(agent_proposal: AgentProposal, context: BuildContext) -> Screened:
    """Screen an agent's candidates on discovery rows. The event holds a proposal if any of them deserve a round."""
    candidates = agent_proposal.candidates
    assert candidates is not None
    began = awake_time()
    context.limits.doing(f"screening {len(candidates.outputs):,} candidates for {agent_proposal.proposal.name}")
    context.evaluator.fitter.reset_work()
    parent_round = context.champion_round if agent_proposal.proposal.parent is None else agent_proposal.proposal.parent
    winners: list[str] = []
    fault = ""
    try:
        with contained():
            winners = _winners(agent_proposal, context.recipe_of(parent_round), context)
    except RoundEnded as ended:
        if ended.rule == "stopping.max_time":
            raise
        fault = ended.reason
    by_name = {output.name: output for output in candidates.outputs}
    return Screened(
        name=agent_proposal.proposal.name,
        family=agent_proposal.family,
        parent=parent_round,
        candidates=len(candidates.outputs),
        proposal=_adding([by_name[name] for name in winners], agent_proposal).as_json() if winners else None,
        work=round(context.evaluator.fitter.work, 3),
        seconds=round(awake_time() - began, 3),
        fault=fault,
        arm=agent_proposal.arm,
        after=len(context.rounds) - 1,
        answers=agent_proposal.proposal.answers,
    )


def _adding(outputs: Sequence[Output], agent_proposal: AgentProposal) -> Proposal:
    """Return the agent's proposal with the code of these outputs in place of its own."""
    assert agent_proposal.candidates is not None
    written = {key: value for key, value in agent_proposal.proposal.as_json().items() if key not in _KEYS_OF_CODE}
    return Proposal.model_validate(written | code_of(outputs, agent_proposal.candidates.source))


def _winners(agent_proposal: AgentProposal, parent: Recipe, context: BuildContext) -> list[str]:
    candidates = agent_proposal.candidates
    assert candidates is not None
    pool = ScreenPool(parent, context)
    for start in range(0, len(candidates.outputs), CANDIDATES_IN_A_QUERY):
        outputs = candidates.outputs[start : start + CANDIDATES_IN_A_QUERY]
        pool.add(_adding(outputs, agent_proposal), [output.name for output in outputs])
    return pool.winners(candidates.keep) if candidates.compete else pool.names[: candidates.keep]


class ScreenPool:
    """The values, on the rows of a screen, of the candidates that could be added to one parent."""

    def __init__(self, parent: Recipe, context: BuildContext) -> None:
        self._parent = parent
        self._context = context
        self._rows = screen_rows(context.evaluator.fitter, context.contract)
        self._values: dict[str, pl.Series] = {}
        self._directions: dict[str, Direction] = {}

    @property
    def names(self) -> list[str]:
        """The candidates that it holds, in the order in which they came."""
        return list(self._values)

    def sets_of(self, proposal: Proposal) -> list[FeatureSet]:
        """Return the feature sets that a proposal of candidates would add."""
        if proposal.tool:
            return describe_sets(proposal, self._parent, self._context)
        return [describe_code(proposal, self._parent, self._context)]

    def add(self, proposal: Proposal, names: Sequence[str]) -> None:
        """Compute these outputs of a proposal, but for any that could undo a direction."""
        context = self._context
        sets = self.sets_of(proposal)
        binding = bind(context.evaluator, context.contract, reduce(Recipe.adding, sets, self._parent), context.limits)
        unwanted = set(binding.unheld)
        if not all(holds_directions(family) for family in self._parent.families):
            unwanted.update(binding.implied)
        computed = _values(sets, self._parent, self._rows, context)
        self._values |= {name: computed[name] for name in names if name not in unwanted}
        self._directions |= binding.implied

    def winners(self, keep: int, replaced: Sequence[str] = ()) -> list[str]:
        """Return the names of up to `keep` candidates that improve the parent without these inputs, if any do."""
        parent = self._parent.without(replaced) if replaced else self._parent
        evaluator = self._context.evaluator
        inputs = evaluator.inputs(parent, self._context.limits)
        screen = CandidateScreen(evaluator.fitter, self._rows, self._context.limits, evaluator.threads)
        return screen.winners(parent, inputs, self._values, self._directions, keep)


def _values(sets: list[FeatureSet], parent: Recipe, rows: Rows, context: BuildContext) -> dict[str, pl.Series]:
    """Compute candidates as model inputs, for the rows that the screen uses.

    They take no subset test and are not cached: the few that are proposed get both in their round.
    """
    store = context.evaluator.store
    engine = store.engine
    features = store.row_features(parent, context.limits)
    frames = []
    for group in sets:
        if group.learns:
            frames.append(_fitted_statistics(group, features, rows, context))
        elif sets[-1].statistics:
            # A statistic reads other rows too, so what it builds on is needed for all of them.
            of_every_row = engine.compute(group, features, context.limits)
            features |= of_every_row.to_dict()
            frames.append(of_every_row[rows])
        else:
            with_their_cohorts = np.flatnonzero(np.isin(engine.cohorts, engine.cohorts[rows]))
            (frame,) = engine.compute_parts(group, features, [(with_their_cohorts, None)], context.limits)
            frames.append(frame[np.searchsorted(with_their_cohorts, rows)])
        context.limits.check()
    decision_times = engine.rows[engine.data.time].gather(rows) if engine.data.time else None
    return {column.name: as_input(column, decision_times) for frame in frames for column in frame}


def _fitted_statistics(group: FeatureSet, features: Columns, rows: Rows, context: BuildContext) -> pl.DataFrame:
    """Fit statistics on all the rows that they may learn from: discovery rows, or any that need no label.

    Under time CV the latest rows get theirs as new rows do, since their groups may not be those of earlier ones. A
    mean outcome comes from earlier rows in any case.
    """
    splits = context.evaluator.splits
    among = np.sort(splits.discovery if group.learns == "labels" else splits.development)
    fold = Fold(among, among[:0])
    latest = latest_of(rows, splits)
    if group.learns == "rows" and len(latest):
        fold = Fold(among[splits.units[among] < splits.units[latest].min()], latest)
    values = context.evaluator.cross.statistics_once(group, features, fold)
    rows_of_values = np.concatenate([fold.train, fold.scored])
    in_order = np.argsort(rows_of_values)
    return values[in_order[np.searchsorted(rows_of_values, rows, sorter=in_order)]]
