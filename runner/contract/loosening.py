"""Which changes of a contract allow something that it did not. Every key that may be amended has its rule here."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from runner.contract.amending import FROZEN_SECTIONS, differences
from runner.contract.prices import LONG_PROMPT_TOKENS
from runner.contract.providers import bedrock_area
from runner.contract.schema import Contract
from runner.contract.scorecard_section import SetBins
from runner.contract.sections import Section

_PRIVACY_FROM_STRICTEST = ("schema", "aggregates", "rows")


@dataclass(frozen=True)
class KeyChange:
    """One key that an amendment changes. Each entry of a mapping such as `scope.monotone` is a key of its own."""

    key: tuple[str, ...]
    old: Any
    new: Any
    old_contract: Contract
    new_contract: Contract
    score: float
    """The champion's, at which a percentage is compared with an absolute margin."""

    @property
    def name(self) -> str:
        """The key as messages and the journal write it."""
        return ".".join(self.key)

    @property
    def loosens(self) -> bool:
        """Whether the new value allows anything that the old one did not, whatever else it forbids."""
        return LOOSENS_WHEN[".".join(self.key[:2])](self)

    @property
    def tightens(self) -> bool:
        """Whether undoing the change would be a loosening."""
        return KeyChange(self.key, self.new, self.old, self.new_contract, self.old_contract, self.score).loosens


def key_changes(old: Contract, new: Contract, score: float) -> list[KeyChange]:
    """Return the changes in the sections that may be amended."""
    before = _values_by_key(old)
    after = _values_by_key(new)
    return [
        KeyChange(key, before.get(key), after.get(key), old, new, score)
        for key in before | after
        if before.get(key) != after.get(key)
    ]


def loosened_keys(old: Contract, new: Contract, score: float) -> tuple[str, ...]:
    """Return those keys of `differences` that loosen the contract."""
    names = [change.name for change in key_changes(old, new, score) if change.loosens]
    # A section within a section, such as `agent.prices`, is judged whole, and journaled key by key.
    inner_prefixes = tuple(f"{name}." for name in names)
    return tuple(key for key in differences(old, new) if key in names or key.startswith(inner_prefixes))


def _values_by_key(contract: Contract) -> dict[tuple[str, ...], Any]:
    values: dict[tuple[str, ...], Any] = {}
    for section_name, section in contract:
        if section_name in FROZEN_SECTIONS:
            continue
        if not isinstance(section, Section):
            values[(section_name,)] = section
            continue
        for name, value in section:
            if isinstance(value, dict):
                values.update({(section_name, name, entry): item for entry, item in value.items()})
            else:
                values[(section_name, name)] = value
    return values


def _exempts_a_forbidden_column(change: KeyChange) -> bool:
    """Return whether the new incumbent was forbidden. An input may resemble an incumbent, whatever `max_proxy` says."""
    forbidden = {name.strip().lower() for name in change.old_contract.protected_columns}
    return bool(change.old_contract.promotion.max_proxy) and str(change.new).strip().lower() in forbidden


def _never(change: KeyChange) -> bool:
    return False


def _always(change: KeyChange) -> bool:
    return True


def _is_set(change: KeyChange) -> bool:
    return bool(change.new)


def _was_set(change: KeyChange) -> bool:
    return change.old is not None


def _falls(change: KeyChange) -> bool:
    return bool(change.new < change.old)


def _ceiling_rises(change: KeyChange) -> bool:
    """A ceiling of None is no ceiling."""
    if change.old is None:
        return False
    return change.new is None or change.new > change.old


def _margin_falls(change: KeyChange) -> bool:
    return bool(change.new.of(change.score) < change.old.of(change.score))


def _margin_rises(change: KeyChange) -> bool:
    return bool(change.new.of(change.score) > change.old.of(change.score))


def _gains_a_name(change: KeyChange) -> bool:
    return not {name.lower() for name in change.new} <= {name.lower() for name in change.old}


def _frees_a_column(change: KeyChange) -> bool:
    return _loses_a_column(change.old, change.new)


def _loses_a_column(old: Iterable[str], new: Iterable[str]) -> bool:
    """A bare name forbids its column in every table, so it still covers `table.column`."""
    kept = {name.lower() for name in new}
    return any(kept.isdisjoint({name.lower(), name.lower().partition(".")[2]}) for name in old)


def _protects_less(change: KeyChange) -> bool:
    """Stating the protected columns also exempts the other forbidden ones from `max_proxy`."""
    old_contract = change.old_contract
    exempts = _loses_a_column(old_contract.protected_columns, change.new_contract.protected_columns)
    return _loses_a_column(change.old or (), change.new or ()) or (exempts and bool(old_contract.promotion.max_proxy))


