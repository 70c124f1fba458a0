"""Events in words, for the markdown journal and for the terminal."""

import json
from collections.abc import Callable

from runner.contract.units import format_seconds
from runner.errors import counted, listed
from runner.metrics.registry import (
    traits_of,
)
from runner.records import events as ev
from runner.records.text import advice, figure, markdown

_AGENTS = {"builtin": "no key, no network", "files": "the inbox alone"}


def _agent(event: ev.Started | ev.Resumed) -> str:
    return f"agent: {event.agent} ({event.model or _AGENTS[event.agent]})"


def _tokens(tokens: ev.Tokens) -> str:
    read = tokens.input + tokens.cache_read + tokens.cache_write
    return f"{read:,} tokens in ({tokens.cache_read:,} cached), {tokens.output:,} out"


def _research(event: ev.Research) -> tuple[str, list[str]]:
    match event:
        case ev.Reading():
            return "The Reader's notes", [event.notes]
        case ev.Lessons():
            return f"Lessons, up to round {event.through}", [f"- {lesson}" for lesson in event.lessons]
        case ev.Plateau():
            other = f"from a family other than {listed(event.avoid)}" if event.avoid else "of a new kind"
            search = ", and follow a web search" if event.search else ""
            return f"Plateau · {counted(event.stale, 'round')} without a promotion", [
                f"The next ideas must be {other}{search}."
            ]
        case ev.Searched():
            sources = [f"- {source.title}: {source.url}" for source in event.sources] or ["It found nothing."]
            return "Web search", [*(f'Searched for "{query}".' for query in event.queries), *sources]
        case ev.Screened() if not event.proposal:
            finding = f"The screen failed. {event.fault}" if event.fault else "None was worth a round."
            return f"Screened · {counted(event.candidates, 'candidate')}", [f"{event.name}: {finding}"]
        case ev.Noted():
            return "Note", [event.text]
    return "", []


