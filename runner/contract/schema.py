"""The contract. Every key here is enforced; a key that is not is refused."""

import re
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from runner.contract import units
from runner.contract.actions import ACTIONS
from runner.contract.agent_section import AgentSection
from runner.contract.data_section import Data
from runner.contract.documents import fault_at
from runner.contract.sections import Bytes, Margin, Seconds, Section, Span, Text, Texts
from runner.errors import suggestion
from runner.families.registry import (
    FAMILIES,
    MODEL_NAMES,
)
from runner.metrics.metric import MetricTraits
from runner.metrics.registry import (
    METRICS,
    traits_of,
)

Direction = Literal["increasing", "decreasing"]


_FUNCTION = r".+\.py:[^\W\d]\w*"
CHOICES = {
    "actions": tuple(ACTIONS),
    "languages": ("sql", "python"),
    "models": MODEL_NAMES,
}


class Scope(Section):
    actions: Texts = CHOICES["actions"]
    languages: Texts = CHOICES["languages"]
    models: Texts = CHOICES["models"]
    forbidden_columns: Texts = ()
    monotone: dict[str, Direction] = Field(default_factory=dict)
    use_id: bool = False
    unsafe_python: bool = False
    tools: dict[str, Text] = Field(default_factory=dict)

    @field_validator("actions", "languages", "models")
    @classmethod
    def _known_names(cls, names: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        known = CHOICES[str(info.field_name)]
        for name in names:
            if name not in known:
                raise ValueError(f'"{name}" is not known. {suggestion(name, known)}')
        return names

    @field_validator("tools")
    @classmethod
    def _functions(cls, tools: dict[str, str]) -> dict[str, str]:
        for name, place in tools.items():
            if not re.fullmatch(_FUNCTION, place):
                raise ValueError(f'"{place}" does not name a function. Write {name}: tools.py:{name}.')
        return tools

    @model_validator(mode="after")
    def _allows_a_baseline(self) -> Self:
        able = [name for name, family in FAMILIES.items() if family.holds_directions or not self.monotone]
        if not set(able) & set(self.models):
            kind = " that can keep a direction" * bool(self.monotone)
            raise fault_at("models", message=f"the baseline needs a model{kind}. Allow one of: {', '.join(able)}.")
        return self


class Integrity(Section):
    trusted: Texts = ()


class Evaluation(Section):
    metric: Text
    better: Literal["higher", "lower"] | None = None
    task: Literal["classes", "amounts"] | None = None
    predictions: Literal["probabilities", "labels"] | None = None
    cv: Literal["time", "group", "stratified", "plain", "column"] | None = None
    folds: int = Field(default=5, ge=2, le=50)
    holdout: float = Field(default=0.2, ge=0, le=0.9)
    label_delay: Span | None = None
    horizon: Span | None = None
    refit: bool = True
    seed: int = Field(default=0, ge=0, lt=2**31)

    @field_validator("metric")
    @classmethod
    def _known_metric(cls, metric: str) -> str:
        if ".py" in metric:
            if not re.fullmatch(_FUNCTION, metric):
                raise ValueError(f'"{metric}" does not name a function. Write one such as metrics.py:profit.')
            return metric
        if metric.lower() not in METRICS:
            raise ValueError(f'"{metric}" is not a metric. {suggestion(metric, METRICS)}')
        return metric.lower()

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        for key in ("better", "task", "predictions"):
            if getattr(self, key) and not self.is_own:
                raise fault_at(
                    key, message=f"`{key}` describes a metric of your own, and not {self.metric}. Remove it."
                )
        if self.horizon and (self.label_delay or not self.horizon.days):
            fix = "Count the delay into it, and remove `label_delay`." if self.label_delay else "Make it above zero."
            raise fault_at("horizon", message=f"`horizon` says how far past the last label a row may lie. {fix}")
        return self

    @property
    def is_own(self) -> bool:
        return self.metric not in METRICS

    @property
    def traits(self) -> MetricTraits:
        """What is known of the metric: all about a built-in one, and what this section says of the user's own."""
        return traits_of(self.metric, self.better, self.task, self.predictions)

    @property
    def wants_labels(self) -> bool:
        return self.traits.predictions == "labels"

    @property
    def sign(self) -> int:
        """Turns a difference in score into a gain, for which more is always better."""
        return self.traits.sign

    @property
    def is_regression(self) -> bool:
        return self.traits.task == "amounts"


class Promotion(Section):
    min_gain: Margin = units.Margin(0.03, percent=True)
    confidence: float = Field(default=0.95, ge=0.5, lt=1)
    max_psi: float | None = Field(default=None, gt=0)
    max_proxy: float | None = Field(default=None, gt=0.5, le=1)


class Audit(Section):
    """For the model card and for reasons. No verdict depends on it."""

    incumbent: Text | None = None
    approval_rate: float = Field(default=0.8, gt=0, lt=1)
    adverse: Literal["higher", "lower"] = "higher"
    segments: Texts = ()
    meanings: dict[str, Text] = Field(default_factory=dict)


class Simplicity(Section):
    tolerance: Margin = units.Margin(0.02, percent=True)
    max_features: int = Field(default=300, ge=1)
    max_models: int = Field(default=12, ge=1)


class Logging(Section):
    keep_predictions: bool = True
    max_disk: Bytes = 4 * 10**9


class Resources(Section):
    workers: int = Field(default=2, ge=1, le=256)
    memory: Bytes = 8 * 10**9
    experiment_timeout: Seconds = 20 * 60.0
    max_cost_usd: float = Field(default=20, ge=0)
    cluster: Text | None = None

    @field_validator("cluster")
    @classmethod
    def _scheduler(cls, address: str) -> str:
        if not re.fullmatch(r"((tcp|tls)://)?([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}", address):
            raise ValueError(
                f'"{address}" is not the address of a Dask scheduler. Write one such as tcp://10.0.0.5:8786.'
            )
        return address


class Stopping(Section):
    max_rounds: int = Field(default=500, ge=0)
    max_time: Seconds = 8 * 3600.0
    patience: int = Field(default=40, ge=1)
    on_plateau: Literal["stop", "wait"] = "stop"
    target: float | None = None


class Contract(Section):
    name: Text
    goal: Text = ""
    data: Data
    scope: Scope = Scope()
    integrity: Integrity = Integrity()
    evaluation: Evaluation
    promotion: Promotion = Promotion()
    simplicity: Simplicity = Simplicity()
    audit: Audit = Audit()
    logging: Logging = Logging()
    resources: Resources = Resources()
    stopping: Stopping = Stopping()
    agent: AgentSection = AgentSection()

    @field_validator("name")
    @classmethod
    def _names_files(cls, name: str) -> str:
        if not re.fullmatch(r"\w[\w.-]{0,79}", name) or name.lower() == "inbox":
            raise ValueError("it names files, so use up to 80 letters, digits, _, . and -, and not the word inbox.")
        return name

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        data, evaluation = self.data, self.evaluation
        needs = [
            (evaluation.cv == "time" and not data.time, ("evaluation", "cv"), "`cv: time` needs `data.time`"),
            (evaluation.cv == "group" and not data.group, ("evaluation", "cv"), "`cv: group` needs `data.group`"),
            (evaluation.label_delay and not data.time, ("evaluation", "label_delay"), "it needs `data.time`"),
            (data.as_of and not evaluation.label_delay, ("data", "as_of"), "it needs `evaluation.label_delay`"),
            (evaluation.cv == "column" and not data.fold, ("evaluation", "cv"), "`cv: column` needs `data.fold`"),
            (
                self.promotion.max_proxy and not self.scope.forbidden_columns,
                ("promotion", "max_proxy"),
                "it needs `scope.forbidden_columns`",
            ),
            (data.fold and self.cv != "column", ("data", "fold"), "it needs `cv: column`"),
            (evaluation.horizon and self.cv != "time", ("evaluation", "horizon"), "it needs `data.time` and time CV"),
            (data.history and self.cv != "time", ("data", "history"), "it needs `cv: time`"),
            (
                data.history and not (evaluation.label_delay or evaluation.horizon),
                ("data", "history"),
                "it needs `evaluation.label_delay` or `evaluation.horizon`, to tell when each outcome became known",
            ),
        ]
        for broken, key, message in needs:
            if broken:
                raise fault_at(*key, message=f"{'.'.join(key)}: {message}. Add that, or remove this.")
        if evaluation.is_regression and (data.positive is not None or evaluation.cv == "stratified"):
            key = ("data", "positive") if data.positive is not None else ("evaluation", "cv")
            raise fault_at(*key, message=f"{evaluation.metric} is for amounts, which have no classes. Remove {key[1]}.")
        for name in (name for name, table in data.tables.items() if table.offset and evaluation.horizon):
            message = "an `offset` counts from the row, and under a `horizon` tables are cut earlier. Use `time`."
            raise fault_at("data", "tables", name, "offset", message=message)
        if evaluation.label_delay and self.cv != "time" and not data.as_of:
            message = "`label_delay` has no effect without `cv: time` or `data.as_of`. Add one, or remove it."
            raise fault_at("evaluation", "label_delay", message=message)
        return self

    @property
    def cv(self) -> str:
        by_labels = "plain" if self.evaluation.is_regression else "stratified"
        by_data = "time" if self.data.time else "group" if self.data.group else by_labels
        return self.evaluation.cv or ("column" if self.data.fold else by_data)

    def as_json(self) -> dict[str, Any]:
        values = self.model_dump(mode="json")
        values["evaluation"]["cv"] = self.cv
        return values
