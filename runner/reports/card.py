"""The model card, for a validator. The sections that show the audit's figures are in `audit_sections.py`."""

from collections.abc import Iterator

from runner.contract import editions
from runner.errors import counted, listed
from runner.records.recipe import Feature, Recipe
from runner.records.text import without_backticks
from runner.reports import alternatives, audit_sections, picture_sections, scorecard_section, shape_section
from runner.reports.blocks import Block, Bullets, Code, Heading, Paragraph, Table
from runner.reports.contract_text import amended_keys, contract_text
from runner.reports.evidence import RunEvidence
from runner.serving.reason_book import codes_of_inputs

_RULES_ON_POPULATION = ("data.as_of", "data.unlabelled", "data.weight")
_RULES_ON_LIMITS = ("data.tables", "evaluation", "evaluation.horizon")


def model_card(evidence: RunEvidence) -> Iterator[Block]:
    """Yield the card's sections in order, without a title."""
    yield Paragraph("It gives evidence for a validation, and claims no regulatory compliance.", "note")
    yield from _model_and_features(evidence)
    yield from picture_sections.effects(evidence)
    yield from scorecard_section.section(evidence)
    yield from shape_section.section(evidence)
    yield from _reason_codes(evidence)
    yield Heading("Population", level=3)
    yield Bullets([without_backticks(fact) for fact in _population(evidence)])
    if audit := evidence.audit:
        yield from audit_sections.all_sections(evidence, audit)
    elif evidence.state.finished:
        yield Paragraph("The final model's figures are missing, so the card has none on its performance.", "note")
    else:
        yield Paragraph("Performance, stability and fairness are measured when the run finishes.", "note")
    yield from alternatives.fairness(evidence)
    yield from alternatives.simplicity(evidence)
    yield Heading("Limits", level=3)
    yield Bullets([without_backticks(limit) for limit in _limits(evidence)])
    yield from _code(evidence.recipe)
    yield from _provenance(evidence)


def _model_and_features(evidence: RunEvidence) -> Iterator[Block]:
    features = evidence.features()
    model = model_in_words(evidence.recipe)
    yield Heading("The model and its features", level=3)
    yield Paragraph(f"{model}, on {counted(len(features), 'feature')}. {evidence.shares_in_words()}")
    if choice := _choice(evidence):
        yield Paragraph(choice)
    rows = []
    for feature in features:
        sources = listed(feature["sources"])
        rows.append([feature["name"], feature["meaning"], sources, str(feature["round"]), f"{feature['share']:.1%}"])
    yield Table(["Feature", "Meaning", "Source columns", "Defined in round", "Share"], rows, text_columns=3)


def _code(recipe: Recipe) -> Iterator[Block]:
    """Yield the code of every set of features, and of every model that is written in Python."""
    sources = list(dict.fromkeys(model.python for model in recipe.models if model.python))
    if recipe.sets or sources:
        yield Heading("Code", level=3)
    for feature_set in recipe.sets:
        names = [_name_and_output(feature) for feature in feature_set.features]
        yield Paragraph(f"Round {feature_set.round}, {feature_set.name}: {feature_set.hypothesis or 'no hypothesis.'}")
        yield Paragraph(f"It gives {listed(names, most=len(names))}.", "note")
        yield Code(f"The code of round {feature_set.round}", feature_set.code)
    for number, source in enumerate(sources, start=1):
        yield Code(f"Model {number} in Python", source)


def _name_and_output(feature: Feature) -> str:
    return f"{feature.name} (there called {feature.output})" if feature.renamed_from else feature.name


def _choice(evidence: RunEvidence) -> str | None:
    """Say that a person chose the champion, or that it is an older run's recipe, where the search did not pick it."""
    chosen = evidence.state.chosen_round
    return chosen.cause.text if chosen and chosen.cause else None


def _reason_codes(evidence: RunEvidence) -> Iterator[Block]:
    contract = evidence.state.contract
    if not contract.audit.reasons:
        return
    codes = codes_of_inputs(evidence.recipe, contract)
    rows = []
    for code, reason in contract.audit.reasons.items():
        inputs = [name for name, code_of_input in codes.items() if code_of_input == code]
        rows.append([code, reason.text, listed(inputs, most=len(inputs)) or "none of this model's"])
    yield Heading("Reason codes", level=3)
    yield Table(["Code", "Sentence", "Features, added up"], rows, text_columns=3)