class Narrator:
    """Reads events in order, since an entry refers to the metric and the nudges that came before."""

    def __init__(self) -> None:
        self._metric = ""
        self._nudges: dict[int, str] = {}
        self._champion: ev.Round | None = None

    def entry(self, event: ev.Event) -> str:
        quote = advice if isinstance(event, ev.Warned) else markdown
        heading, lines = self.describe(event, quote, lambda name: f"**{markdown(name)}**")
        if not heading:
            return ""
        level = "#" if isinstance(event, ev.Started) else "##"
        return "\n".join([f"{level} {heading}", *lines]) + "\n\n"

    def describe(
        self, event: ev.Event, quote: Callable[[str], str], stress: Callable[[str], str]
    ) -> tuple[str, list[str]]:
        """A heading and its lines. Whatever a user or an agent wrote passes through `quote` or `stress`.

        The heading is empty for bookkeeping, which a round's entry sums up.
        """
        match event:
            case ev.Started():
                self._metric = traits_of(event.contract["evaluation"]["metric"]).title
                goal = [f"Goal: {quote(event.contract['goal'])}"] if event.contract["goal"] else []
                origin = [f"Begins from the champion of run {quote(event.origin)}."] if event.origin else []
                heading = f"Run {quote(event.contract['name'])} · {quote(_agent(event))}"
                return heading, [*goal, quote(event.scheme), *origin]
            case ev.Resumed():
                return f"{'Extended' if event.extended else 'Resumed'} · {quote(_agent(event))}", []
            case ev.Round():
                if event.verdict == "promoted":
                    self._champion = event
                return self._round_heading(event), self._round_lines(event, quote, stress)
            case ev.Nudge():
                self._nudges[event.nudge] = event.text
                return f"Nudge {event.nudge}", [f'"{quote(event.text)}"', quote(event.reply)]
            case ev.Amended():
                changes = [
                    f"{key}: {json.dumps(change['old'], ensure_ascii=False)} → "
                    f"{json.dumps(change['new'], ensure_ascii=False)}"
                    for key, change in event.diff.items()
                ]
                return "Contract amended", [f"- {quote(change)}" for change in changes]
            case ev.Warned():
                title = "Quarantined" if event.effect == "quarantined" else "Warning"
                return f"{title} · {event.rule}", [quote(event.reason)]
            case ev.Holdout():
                suspect = [f"Suspect: {quote(event.suspect)}"] if event.suspect else []
                return self._holdout_heading(event), [quote(event.reason), *suspect]
            case ev.Paused():
                return (
                    ("Paused", ["Put a file named resume in the inbox to go on."])
                    if event.event == "paused"
                    else ("Going on", [])
                )
            case ev.Suspended():
                return "Suspended", ["The same command resumes the run."]
            case ev.Stopped():
                return f"Stopped · {event.rule} · {format_seconds(event.elapsed)}", self._stop_lines(event, quote)
            case _:
                heading, lines = _research(event)
                return heading, [f"- {quote(line[2:])}" if line.startswith("- ") else quote(line) for line in lines]

    def _round_heading(self, event: ev.Round) -> str:
        parts = [f"Round {event.round}", "baseline" if event.round == 0 else event.verdict]
        if (test := event.comparison) is not None:
            gain = f"{figure(test.gain, True, test.score)} ± {figure(test.stderr, like=test.score)}"
            parts.append(f"{self._metric} {figure(test.against)} → {figure(test.score)} ({gain})")
        elif event.score is not None:
            parts.append(f"{self._metric} {figure(event.score)}")
        elif event.verdict not in ("duplicate", "rejected"):
            parts.append(event.rule)
        parts += ["suspect"] * bool(event.suspect) + [format_seconds(event.seconds)]
        if event.tokens:
            parts += [f"${event.cost_usd:.2f}", _tokens(event.tokens)]
        return " · ".join(parts)

    def _round_lines(self, event: ev.Round, quote: Callable[[str], str], stress: Callable[[str], str]) -> list[str]:
        hypothesis = str(event.proposal.get("hypothesis") or "no hypothesis was given.")
        won = event.verdict == "promoted"
        sentences = [event.cause.text] if event.cause else []
        sentences += (
            [f"Builds on round {event.proposal['parent']}."]
            if "parent" in event.proposal and event.parent is not None
            else []
        )
        for verb, names in [
            ("Added" if won else "Tried", event.added),
            ("Dropped" if won else "Left out", event.dropped),
        ]:
            if names:
                sentences.append(f"{verb} {counted(len(names), 'feature')}: {listed(names, 4)}.")
        sentences += [event.reason, *event.notes]
        sentences += [f'Answers the nudge "{self._nudges[number][:80].strip()}".' for number in event.answers]
        suspect = [f"Suspect: {quote(event.suspect)}"] if event.suspect else []
        return [f"{stress(event.name)}: {quote(hypothesis)}", quote(" ".join(sentences)), *suspect]

    def _holdout_heading(self, event: ev.Holdout) -> str:
        if event.score is None or event.baseline is None or event.gain is None or event.interval is None:
            return "Holdout · no score"
        gain, low, high = (figure(value, True, event.score) for value in (event.gain, *event.interval))
        scores = f"{self._metric} {figure(event.baseline)} → {figure(event.score)}"
        return f"Holdout · {scores} ({gain}, 95% interval {low} to {high})" + " · suspect" * bool(event.suspect)

    def _stop_lines(self, event: ev.Stopped, quote: Callable[[str], str]) -> list[str]:
        assert self._champion is not None
        champion = self._champion.champion
        score = f"{self._metric} {figure(champion.score)}{' (suspect)' if self._champion.suspect else ''}"
        summary = f"The champion is round {champion.round}: CV {score}, {counted(len(champion.features), 'feature')}."
        submission = f" Its predictions are in {quote(event.submission)}." if event.submission else ""
        return [quote(event.reason), summary + submission]
