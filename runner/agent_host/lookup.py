"""Shows an agent the rounds for which the brief has no room."""

from collections.abc import Sequence

from runner.agent_host.brief_text import round_line
from runner.agent_host.diagnosis_text import RunSoFar, diagnosis_lines
from runner.agent_host.truncation import truncate_lines
from runner.errors import listed
from runner.records.events import Round
from runner.rounds.files import as_yaml

_ANSWER_CHARACTERS = 12_000
_MOST_WHOLE_ROUNDS = 5


def rounds(run: RunSoFar, numbers: Sequence[int], text: str) -> str:
    """Show the numbered rounds whole or, if there are no numbers, a line for each round that mentions the text."""
    if numbers:
        return _whole_rounds(run, numbers)
    return _rounds_mentioning(run.rounds, text)


def _whole_rounds(run: RunSoFar, numbers: Sequence[int]) -> str:
    shown = numbers[:_MOST_WHOLE_ROUNDS]
    room = _ANSWER_CHARACTERS // len(shown)
    paragraphs = []
    for number in shown:
        if 0 <= number < len(run.rounds):
            paragraphs.append("\n".join(truncate_lines(_describe_round(run.rounds[number], run), room)))
        else:
            paragraphs.append(f"There is no round {number}.")
    if len(numbers) > _MOST_WHOLE_ROUNDS:
        paragraphs.append(f"(Ask for at most {_MOST_WHOLE_ROUNDS} at once.)")
    return "\n\n".join(paragraphs)


def _describe_round(round_: Round, run: RunSoFar) -> list[str]:
    lines = [round_line(round_, 2000)]
    if round_.added:
        lines.append(f"Its features: {listed(round_.added, 60)}.")
    lines += diagnosis_lines(round_, run)
    return lines + as_yaml(round_.proposal).splitlines()


def _rounds_mentioning(judged: Sequence[Round], text: str) -> str:
    lines = []
    for round_ in reversed(judged):
        searched = f"{round_.proposal} {round_.added} {round_.verdict} {round_.family} {round_.author}"
        if text.lower() in searched.lower():
            lines.append(round_line(round_, 200))
    if not lines:
        return "No round mentions that."
    return "\n".join(truncate_lines(lines, _ANSWER_CHARACTERS))