def model_in_words(recipe: Recipe) -> str:
    """Say of which families a recipe's models are and, in an ensemble, what each weighs."""
    members = [f"{member.model.family} ({member.weight:.2f})" for member in recipe.members]
    families = listed(members, most=12) or recipe.model.family
    if recipe.intercept:
        return f"A stack of {families}"
    if recipe.members:
        return f"A blend of {families}"
    return f"One model: {families}"


def _population(evidence: RunEvidence) -> Iterator[str]:
    """Say which rows the model was made from, and which were left out."""
    state = evidence.state
    data = state.contract.data
    yield state.started.scheme
    if overview := evidence.overview:
        coverage = f"It covers {state.started.rows['labelled']:,} of the file's {overview['file_rows']:,} rows"
        if overview["span"]:
            first, last = overview["span"]
            coverage += f", decided from {first} to {last}"
        yield f"{coverage}."
    if data.where:
        yield f"Only rows where {data.where}."
    yield from (warning.reason for warning in state.warnings if warning.rule in _RULES_ON_POPULATION)
    has_immature_labels = any(warning.rule == "data.as_of" for warning in state.warnings)
    if has_immature_labels:
        return
    if data.as_of:
        yield f"Every row's outcome was due by {data.as_of}."
    elif data.time or evidence.is_lending:
        yield "There is no data.as_of, so rows whose outcome was not yet due were not looked for."


def _limits(evidence: RunEvidence) -> Iterator[str]:
    """Say what the card's figures do not show."""
    state = evidence.state
    contract = state.contract
    for warning in state.warnings:
        if warning.rule in _RULES_ON_LIMITS and not warning.needs_person:
            yield warning.reason
    if contract.edition < editions.WHOLE_COHORTS:
        yield "The run is of the contract's first edition, whose folds may split rows that are copies of each other."
    if trusted := contract.integrity.trusted:
        yield f"A person vouched for {listed(trusted, most=30)}, which the leak screen therefore passed."
    if contract.evaluation.refit and contract.evaluation.holdout:
        yield "The shipped model was refitted with the holdout's rows, so it is not the very one that was measured."
    if contract.evaluation.wants_labels and not contract.evaluation.is_regression:
        yield "Probabilities may be shifted so that the likeliest label scores best, which bears on calibration."
    if state.champion.round and not _choice(evidence):
        yield f"The champion is the best of {counted(state.rounds_used, 'attempt')}, which flatters its CV scores."
    if state.started.refit:
        yield "A refitted recipe is not held to the conditions of promotion. This card measures its drift and proxies."
    yield "Only rows with a known outcome are covered."
    if evidence.is_lending:
        yield "Nothing is known of applicants who were declined."
    if evidence.is_guessed_not_to_be_lending:
        yield "The card leaves out the sections that audit.lending: true adds, since they do not seem to suit."
    yield "Times, lags and delays are as the contract states them. A moderate leak looks like a strong column."


def _provenance(evidence: RunEvidence) -> Iterator[Block]:
    state = evidence.state
    versions = evidence.audit["versions"] if evidence.audit else {"runner": state.opened.version}
    named_versions = [f"{name} {version}" for name, version in versions.items()]
    hashes = state.started.data | {"folds": state.started.folds, "recipe": state.champion.recipe or ""}
    yield Heading("Provenance", level=3)
    yield Paragraph(f"Versions: {listed(named_versions, most=20)}.")
    yield Table(["Of", "SHA-256"], list(hashes.items()), text_columns=2)
    yield Code("The contract in force", contract_text(state))
    rows = [[str(change["round"]), change["key"], change["old"], change["new"]] for change in amended_keys(state)]
    if rows:
        yield Paragraph("The contract began otherwise. These are all its amendments.")
        yield Table(["Amended before round", "Key", "From", "To"], rows, text_columns=4)
    else:
        yield Paragraph("The contract was never amended.")
