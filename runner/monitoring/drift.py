"""Decides which of the score, the inputs, the raw columns and the joins have drifted.

A flag needs a change that is both large enough to matter and more than chance would give in so many tests, against
every sample that the reference has.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from runner.contract.data_section import BASE
from runner.data.layout import Layout
from runner.evaluation.stability import psi_of_counts
from runner.monitoring.bin_shares import bin_shares
from runner.monitoring.chances import chance_of_bins, chance_of_rise
from runner.monitoring.later_rows import LaterRows
from runner.monitoring.references import Yardstick
from runner.monitoring.results import DriftResult, DriftStatus, JoinResult, RaisedFlag
from runner.records.recipe import Recipe
from runner.serving.final_model import FinalModel
from runner.serving.stored_reference import ReferenceSample, UsualValues
from runner.serving.tallies import Tally, ranks_of_bins
from runner.serving.watched import Subject

FALSE_ALARM_RATE = 0.01
"""At most this share of the inputs without drift get a flag of drift. The tests share it equally (Bonferroni)."""

_TESTS_OF_A_SUBJECT = 3
_MULTIPLE_FOR_THE_SCORE_ALONE = 2.5
"""The score's reference is only near the truth, so with no input to confirm it a shift must be larger."""
_MULTIPLE_FOR_A_TABLE = 5
_LEAST_RISE_IN_A_SHARE = 0.01
_RISE_BEYOND_THE_CALENDAR = 0.5
_LEAST_LOSS_OF_A_JOIN = 0.05
_LEAST_RELATIVE_LOSS_OF_A_JOIN = 0.25
_RELATIVE_LOSS_OF_A_MOVING_JOIN = 0.5
_NO_SHARE = 1e-9


class DriftFindings(NamedTuple):
    """The results of the score, the inputs and raw columns, and the joins, with the flags among them."""

    scores: list[DriftResult]
    columns: list[DriftResult]
    joins: list[JoinResult]
    flags: list[RaisedFlag]


class _Pair(NamedTuple):
    """A sample of the reference, and the later rows in its bins."""

    sample: ReferenceSample
    later: Tally

    @property
    def usual(self) -> Tally:
        return self.sample.tally

    @property
    def psi(self) -> float:
        return psi_of_counts(self.usual.in_bins, self.later.in_bins)

    @property
    def chance(self) -> float:
        return chance_of_bins(self.usual, self.later, are_ordered=bool(self.sample.bins.edges))

    def chance_of_rise(self, usual_share: float, share: float) -> float:
        return chance_of_rise(usual_share, self.usual.draws, share, self.later.draws)


def find_drift(
    later: LaterRows, yardstick: Yardstick, model: FinalModel, psi_limit: float, mean_day: float
) -> DriftFindings:
    """Compare the later rows with the reference. `mean_day` is the mean of their times, in days since 1970."""
    reference = yardstick.reference
    shares = _shares_of_subjects(yardstick, model.recipe, model.layout)
    tests = _TESTS_OF_A_SUBJECT * sum(share > _NO_SHARE for share in shares.values())
    remoteness = abs(mean_day - reference.mean_day) / reference.spread_of_days if reference.spread_of_days else 0
    judge = _Judge(later, shares, psi_limit, FALSE_ALARM_RATE / tests, remoteness, [])

    usual = {one.subject: one for one in reference.usual}
    joins = [judge.join(subject.name, usual) for subject in usual if subject.kind == "rows seen"]
    columns = [judge.column(one) for one in reference.usual if one.subject.kind in ("column", "feature")]
    flagged = {flag["name"] for flag in judge.flags}
    for one in reference.usual:
        if one.subject.kind == "fitted feature":
            behind = _names_behind(one.subject.name, model.recipe, model.layout)
            columns.append(judge.column(one, is_confirmed=bool(flagged & behind)))
    multiple = 1 if judge.flags else _MULTIPLE_FOR_THE_SCORE_ALONE
    scores = [judge.column(one, multiple=multiple) for one in reference.usual if one.subject.kind == "score"]
    columns.sort(key=lambda column: (column["status"] != "drifted", -column["share"]))
    return DriftFindings(scores, columns, joins, judge.flags)


