"""All that was found in one input, and the sentences that sum it up."""

from dataclasses import dataclass
from datetime import date

from runner.contract.schema import Contract
from runner.errors import counted, listed
from runner.evaluation.conditions import FEWEST_ROWS_FOR_PSI
from runner.monitoring.drift import DriftFindings
from runner.monitoring.performance import OutcomeFindings
from runner.monitoring.periods import PeriodResult
from runner.monitoring.results import RaisedFlag
from runner.records.text import figure
from runner.serving.final_model import FinalModel
from runner.serving.stored_reference import MonitoringReference


@dataclass(frozen=True)
class MonitorFindings:
    """The findings, with the model and the settings that they come from."""

    contract: Contract
    model: FinalModel
    model_number: int
    reference: MonitoringReference
    input: str
    period: list[str] | None
    """The first and the last day of the compared rows."""
    mean_day: float | None
    as_of: date | None
    psi_limit: float
    counts: dict[str, int]
    figures: PeriodResult
    months: list[PeriodResult]
    drift: DriftFindings
    outcomes: OutcomeFindings | None
    warnings: list[str]

    @property
    def flags(self) -> list[RaisedFlag]:
        """Those of drift, and then those of outcomes."""
        return self.drift.flags + (self.outcomes.flags if self.outcomes else [])

    @property
    def drifted(self) -> list[str]:
        """The tables, columns and features that have drifted, and then the score if it has."""
        return _names(self.drift.flags)

    @property
    def degraded(self) -> list[str]:
        """The metrics, the calibration and the grades that are worse than was promised."""
        return _names(self.outcomes.flags) if self.outcomes else []

    def conclusion(self) -> str:
        """Say what is flagged."""
        sentences = [f"Drifted: {listed(self.drifted)}." if self.drifted else "No drift is flagged."]
        if self.degraded:
            sentences.append(f"Worse than promised: {listed(self.degraded)}.")
        elif self.outcomes:
            sentences.append("The outcomes raise no flag.")
        else:
            sentences.append("No outcome is known yet.")
        return " ".join(sentences)

    def flags_in_words(self) -> list[str]:
        """Return a line for each name that is flagged, with all that was found of it."""
        return [
            f"{name}: {' '.join(flag['message'] for flag in self.flags if flag['name'] == name)}"
            for name in _names(self.flags)
        ]

    def rows_in_words(self) -> str:
        """Say which rows were compared, which had outcomes, and which were left out of either."""
        counts = self.counts
        span = f", from {self.period[0]} to {self.period[1]}" if self.period else ""
        sentences = [f"Compared {counted(counts['compared'], 'row')} of {self.input}{span}."]
        if counts["earlier"]:
            sentences.append(f"Left out {counted(counts['earlier'], 'earlier row')}.")
        if counts["outside_where"]:
            sentences.append(f"Left out {counted(counts['outside_where'], 'row')} outside `data.where`.")
        if counts["trained_on"] and counts["earlier"] + counts["outside_where"] + counts["trained_on"] < counts["read"]:
            sentences.append(f"Left out {counted(counts['trained_on'], 'row')} that the model was trained on.")
        if counts["compared"] < FEWEST_ROWS_FOR_PSI:
            sentences.append("With so few, only a large change can show.")
        if counts["with_outcome"] or counts["immature"]:
            parts = [f"{counts['with_outcome']:,} count"]
            if self.as_of:
                delay = self.model.layout.label_delay
                parts.append(f"{counts['immature']:,} are immature (not {delay} old on {self.as_of})")
            sentences.append(f"Outcomes: {', '.join(parts)} and {counts['unlabelled']:,} are blank.")
        return " ".join(sentences)

    def scores_in_words(self) -> list[str]:
        """Return a line for the score's PSI, and one for each metric."""
        lines = [f"The PSI of the score is {self.figures.score_psi:.3f}."]
        if self.outcomes:
            source = self.outcomes.results["promised_by"]
            for metric in self.outcomes.results["metrics"]:
                low, high = (figure(end) for end in metric["interval"])
                promise = f", against {figure(metric['promised'])} on {source}" if "promised" in metric else ""
                lines.append(f"{metric['title']} is {figure(metric['value'])} (95%: {low} to {high}){promise}.")
        return lines


def _names(flags: list[RaisedFlag]) -> list[str]:
    return list(dict.fromkeys(flag["name"] for flag in flags))
