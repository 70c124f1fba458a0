"""The journal's events, and the records inside them. The store adds `v`, `seq`, `at` and `prev` to each event.

Field names and event literals are stored, and old lines are never rewritten. A new field therefore needs a default
that means what its absence meant.
"""

from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter

from runner.errors import VerdictName
from runner.records.findings import Diagnosis, Seed, Segment
from runner.records.record import Record

FORMAT_VERSION = 2
INBOX_AUTHOR = "inbox"
"""The author of whatever a person or an outside agent brings."""
LIBRARY = "library"
"""The first word of each arm of the built-in search that measures models for ensembles to choose from."""
QUICK_MODEL = "quick model"
"""The arm whose round gives the built-in search a quicker model to test features with, whatever that scores."""
STEADY_MODEL = "steady model"
"""The arm that gives up the quick model, once a run has the time."""
ARMS_OF_THE_TESTING_MODEL = (QUICK_MODEL, STEADY_MODEL)


def is_arm_of_the_library(arm: str | None) -> bool:
    """Return whether an arm measures models for ensembles to choose from."""
    return arm is not None and arm.startswith(f"{LIBRARY} ")


def is_outside_author(author: str) -> bool:
    """Return whether an author is Claude or the inbox, and not the program itself."""
    return author not in ("builtin", "supervisor")


class Refit(Record):
    """The final model of another run, whose recipe a run fits on its own data."""

    run: str
    model: int
    """The number of that model's folder."""
    recipe: dict[str, Any]


class Started(Record):
    """A run began. This first event fixes the contract, the data and the folds that its scores rest on."""

    event: Literal["started"] = "started"
    version: str
    """The version of the program."""
    agent: str
    """The kind of agent that runs, which is never `auto`."""
    rules: str
    """The path of the contract's file. It is relative if it lies inside the workspace, and so is `data_dir`."""
    data_dir: str
    contract: dict[str, Any]
    """The contract, with every default filled in."""
    columns: dict[str, Any]
    """The kind of every column, under the name that the contract would use."""
    data: dict[str, str]
    """A hash of each table's content."""
    folds: str
    """A hash of how the rows are split."""
    holdout_rows: str
    """A hash of the target's name and the holdout's rows, by which runs that share a holdout are recognised."""
    rows: dict[str, int]
    """The number of `labelled`, `holdout` and `discovery` rows."""
    scheme: str
    """How models are measured, in words."""
    origin: str | None = None
    """The run that this one was started from."""
    inherited: tuple[dict[str, Any], ...] = ()
    """The proposals that would rebuild that run's champion."""
    lessons: tuple[dict[str, Any], ...] = ()
    """That run's rounds in short, each with the fields of a `Lesson`."""
    summaries: tuple[str, ...] = ()
    """The Summarizer's lessons in that run."""
    model: str | None = None
    """The language model and the host that serves it, where the agent is Claude."""
    refit: Refit | None = None


class Resumed(Record):
    """A supervisor took up an existing run. The fields that it shares with `Started` replace those."""

    event: Literal["resumed"] = "resumed"
    version: str
    agent: str
    rules: str
    data_dir: str
    extended: bool
    """Whether the run had finished, and was not merely suspended."""
    model: str | None = None


class Champion(Record):
    """The champion as a round left it."""

    round: int
    """The round in which it was promoted."""
    score: float
    features: tuple[str, ...]
    """All its inputs, raw columns included."""


class PairedTest(Record):
    """All that a verdict rests on, kept even when the predictions are not."""

    score: float
    """The challenger's score."""
    against: float
    """The champion's score on the same rows."""
    gain: float
    """The difference between the two, signed so that more is better."""
    stderr: float
    """The standard error of the gain."""
    freedom: int
    """The degrees of freedom of that standard error."""
    fold_gains: tuple[float, ...]
    inputs: int
    """The number of the challenger's inputs."""
    inputs_against: int
    """The number of the champion's inputs."""
    models: int = 1
    """The number of the challenger's models."""
    models_against: int = 1
    """The number of the champion's models."""
    additions: int = 0
    """The number of the challenger's inputs and Python models that the champion lacks, whatever they are called."""
    looks: int = 1
    """How many variants were tried on the scored rows themselves before this challenger was picked."""
    drift: tuple[str, float] | None = None
    """The least stable of the new inputs and the score, and its PSI. It is measured only under `max_psi`.

    Here and in `proxy`, an input that has seen labels has no name, and a figure that is just over the limit.
    """
    proxy: tuple[str, str, float] | None = None
    """The new input that tells most of a forbidden column, that column, and the area under the ROC curve.

    It is measured only under `max_proxy`.
    """


class Lift(Record):
    """A round against its parent, on the smooth metric that searches follow. It steers agents, and decides nothing."""

    merit: float
    """The round's score on that metric, signed so that more is better."""
    gain: float
    stderr: float
    blended: float = 0.0
    """For a model of the library, what a share of it adds to the champion and the models before, in standard errors."""


