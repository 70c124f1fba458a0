"""A brief in words. Each section has its share of a fixed size, so round 1,000 costs no more to read than round 50."""

from collections import Counter
from collections.abc import Iterable, Sequence

from runner.contract.data_section import BASE
from runner.contract.schema import CHOICES
from runner.contract.units import format_seconds
from runner.errors import counted, listed
from runner.families.registry import (
    is_installed,
    model_title,
)
from runner.records.brief import Brief, ColumnProfile, TableProfile
from runner.records.events import Round
from runner.records.idea_families import family_of, open_families
from runner.records.text import advice, figure, markdown

MOST_CHARACTERS = 56_000
_ROOM = {
    "Goal": 1000,
    "Contract": 1500,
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
    "Recent rounds": 9300,
    "Waiting for a round": 1500,
    "Where to look next": 700,
    "Plateau": 1000,
    "Budget": 300,
}

_HOW_TO_PROPOSE = """\
A feature is one DuckDB SELECT, or Python where the contract allows it, that returns `_row` and new columns, at most
one row for each `_row`. A value may depend only on its own row and that row's past. Related tables are already joined
to `base` and cut at each row's decision time. `features` holds `_row` and the champion's computed row features.
The supervisor does all measuring. From outside, put a `.sql`, `.py` or `.yaml` file in `experiments/inbox/`;
`runner instructions` says more."""


def render_brief(brief: Brief) -> str:
    """It holds no reading of the clock, so equal runs give equal briefs."""
    return "".join(brief_parts(brief, 1))


def brief_parts(brief: Brief, size: float) -> tuple[str, str]:
    """What seldom changes, and so can be cached; and the rest. `size` shrinks both, for a model with little room."""
    contract = brief.contract
    lasting = {
        "Goal": [markdown(contract.goal)] if contract.goal else [],
        "Contract": _contract(brief),
        "How to propose": [_HOW_TO_PROPOSE],
        "Tables": _tables(brief, int(_ROOM["Tables"] * size)),
        "Description of the data": [
            f"> {markdown(line)}" for line in brief.description[:4000].splitlines() if line.strip()
        ],
        "The Reader's notes": [markdown(brief.reading.notes)] if brief.reading else [],
    }
    recent = brief.rounds[-25:]
    current = {
        "Champion": _champion(brief),
        "Weak segments": _segments(brief),
        "Leaks": [f"- {advice(warning.reason)}" for warning in reversed(brief.warnings)],
        "Nudges": _nudges(brief),
        "Lessons": [
            *(f"- {markdown(lesson)}" for lesson in brief.summaries.lessons),
            *(f"- {markdown(f'An earlier run, {x.name}: {x.verdict}. {x.reason}')}" for x in reversed(brief.lessons)),
        ],
        "Earlier promotions": [
            round_line(r, 100) for r in reversed(brief.rounds[: -len(recent)]) if r.verdict == "promoted"
        ],
        "Recent rounds": [*_tally(brief.rounds), *(round_line(r) for r in reversed(recent))],
        "Waiting for a round": [
            f"- {markdown(str(d.proposal['name']))}: {markdown(str(d.proposal['hypothesis'])[:200])}"
            for d in brief.queue
        ],
        "Where to look next": _next(brief),
        "Plateau": _plateau(brief),
        "Budget": _budget(brief),
    }
    return f"# Brief for run {markdown(contract.name)}\n{_page(lasting, size)}", _page(current, size)


