"""Events in words, for the markdown journal and for the terminal."""

from collections.abc import Callable
from typing import NamedTuple

from runner.contract.units import format_seconds
from runner.errors import counted, listed
from runner.journal.round_account import change_in_words, gain_of, story_of, verdict_of
from runner.metrics.registry import traits_of
from runner.records import events as ev
from runner.records.text import advice, figure, format_interval, markdown

Quote = Callable[[str], str]
"""A function that makes text from a user or an agent safe to show."""

_AGENT_REMARKS = {
    "builtin": "no key, no network",
    "files": "the inbox alone",
    "outside": "the inbox, and the built-in search meanwhile",
}
"""What stands in place of a model's name for the agents that have none."""
_BULLET = "- "


class Narration(NamedTuple):
    """An event in words. The heading is empty for bookkeeping, which a round's entry sums up."""

    heading: str
    lines: list[str]


class Narrator:
    """Puts events into words. It must see them in order, since an entry refers to earlier nudges and the metric."""

    def __init__(self) -> None:
        self._metric_title = ""
        self._nudge_texts: dict[int, str] = {}
        self._last_promotion: ev.Round | None = None

    def entry(self, event: ev.Event) -> str:
        """Return an event's entry in the markdown journal, which is empty for bookkeeping."""
        quote = advice if isinstance(event, ev.Warned) else markdown
        heading, lines = self.describe(event, quote, _bold)
        if not heading:
            return ""
        level = "#" if isinstance(event, ev.Started) else "##"
        return "\n".join([f"{level} {heading}", *lines]) + "\n\n"

    def describe(self, event: ev.Event, quote: Quote, stress: Quote) -> Narration:
        """Return an event in words. Whatever a user or an agent wrote passes through `quote` or `stress`."""
        self._remember(event)
        match event:
            case ev.Started():
                return _describe_start(event, quote)
            case ev.Resumed():
                verb = "Extended" if event.extended else "Resumed"
                return Narration(f"{verb} · {quote(_describe_agent(event))}", [])
            case ev.Round():
                return Narration(self._round_heading(event), self._round_lines(event, quote, stress))
            case ev.Nudge():
                return Narration(f"Nudge {event.nudge}", [f'"{quote(event.text)}"', quote(event.reply)])
            case ev.Amended():
                return _describe_amendment(event, quote)
            case ev.Warned():
                title = "Quarantined" if event.effect == "quarantined" else "Warning"
                return Narration(f"{title} · {event.rule}", [quote(event.reason)])
            case ev.Holdout():
                return Narration(self._holdout_heading(event), [quote(event.reason), *_suspicion_lines(event, quote)])
            case ev.Compared():
                return self._describe_comparison(event, quote)
            case ev.Chosen():
                chosen = event.alternative
                heading = f"Chosen · {quote(chosen.name)} · {self._metric_title} {figure(chosen.score)}"
                return Narration(heading, [quote(event.account)])
            case ev.Paused(event="paused"):
                return Narration("Paused", ["Put a file named resume in the inbox to go on."])
            case ev.Paused():
                return Narration("Going on", [])
            case ev.Suspended():
                return Narration("Suspended", ["The same command resumes the run."])
            case ev.Stopped():
                heading = f"Stopped · {event.rule} · {format_seconds(event.elapsed)}"
                return Narration(heading, [quote(event.reason), self._closing_summary(event, quote)])
            case _:
                heading, lines = _describe_research(event)
                return Narration(heading, [_quote_keeping_bullet(line, quote) for line in lines])

    def _remember(self, event: ev.Event) -> None:
        """Note what later entries refer to."""
        match event:
            case ev.Started():
                self._metric_title = traits_of(event.contract["evaluation"]["metric"]).title
            case ev.Round(verdict="promoted"):
                self._last_promotion = event
            case ev.Nudge():
                self._nudge_texts[event.nudge] = event.text

    def _round_heading(self, event: ev.Round) -> str:
        parts = [f"Round {event.round}", verdict_of(event)]
        comparison = event.comparison
        if comparison is not None:
            parts.append(f"{self._score_change(comparison.against, comparison.score)} ({gain_of(event)})")
        elif event.score is not None:
            parts.append(f"{self._metric_title} {figure(event.score)}")
        elif event.verdict not in ("duplicate", "rejected"):
            parts.append(event.rule)
        if event.suspect:
            parts.append("suspect")
        parts.append(format_seconds(event.seconds))
        if event.tokens:
            parts += [f"${event.cost_usd:.2f}", _describe_tokens(event.tokens)]
        return " · ".join(parts)

    def _round_lines(self, event: ev.Round, quote: Quote, stress: Quote) -> list[str]:
        hypothesis = str(event.proposal.get("hypothesis") or "no hypothesis was given.")
        return [
            f"{stress(event.name)}: {quote(hypothesis)}",
            quote(story_of(event, self._nudge_texts)),
            *_suspicion_lines(event, quote),
        ]

    def _describe_comparison(self, event: ev.Compared, quote: Quote) -> Narration:
        lines = []
        if event.approval:
            lines.append(f"The champion's approval ratio is {event.approval.ratio:.3f}.")
        for one in (*event.simpler, *event.fairer):
            figures = f"{self._metric_title} {figure(one.score)}, {counted(one.inputs, 'feature')}"
            if one.approval:
                figures += f", approval ratio {one.approval.ratio:.3f}"
            lines.append(_BULLET + quote(f"{one.name}: {figures}. {one.origin}."))
        return Narration(f"Alternatives to round {event.champion}", [*lines, *map(quote, event.notes)])

    def _holdout_heading(self, event: ev.Holdout) -> str:
        if event.score is None or event.baseline is None or event.gain is None or event.interval is None:
            return "Holdout · no score"
        if event.shows_no_difference:
            heading = f"Holdout · {self._metric_title} {figure(event.score)}"
        else:
            gain = figure(event.gain, signed=True, like=event.score)
            interval = format_interval(*event.interval, event.score)
            heading = f"Holdout · {self._score_change(event.baseline, event.score)} ({gain}, 95% interval {interval})"
        if event.suspect:
            heading += " · suspect"
        return heading

    def _score_change(self, before: float, after: float) -> str:
        return f"{self._metric_title} {figure(before)} → {figure(after)}"

    def _closing_summary(self, event: ev.Stopped, quote: Quote) -> str:
        assert self._last_promotion is not None
        champion = self._last_promotion.champion
        score = f"{self._metric_title} {figure(champion.score)}"
        if self._last_promotion.suspect:
            score += " (suspect)"
        summary = f"The champion is round {champion.round}: CV {score}, {counted(len(champion.features), 'feature')}."
        if event.corrected_score is not None and champion.round:
            summary += f" Corrected for selection, its score is about {figure(event.corrected_score)}."
        if event.submission:
            summary += f" Its predictions are in {quote(event.submission)}."
        return summary