def _floor_falls(change: KeyChange) -> bool:
    """A floor of None leaves the matter to the model's settings."""
    return change.old is not None and (change.new is None or change.new < change.old)


def _frees_bins(change: KeyChange) -> bool:
    """Return whether bins that were set are changed or given up, or an input may take a turn that it could not."""
    old, new = (bins or SetBins() for bins in (change.old, change.new))
    were_set = old.edges is not None or old.groups is not None
    return (were_set and (old.edges, old.groups) != (new.edges, new.groups)) or new.shape not in (None, old.shape)


def _frees_the_points(change: KeyChange) -> bool:
    return bool(change.new == "ordered")


def _sends_more(change: KeyChange) -> bool:
    return _PRIVACY_FROM_STRICTEST.index(change.new) > _PRIVACY_FROM_STRICTEST.index(change.old)


def _begins_to_send(change: KeyChange) -> bool:
    return change.new_contract.agent.resolved_kind == "claude" and change.old_contract.agent.resolved_kind != "claude"


def _charges_less(change: KeyChange) -> bool:
    """Lower prices let more be spent under the same cap."""
    before = change.old_contract.agent
    after = change.new_contract.agent
    prompt_lengths = (0, LONG_PROMPT_TOKENS + 1)
    return any(after.charged_prices(tokens).undercuts(before.charged_prices(tokens)) for tokens in prompt_lengths)


def _may_route_elsewhere(change: KeyChange) -> bool:
    """On Bedrock the model's id says where requests may be routed, and an ARN may stand for anywhere."""
    if "bedrock" not in (change.old_contract.agent.provider, change.new_contract.agent.provider):
        return False
    stays_in_the_region = change.new.startswith("anthropic.")
    area = bedrock_area(change.new)
    return not stays_in_the_region and (area is None or area != bedrock_area(change.old))


LOOSENS_WHEN: dict[str, Callable[[KeyChange], bool]] = {
    "goal": _never,
    "scope.actions": _gains_a_name,
    "scope.languages": _gains_a_name,
    "scope.models": _gains_a_name,
    "scope.forbidden_columns": _frees_a_column,
    "scope.monotone": _was_set,
    "scope.use_id": _is_set,
    "scope.unsafe_python": _is_set,
    "scope.tools": _is_set,
    "integrity.trusted": _gains_a_name,
    "promotion.min_gain": _margin_falls,
    "promotion.confidence": _falls,
    "promotion.max_psi": _ceiling_rises,
    "promotion.max_proxy": _ceiling_rises,
    "simplicity.tolerance": _margin_rises,
    "simplicity.max_features": _ceiling_rises,
    "simplicity.max_models": _ceiling_rises,
    "scorecard.points": _frees_the_points,
    "scorecard.min_bin_share": _floor_falls,
    "scorecard.max_bins": _ceiling_rises,
    "scorecard.min_iv": _falls,
    "scorecard.max_correlation": _ceiling_rises,
    "scorecard.bins": _frees_bins,
    # What is sent, to whom, and what it may cost.
    "resources.max_cost_usd": _ceiling_rises,
    "resources.cluster": _is_set,
    "agent.kind": _begins_to_send,
    "agent.provider": _always,
    "agent.model": _may_route_elsewhere,
    "agent.base_url": _always,
    "agent.web_search": _is_set,
    "agent.privacy": _sends_more,
    "agent.prices": _charges_less,
    "audit.incumbent": _exempts_a_forbidden_column,
    "audit.protected": _protects_less,
    # These say how long and how hard a run works, or how it is reported, and not what it may do.
    "agent.with_builtin": _never,
    "audit.approval_rate": _never,
    "audit.adverse": _never,
    "audit.lending": _never,
    "audit.segments": _never,
    "audit.meanings": _never,
    "audit.max_loss": _never,
    "audit.reasons": _never,
    "scorecard.base_score": _never,
    "scorecard.base_odds": _never,
    "scorecard.points_to_double": _never,
    "calibration.method": _never,
    "calibration.long_run_rate": _never,
    "calibration.grades": _never,
    "strategy.amount": _never,
    "strategy.margin": _never,
    "strategy.loss": _never,
    "logging.keep_predictions": _never,
    "logging.max_disk": _never,
    "resources.workers": _never,
    "resources.memory": _never,
    "resources.device": _never,
    "resources.experiment_timeout": _never,
    "stopping.max_rounds": _never,
    "stopping.max_time": _never,
    "stopping.patience": _never,
    "stopping.on_plateau": _never,
    "stopping.target": _never,
    "agent.max_tokens": _never,
    "agent.timeout": _never,
    "agent.force_tools": _never,
    "agent.search": _never,
}
"""For each key that may be amended, whether a change of it is a loosening."""