class Cause(Record):
    """Why the supervisor itself brought a proposal."""

    kind: Literal["compliance", "retry", "release", "inherited", "choice", "refit"]
    """What the proposal is for.

    `compliance` brings the champion inside an amended contract, `retry` judges an earlier round again under one,
    `release` brings back columns that an amendment released, and `inherited` comes from the run that this one was
    started from. `choice` is a person's, and `refit` brings another run's whole recipe.
    """
    text: str
    of: int | str | None = None
    """Which one of its kind this is: the broken rule, the earlier round, the amendment, or a number among its kind."""

    @property
    def imposes(self) -> bool:
        """Whether its round replaces the champion whatever it scores."""
        return self.kind in ("compliance", "choice", "refit")


class Tokens(Record):
    """What one or more calls to Claude used."""

    input: int = 0
    """The input tokens, without those that were read from the cache or written to it."""
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    searches: int = 0
    """The number of web searches, which are priced apart."""

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(**{name: count + getattr(other, name) for name, count in self})


class Round(Record):
    """A proposal got its verdict. Round 0 is the baseline."""

    event: Literal["round"] = "round"
    round: int
    proposal: dict[str, Any]
    """The proposal in its normal form or, if it was not valid, as far as it could be read."""
    author: str
    verdict: VerdictName
    rule: str
    """The section or key of the contract that decided, or else the part of the proposal that failed."""
    reason: str
    score: float | None = None
    """The challenger's score in cross-validation."""
    gain: float | None = None
    """The challenger's gain over the champion, for which more is always better."""
    stderr: float | None = None
    """The standard error of the gain."""
    champion: Champion
    """The champion after this round."""
    seconds: float
    seconds_aside: float = 0.0
    """How much longer it would have taken, had its folds not been fitted on spare cores beside earlier rounds."""
    cost_usd: float = 0.0
    """What the calls to Claude that led to the proposal cost."""
    suspect: str | None = None
    """Why the score is too good to believe, if it is."""
    cause: Cause | None = None
    file: str | None = None
    """The inbox file that held the proposal."""
    answers: tuple[int, ...] = ()
    """The nudges that the proposal answers, by number."""
    added: tuple[str, ...] = ()
    """The features that the proposal adds to its parent."""
    dropped: tuple[str, ...] = ()
    """The parent's inputs that the proposal drops or replaces."""
    held: tuple[str, ...] = ()
    """The quarantined features or columns that kept the proposal out."""
    sources: tuple[str, ...] = ()
    """The raw columns behind its quarantined features."""
    comparison: PairedTest | None = None
    definition: str | None = None
    """A hash of the code behind the added features."""
    recipe: str | None = None
    """The hash of the challenger's recipe, if it was measured. The recipe itself is in the round's folder."""
    values: str | None = None
    """A hash of what the challenger feeds to which models, by which a duplicate is found."""
    predictions: str | None = None
    """A hash of the challenger's out-of-fold predictions."""
    importances: dict[str, float] = Field(default_factory=dict)
    segments: tuple[Segment, ...] = ()
    tokens: Tokens | None = None
    draft: int | None = None
    """The draft that this round takes out of the queue."""
    family: str | None = None
    """The family of idea, as the agent gave it."""
    notes: tuple[str, ...] = ()
    """How the proposal came about."""
    stand_in: bool = False
    """Whether the built-in agent brought the proposal while Claude or an outside agent had nothing to give."""
    parent: int | None = None
    """The round whose recipe the proposal built on."""
    models: tuple[str, ...] = ()
    """The family of each of the challenger's models."""
    lift: Lift | None = None
    work: float = 0.0
    """An estimate of the effort of the round's fits. Unlike `seconds`, it does not depend on the machine."""
    arm: str | None = None
    """The arm of the built-in search that brought the proposal."""
    members: tuple[int, ...] = ()
    """For an ensemble that was chosen from the library, the round of each of its models, the heaviest first."""
    limited_by: tuple[str, ...] = ()
    """For such an ensemble, the keys of the contract that ruled out a better choice."""
    template: dict[str, Any] | None = None
    """The proposal as it came, if it had `choices` or `seeds` and `proposal` holds the winners among them."""
    candidates: int = 0
    """How many candidates of that template were screened."""
    seeds: tuple[Seed, ...] = ()
    diagnosis: Diagnosis | None = None
    """It is made for whoever reads it, and so not for the built-in agent or the supervisor."""

    @property
    def full_seconds(self) -> float:
        """What it would have taken with no fit made beforehand."""
        return self.seconds + self.seconds_aside

    @property
    def is_imposed(self) -> bool:
        """Whether it did not have to win, as the baseline does not."""
        return self.round == 0 or (self.cause is not None and self.cause.imposes)

    @property
    def is_by_choice(self) -> bool:
        """Whether a person chose its recipe, or had it refitted, so that no search picked it."""
        return self.cause is not None and self.cause.kind in ("choice", "refit")

    @property
    def is_from_outside(self) -> bool:
        """Whether Claude or the inbox brought it, and not the program itself."""
        return is_outside_author(self.author)

    @property
    def is_for_the_library(self) -> bool:
        """Whether its model was measured for ensembles to choose from, and not for features to be built on."""
        return is_arm_of_the_library(self.arm)

    @property
    def name(self) -> str:
        """The proposal's name, which one that was not valid may lack."""
        return str(self.proposal.get("name", "unnamed"))


