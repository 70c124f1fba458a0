"""A brief in words. Each section has its share of a fixed size, so round 1,000 costs no more to read than round 50."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from runner.agent_host.diagnosis_text import diagnosis_lines
from runner.agent_host.disclosure import may_show_aggregates
from runner.agent_host.table_text import describe_tables
from runner.agent_host.truncation import truncate_lines
from runner.contract.schema import CHOICES, NO_LIMIT
from runner.contract.units import format_seconds
from runner.errors import counted, listed
from runner.families.registry import STAND_IN, is_installed, model_title
from runner.records.brief import Brief
from runner.records.events import Round
from runner.records.idea_families import family_of, open_families
from runner.records.text import advice, figure, format_gain, markdown

MOST_CHARACTERS = 56_000
"""No brief is longer than this."""
_ROOM = {
    "Goal": 1000,
    "Contract": 1700,
    "How to propose": 700,
    "Tables": 14_000,
    "Description of the data": 4500,
    "The Reader's notes": 2500,
    "Champion": 3500,
    "Weak segments": 900,
    "Leaks": 2000,
    "Nudges": 5000,
    "Lessons": 4500,
    "Earlier promotions": 2000,
    "Recent rounds": 7600,
    "Diagnosis": 1600,
    "Waiting for a round": 1500,
    "Where to look next": 700,
    "Plateau": 1000,
    "Budget": 300,
}
"""The most characters that each section may take."""
_LEAST_ROOM = 600
"""No section is shrunk to fewer characters than this."""
_RECENT_ROUNDS = 25
_RECENT_ROUNDS_OF_THE_SEARCH = 6
"""Beside another agent the search plays so many rounds that they would crowd out the agent's own."""
_DIAGNOSED_ROUNDS = 2
_DESCRIPTION_CHARACTERS = 4000
_SUGGESTED_FAMILIES = 4
_INPUTS_WITH_A_SHARE = 30

_HOW_TO_PROPOSE = """\
A feature is one DuckDB SELECT, or Python where the contract allows it, that returns `_row` and new columns, at most
one row for each `_row`. A value may depend only on its own row and that row's past. Related tables are already joined
to `base` and cut at each row's decision time. `features` holds `_row` and the champion's computed row features.
The supervisor does all measuring. Use `propose` or, with no such tool, put a `.sql`, `.py` or `.yaml` file in
`experiments/inbox/`; `runner instructions` says more."""


class BriefText(NamedTuple):
    """A brief in words, in two parts."""

    lasting: str
    """The sections that seldom change, and so can be cached."""
    current: str
    """The sections that change with every round."""


def render_brief(brief: Brief) -> str:
    """Return the whole brief as markdown. It holds no reading of the clock, so equal runs give equal briefs."""
    text = render_brief_in_parts(brief, 1)
    return text.lasting + text.current


def render_brief_in_parts(brief: Brief, size: float) -> BriefText:
    """Return the brief as markdown, shrunk by the factor `size` for a model with little room."""
    contract = brief.contract
    tables = (brief.base, *brief.tables)
    lasting = {
        "Goal": [markdown(contract.goal)] if contract.goal else [],
        "Contract": _contract_lines(brief),
        "How to propose": [_HOW_TO_PROPOSE],
        "Tables": describe_tables(tables, contract.agent.privacy, int(_ROOM["Tables"] * size)),
        "Description of the data": _description_lines(brief),
        "The Reader's notes": [markdown(brief.reading.notes)] if brief.reading else [],
    }
    current = {
        "Champion": _champion_lines(brief),
        "Weak segments": _segment_lines(brief),
        "Leaks": _leak_lines(brief),
        "Nudges": _nudge_lines(brief),
        "Lessons": _lesson_lines(brief),
        "Earlier promotions": _earlier_promotion_lines(brief.rounds),
        "Recent rounds": _recent_round_lines(brief.rounds),
        "Diagnosis": _diagnosis_lines(brief),
        "Waiting for a round": _queue_lines(brief),
        "Where to look next": _suggestion_lines(brief),
        "Plateau": _plateau_lines(brief),
        "Budget": _budget_lines(brief),
    }
    title = f"# Brief for run {markdown(contract.name)}\n"
    return BriefText(title + _render_sections(lasting, size), _render_sections(current, size))


