"""The candidates that a template stands for, and the plain proposal that adds any set of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from runner.contract.actions import STATISTICS_TOOL
from runner.errors import RoundEnded
from runner.records.candidates import Frame, Output, select_items
from runner.records.proposal import Proposal
from runner.records.text import sql_name
from runner.rounds.actions.shared import known_names
from runner.rounds.templates import choices

_KEYS_OF_A_TEMPLATE = ("choices", "seeds", "monotone")


@dataclass(frozen=True)
class TemplateCandidate:
    """One feature that a template can give: an expression within a frame, or else a statistic as it is written."""

    name: str
    expression: str = ""
    frame: Frame | None = None
    statistic: dict[str, Any] | None = None
    combination: choices.Combination = field(default_factory=dict)
    """The choices that it depends on."""
    stem: str = ""
    """Its name as the template has it, which it shares with its other combinations."""


def is_of_features(proposal: Proposal) -> bool:
    """Return whether a template's variants are features that one proposal can hold together."""
    is_query_or_statistics = proposal.tool == STATISTICS_TOOL or not (proposal.tool or proposal.python)
    return proposal.action == "add_features" and is_query_or_statistics


def expand(proposal: Proposal) -> list[TemplateCandidate]:
    """Return the candidates of a proposal with `choices`, or end its round if it is no sound template."""
    if not is_of_features(proposal):
        reason = (
            "A round takes `choices` only for `sql` or for the tool `statistics`. Try the variants of anything else in "
            "an experiment, and propose the best."
        )
        raise RoundEnded("failed", "proposal", reason)
    candidates = _statistics(proposal) if proposal.tool else _outputs(proposal)
    choices.require_few(len(candidates))
    known_names(proposal.monotone, [name for candidate in candidates for name in (candidate.name, candidate.stem)])
    return list({candidate.name.lower(): candidate for candidate in candidates}.values())


def adding(candidates: Sequence[TemplateCandidate], template: Proposal) -> dict[str, Any]:
    """Return the proposal, as a file would hold it, that adds these candidates in place of the template."""
    names = [candidate.name for candidate in candidates]
    written = {key: value for key, value in template.as_json().items() if key not in _KEYS_OF_A_TEMPLATE}
    directions = {name.lower(): direction for name, direction in template.monotone.items()}
    for candidate in candidates:
        if direction := directions.get(candidate.name.lower(), directions.get(candidate.stem.lower())):
            written.setdefault("monotone", {})[candidate.name] = direction
    if not template.tool:
        return written | {"sql": _query_of(candidates)}
    written["args"] = (template.args or {}) | {"statistics": [candidate.statistic for candidate in candidates]}
    if template.sql:
        # The query only serves the statistics.
        written["features"] = names
    return written


def _outputs(proposal: Proposal) -> list[TemplateCandidate]:
    choices.require_placeholders(proposal.sql, proposal.choices)
    # The parser takes a while to load, and most runs have no template.
    from runner.rounds.templates.select_list import split_query

    frame, items = split_query(str(proposal.sql))
    candidates: list[TemplateCandidate] = []
    for item in items:
        choices.require_few(len(candidates))
        for combination in choices.combinations([item, frame], proposal.choices):
            candidates.append(
                TemplateCandidate(
                    name=choices.name_for(item.name, combination),
                    expression=choices.filled_text(item.expression, combination),
                    frame=Frame(*(choices.filled_text(text, combination) for text in frame)),
                    combination=combination,
                    stem=item.name,
                )
            )
    return candidates


def _statistics(proposal: Proposal) -> list[TemplateCandidate]:
    written = (proposal.args or {}).get("statistics")
    if not isinstance(written, list) or not all(isinstance(one, dict) and "name" in one for one in written):
        raise RoundEnded("failed", "proposal", "`args.statistics` must be a list of statistics, each with a `name`.")
    choices.require_placeholders(written, proposal.choices)
    candidates: list[TemplateCandidate] = []
    for statistic in written:
        choices.require_few(len(candidates))
        for combination in choices.combinations(statistic, proposal.choices):
            name = choices.name_for(str(statistic["name"]), combination)
            filled = choices.filled(statistic, combination) | {"name": name}
            candidates.append(
                TemplateCandidate(name, statistic=filled, combination=combination, stem=str(statistic["name"]))
            )
    return candidates


def _query_of(candidates: Sequence[TemplateCandidate]) -> str:
    """Return one query for all the candidates. Where their frames differ, it joins a query for each."""
    outputs_by_frame: dict[Frame, list[Output]] = {}
    for candidate in candidates:
        assert candidate.frame is not None
        outputs_by_frame.setdefault(candidate.frame, []).append(Output(candidate.name, candidate.expression))
    queries = [
        f"{frame.head},\n  {select_items(outputs)}\n{frame.tail}\n" for frame, outputs in outputs_by_frame.items()
    ]
    if len(queries) == 1:
        return queries[0]
    names = ", ".join(sql_name(candidate.name) for candidate in candidates)
    joins = "".join(f"LEFT JOIN (\n{query}) USING (_row)\n" for query in queries)
    return f"SELECT _row, {names}\nFROM (SELECT _row FROM base)\n{joins}"