class Nudge(Record):
    """A person told the agent where to look."""

    event: Literal["nudge"] = "nudge"
    nudge: int
    """The nudge's number, from 1."""
    text: str
    file: str
    """The inbox file that held it."""
    matched: tuple[str, ...]
    """The tables, columns and kinds of idea that were found in the text."""
    reply: str
    """What the agent makes of it, in words for that person."""


class Amended(Record):
    """The contract was edited, and the new one is in force from the next round."""

    event: Literal["amended"] = "amended"
    diff: dict[str, dict[str, Any]]
    """Each changed key, with its `old` and `new` value."""
    contract: dict[str, Any]
    """The whole new contract."""
    loosened: tuple[str, ...] = ()
    """The changed keys that allow what the old contract did not."""


class Warned(Record):
    """The supervisor found something that a person should know of, such as a leak or a bad file in the inbox."""

    event: Literal["warning"] = "warning"
    rule: str
    reason: str
    columns: tuple[str, ...] = ()
    effect: Literal["quarantined", "suspected", "left_out"] | None = None
    """What becomes of those columns."""
    round: int | None = None
    """The round whose features led to these columns. Releasing it releases them too."""
    file: str | None = None
    """The inbox file that the warning is about."""
    needs_person: bool = False
    """Whether the report lists it among the things that a person should look at."""
    contract_stamp: str | None = None
    """For a warning about the contract's file, the `stamp_of_contract` then. It stands until the file changes."""


class Holdout(Record):
    """The holdout was opened, and scored the champion and the baseline. It gives no score if it has but one label."""

    event: Literal["holdout"] = "holdout"
    round: int
    """The champion's round."""
    rows: int
    baseline: float | None
    """The baseline's score on the holdout."""
    score: float | None
    """The champion's score on the holdout."""
    gain: float | None
    interval: tuple[float, float] | None
    """The 95% confidence interval of the gain."""
    opening: int
    """How many times these rows have been opened in the workspace, counting this time."""
    reason: str
    suspect: str | None = None
    """Why the score is too good to believe, if it is."""

    @property
    def shows_no_difference(self) -> bool:
        """Whether the champion is the baseline, or predicts just as it does, so that there is no gain to measure."""
        return self.interval == (0, 0)


class ApprovalRatio(Record):
    """The approval rate of a protected column's least approved group, over that of its most approved."""

    column: str
    group: str
    against: str
    ratio: float
    stderr: float


class Alternative(Record):
    """A model that was measured under the fixed CV, and that a person may choose in place of the champion."""

    name: str
    origin: str
    """Where it comes from, in words."""
    round: int | None = None
    """The round that measured it, if one did."""
    recipe: str
    """The hash of its recipe."""
    score: float
    inputs: int
    models: tuple[str, ...]
    approval: ApprovalRatio | None = None


class Compared(Record):
    """Simpler or fairer models were measured beside the champion. No holdout row had a part, and nothing changed."""

    event: Literal["compared"] = "compared"
    champion: int
    simpler: tuple[Alternative, ...] = ()
    approval: ApprovalRatio | None = None
    """The champion's, if fairer models were sought."""
    max_loss: float = 0.0
    """How much score a fairer one might give up."""
    fairer: tuple[Alternative, ...] = ()
    """All that the search for those tried, whether or not it turned out fairer."""
    notes: tuple[str, ...] = ()


class Chosen(Record):
    """A person chose the final model. Its round follows, and only then is the holdout opened for it."""

    event: Literal["chosen"] = "chosen"
    alternative: Alternative
    recipe: dict[str, Any]
    reason: str = ""

    @property
    def account(self) -> str:
        """The choice in a sentence or two."""
        account = f"A person chose {self.alternative.name} ({self.alternative.origin})."
        return f'{account} The reason given: "{self.reason}"' if self.reason else account


class Paused(Record):
    """A person paused the run, or let it go on."""

    event: Literal["paused", "unpaused"]


class Suspended(Record):
    """The supervisor ended without finishing the run, which can be resumed."""

    event: Literal["suspended"] = "suspended"
    elapsed: float
    """The seconds that the run has used, summed over resumes."""


