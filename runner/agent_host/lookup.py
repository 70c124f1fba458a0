"""What an agent may look up without running anything: older rounds, a table's columns, the tool library."""

from collections.abc import Sequence

from runner.agent_host.brief_page import round_line, within
from runner.errors import listed
from runner.records.brief import Brief
from runner.records.events import Round
from runner.records.tools import catalogue
from runner.rounds.files import as_yaml

_ROOM, _WHOLE_ROUNDS = 12_000, 5


def rounds(known: Sequence[Round], numbers: Sequence[int], text: str) -> str:
    """The numbered rounds whole, or else a line for each that mentions the text."""
    if numbers:
        share = _ROOM // min(len(numbers), _WHOLE_ROUNDS)
        pages = [
            "\n".join(within(_whole(known[number]), share))
            if 0 <= number < len(known)
            else f"There is no round {number}."
            for number in numbers[:_WHOLE_ROUNDS]
        ]
        return "\n\n".join(pages + [f"(Ask for at most {_WHOLE_ROUNDS} at once.)"] * (len(numbers) > _WHOLE_ROUNDS))
    found = [r for r in reversed(known) if text.lower() in f"{r.proposal} {r.added} {r.verdict} {r.family}".lower()]
    return "\n".join(within([round_line(r, 200) for r in found], _ROOM)) or "No round mentions that."


def _whole(round_: Round) -> list[str]:
    added = [f"Its features: {listed(round_.added, 60)}."] if round_.added else []
    return [round_line(round_, 2000), *added, *as_yaml(round_.proposal).splitlines()]


def tools(brief: Brief) -> str:
    return catalogue(brief.tools, brief.python)
