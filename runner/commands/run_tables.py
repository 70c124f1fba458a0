"""A run's rounds and its champion's inputs, as pandas frames."""

import pandas as pd

from runner.records.state import RunState
from runner.records.workspace import RunPaths
from runner.reports.evidence import evidence_so_far

_LEADERBOARD_TYPES = {
    "round": "int64",
    "name": "str",
    "verdict": "str",
    "score": "float64",
    "gain": "float64",
    "stderr": "float64",
    "champion": "bool",
    "models": "str",
    "seconds": "float64",
    "suspect": "str",
}
_FEATURE_TYPES = {
    "name": "str",
    "share": "float64",
    "round": "int64",
    "meaning": "str",
    "hypothesis": "str",
    "sources": "object",
    "direction": "str",
}


def leaderboard(state: RunState) -> pd.DataFrame:
    """Return the rounds that were promoted or rejected with a score, the best first."""
    sign = state.contract.evaluation.sign
    # A quarantined round has a score too, and would lead.
    scored = [
        round_ for round_ in state.rounds if round_.verdict in ("promoted", "rejected") and round_.score is not None
    ]
    rows = [
        round_.model_dump(include=set(_LEADERBOARD_TYPES))
        | {"name": round_.name, "champion": round_.round == state.champion.round, "models": ", ".join(round_.models)}
        for round_ in sorted(scored, key=lambda round_: -sign * (round_.score or 0))
    ]
    return pd.DataFrame(rows, columns=list(_LEADERBOARD_TYPES)).astype(_LEADERBOARD_TYPES)


def champion_features(paths: RunPaths, state: RunState) -> pd.DataFrame:
    """Return the champion's inputs, the most important first. Before round 0 there are none."""
    evidence = evidence_so_far(paths, state)
    features = evidence.features() if evidence else []
    return pd.DataFrame(features, columns=list(_FEATURE_TYPES)).astype(_FEATURE_TYPES)
