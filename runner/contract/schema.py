"""The contract and its smaller sections. Every key here is enforced, and a key that is not here is refused.

docs/contract.md describes every key.
"""

import re
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from runner.contract import editions, machine, units
from runner.contract.actions import ACTIONS
from runner.contract.agent_section import AgentSection
from runner.contract.data_section import Data
from runner.contract.faults import fault_at
from runner.contract.lending import Audit, Calibration, Strategy
from runner.contract.scorecard_section import ScorecardSection
from runner.contract.sections import FOR_PEOPLE, Bytes, Margin, Seconds, Section, Span, Text, Texts
from runner.errors import suggestion
from runner.families.registry import FAMILIES, MODEL_NAMES
from runner.metrics.metric import MetricTraits
from runner.metrics.registry import builtin_metric, is_own_metric, traits_of

Direction = Literal["increasing", "decreasing"]

CHOICES = {
    "actions": tuple(ACTIONS),
    "languages": ("sql", "python"),
    "models": MODEL_NAMES,
}
"""The names that each list in `scope` may hold. By default it holds them all."""

_FILE_AND_FUNCTION = r".+\.py:[^\W\d]\w*"
_SCHEDULER_ADDRESS = r"((tcp|tls)://)?([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}"
_USUAL_PROXY_LIMIT = 0.75
_RUN_NAME = r"\w[\w.-]{0,79}"


