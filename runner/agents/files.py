"""The agent of a run whose proposals all come through the inbox, from a person or from another program."""

from collections.abc import Sequence

from runner.agents import AgentProposal
from runner.records.brief import Brief


class FilesAgent:
    """An agent that proposes nothing, so that the run waits for files in its inbox."""

    name = "files"
    waits_for_inbox = True

    def propose(self, brief: Brief, seconds: float) -> AgentProposal | None:
        return None

    def propose_on_the_side(
        self, brief: Brief, seconds: float, under_way: Sequence[AgentProposal]
    ) -> AgentProposal | None:
        return None

    def evidence_to_stop(self, brief: Brief) -> str | None:
        return None

    def read_nudge(self, text: str, brief: Brief) -> tuple[tuple[str, ...], str]:
        """Match nothing, and reply with how a proposal can answer the nudge."""
        number = len(brief.nudges) + 1
        reply = (
            "Nothing was matched, since no agent runs here. It is in the brief; "
            f"a proposal replies with `answers: [{number}]`."
        )
        return (), reply
