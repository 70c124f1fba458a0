"""The agent that is somebody else: proposals come through the inbox alone."""

from runner.agents import Wish
from runner.records.brief import Brief


class FilesAgent:
    name = "files"
    waits = True

    def propose(self, brief: Brief, seconds: float) -> Wish | None:
        return None

    def read_nudge(self, text: str, brief: Brief) -> tuple[tuple[str, ...], str]:
        number = len(brief.nudges) + 1
        return (
            (),
            "Nothing was matched, since no agent runs here. It is in the brief; "
            f"a proposal replies with `answers: [{number}]`.",
        )
