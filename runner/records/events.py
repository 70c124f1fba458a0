"""The journal's events. The store adds `v`, `seq`, `at` and `prev` to each."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

FORMAT_VERSION = 1

Verdict = Literal["promoted", "rejected", "refused", "quarantined", "duplicate", "failed"]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Started(Record):
    event: Literal["started"] = "started"
    version: str
    agent: str
    rules: str
    data_dir: str
    contract: dict[str, Any]
    columns: dict[str, Any]
    data: dict[str, str]
    """A hash of each table's content."""
    folds: str
    holdout_rows: str
    rows: dict[str, int]
    scheme: str
    origin: str | None = None
    inherited: tuple[dict[str, Any], ...] = ()
    lessons: tuple[dict[str, Any], ...] = ()


class Resumed(Record):
    event: Literal["resumed"] = "resumed"
    version: str
    agent: str
    rules: str
    data_dir: str
    extended: bool


class Champion(Record):
    round: int
    score: float
    features: tuple[str, ...]


class Comparison(Record):
    """All that a verdict rests on, kept even when the predictions are not."""

    score: float
    against: float
    gain: float
    stderr: float
    freedom: int
    fold_gains: tuple[float, ...]
    inputs: int
    inputs_against: int


class Cause(Record):
    """Why the supervisor itself brought a proposal."""

    kind: Literal["compliance", "retry", "release", "inherited"]
    text: str
    of: int | str | None = None


class Round(Record):
    event: Literal["round"] = "round"
    round: int
    proposal: dict[str, Any]
    author: str
    verdict: Verdict
    rule: str
    reason: str
    score: float | None = None
    gain: float | None = None
    stderr: float | None = None
    champion: Champion
    seconds: float
    cost_usd: float = 0.0
    suspect: str | None = None
    cause: Cause | None = None
    file: str | None = None
    answers: tuple[int, ...] = ()
    added: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()
    held: tuple[str, ...] = ()
    """The quarantined features or columns that kept it out."""
    sources: tuple[str, ...] = ()
    """The raw columns behind its quarantined features."""
    comparison: Comparison | None = None
    definition: str | None = None
    recipe: str | None = None
    values: str | None = None
    predictions: str | None = None
    importances: dict[str, float] = Field(default_factory=dict)

    @property
    def name(self) -> str:
        return str(self.proposal.get("name", "unnamed"))


class Nudge(Record):
    event: Literal["nudge"] = "nudge"
    nudge: int
    text: str
    file: str
    matched: tuple[str, ...]
    reply: str


class Amended(Record):
    event: Literal["amended"] = "amended"
    diff: dict[str, dict[str, Any]]
    contract: dict[str, Any]


class Warned(Record):
    event: Literal["warning"] = "warning"
    rule: str
    reason: str
    columns: tuple[str, ...] = ()
    effect: Literal["quarantined", "suspected", "left_out"] | None = None
    round: int | None = None
    """The round whose features led to these columns. Releasing it releases them too."""
    file: str | None = None


class Holdout(Record):
    event: Literal["holdout"] = "holdout"
    round: int
    rows: int
    baseline: float | None
    score: float | None
    gain: float | None
    interval: tuple[float, float] | None
    opening: int
    reason: str
    suspect: str | None = None


class Paused(Record):
    event: Literal["paused", "unpaused"]


class Suspended(Record):
    event: Literal["suspended"] = "suspended"
    elapsed: float


class Stopped(Record):
    event: Literal["stopped"] = "stopped"
    rule: str
    reason: str
    elapsed: float
    model: int
    submission: str | None


Event = Started | Resumed | Round | Nudge | Amended | Warned | Holdout | Paused | Suspended | Stopped

EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="event")])
