"""A section of the model card."""

from collections.abc import Iterator

from runner.reports.blocks import Block
from runner.reports.evidence import RunEvidence


def section(evidence: RunEvidence) -> Iterator[Block]:
    """Yield the section, if the model has one."""
    yield from ()