class Scope(Section):
    """What proposals may do, and which columns they may read."""

    actions: Texts = CHOICES["actions"]
    languages: Texts = CHOICES["languages"]
    models: Texts = CHOICES["models"]
    forbidden_columns: Texts = ()
    monotone: dict[str, Direction] = Field(default_factory=dict)
    use_id: bool = False
    unsafe_python: bool = False
    """Whether Python runs without the sandbox, where the sandbox does not work."""
    tools: dict[str, Text] = Field(default_factory=dict)
    """The user's own tools, each as `file.py:function`."""

    @field_validator("actions", "languages", "models")
    @classmethod
    def _check_choices(cls, names: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        known = CHOICES[str(info.field_name)]
        for name in names:
            if name not in known:
                raise ValueError(f'"{name}" is not known. {suggestion(name, known)}')
        return names

    @field_validator("tools")
    @classmethod
    def _check_tools(cls, tools: dict[str, str]) -> dict[str, str]:
        for name, function in tools.items():
            if not re.fullmatch(_FILE_AND_FUNCTION, function):
                raise ValueError(f'"{function}" does not name a function. Write {name}: tools.py:{name}.')
        return tools

    @model_validator(mode="after")
    def _check_a_baseline_is_allowed(self) -> Self:
        suitable = [name for name, family in FAMILIES.items() if family.holds_directions or not self.monotone]
        if set(suitable).isdisjoint(self.models):
            needed = "a model that can keep a direction" if self.monotone else "a model"
            raise fault_at("models", message=f"the baseline needs {needed}. Allow one of: {', '.join(suitable)}.")
        return self


class Integrity(Section):
    """The columns, features and proposals that a person releases from quarantine."""

    trusted: Texts = ()


class Evaluation(Section):
    """How a model is measured: the metric, the folds and the holdout."""

    metric: Text
    """A built-in metric's name, or the user's own as `file.py:function`, which the next three keys describe."""
    better: Literal["higher", "lower"] | None = None
    task: Literal["classes", "amounts"] | None = None
    predictions: Literal["probabilities", "labels"] | None = None
    cv: Literal["time", "group", "stratified", "plain", "column"] | None = None
    """The kind of folds, as written. `Contract.cv` is the kind in force."""
    folds: int = Field(default=5, ge=2, le=50)
    holdout: float = Field(default=0.2, ge=0, le=0.9)
    label_delay: Span | None = None
    """How long after its row's time an outcome becomes known."""
    horizon: Span | None = None
    """For forecasts, how far past the last label a row may lie."""
    refit: bool = True
    """Whether the final model trains on the holdout too. If not, it is the very model that the holdout measured."""
    seed: int = Field(default=0, ge=0, lt=2**31)

    @field_validator("metric")
    @classmethod
    def _check_metric(cls, metric: str) -> str:
        if is_own_metric(metric):
            if not re.fullmatch(_FILE_AND_FUNCTION, metric):
                raise ValueError(f'"{metric}" does not name a function. Write one such as metrics.py:profit.')
            return metric
        return builtin_metric(metric).name

    @model_validator(mode="after")
    def _check_keys_fit_together(self) -> Self:
        for key in ("better", "task", "predictions"):
            if getattr(self, key) and not self.has_own_metric:
                message = f"`{key}` describes a metric of your own, and not {self.metric}. Remove it."
                raise fault_at(key, message=message)
        if self.horizon and (self.label_delay or self.horizon.days == 0):
            fix = "Count the delay into it, and remove `label_delay`." if self.label_delay else "Make it above zero."
            raise fault_at("horizon", message=f"`horizon` says how far past the last label a row may lie. {fix}")
        return self

    @property
    def has_own_metric(self) -> bool:
        """Whether the metric is a function of the user's own."""
        return is_own_metric(self.metric)

    @property
    def traits(self) -> MetricTraits:
        """What is known of the metric: all about a built-in one, and what this section says of the user's own."""
        return traits_of(self.metric, self.better, self.task, self.predictions)

    @property
    def wants_labels(self) -> bool:
        """Whether the metric scores predicted labels, and not probabilities or amounts."""
        return self.traits.predictions == "labels"

    @property
    def sign(self) -> int:
        """The factor that turns a difference in score into a gain, for which more is always better."""
        return self.traits.sign

    @property
    def is_regression(self) -> bool:
        """Whether the target holds amounts, and not classes."""
        return self.traits.task == "amounts"


class Promotion(Section):
    """What a challenger must show to replace the champion."""

    min_gain: Margin = units.Margin(0.03, percent=True)
    confidence: float = Field(default=0.95, ge=0.5, lt=1)
    max_psi: float | None = Field(default=None, gt=0)
    """The most that a new input may drift, as a population stability index."""
    max_proxy: float | None = Field(default=None, gt=0.5, le=1)
    """How well a new input may tell a forbidden column, from chance at 0.5 to perfectly at 1."""

    @property
    def proxy_limit(self) -> float:
        """The strength above which the model card flags an input as a proxy for a protected column."""
        return self.max_proxy or _USUAL_PROXY_LIMIT


class Simplicity(Section):
    """How large a model may grow, and how much score a simpler one may give up."""

    tolerance: Margin = units.Margin(0.02, percent=True)
    max_features: int = Field(default=300, ge=1)
    max_models: int = Field(default=12, ge=1)


class Logging(Section):
    """What a run keeps on disk."""

    keep_predictions: bool = True
    max_disk: Bytes = 4 * units.GIGABYTE


_MOST_WORKERS = 256
_SHARE_OF_MEMORY_FOR_WORKERS = 0.7
"""The supervisor holds the data, and needs the rest."""


class Resources(Section):
    """The processes, memory, time and money that proposals may use."""

    workers: int | None = Field(default=None, ge=1, le=_MOST_WORKERS)
    memory: Bytes | None = None
    """This and `workers` are the machine's unless they are set, so a run may move to another machine unamended."""
    device: Literal["cpu", "gpu"] = "cpu"
    experiment_timeout: Seconds = 20.0 * units.MINUTE
    max_cost_usd: float = Field(default=20, ge=0)
    cluster: Text | None = None

    @property
    def worker_count(self) -> int:
        """The workers in force: those that are written, or else one for each core that this process may use."""
        return self.workers or min(machine.usable_cores(), _MOST_WORKERS)

    @property
    def memory_bytes(self) -> int:
        """The limit on memory in force: the one that is written, or else most of what this process may use."""
        megabytes = round(_SHARE_OF_MEMORY_FOR_WORKERS * machine.usable_memory() / units.MEGABYTE)
        return self.memory or megabytes * units.MEGABYTE

    @field_validator("cluster")
    @classmethod
    def _check_cluster(cls, address: str) -> str:
        if not re.fullmatch(_SCHEDULER_ADDRESS, address):
            raise ValueError(
                f'"{address}" is not the address of a Dask scheduler. Write one such as tcp://10.0.0.5:8786.'
            )
        return address


NO_LIMIT = 1_000_000
"""As a number of rounds, this is more than any run has."""


class Stopping(Section):
    """When a run finishes."""

    max_rounds: int = Field(default=NO_LIMIT, ge=0)
    max_time: Seconds = 8.0 * units.HOUR
    patience: int = Field(default=NO_LIMIT, ge=1)
    """How many rounds may pass without a promotion."""
    on_plateau: Literal["stop", "wait"] = "stop"
    target: float | None = None
    """A score that is good enough to stop at."""


class Contract(Section):
    """The rules of a run, as a person wrote them and with every default filled in."""

    name: Text
    goal: Text = ""
    edition: int = Field(default=editions.FIRST, ge=editions.FIRST, le=editions.LATEST)
    """Which meaning the rules have. A journal that states none is of the first, and a file is given one when loaded."""
    data: Data
    scope: Scope = Scope()
    integrity: Integrity = Integrity()
    evaluation: Evaluation
    promotion: Promotion = Promotion()
    simplicity: Simplicity = Simplicity()
    audit: Audit = Audit()
    scorecard: ScorecardSection = ScorecardSection()
    calibration: Calibration = Calibration()
    strategy: Strategy = Strategy()
    logging: Logging = Logging()
    resources: Resources = Resources()
    stopping: Stopping = Stopping()
    agent: AgentSection = AgentSection()

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if not re.fullmatch(_RUN_NAME, name) or name.lower() == "inbox":
            raise ValueError("it names files, so use up to 80 letters, digits, _, . and -, and not the word inbox.")
        return name

    @model_validator(mode="after")
    def _check_sections_fit_together(self) -> Self:
        self._check_keys_have_what_they_need()
        self._check_amounts_have_no_classes()
        self._check_no_offset_under_a_horizon()
        self._check_label_delay_has_an_effect()
        return self

    def _check_keys_have_what_they_need(self) -> None:
        data = self.data
        evaluation = self.evaluation
        if evaluation.cv == "time" and not data.time:
            raise _unmet_need("evaluation", "cv", "`cv: time` needs `data.time`")
        if evaluation.cv == "group" and not data.group:
            raise _unmet_need("evaluation", "cv", "`cv: group` needs `data.group`")
        if evaluation.label_delay and not data.time:
            raise _unmet_need("evaluation", "label_delay", "it needs `data.time`")
        if data.as_of and not evaluation.label_delay:
            raise _unmet_need("data", "as_of", "it needs `evaluation.label_delay`")
        if evaluation.cv == "column" and not data.fold:
            raise _unmet_need("evaluation", "cv", "`cv: column` needs `data.fold`")
        if self.promotion.max_proxy and not self.protected_columns:
            raise _unmet_need("promotion", "max_proxy", "it needs `audit.protected` or `scope.forbidden_columns`")
        if self.calibration.is_applied and evaluation.wants_labels:
            key = "long_run_rate" if self.calibration.long_run_rate else "method"
            raise _unmet_need("calibration", key, "it needs a metric of probabilities, not of labels")
        if data.fold and self.cv != "column":
            raise _unmet_need("data", "fold", "it needs `cv: column`")
        if evaluation.horizon and self.cv != "time":
            raise _unmet_need("evaluation", "horizon", "it needs `data.time` and time CV")
        if data.history and self.cv != "time":
            raise _unmet_need("data", "history", "it needs `cv: time`")

    def _check_amounts_have_no_classes(self) -> None:
        if not self.evaluation.is_regression:
            return
        cause = f"{self.evaluation.metric} is for amounts, which have no classes."
        if self.data.positive is not None:
            raise fault_at("data", "positive", message=f"{cause} Remove positive.")
        if self.evaluation.cv == "stratified":
            raise fault_at("evaluation", "cv", message=f"{cause} Remove cv.")

    def _check_no_offset_under_a_horizon(self) -> None:
        for name, table in self.data.tables.items():
            if table.offset and self.evaluation.horizon:
                message = "an `offset` counts from the row, and under a `horizon` tables are cut earlier. Use `time`."
                raise fault_at("data", "tables", name, "offset", message=message)

    def _check_label_delay_has_an_effect(self) -> None:
        if self.evaluation.label_delay and self.cv != "time" and not self.data.as_of:
            message = "`label_delay` has no effect without `cv: time` or `data.as_of`. Add one, or remove it."
            raise fault_at("evaluation", "label_delay", message=message)

    @property
    def limits_rounds(self) -> bool:
        """Whether a number of rounds may end the run."""
        return min(self.stopping.max_rounds, self.stopping.patience) < NO_LIMIT

    @property
    def searches_meanwhile(self) -> bool:
        """Whether the built-in search takes the time that Claude or an outside agent leaves."""
        agent = self.agent
        if agent.resolved_kind != "claude":
            return agent.resolved_kind == "outside"
        if agent.with_builtin is not None:
            return agent.with_builtin
        # The search would use up a limit on rounds while Claude was still reading.
        return self.edition >= editions.SEARCH_JOINS_CLAUDE and not self.limits_rounds

    @property
    def closed_columns(self) -> tuple[str, ...]:
        """The columns that no agent and no model may see: the forbidden ones and the protected ones."""
        return tuple(dict.fromkeys([*self.scope.forbidden_columns, *(self.audit.protected or ())]))

    @property
    def protected_columns(self) -> tuple[str, ...]:
        """The columns whose groups are audited: those that are stated, or else, as a guess, the forbidden ones."""
        return self.scope.forbidden_columns if self.audit.protected is None else self.audit.protected

    @property
    def tells_when_outcomes_are_known(self) -> bool:
        """Whether it says how long an outcome takes. If not, no feature may show the outcome of an earlier row."""
        return bool(self.evaluation.label_delay or self.evaluation.horizon)

    @property
    def cv(self) -> str:
        """The kind of folds in force: the one that is written, or else the one that suits the data."""
        if self.evaluation.cv:
            return self.evaluation.cv
        if self.data.fold:
            return "column"
        if self.data.time:
            return "time"
        if self.data.group:
            return "group"
        return "plain" if self.evaluation.is_regression else "stratified"

    def as_json(self) -> dict[str, Any]:
        """Return the contract as the journal stores it: with every default, and the kind of folds in force."""
        values = self.model_dump(mode="json", context=FOR_PEOPLE)
        values["evaluation"]["cv"] = self.cv
        return values


def _unmet_need(section: str, key: str, need: str) -> ValueError:
    """Return the error for a key that is set without another one that it needs."""
    return fault_at(section, key, message=f"{section}.{key}: {need}. Add that, or remove this.")