def _bold(text: str) -> str:
    return f"**{markdown(text)}**"


def _quote_keeping_bullet(line: str, quote: Quote) -> str:
    if line.startswith(_BULLET):
        return _BULLET + quote(line.removeprefix(_BULLET))
    return quote(line)


def _suspicion_lines(event: ev.Round | ev.Holdout, quote: Quote) -> list[str]:
    if not event.suspect:
        return []
    return [f"Suspect: {quote(event.suspect)}"]


def _describe_agent(event: ev.Started | ev.Resumed) -> str:
    return f"agent: {event.agent} ({event.model or _AGENT_REMARKS[event.agent]})"


def _describe_tokens(tokens: ev.Tokens) -> str:
    tokens_in = tokens.input + tokens.cache_read + tokens.cache_write
    return f"{tokens_in:,} tokens in ({tokens.cache_read:,} cached), {tokens.output:,} out"


def _describe_start(event: ev.Started, quote: Quote) -> Narration:
    lines = []
    if event.contract["goal"]:
        lines.append(f"Goal: {quote(event.contract['goal'])}")
    lines.append(quote(event.scheme))
    if event.refit:
        lines.append(f"Refits the final model of run {quote(event.refit.run)}.")
    elif event.origin:
        lines.append(f"Begins from the champion of run {quote(event.origin)}.")
    return Narration(f"Run {quote(event.contract['name'])} · {quote(_describe_agent(event))}", lines)


def _describe_amendment(event: ev.Amended, quote: Quote) -> Narration:
    lines = []
    for key in event.diff:
        remark = " (loosened)" if key in event.loosened else ""
        lines.append(_BULLET + quote(change_in_words(key, event.diff[key])) + remark)
    return Narration("Contract amended · loosened" if event.loosened else "Contract amended", lines)


def describe_loosening(first_round: int, event: ev.Amended) -> str:
    """Return a sentence on what an amendment loosened, as plain text."""
    changes = "; ".join(change_in_words(key, event.diff[key]) for key in event.loosened)
    return f"The contract was loosened before round {first_round}. Check that this was meant: {changes}."


def _describe_research(event: ev.Research) -> Narration:
    """Return an agent's work between rounds in words. The lines are the caller's to quote."""
    match event:
        case ev.Reading():
            return Narration("The Reader's notes", [event.notes])
        case ev.Lessons():
            return Narration(f"Lessons, up to round {event.through}", [_BULLET + lesson for lesson in event.lessons])
        case ev.Plateau():
            return _describe_plateau(event)
        case ev.Searched():
            queries = [f'Searched for "{query}".' for query in event.queries]
            sources = [f"{_BULLET}{source.title}: {source.url}" for source in event.sources]
            return Narration("Web search", queries + (sources or ["It found nothing."]))
        case ev.Screened() if not event.proposal:
            finding = f"The screen failed. {event.fault}" if event.fault else "None was worth a round."
            return Narration(f"Screened · {counted(event.candidates, 'candidate')}", [f"{event.name}: {finding}"])
        case ev.Experimented():
            return Narration(f"Experiment · {counted(event.variants, 'variant')} · {format_seconds(event.seconds)}", [])
        case ev.Noted():
            return Narration("Note", [event.text])
    return Narration("", [])


def _describe_plateau(event: ev.Plateau) -> Narration:
    demand = f"from a family other than {listed(event.avoid)}" if event.avoid else "of a new kind"
    if event.search:
        demand += ", and follow a web search"
    heading = f"Plateau · {counted(event.stale, 'round')} without a promotion"
    return Narration(heading, [f"The next ideas must be {demand}."])