class Stopped(Record):
    """The run finished, and its final model is written."""

    event: Literal["stopped"] = "stopped"
    rule: str
    reason: str
    elapsed: float
    """The seconds that the run has used, summed over resumes."""
    model: int
    """The number of the final model's folder. Each finish of a run writes a new one."""
    submission: str | None
    """The path of the submission, if there is one."""
    files: dict[str, str] = Field(default_factory=dict)
    """A hash of each file of the model."""
    corrected_score: float | None = None
    """The champion's CV score, less what it is estimated to owe to having been selected. No holdout row has a say."""


class Call(Record):
    """A request to Claude is about to be sent. Until its `usage` follows, all that it reserves counts as spent."""

    event: Literal["call"] = "call"
    call: int
    """The call's number, from 1."""
    role: str
    """The role in which Claude is asked, such as the planner."""
    reserved_usd: float


class Usage(Record):
    """A request to Claude has ended, and its cost takes the place of what it reserved."""

    event: Literal["usage"] = "usage"
    call: int
    cost_usd: float
    tokens: Tokens
    estimated: bool = False
    """Whether the tokens are an estimate, as for a reply that broke off."""


class Reading(Record):
    """Claude, as the Reader, took notes on the task and its data."""

    event: Literal["reading"] = "reading"
    notes: str


class Lessons(Record):
    """Claude, as the Summarizer, brought the lessons of the run up to date. They replace the earlier ones."""

    event: Literal["lessons"] = "lessons"
    through: int
    """The last round that the lessons cover."""
    lessons: tuple[str, ...]


class Plateau(Record):
    """The run has stalled. This is what the supervisor demands of the plans that follow, until a promotion."""

    event: Literal["plateau"] = "plateau"
    round: int
    """The latest round at the time."""
    stale: int
    """How many rounds had passed without a promotion."""
    avoid: tuple[str, ...]
    """The families of idea that are closed."""
    search: bool
    """Whether a web search is demanded."""


class WebSource(Record):
    """A page that a web search found."""

    title: str
    url: str


class Searched(Record):
    """Claude searched the web."""

    event: Literal["search"] = "search"
    queries: tuple[str, ...]
    sources: tuple[WebSource, ...]


class Drafted(Record):
    """A proposal of Claude's is paid for and waits for its round. It is journaled so that no crash loses it."""

    event: Literal["drafted"] = "drafted"
    draft: int
    """The draft's number, from 1."""
    proposal: dict[str, Any]
    family: str
    """The family of idea."""
    against: int
    """The champion's round at the time."""
    handed: str | None = None
    """Work that Claude handed over to the built-in agent, which writes the proposal when its turn comes."""
    notes: tuple[str, ...] = ()
    """How the proposal came about."""
    cost_usd: float = 0.0
    tokens: Tokens = Tokens()


class Screened(Record):
    """Many candidate features were tried on discovery rows. That costs no round unless some were worth one."""

    event: Literal["screened"] = "screened"
    name: str
    family: str
    """The family of idea."""
    parent: int
    """The round whose recipe the candidates were tried with."""
    candidates: int
    seconds: float = 0.0
    proposal: dict[str, Any] | None
    """The proposal that adds the winners, or None if there were none."""
    work: float
    """An estimate of the screen's effort, in the units of `Round.work`."""
    fault: str = ""
    """Why the screen failed, if it did."""
    arm: str | None = None
    """The arm of the built-in search that brought the candidates."""
    after: int = 0
    """The latest round at the time."""
    answers: tuple[int, ...] = ()
    """The nudges that the candidates answer, by number."""


class Experimented(Record):
    """An agent had variants cross-validated on discovery rows. That takes time, and no round."""

    event: Literal["experiment"] = "experiment"
    author: str
    variants: int
    seconds: float = Field(ge=0, allow_inf_nan=False)
    is_charged: bool = False
    """Whether the run's clock was stopped meanwhile, so that the seconds are added to it."""
    key: str = ""
    """What tells it from the others in the log of experiments from outside."""


class Noted(Record):
    """Something happened in Claude's work that no other event records."""

    event: Literal["note"] = "note"
    text: str
    draft: int | None = None
    """The draft that this takes out of the queue."""
    seconds_frozen: float = 0.0
    """For a note that the run was frozen, as by a machine's sleep, how long that lasted."""


Research = Call | Usage | Reading | Lessons | Plateau | Searched | Drafted | Screened | Experimented | Noted
"""The events of an agent's work between rounds."""
Event = (
    Started
    | Resumed
    | Round
    | Nudge
    | Amended
    | Warned
    | Holdout
    | Compared
    | Chosen
    | Paused
    | Suspended
    | Stopped
    | Research
)

EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="event")])
"""Reads a line of the journal as the event that it names."""
