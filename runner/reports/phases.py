"""The six phase reports. Every figure is the supervisor's, and what Claude wrote is marked as its commentary."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from runner.errors import counted, listed
from runner.records.events import Round
from runner.records.idea_families import family_of
from runner.records.text import figure
from runner.referee.integrity import strength_in_words
from runner.reports.answer import PSI_LIMIT
from runner.reports.blocks import Block, Bullets, Code, Heading, Paragraph, Table
from runner.reports.evidence import Evidence

_LATEST = 150


def _background(evidence: Evidence) -> Iterator[Block]:
    state, contract = evidence.state, evidence.state.contract
    yield Paragraph(contract.goal or "The contract states no goal.")
    yield Bullets(
        [
            state.started.scheme,
            f"The metric is {evidence.metric}, and {'higher' if contract.evaluation.sign > 0 else 'lower'} is better.",
            f"Promotion needs a gain of {contract.promotion.min_gain} at confidence {contract.promotion.confidence:g}.",
            f"Proposals come from: {state.opened.agent}.",
            *(f"Nudge {nudge.nudge}: {nudge.text[:300]}" for nudge in state.nudges[-20:]),
        ]
    )
    if description := evidence.look.get("description"):
        yield Code("The description of the data", description)
    yield from _commentary([state.reading.notes] if state.reading else [])


def _first_look(evidence: Evidence) -> Iterator[Block]:
    if not (look := evidence.look):
        return
    mean = format(look["outcome"]["mean"], ",.4g" if look["task"] == "regression" else ".1%")
    yield Paragraph(
        f"The training file has {counted(look['file_rows'], 'row')}, and there are {look['test_rows']:,} to score. "
        f"Outside the holdout, the mean of {look['outcome']['name']} is {mean}."
    )
    for number, table in enumerate(look["tables"]):
        yield Heading(table["name"], 3)
        if number:
            yield Paragraph(
                f"{table['coverage']:.0%} of decisions see any row, and then {table['mean_rows']:.1f} on average."
            )
        rows = [[name, kind, f"{distinct:,}", f"{blank:.1%}"] for name, kind, distinct, blank in table["columns"]]
        yield Table(["Column", "Type", "Distinct", "Blank"], rows, 2)


def _cleaning(evidence: Evidence) -> Iterator[Block]:
    notes = [w.reason for w in evidence.state.warnings if w.rule.startswith("data") or w.effect]
    yield Bullets(notes) if notes else Paragraph("The files were read with nothing to report.")
    yield Table(["Kept from agents and models", "As"], list(evidence.look.get("hidden", {}).items()), 2)
    steps = [f"{step.tool} on {listed(step.columns)}" for step in evidence.recipe.model.steps]
    yield Paragraph(
        f"The champion's cleaning steps: {listed(steps) or 'none, since its models take blanks and outliers'}."
    )
    yield from _attempts(evidence, ("clean",))


def _analysis(evidence: Evidence) -> Iterator[Block]:
    if not (look := evidence.look):
        return
    style = ",.4g" if look["task"] == "regression" else ".1%"
    yield Heading("The outcome by the strongest columns", 3)
    yield Paragraph(
        "On discovery rows, in groups of at least 20." if look["rates"] else "The rows have no inputs of their own."
    )
    rows = [
        [
            own["name"] * (not k),
            strength_in_words(look["task"], own["strength"]) * (not k),
            name,
            f"{n:,}",
            format(mean, style),
        ]
        for own in look["rates"]
        for k, (name, n, mean) in enumerate(own["groups"])
    ]
    yield Table(["Column", "Alone", "Value", "Rows", look["outcome"]["name"]], rows, 3)
    yield Heading("Shift from training to test rows", 3)
    shifts = sorted(look["shift"].items(), key=lambda item: -item[1])[:15]
    rows = [[name, "drift" * (psi > PSI_LIMIT), f"{psi:.3f}"] for name, psi in shifts]
    yield Table(["Column", "Flag", "PSI"], rows, 2) if rows else Paragraph("It needs 200 test rows and a raw column.")


def _features(evidence: Evidence) -> Iterator[Block]:
    state, leading = evidence.state, evidence.features()
    screened = counted(sum(screen.candidates for screen in state.screens), "candidate")
    named = listed((f"{own['name']} ({own['share']:.0%})" for own in leading), 5)
    yield Paragraph(
        f"The champion has {counted(len(leading), 'feature')}{f', led by {named}' * bool(named)}. "
        f"{screened} went through the screen."
    )
    tried = Counter(family_of(r) or "not stated" for r in state.rounds[1:])
    won = Counter(family_of(r) or "not stated" for r in state.rounds[1:] if r.verdict == "promoted")
    yield Table(
        ["Family of idea", "Tried", "Promoted"], [[n, str(count), str(won[n])] for n, count in tried.most_common()]
    )
    yield from _attempts(evidence, ("add_features", "drop_features"))
    yield from _commentary(state.lessons.lessons)


def _modelling(evidence: Evidence) -> Iterator[Block]:
    recipe, champion = evidence.recipe, evidence.state.champion.champion
    yield Paragraph(f"The champion is round {champion.round}, with CV {evidence.metric} {figure(champion.score)}.")
    weights = [member.weight for member in recipe.members] or [1]
    rows = [
        [model.family, listed((f"{name} {value}" for name, value in model.params.items()), 30), f"{weight:.2f}"]
        for model, weight in zip(recipe.models, weights, strict=True)
    ]
    yield Table(["Model", "Settings", "Weight"], rows, 2)
    yield from _attempts(evidence, ("set_model", "tune", "ensemble"))


def _attempts(evidence: Evidence, actions: tuple[str, ...]) -> Iterator[Block]:
    own = [r for r in evidence.state.rounds if r.proposal.get("action") in actions]
    if earlier := [r for r in own[:-_LATEST] if r.verdict != "promoted"]:
        yield Paragraph(f"The journal has {counted(len(earlier), 'earlier attempt')} that are not shown.", "note")
    yield rounds_table([r for r in own[:-_LATEST] if r.verdict == "promoted"] + own[-_LATEST:])


def rounds_table(rounds: Sequence[Round]) -> Table:
    def cells(round_: Round) -> list[str]:
        test, score = round_.comparison, "" if round_.score is None else figure(round_.score)
        gain = f"{figure(test.gain, True, test.score)} ± {figure(test.stderr, like=test.score)}" if test else ""
        idea = f"{round_.name}: {str(round_.proposal.get('hypothesis', ''))[:300]}"
        return [str(round_.round), idea, round_.verdict if round_.round else "baseline", score, gain]

    return Table(["Round", "Idea", "Verdict", "CV score", "Gain ± standard error"], list(map(cells, rounds)), 3)


def _commentary(texts: Sequence[str]) -> Iterator[Block]:
    if texts:
        yield Paragraph("Claude's commentary, which the supervisor has not checked:", "note")
        yield from (Paragraph(text, "quote") for text in texts)


PHASES: dict[str, Callable[[Evidence], Iterator[Block]]] = {
    "Background": _background,
    "First look": _first_look,
    "Cleaning": _cleaning,
    "Deeper analysis": _analysis,
    "Features": _features,
    "Modelling": _modelling,
}