def round_line(round_: Round, most: int = 500) -> str:
    """Return a round as a list item, with `most` characters of its reason and half as many of its hypothesis."""
    title = f"Round {round_.round}, {round_.name[:120]}"
    if family := family_of(round_):
        title += f" ({family})"
    if "parent" in round_.proposal and round_.parent is not None:
        title += f", on round {round_.parent}"
    hypothesis = _shortened(str(round_.proposal.get("hypothesis", "")), most // 2)
    verdict = round_.verdict.capitalize()
    if test := round_.comparison:
        gain = format_gain(test.gain, test.stderr, test.score)
        verdict += f" ({gain} against the champion)" if "parent" in round_.proposal else f" ({gain})"
    opening = markdown(f"{title}: {hypothesis} {verdict}.")
    return f"- {opening} {advice(_shortened(round_.reason, most))}"


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def _render_sections(sections: dict[str, list[str]], size: float) -> str:
    """Cut each section to its room and put it under its title. An empty section is left out."""
    text = ""
    for title, lines in sections.items():
        if lines:
            room = max(int(_ROOM[title] * size), min(_ROOM[title], _LEAST_ROOM))
            body = "\n".join(truncate_lines(lines, room)).rstrip()
            text += f"\n## {title}\n\n{body}\n"
    return text


def _contract_lines(brief: Brief) -> list[str]:
    contract = brief.contract
    evaluation = contract.evaluation
    target = ", ".join(contract.data.targets)
    if contract.data.positive is not None:
        target += f" = {contract.data.positive}"
    direction = "higher" if evaluation.sign > 0 else "lower"
    lines = [
        f"- Target: {markdown(target)}. Feature code never sees it.",
        f"- Metric: {evaluation.traits.title} ({direction} is better), under {contract.cv} CV.",
    ]
    if not brief.can_screen:
        lines.append(
            "- The data is so small that the tools see the rows that rounds score. Every variant of an experiment "
            "therefore raises the bar for all your later rounds: try few."
        )
    elif contract.cv == "time":
        lines.append("- The discovery rows, which the tools see, are mostly early ones. Rounds score later periods.")
    if evaluation.horizon:
        lines.append(f"- Rows lie up to {evaluation.horizon} past their origin, where tables are cut.")
    if count := contract.data.count_without_origin:
        lines.append(
            f"- Times are counts of {count.unit}s with no known origin. Their dates are made up, with 0 as "
            f"{count.start:%Y-%m-%d}: use gaps and cycles, and name no year, month, weekday or holiday."
        )
    usable = {key: _usable_choices(getattr(contract.scope, key), brief) for key in CHOICES}
    lines += [
        f"- Actions: {usable['actions']}. Languages: {usable['languages']}. Models: {usable['models']}.",
        f"- Promotion needs a gain of {contract.promotion.min_gain}, at confidence {contract.promotion.confidence:g}.",
        f"- At most {contract.simplicity.max_features} features. "
        f"Fewer win within {contract.simplicity.tolerance} of the best score.",
    ]
    lines += [f"- {markdown(name)} must be {trend}." for name, trend in contract.scope.monotone.items()]
    return lines


def _usable_choices(allowed: Sequence[str], brief: Brief) -> str:
    """List those of the allowed actions, languages or models that can run here."""
    usable = [name for name in allowed if is_installed(name) and (name != "python" or brief.python)]
    return listed(usable, 12) or "none"


def _description_lines(brief: Brief) -> list[str]:
    if not brief.description and not brief.dictionary:
        return ["There is none, so go by the goal, the names of the columns and their values."]
    notes = []
    if len(brief.description) > _DESCRIPTION_CHARACTERS:
        notes.append(
            f"This is the start of {len(brief.description):,} characters. The tool `description` has them all."
        )
    if brief.dictionary:
        notes.append("The tool `description` has a dictionary of the columns, which it can search.")
    lines = brief.description[:_DESCRIPTION_CHARACTERS].splitlines()
    return notes + [f"> {markdown(line)}" for line in lines if line.strip()]


def _champion_lines(brief: Brief) -> list[str]:
    round_ = brief.champion
    recipe = brief.recipe
    features = counted(len(round_.importances), "feature")
    lines = [f"Round {round_.round}, score {figure(round_.champion.score)}, {features}."]
    if round_.suspect:
        lines.append(f"Suspect: {markdown(round_.suspect)}")
    if brief.testing_round.round != round_.round:
        recipe = brief.testing_recipe
        lines.append(
            f"Proposals build on round {brief.testing_round.round} (score {figure(brief.testing_round.score or 0)}), "
            "the best of the branch that the built-in search follows. What gains over it is kept, and faces the "
            "champion again in the next ensemble, which may also take a model from any other round. That round has:"
        )
    if recipe.members:
        members = listed((f"{member.weight:.2f} {member.model.family}" for member in recipe.members), 12)
        lines.append(f"An ensemble of {members}. New features go to every member. The first is:")
    if recipe.model.python:
        lines.append("Python code.")
    else:
        settings = listed((f"{name} {value}" for name, value in recipe.model.params.items()), 30)
        lines.append(f"{model_title(recipe.model.family)}, with {settings}.")
    lines.append(f"The inputs' shares of the gain in a quick {STAND_IN.title}, on discovery rows:")
    fitted = set(recipe.features) - set(recipe.row_features())
    shares = brief.testing_importances
    names = sorted(shares, key=lambda name: -shares[name])
    for name in names[:_INPUTS_WITH_A_SHARE]:
        remark = " (fitted)" if name in fitted else ""
        lines.append(f"- {markdown(name)}{remark}: {shares[name]:.1%}")
    if others := names[_INPUTS_WITH_A_SHARE:]:
        together = sum(shares[name] for name in others)
        lines.append(f"{len(others)} more have {together:.0%}. `profile` lists the table `features`. The next are:")
        lines.append(markdown(listed(others, _INPUTS_WITH_A_SHARE)))
    return lines


def _leak_lines(brief: Brief) -> list[str]:
    if not brief.warnings:
        return []
    warnings = [f"- {advice(warning.reason)}" for warning in reversed(brief.warnings)]
    return ["The run's owner was told this. Only the owner can release a column or amend the contract.", *warnings]


def _segment_lines(brief: Brief) -> list[str]:
    if not may_show_aggregates(brief.contract.agent.privacy):
        return []
    lines = []
    for segment in brief.testing_round.segments or brief.champion.segments:
        name = markdown(f"{segment.column} {segment.part}")
        lines.append(f"- {name}: {segment.loss:g} times the average loss, on {segment.rows:,} discovery rows.")
    return lines


def _nudge_lines(brief: Brief) -> list[str]:
    """List the open nudges and then the answered ones, each kind with its newest first."""
    answering_rounds: dict[int, list[str]] = {}
    for round_ in brief.rounds:
        for number in round_.answers:
            answering_rounds.setdefault(number, []).append(str(round_.round))
    lines = []
    for nudge in sorted(brief.nudges, key=lambda nudge: (nudge.nudge in answering_rounds, -nudge.nudge)):
        rounds = answering_rounds.get(nudge.nudge)
        status = f"answered in round {listed(rounds)}" if rounds else "open"
        lines.append(f"- {nudge.nudge}. ({status}) {markdown(nudge.text[:2000])}")
    return lines


def _lesson_lines(brief: Brief) -> list[str]:
    lessons = list(brief.lessons.lessons)
    for inherited in reversed(brief.earlier_rounds):
        lessons.append(f"An earlier run, {inherited.name}: {inherited.verdict}. {inherited.reason}")
    return [f"- {markdown(lesson)}" for lesson in lessons]


def _earlier_promotion_lines(rounds: Sequence[Round]) -> list[str]:
    recent = {round_.round for round_ in _recent(rounds)}
    earlier = [round_ for round_ in rounds if round_.round not in recent]
    return [round_line(round_, 100) for round_ in reversed(earlier) if round_.verdict == "promoted"]


def _recent(rounds: Sequence[Round]) -> list[Round]:
    """Return the rounds that the brief lists, the newest first."""
    own = [round_ for round_ in rounds if not round_.stand_in][-_RECENT_ROUNDS:]
    of_the_search = [round_ for round_ in rounds if round_.stand_in][-_RECENT_ROUNDS_OF_THE_SEARCH:]
    return sorted([*own, *of_the_search], key=lambda round_: -round_.round)[:_RECENT_ROUNDS]


def _diagnosis_lines(brief: Brief) -> list[str]:
    """Diagnose the latest rounds that the agent brought. Earlier ones can be looked up."""
    lines = []
    for round_ in reversed([round_ for round_ in brief.rounds if round_.is_from_outside][-_DIAGNOSED_ROUNDS:]):
        if sentences := diagnosis_lines(round_, brief):
            lines.append(f"- Round {round_.round}: {markdown(' '.join(sentences))}")
    return lines


def _recent_round_lines(rounds: Sequence[Round]) -> list[str]:
    """Count the whole run's promotions by family of idea, and list the recent rounds."""
    tried: Counter[str] = Counter()
    promoted: Counter[str] = Counter()
    for round_ in rounds[1:]:
        if family := family_of(round_):
            tried[family] += 1
            if round_.verdict == "promoted":
                promoted[family] += 1
    lines = []
    if tried:
        counts = listed((f"{family} {promoted[family]} of {count}" for family, count in tried.items()), 20)
        lines.append(f"Promoted, by family: {counts}.")
    lines.append("The newest first:")
    lines += [round_line(round_) for round_ in _recent(rounds)]
    return lines


def _queue_lines(brief: Brief) -> list[str]:
    lines = []
    for drafted in brief.queue:
        name = str(drafted.proposal["name"])
        hypothesis = str(drafted.proposal["hypothesis"])[:200]
        lines.append(f"- {markdown(name)}: {markdown(hypothesis)}")
    return lines


def _suggestion_lines(brief: Brief) -> list[str]:
    """Name the families of idea, and the round to build on, that the search tree favours."""
    allowed = open_families(brief.contract.scope.actions, brief.python)
    parent = brief.tree.parent()
    closed = set(brief.plateau.avoid) if brief.plateau else set()
    if not brief.tables:
        closed.add("child_model")
    families = [family for family in brief.tree.idea_families() if family in allowed and family not in closed]
    lines = []
    if families:
        suggested = listed(families[:_SUGGESTED_FAMILIES])
        lines.append(f"By gain for the work spent, and by how little each was tried: {suggested}.")
    if parent is not brief.champion and not brief.contract.searches_meanwhile:
        lines.append(
            f"Round {parent.round} (score {figure(parent.score or 0)}) is a promising one to build on: "
            f"`parent: {parent.round}` adds its gains to yours."
        )
    return lines


def _plateau_lines(brief: Brief) -> list[str]:
    plateau = brief.plateau
    if plateau is None:
        return []
    summary = f"Nothing was promoted in {counted(plateau.stale, 'round')}."
    if plateau.avoid:
        summary += f" These families are closed: {listed(plateau.avoid)}."
    lines = [summary]
    for search in reversed(brief.web_searches):
        lines += [f"- Searched already: {markdown(query[:200])}" for query in search.queries]
    return lines


def _budget_lines(brief: Brief) -> list[str]:
    stopping = brief.contract.stopping
    resources = brief.contract.resources
    of_how_many = f" of {stopping.max_rounds}" if stopping.max_rounds < NO_LIMIT else ""
    sentences = [f"{len(brief.rounds) - 1}{of_how_many} rounds are used."]
    if brief.spent_usd:
        sentences.append(f"${brief.spent_usd:.2f} of ${resources.max_cost_usd:g} is spent.")
    sentences.append(
        f"The run has {format_seconds(stopping.max_time)} in all, "
        f"and one proposal {format_seconds(resources.experiment_timeout)}."
    )
    return [" ".join(sentences)]
