"""When a column, a feature or a score is too good to believe, and what a person can do about it."""

from collections.abc import Collection, Sequence

from runner.contract.schema import Integrity
from runner.errors import listed
from runner.metrics.registry import (
    RANKING,
)
from runner.records.events import Round, Warned

NEAR_PERFECT = {"binary": 0.98, "multiclass": 0.98, "regression": 0.99}
IMPLICATED = {"binary": 0.90, "multiclass": 0.90, "regression": 0.95}
"""The lower bar for a source of a quarantined feature."""
LATE_SHARE = 0.01
"""Fewer dates than this after the decision are taken for typing errors."""

_DOUBTFUL = 0.95
_SUSPICIOUS_SHARE, _SUSPICIOUS_SKILL, _STAND_IN_SHARE = 0.35, 0.15, 0.1
_MEASURES = {"binary": RANKING.title, "multiclass": "share of errors removed", "regression": "R²"}


def is_trusted(name: str, integrity: Integrity) -> bool:
    return name.lower() in {trusted.strip().lower() for trusted in integrity.trusted}


def vouches_for(integrity: Integrity, *choices: Collection[str]) -> bool:
    """Whether a person listed every name of one choice: the proposal, its quarantined features, or their sources."""
    return any(names and all(is_trusted(name, integrity) for name in names) for names in choices)


def without(integrity: Integrity, names: Collection[str]) -> Integrity:
    others = Integrity(trusted=tuple(names))
    return Integrity(trusted=tuple(name for name in integrity.trusted if not is_trusted(name.strip(), others)))


def unclaimed(integrity: Integrity, earlier: Sequence[Round], definition: str | None) -> Integrity:
    """Trust in a name is trust in the query that first bore it, and not in whatever takes that name later."""
    others = [r for r in earlier if r.verdict in ("quarantined", "promoted") and r.definition != definition]
    return without(integrity, [name for other in others for name in (other.name, *other.added)])


def released(round_: Round, earlier: Sequence[Round], then: Integrity, now: Integrity) -> bool:
    """Only trust that was given after the quarantine counts, or an agent could borrow a trusted name."""
    if round_.verdict != "quarantined" or now == then:
        return False
    by_name = unclaimed(without(now, then.trusted), earlier, round_.definition)
    return vouches_for(by_name, [round_.name], round_.held) or vouches_for(now, round_.sources)


def strength_in_words(task: str, strength: float) -> str:
    return f"{_MEASURES[task]} {strength:.3f}"


def leaps_to_perfection(task: str, challenger: float, champion: float) -> bool:
    return challenger >= NEAR_PERFECT[task] and 1 - challenger <= (1 - champion) / 4


def doubt(task: str, strength: float, suspects: Sequence[str]) -> str | None:
    """What must be said beside a score that is near perfect."""
    if strength < (_DOUBTFUL if suspects else NEAR_PERFECT[task]):
        return None
    cause = f"it rests on columns that may leak ({listed(suspects)})" if suspects else "that usually means a leak"
    return (
        f"the score is near perfect, and {cause}. Do not rely on it until each input is known to precede the decision."
    )


def inputs_to_peel(task: str, strength: float) -> int:
    """A leak may have copies and cousins, each of which hides the loss of the one before."""
    return 12 if strength >= min(_DOUBTFUL, NEAR_PERFECT[task]) else 3


def carriers(task: str, strength: float, skills: Sequence[float]) -> int:
    """How many of the leading inputs carry a suspicious share of the skill. `skills[k]` is the skill without k."""
    full, near_perfect = skills[0], strength >= NEAR_PERFECT[task]
    cliff = max(_SUSPICIOUS_SHARE * full, _SUSPICIOUS_SKILL)
    for k in range(1, len(skills)):
        stand_ins = near_perfect or full - skills[k - 1] <= _STAND_IN_SHARE * full
        if (stand_ins and skills[k - 1] - skills[k] >= cliff) or (near_perfect and skills[k] <= full / 2):
            return k
    return 0


def _quarantine(columns: Sequence[str], finding: str, release: str = "", round_: int | None = None) -> Warned:
    many = len(columns) > 1
    reason = (
        f"{finding} {'They are' if many else 'It is'} kept from agents and models. "
        f"If {'they are' if many else 'it is'} "
        f"truly known at the decision, list {'them' if many else 'it'} in `integrity.trusted`{release}."
    )
    return Warned(rule="integrity", reason=reason, columns=tuple(columns), effect="quarantined", round=round_)


def near_perfect_column(column: str, task: str, strength: float, round_: int | None = None) -> Warned:
    lead = f'"{column}"' + ("" if round_ is None else f", a source of round {round_},")
    finding = f"{lead} all but gives the target away by itself ({strength_in_words(task, strength)})."
    return _quarantine([column], finding, round_=round_)


def columns_add_up(columns: Sequence[str], target: str) -> Warned:
    return _quarantine(columns, f'The target "{target}" can be computed exactly from {listed(columns, 60)}.')


def outcomes_in_table(column: str) -> Warned:
    finding = f'"{column}" has the name of the target, and nothing says when those outcomes became known.'
    return _quarantine([column], finding, " (or, in a new run, under the table's `known_at`)")


def late_dates(columns: Sequence[str], in_related_table: bool) -> Warned:
    finding = f"Dates later than the decision are in {listed(columns, 60)}."
    learned = "; if learned later, under the table's `known_at`" if in_related_table else ""
    return _quarantine(columns, finding, f" (or, in a new run, in `data.scheduled`{learned})")


def _suspicion(columns: Sequence[str], finding: str, round_: int | None) -> Warned:
    reason = (
        f"{finding} Check when each is recorded: if after the decision, list it in `scope.forbidden_columns`; "
        "if before, in `integrity.trusted`. Until then it stays in use."
    )
    return Warned(rule="integrity", reason=reason, columns=tuple(columns), effect="suspected", round=round_)


def suspicious_share(inputs: Sequence[str], sources: Sequence[str], share: float, round_: int | None) -> Warned:
    behind = "" if set(inputs) == set(sources) else f" (from {listed(sources, 12)})"
    verb = "carries" if len(inputs) == 1 else "together carry"
    finding = f"{listed(inputs, 12)}{behind} {verb} {share:.0%} of a quick model's skill"
    return _suspicion(sources, f"{finding}, which is suspect: leaks look like this.", round_)


def leak_in_combination(sources: Sequence[str], round_: int) -> Warned:
    finding = f"Round {round_} gave the target away from {listed(sources, 12)}, though none does so alone."
    return _suspicion(sources, finding, round_)
