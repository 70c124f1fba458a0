"""The one filtered view of a run that agents get. `holdout` and `stopped` events never enter it."""

import dataclasses

from runner.contract.data_section import BASE
from runner.contract.schema import BUILT
from runner.contract.units import format_seconds
from runner.errors import listed
from runner.journal.markdown import metric_name
from runner.records.brief import Brief, Lesson, TableProfile
from runner.records.events import Round
from runner.records.recipe import Recipe
from runner.records.state import RunState
from runner.records.text import figure, markdown
from runner.supervisor.bench import Bench
from runner.supervisor.visibility import Visibility

_RECENT, _FEATURES, _COLUMNS, _DESCRIPTION = 40, 60, 200, 4000

_HOW_TO_PROPOSE = """\
Put a `.sql` or `.yaml` file in `experiments/inbox/`. A `.sql` file is one DuckDB SELECT that returns `_row` and new
columns, at most one row for each `_row`; its leading comment is the hypothesis. A value may depend only on its own
row and that row's past. Related tables are already joined to `base` and cut at each row's decision time.
`features` holds `_row` and the champion's computed features. The supervisor does all measuring."""


def make_brief(bench: Bench, state: RunState, visibility: Visibility, recipe: Recipe) -> Brief:
    visible = visibility.tables()
    profiles = {
        name: dataclasses.replace(profile, columns=tuple(c for c in profile.columns if c.name in visible[name]))
        for name, profile in bench.profiles.items()
    }
    return Brief(
        contract=state.contract,
        description=bench.dataset.description,
        base=profiles.pop(BASE),
        tables=tuple(profiles.values()),
        champion=state.champion,
        recipe=recipe,
        rounds=tuple(state.rounds),
        nudges=tuple(state.nudges),
        warnings=tuple(warning for warning in state.warnings if warning.rule == "integrity"),
        lessons=tuple(Lesson(**lesson) for lesson in state.started.lessons),
    )


def render_brief(brief: Brief) -> str:
    """It holds no reading of the clock, so equal runs give equal briefs."""
    contract, champion = brief.contract, brief.champion
    scope, stopping = contract.scope, contract.stopping
    direction = "higher" if contract.evaluation.sign > 0 else "lower"
    ranked = sorted(champion.importances.items(), key=lambda item: -item[1])
    older = [r for r in brief.rounds[:-_RECENT] if r.verdict == "promoted"][-_RECENT:]
    answers = {n.nudge: [str(r.round) for r in brief.rounds if n.nudge in r.answers] for n in brief.nudges[-_RECENT:]}
    sections = {
        "Goal": [markdown(contract.goal)] if contract.goal else [],
        "Contract": [
            f"- Metric: {metric_name(contract.evaluation.metric)} ({direction} is better), under {contract.cv} CV.",
            f"- Actions: {listed(action for action in scope.actions if action in BUILT['actions']) or 'none'}.",
            f"- Promotion needs a gain of {contract.promotion.min_gain}, "
            f"at confidence {contract.promotion.confidence:g}.",
            f"- At most {contract.simplicity.max_features} features. "
            f"Fewer win within {contract.simplicity.tolerance} of the best score.",
            *(f"- {markdown(name)} must be {way}." for name, way in scope.monotone.items()),
            f"- {len(brief.rounds) - 1} of {stopping.max_rounds} rounds are used. "
            f"The run has {format_seconds(stopping.max_time)} in all.",
        ],
        "How to propose": [_HOW_TO_PROPOSE],
        "Tables": [line for table in (brief.base, *brief.tables) for line in _table(table)],
        "Description of the data": [
            f"> {markdown(line)}" for line in brief.description[:_DESCRIPTION].splitlines() if line.strip()
        ],
        "Champion": [
            f"Round {champion.round}, score {figure(champion.champion.score)}, {len(ranked)} features.",
            *([f"Suspect: {markdown(champion.suspect)}"] if champion.suspect else []),
            f"Settings: {listed((f'{name} {value}' for name, value in brief.recipe.model.params.items()), 30)}.",
            "Shares of the model's gain, on discovery rows:",
            *(f"- {markdown(name)}: {share:.1%}" for name, share in ranked[:_FEATURES]),
        ],
        "Leaks": [f"- {markdown(warning.reason)}" for warning in brief.warnings[-_RECENT:]],
        "Nudges": [
            f"- {nudge.nudge}. {markdown(nudge.text[:1000])} "
            f"({f'answered in round {listed(rounds)}' if (rounds := answers[nudge.nudge]) else 'open'})"
            for nudge in brief.nudges[-_RECENT:]
        ],
        "Lessons of an earlier run": [
            f"- {markdown(f'{x.name}: {x.verdict}. {x.reason}')}" for x in brief.lessons[-_RECENT:]
        ],
        "Rounds": [_round(round_) for round_ in (*older, *brief.rounds[-_RECENT:])],
    }
    body = "".join(f"\n## {title}\n\n" + "\n".join(lines).rstrip() + "\n" for title, lines in sections.items() if lines)
    return f"# Brief for run {markdown(contract.name)}\n{body}"


def _table(table: TableProfile) -> list[str]:
    if table.name == BASE:
        lines = ["**base**: the rows to predict, with `_row`."]
    else:
        seen = f"{table.coverage:.0%} of rows see any, {table.mean_rows:.1f} on average"
        lines = [f"**{markdown(table.name)}**: `_row`, `_age_days` and these columns. {seen}."]
    for column in table.columns[:_COLUMNS]:
        facts = [column.kind, *["key"] * column.is_key, f"{column.distinct:,} distinct", f"{column.missing:.0%} blank"]
        levels = (
            f"; mostly {listed((str(level)[:40] for level in column.levels), 12)}"
            if column.kind == "text" and column.levels
            else ""
        )
        lines.append("- " + markdown(f"{column.name}: {', '.join(facts)}{levels}"))
    return [*lines, *([f"- and {len(table.columns) - _COLUMNS} more"] if len(table.columns) > _COLUMNS else []), ""]


def _round(round_: Round) -> str:
    test = round_.comparison
    gain = f" ({figure(test.gain, True, test.score)} ± {figure(test.stderr, like=test.score)})" if test else ""
    hypothesis = str(round_.proposal.get("hypothesis", ""))[:300]
    return "- " + markdown(
        f"Round {round_.round}, {round_.name[:120]}: {hypothesis} {round_.verdict.capitalize()}{gain}. "
        f"{round_.reason[:500]}"
    )
