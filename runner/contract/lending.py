"""The sections that say how a model is audited, explained, calibrated and put to use."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from runner.contract import units
from runner.contract.faults import fault_at
from runner.contract.sections import Margin, Section, Text, Texts

_MOST_GRADES = 30


class ReasonCode(Section):
    """The exact sentence of a reason, and what it speaks for."""

    text: Text = Field(min_length=1)
    of: Texts = Field(min_length=1)
    """Features, or the raw columns that features are made from."""


class Audit(Section):
    """Settings for the model card and for reasons, and the columns that are protected."""

    incumbent: Text | None = None
    """The column that holds the score in use today."""
    approval_rate: float = Field(default=0.8, gt=0, lt=1)
    adverse: Literal["higher", "lower"] = "higher"
    """Which predictions count against a row."""
    lending: bool | None = None
    """Whether the reports speak of approvals and bad rates. Left out, that is guessed from the rest of the contract."""
    segments: Texts = ()
    meanings: dict[str, Text] = Field(default_factory=dict)
    protected: Texts | None = None
    """The columns whose groups are audited, and which no model sees. Left out, the forbidden ones are audited."""
    max_loss: Margin = units.Margin(1, percent=True)
    """How much score a fairer alternative may give up."""
    reasons: dict[Text, ReasonCode] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_each_name_has_one_code(self) -> Self:
        codes_by_name: dict[str, str] = {}
        for code, reason in self.reasons.items():
            for name in reason.of:
                if codes_by_name.setdefault(name.lower(), code) != code:
                    message = f'"{name}" has the codes {codes_by_name[name.lower()]} and {code}. Keep one.'
                    raise fault_at("reasons", code, "of", message=message)
        return self


class Calibration(Section):
    """How the final model's probabilities are corrected, and the grades that they fall into."""

    method: Literal["none", "logistic"] | None = None
    long_run_rate: float | None = Field(default=None, gt=0, lt=1)
    """The rate of the adverse outcome to which the mean probability is moved."""
    grades: dict[Text, float] | int = 7
    """Each grade with the highest probability that it takes, or else how many grades to derive."""

    @field_validator("grades", mode="before")
    @classmethod
    def _check_shape_of_grades(cls, grades: Any) -> Any:
        is_a_count = str(grades).isdigit() and 2 <= int(grades) <= _MOST_GRADES
        is_a_scale = isinstance(grades, dict) and all(isinstance(limit, int | float) for limit in grades.values())
        if not is_a_count and not is_a_scale:
            raise ValueError(
                f"give a number of grades from 2 to {_MOST_GRADES}, or each grade's highest probability, as in "
                "{A: 0.02, B: 0.1, C: 1}."
            )
        return grades

    @model_validator(mode="after")
    def _check_keys_fit_together(self) -> Self:
        if self.long_run_rate and self.method == "none":
            raise fault_at("long_run_rate", message="it needs a calibration, and `method` is none. Remove one of them.")
        if isinstance(self.grades, dict):
            limits = list(self.grades.values())
            if not limits or min(limits) <= 0 or max(limits) != 1 or len(set(limits)) < len(limits):
                message = "each grade needs a highest probability of its own, above 0, and the worst grade's is 1."
                raise fault_at("grades", message=f"calibration.grades: {message}")
        return self

    @property
    def is_applied(self) -> bool:
        """Whether the final model's probabilities are corrected."""
        return self.method == "logistic" or self.long_run_rate is not None


class Strategy(Section):
    """What an approved row earns or loses. `margin` and `loss` are shares of its amount, or columns that hold them."""

    amount: Text | None = None
    """The column of amounts. Without one, each row counts as 1."""
    margin: float | str | None = None
    loss: float | str = 1.0

    @field_validator("margin", "loss", mode="before")
    @classmethod
    def _read_a_percentage(cls, share: Any) -> Any:
        if isinstance(share, str) and share.removesuffix("%").strip().replace(".", "", 1).isdigit():
            return float(share.removesuffix("%")) / (100 if share.endswith("%") else 1)
        if isinstance(share, bool) or not isinstance(share, str | int | float):
            raise ValueError("give a share of the amount, such as 0.08, or the name of a column.")
        if not isinstance(share, str) and share < 0:
            raise ValueError("it is a share of the amount, so make it 0 or more.")
        return share

    @model_validator(mode="after")
    def _check_there_is_a_margin(self) -> Self:
        if self.margin is None and (self.amount or self.loss != 1):
            raise fault_at("amount" if self.amount else "loss", message="a profit needs `strategy.margin`. Add it.")
        return self

    @property
    def columns(self) -> dict[str, str]:
        """The columns that it names, by their keys."""
        return {key: value for key, value in self if isinstance(value, str)}
