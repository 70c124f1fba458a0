"""The section that says how a scorecard is binned and scaled."""

from pydantic import Field

from runner.contract.sections import Section


class ScorecardSection(Section):
    """The scale of a scorecard's points."""

    base_score: int = 600
    base_odds: float = Field(default=50, gt=0)
    """The odds against the adverse outcome at the base score."""
    points_to_double: float = Field(default=20, gt=0)