@dataclass(frozen=True)
class _Judge:
    """Judges one subject after another, and gathers the flags."""

    later: LaterRows
    shares: Mapping[Subject, float]
    psi_limit: float
    level: float
    """The p-value under which one test counts."""
    remoteness: float
    flags: list[RaisedFlag]

    def column(self, usual: UsualValues, is_confirmed: bool = True, multiple: float = 1) -> DriftResult:
        """Judge the score, an input or a raw column. One that is not confirmed by others raises no flag."""
        subject = usual.subject
        result = DriftResult(name=subject.name, kind=subject.kind, share=self.shares[subject], status="not seen")
        if subject.kind == "score" and subject.part:
            result["output"] = subject.part
        pairs = self._pairs(usual)
        if not pairs:
            return result
        limit = self.psi_limit * multiple
        if not usual.habit.follows_calendar:
            result["limit"] = limit = usual.habit.raised(limit, self.remoteness)
        nearest = min(pairs, key=lambda pair: pair.psi)
        flags = list(self._flags_of_column(usual, pairs, limit))
        status: DriftStatus = "stable"
        if flags and self.shares[subject] <= _NO_SHARE:
            status = "unused"
        elif flags and is_confirmed:
            status = "drifted"
            self.flags.extend(flags)
        elif flags:
            status = "unconfirmed"
        elif nearest.psi >= self.psi_limit:
            status = "within chance"
            if usual.habit.follows_calendar or (usual.habit.moves and nearest.psi < limit):
                status = "moves with time"
            elif self._has_shifted(pairs, self.psi_limit):
                status = "unconfirmed"
        return result | {
            "status": status,
            "psi": nearest.psi,
            "p_value": max(pair.chance for pair in pairs),
            "against": nearest.sample.rows,
            "blank_share": nearest.later.blank_share,
            "usual_blank_share": nearest.usual.blank_share,
            "unseen_share": nearest.later.unseen_share,
            "bins": bin_shares(nearest.sample, nearest.later),
        }

    def join(self, table: str, usual: Mapping[Subject, UsualValues]) -> JoinResult:
        """Judge a related table by what decisions see of it. Its keys may match rows that came after them."""
        counts = usual[Subject("rows seen", table, table)]
        pairs = self._pairs(counts)
        if not pairs:
            return JoinResult(name=table, status="not seen")
        keys = self._pairs(usual[Subject("key", table, table)])[0]
        message = self._loss_of_rows(counts, pairs, keys) or self._change_in_rows(counts, pairs)
        if not message and (ages := usual.get(Subject("newest row", table, table))):
            message = self._staleness(ages)
        status: DriftStatus = "stable"
        if message and self.shares[counts.subject] <= _NO_SHARE:
            status = "unused"
        elif message:
            status = "drifted"
            self.flags.append(RaisedFlag(name=table, kind="join", message=message))
        return JoinResult(
            name=table,
            status=status,
            visible_share=1 - pairs[0].later.blank_share,
            usual_visible_share=1 - pairs[0].usual.blank_share,
            matched_share=1 - keys.later.blank_share,
            usual_matched_share=1 - keys.usual.blank_share,
            psi=min(pair.psi for pair in pairs),
        )

    def _pairs(self, usual: UsualValues) -> list[_Pair]:
        """Pair each sample with the later rows, whose entities count as no less alike than the reference's were."""
        pairs = []
        for sample, tally in zip(usual.samples, self.later.tallies.get(usual.subject, ()), strict=False):
            unweighted = usual.samples[0].tally
            size = tally.rows_of_an_entity
            if not self.later.has_entities:
                size = max(size, unweighted.rows_of_an_entity)
            effect = max(tally.design_effect, 1 + (size - 1) * unweighted.likeness)
            pairs.append(_Pair(sample, tally.model_copy(update={"design_effect": effect})))
        return pairs

    def _has_shifted(self, pairs: list[_Pair], limit: float) -> bool:
        return all(pair.psi >= limit and pair.chance < self.level for pair in pairs)

    def _has_risen(self, pair: _Pair, usual_share: float, share: float, limit: float, least_rise: float) -> bool:
        """Return whether a share has risen by enough to give half the limit of PSI alone, and beyond chance."""
        psi = psi_of_counts(np.array([usual_share, 1 - usual_share]), np.array([share, 1 - share]))
        is_large = share - usual_share >= least_rise and psi >= limit / 2
        return is_large and pair.chance_of_rise(usual_share, share) < self.level

    def _flags_of_column(self, usual: UsualValues, pairs: list[_Pair], limit: float) -> Iterator[RaisedFlag]:
        subject = usual.subject
        name = subject.name
        of_the_calendar = usual.habit.follows_calendar
        if of_the_calendar and subject.kind != "column":
            return
        if change := self.later.changes_of_units.get(subject):
            message = f"Many of its numbers are far {change} than in training. Check their units."
            yield RaisedFlag(name=name, kind="units", message=message)
        first = pairs[0]
        least_rise = _RISE_BEYOND_THE_CALENDAR if of_the_calendar else _LEAST_RISE_IN_A_SHARE
        if all(self._has_risen(one, one.usual.blank_share, one.later.blank_share, limit, least_rise) for one in pairs):
            message = (
                f"It is blank in {first.later.blank_share:.1%} of the rows, against {first.usual.blank_share:.1%}."
            )
            yield RaisedFlag(name=name, kind="blanks", message=message)
        if of_the_calendar and (usual.habit.grows or not first.sample.bins.edges):
            return
        if self._has_risen(first, first.usual.unseen_share, first.later.unseen_share, limit, least_rise):
            what = "a number far outside the training range" if first.sample.bins.edges else "an unseen value"
            message = f"{first.later.unseen_share:.1%} of the rows hold {what}, against {first.usual.unseen_share:.1%}."
            yield RaisedFlag(name=name, kind="unseen", message=message)
        if not of_the_calendar and self._has_shifted(pairs, limit):
            whose = f'The PSI of its output "{subject.part}"' if subject.kind == "score" and subject.part else "Its PSI"
            message = f"{whose} is {min(pair.psi for pair in pairs):.2f}, and the limit is {limit:.2g}."
            yield RaisedFlag(name=name, kind="distribution", message=message)

    def _loss_of_rows(self, counts: UsualValues, pairs: list[_Pair], keys: _Pair) -> str | None:
        for pair in pairs:
            usual_share = 1 - pair.usual.blank_share
            least_loss = min(_LEAST_LOSS_OF_A_JOIN, _LEAST_RELATIVE_LOSS_OF_A_JOIN * usual_share)
            if counts.habit.moves:
                least_loss = self._loss_that_time_explains(counts, usual_share, least_loss)
            loss = pair.later.blank_share - pair.usual.blank_share
            if loss < least_loss or pair.chance_of_rise(pair.usual.blank_share, pair.later.blank_share) >= self.level:
                return None
        return (
            f"{1 - pairs[0].later.blank_share:.1%} of the rows see anything in it, against "
            f"{1 - pairs[0].usual.blank_share:.1%}. It has the key of {1 - keys.later.blank_share:.1%}, against "
            f"{1 - keys.usual.blank_share:.1%}. Check its keys and its dates, or pass a newer table."
        )

    def _loss_that_time_explains(self, counts: UsualValues, usual_share: float, least_loss: float) -> float:
        """Return the loss of rows that a join's habit of time leaves room for, which is never over half of them."""
        most = _RELATIVE_LOSS_OF_A_MOVING_JOIN * usual_share
        if counts.habit.follows_calendar:
            return most
        in_standard_deviations = counts.habit.raised(0, self.remoteness) ** 0.5
        return float(min(least_loss + in_standard_deviations * (usual_share * (1 - usual_share)) ** 0.5, most))

    def _has_table_shifted(self, usual: UsualValues, pairs: list[_Pair]) -> bool:
        limit = usual.habit.raised(self.psi_limit * _MULTIPLE_FOR_A_TABLE, self.remoteness)
        return bool(pairs) and not usual.habit.follows_calendar and self._has_shifted(pairs, limit)

    def _change_in_rows(self, counts: UsualValues, pairs: list[_Pair]) -> str | None:
        if not self._has_table_shifted(counts, pairs):
            return None
        return (
            f"Decisions see {'more' if _is_higher(pairs[0]) else 'fewer'} of its rows than in training, with a PSI of "
            f"{min(pair.psi for pair in pairs):.2f}. Check it for repeated or missing rows."
        )

    def _staleness(self, ages: UsualValues) -> str | None:
        pairs = self._pairs(ages)
        if not self._has_table_shifted(ages, pairs) or not _is_higher(pairs[0]):
            return None
        return (
            "The newest of its rows that a decision sees is older than in training, with a PSI of "
            f"{min(pair.psi for pair in pairs):.2f}. If it is out of date, pass a newer table."
        )


def _is_higher(pair: _Pair) -> bool:
    return bool(pair.later.in_bins @ ranks_of_bins(pair.usual.in_bins) > 0)


def _names_behind(name: str, recipe: Recipe, layout: Layout) -> set[str]:
    """Return an input with the raw columns and the related tables that it comes from."""
    own_columns = layout.code_columns()
    names = {own_columns.get(source, source) for source in recipe.sources()[name]}
    tables = {source.partition(".")[0] for source in names - layout.types[BASE].keys()} & layout.data.tables.keys()
    return names.union([name], *(layout.data.lineage(table) for table in tables))


def _shares_of_subjects(yardstick: Yardstick, recipe: Recipe, layout: Layout) -> dict[Subject, float]:
    """Return for each subject the share in the model of all the inputs that depend on it."""
    by_name: dict[str, float] = {}
    for name in recipe.inputs:
        for behind in _names_behind(name, recipe, layout):
            by_name[behind] = by_name.get(behind, 0) + yardstick.shares.get(name, 1 / len(recipe.inputs))
    subjects = [usual.subject for usual in yardstick.reference.usual]
    return {subject: 1.0 if subject.kind == "score" else by_name.get(subject.name, 0.0) for subject in subjects}
