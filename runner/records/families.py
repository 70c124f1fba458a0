"""Families of idea. A plateau closes those that led to it."""

from runner.records.events import Round

FAMILIES = {
    "aggregates": "counts and statistics of a related table, over windows or under conditions",
    "trends": "change over time, recent against long-run",
    "ratios": "ratios, differences and interactions of a row's own values",
    "sequences": "the order of events: streaks, gaps, transitions, rhythm",
    "calendar": "seasons, weekdays, durations between dates",
    "text": "parts of strings and codes",
    "encodings": "target, frequency and group encodings (fitted)",
    "neighbours": "outcomes of similar rows, clusters, projections (fitted)",
    "child_model": "a model over a related table's rows, aggregated to the parent (fitted)",
    "model": "another kind of model, or other settings",
    "ensemble": "a blend, stack or bag of models",
    "cleaning": "blanks, outliers, duplicates and types",
    "simplification": "fewer features",
}
FITTED = ("encodings", "neighbours", "child_model")
_OF_ACTION = {
    "set_model": "model",
    "tune": "model",
    "drop_features": "simplification",
    "clean": "cleaning",
    "ensemble": "ensemble",
}


def family_of_action(action: object) -> str | None:
    """Where the action leaves no doubt."""
    return _OF_ACTION.get(str(action))


def open_families(actions: tuple[str, ...], python: bool) -> list[str]:
    by_action = {_OF_ACTION.get(action) for action in actions}
    of_features = [name for name in FAMILIES if name not in _OF_ACTION.values() and (python or name not in FITTED)]
    return [name for name in FAMILIES if name in by_action or (name in of_features and "add_features" in actions)]


def family_of(round_: Round) -> str | None:
    return family_of_action(round_.proposal.get("action")) or round_.family
