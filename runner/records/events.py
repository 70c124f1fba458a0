"""The journal's events. The store adds `v`, `seq`, `at` and `prev` to each."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from runner.errors import VerdictName

FORMAT_VERSION = 1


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
    summaries: tuple[str, ...] = ()
    """The Summarizer's lessons in the run that this one began from."""
    model: str | None = None


class Resumed(Record):
    event: Literal["resumed"] = "resumed"
    version: str
    agent: str
    rules: str
    data_dir: str
    extended: bool
    model: str | None = None


class Champion(Record):
    round: int
    score: float
    features: tuple[str, ...]


class PairedTest(Record):
    """All that a verdict rests on, kept even when the predictions are not."""

    score: float
    against: float
    gain: float
    stderr: float
    freedom: int
    fold_gains: tuple[float, ...]
    inputs: int
    inputs_against: int
    models: int = 1
    models_against: int = 1
    drift: tuple[str, float] | None = None
    """Its least stable new input, or its score, and the PSI. Measured only where the contract has a limit."""
    proxy: tuple[str, str, float] | None = None
    """Likewise the new input that tells most of a forbidden column, that column, and the area under the ROC curve."""


class Lift(Record):
    """A round against its parent, on the smooth metric that searches follow. It steers agents, and decides nothing."""

    merit: float
    """Its score on that metric, signed so that more is better."""
    gain: float
    stderr: float


class Cause(Record):
    """Why the supervisor itself brought a proposal."""

    kind: Literal["compliance", "retry", "release", "inherited"]
    text: str
    of: int | str | None = None


class Tokens(Record):
    input: int = 0
    """Without those that were read from the cache or written to it."""
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    searches: int = 0

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(**{name: count + getattr(other, name) for name, count in self})


class Segment(Record):
    column: str
    part: str
    rows: int
    loss: float
    """As a multiple of the average."""


class Round(Record):
    event: Literal["round"] = "round"
    round: int
    proposal: dict[str, Any]
    author: str
    verdict: VerdictName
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
    comparison: PairedTest | None = None
    definition: str | None = None
    recipe: str | None = None
    values: str | None = None
    predictions: str | None = None
    importances: dict[str, float] = Field(default_factory=dict)
    segments: tuple[Segment, ...] = ()
    tokens: Tokens | None = None
    draft: int | None = None
    family: str | None = None
    notes: tuple[str, ...] = ()
    """How the proposal came about."""
    stand_in: bool = False
    """The built-in agent brought it while Claude had nothing to give."""
    parent: int | None = None
    models: tuple[str, ...] = ()
    """The family of each."""
    lift: Lift | None = None
    work: float = 0.0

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
    files: dict[str, str] = Field(default_factory=dict)
    """A hash of each file of the model."""


class Call(Record):
    """Written before a request is sent. Until its `usage` follows, all that it reserves counts as spent."""

    event: Literal["call"] = "call"
    call: int
    role: str
    reserved_usd: float


class Usage(Record):
    event: Literal["usage"] = "usage"
    call: int
    cost_usd: float
    tokens: Tokens
    estimated: bool = False


class Reading(Record):
    event: Literal["reading"] = "reading"
    notes: str


class Lessons(Record):
    event: Literal["lessons"] = "lessons"
    through: int
    lessons: tuple[str, ...]


class Plateau(Record):
    """What the supervisor demands of the plans that follow, until something is promoted."""

    event: Literal["plateau"] = "plateau"
    round: int
    stale: int
    avoid: tuple[str, ...]
    search: bool


class WebSource(Record):
    title: str
    url: str


class Searched(Record):
    event: Literal["search"] = "search"
    queries: tuple[str, ...]
    sources: tuple[WebSource, ...]


class Drafted(Record):
    """A proposal that is paid for and waits for its round, so that no crash loses it."""

    event: Literal["drafted"] = "drafted"
    draft: int
    proposal: dict[str, Any]
    family: str
    against: int
    """The champion's round at the time."""
    handed: str | None = None
    """Work for the built-in agent, which writes the proposal when its turn comes."""
    notes: tuple[str, ...] = ()
    cost_usd: float = 0.0
    tokens: Tokens = Tokens()


class Screened(Record):
    """Many candidates were tried on discovery rows. It costs no round unless some were worth one."""

    event: Literal["screened"] = "screened"
    name: str
    family: str
    parent: int
    candidates: int
    seconds: float = 0.0
    proposal: dict[str, Any] | None
    work: float
    fault: str = ""


class Noted(Record):
    event: Literal["note"] = "note"
    text: str
    draft: int | None = None
    """The draft that this takes out of the queue."""


Research = Call | Usage | Reading | Lessons | Plateau | Searched | Drafted | Screened | Noted
Event = Started | Resumed | Round | Nudge | Amended | Warned | Holdout | Paused | Suspended | Stopped | Research

EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="event")])