def round_line(round_: Round, most: int = 500) -> str:
    test, family = round_.comparison, family_of(round_)
    gain = f" ({figure(test.gain, True, test.score)} ± {figure(test.stderr, like=test.score)})" if test else ""
    hypothesis = str(round_.proposal.get("hypothesis", ""))[: most // 2]
    return "- " + markdown(
        f"Round {round_.round}, {round_.name[:120]}{f' ({family})' if family else ''}: {hypothesis} "
        f"{round_.verdict.capitalize()}{gain}. {round_.reason[:most]}"
    )


def within(lines: Sequence[str], room: int) -> list[str]:
    """As many of the first lines as fit, and a count of the rest."""
    kept: list[str] = []
    for line in lines:
        if len(line) >= room - 20:
            cut = [] if kept and room < 400 else [line[: max(room - 22, 0)] + "…"]
            rest = len(lines) - len(kept) - len(cut)
            return kept + cut + [f"(and {rest:,} more)"] * bool(rest)
        kept.append(line)
        room -= len(line) + 1
    return kept


def _page(sections: dict[str, list[str]], size: float) -> str:
    kept = {
        title: within(lines, max(int(_ROOM[title] * size), min(_ROOM[title], 600))) for title, lines in sections.items()
    }
    return "".join(f"\n## {title}\n\n" + "\n".join(lines).rstrip() + "\n" for title, lines in kept.items() if lines)


def _contract(brief: Brief) -> list[str]:
    contract, scope = brief.contract, brief.contract.scope
    direction = "higher" if contract.evaluation.sign > 0 else "lower"
    usable = {
        key: listed((n for n in getattr(scope, key) if is_installed(n) and (n != "python" or brief.python)), 12)
        or "none"
        for key in CHOICES
    }
    positive = "" if contract.data.positive is None else f" = {contract.data.positive}"
    return [
        f"- Target: {markdown(', '.join(contract.data.targets) + positive)}. Feature code never sees it.",
        f"- Metric: {contract.evaluation.traits.title} ({direction} is better), under {contract.cv} CV.",
        *[f"- Rows lie up to {contract.evaluation.horizon} past their origin, where tables are cut."]
        * bool(contract.evaluation.horizon),
        f"- Actions: {usable['actions']}. Languages: {usable['languages']}. Models: {usable['models']}.",
        f"- Promotion needs a gain of {contract.promotion.min_gain}, at confidence {contract.promotion.confidence:g}.",
        f"- At most {contract.simplicity.max_features} features. "
        f"Fewer win within {contract.simplicity.tolerance} of the best score.",
        *(f"- {markdown(name)} must be {way}." for name, way in scope.monotone.items()),
    ]


def _tables(brief: Brief, room: int) -> list[str]:
    """Facts about each column where they fit, and else its name and type. Narrow tables leave room to wide ones."""
    tables, facts = (brief.base, *brief.tables), brief.contract.agent.privacy != "schema"
    pages = {}
    for done, table in enumerate(sorted(tables, key=lambda table: len(table.columns))):
        lines, share = table_lines(table, facts), (room - 40) // (len(tables) - done)
        if sum(len(line) + 1 for line in lines) > share - 20:
            lines = within([lines[0], *_names_by_kind(table.columns)], max(share, 200))
        pages[table.name] = lines
        room -= sum(len(line) + 1 for line in lines) + 1
    return [line for table in tables for line in (*pages[table.name], "")]


def table_lines(table: TableProfile, facts: bool) -> list[str]:
    seen = f" {table.coverage:.0%} of rows see any, {table.mean_rows:.1f} on average." * facts
    lines = [
        "**base**: the rows to predict, with `_row`."
        if table.name == BASE
        else f"**{markdown(table.name)}**: `_row`, `_age_days` and these columns.{seen}"
    ]
    for column in table.columns:
        known = [column.kind, *["key"] * column.is_key]
        if column.shape:
            known += [
                "a list of its cells (i, j, value) that are not zero",
                f"i < {column.shape[0]}, j < {column.shape[1]}",
            ]
        else:
            known += ["free text"] * column.is_prose
            known += [f"{column.distinct:,} distinct", f"{column.missing:.0%} blank"] * facts
        levels = listed((str(level)[:40] for level in column.levels if column.kind == "text"), 12)
        lines.append("- " + markdown(f"{column.name}: {', '.join(known)}{f'; mostly {levels}' * bool(levels)}"))
    return lines


def _names_by_kind(columns: Iterable[ColumnProfile]) -> list[str]:
    kinds: dict[str, list[str]] = {}
    for column in columns:
        kinds.setdefault(column.kind, []).append(column.name)
    lines = [f"- {len(names)} of type {kind}: {markdown(', '.join(names))}" for kind, names in kinds.items()]
    return sorted(lines, key=len)


def _champion(brief: Brief) -> list[str]:
    champion, recipe = brief.champion, brief.recipe
    ranked = sorted(champion.importances.items(), key=lambda item: -item[1])
    fitted = set(recipe.features) - set(recipe.row_features())
    settings = listed((f"{name} {value}" for name, value in recipe.model.params.items()), 30)
    members = listed((f"{member.weight:.2f} {member.model.family}" for member in recipe.members), 12)
    return [
        f"Round {champion.round}, score {figure(champion.champion.score)}, {counted(len(ranked), 'feature')}.",
        *([f"Suspect: {markdown(champion.suspect)}"] if champion.suspect else []),
        *([f"An ensemble of {members}. New features go to every member. The first is:"] if members else []),
        "Python code." if recipe.model.python else f"{model_title(recipe.model.family)}, with {settings}.",
        "Shares of LightGBM's gain, on discovery rows:",
        *(f"- {markdown(name)}{' (fitted)' * (name in fitted)}: {share:.1%}" for name, share in ranked),
    ]


def _segments(brief: Brief) -> list[str]:
    return [
        f"- {markdown(f'{s.column} {s.part}')}: {s.loss:g} times the average loss, on {s.rows:,} discovery rows."
        for s in brief.champion.segments
        if brief.contract.agent.privacy != "schema"
    ]


def _nudges(brief: Brief) -> list[str]:
    answers: dict[int, list[str]] = {}
    for round_ in brief.rounds:
        for number in round_.answers:
            answers.setdefault(number, []).append(str(round_.round))
    return [
        f"- {n.nudge}. ({f'answered in round {listed(answers[n.nudge])}' if n.nudge in answers else 'open'}) "
        f"{markdown(n.text[:2000])}"
        for n in sorted(brief.nudges, key=lambda n: (n.nudge in answers, -n.nudge))
    ]


def _tally(rounds: Sequence[Round]) -> list[str]:
    tried = Counter(family for r in rounds[1:] if (family := family_of(r)))
    won = Counter(family_of(r) for r in rounds[1:] if r.verdict == "promoted")
    tally = listed((f"{family} {won[family]} of {count}" for family, count in tried.items()), 20)
    return [f"Promoted, by family: {tally}."] * bool(tried) + ["The newest first:"]


def _next(brief: Brief) -> list[str]:
    allowed, parent = open_families(brief.contract.scope.actions, brief.python), brief.tree.parent()
    closed = brief.plateau.avoid if brief.plateau else ()
    closed += () if brief.tables else ("child_model",)
    families = [family for family in brief.tree.families() if family in allowed and family not in closed]
    lines = [f"By gain for the work spent, and by how little each was tried: {listed(families[:4])}."] * bool(families)
    if parent is not brief.champion:
        lines.append(
            f"Round {parent.round} (score {figure(parent.score or 0)}) is a promising one to build on: "
            f"`parent: {parent.round}` adds its gains to yours."
        )
    return lines


def _plateau(brief: Brief) -> list[str]:
    if (plateau := brief.plateau) is None:
        return []
    closed = f" These families are closed: {listed(plateau.avoid)}." * bool(plateau.avoid)
    searched = [f"- Searched already: {markdown(q[:200])}" for s in reversed(brief.searches) for q in s.queries]
    return [f"Nothing was promoted in {counted(plateau.stale, 'round')}.{closed}", *searched]


def _budget(brief: Brief) -> list[str]:
    contract, stopping = brief.contract, brief.contract.stopping
    spent = f" ${brief.spent_usd:.2f} of ${contract.resources.max_cost_usd:g} is spent." * bool(brief.spent_usd)
    return [
        f"{len(brief.rounds) - 1} of {stopping.max_rounds} rounds are used.{spent} "
        f"The run has {format_seconds(stopping.max_time)} in all, "
        f"and one proposal {format_seconds(contract.resources.experiment_timeout)}."
    ]
