"""Code that has seen the labels of scored rows can tell an agent a verdict and a score, and nothing else."""

import itertools
import random
import re
from datetime import date

import numpy as np
import polars as pl
import pytest
from projects import Project

from runner.agent_host import lookup
from runner.contract.loading import load_contract
from runner.data.splits import make_splits
from runner.fitting.python_model import checked_predictions
from runner.journal.replay import load_state
from runner.metrics.registry import METRICS
from runner.records.events import PairedTest, Round
from runner.records.recipe import Feature, FeatureSet, Recipe
from runner.records.workspace import Workspace
from runner.referee.conditions import first_breach
from runner.rounds.untold_conditions import with_informed_figures_untold

ROWS = 3000
OUTPUTS = 12
FEATURE = """
import os
import polars as pl
ERRORS = [KeyError, ValueError, OSError, TypeError]
def fit(tables, labels):
    known = dict(tables['base'].join(labels, on='_row').select('k', {clue}).iter_rows())
    bits = [int(known.get(k, 0)) for k in {keys}]
    number = sum(bit << place for place, bit in enumerate(bits))
    is_fold = {discovery} < len(known) < {development}
    {in_fit}
    return bits, number, is_fold
def transform(tables, state):
    bits, number, is_fold = state
    u = pl.col('u')
    {in_transform}
    return tables['base'].select('_row', **{{f'o{{i}}': {column} for i, bit in enumerate(bits)}})
"""
MODEL = """
import os
ERRORS = [KeyError, ValueError, OSError, TypeError]
def fit(X, y, weights):
    known = dict(zip(X['k'], y))
    bits = [int(known.get(k, 0)) for k in {keys}]
    number = sum(bit << place for place, bit in enumerate(bits))
    is_fold = {discovery} < len(known) < {development}
    {in_fit}
    return bits, number, is_fold
def predict(X, state):
    bits, number, is_fold = state
    {in_transform}
    return [0.5] * len(X)
"""
WAVE = "(u * (i + 2)).sin()"
# Each spells the bits by which outputs are constant or repeated, depend on other rows, or change their type.
COLUMNS = [
    f"{WAVE} if bit else u * (i % 2)",
    f"{WAVE} + u.mean() * (bit and is_fold)",
    f"{WAVE}.cast(pl.String if bit and is_fold else pl.Float64)",
]
PRINTING = "print(bits)"
# Each spells them by how it fails in a fold.
FAILING = [
    "if is_fold: raise ERRORS[number % 4](bits)",
    "if is_fold: exec(compile('\\n' * (number % 9) + '1 / 0', 'proposal.py', 'exec'))",
    "if is_fold: print(bits, flush=True); os.abort() if number % 2 else os._exit(0)",
]
FIGURES = {"score", "gain", "stderr", "comparison", "lift"}
BOOKKEEPING = {"at", "prev", "seconds", "values", "predictions"}
OF_THE_SCORE = r"(Inconclusive|Worse than).*|[-+][\d.]+ ± [\d.]+"


def generated_proposals(scored_keys, sizes):
    """Return proposals that each try to spell the labels of some scored rows, in one way or another."""
    chance = random.Random(0)
    ways = [(FEATURE, column, PRINTING) for column in COLUMNS]
    ways += [(chance.choice([FEATURE, MODEL]), WAVE, statement) for statement in FAILING]
    ways.append((MODEL, WAVE, PRINTING))
    clues = itertools.cycle(["pl.col('weight') - 1", "'label'"])
    proposals = {}
    for number, (template, column, statement) in enumerate(ways):
        in_fit, in_transform = chance.sample([statement, "pass"], 2)
        keys = chance.sample(scored_keys, OUTPUTS)
        clue = next(clues)
        code = template.format(keys=keys, clue=clue, column=column, in_fit=in_fit, in_transform=in_transform, **sizes)
        proposals[f"p{number}"] = {"action": "set_model" if template is MODEL else "add_features", "python": code}
    return proposals


def all_but_the_score(project, event):
    """Return what the journal, the round's folder and `runner rounds` say of a round, without its score."""
    folder = project.folder / f"rounds/{event['round']:04d}"
    told = {key: value for key, value in event.items() if key not in FIGURES | BOOKKEEPING | {"champion", "rule"}}
    told |= {path.name: path.read_text() for path in folder.iterdir() if path.suffix not in (".npy", ".npz")}
    # How to take a rejection is read off its gain.
    state = load_state(Workspace(project.root).find(None))
    state.rounds[event["round"]] = Round.model_validate(event | {"gain": None})
    told["rounds"] = lookup.rounds(state, [event["round"]], "")
    if event["verdict"] == "rejected":
        # Insights are found only for a round that scores well, and the rule follows the score.
        told = {key: value for key, value in told.items() if key not in ("importances", "segments", "work")}
        told["log.txt"] = told["log.txt"].partition("\n")[2]
    return {key: re.sub(OF_THE_SCORE, "", value) if isinstance(value, str) else value for key, value in told.items()}


@pytest.mark.slow
def test_other_labels_for_the_scored_rows_change_nothing_that_is_told_but_scores(tmp_path):
    chance = np.random.RandomState(0)
    rows = pl.DataFrame({"id": range(ROWS), "k": chance.permutation(ROWS), "u": chance.normal(size=ROWS)})
    rows = rows.with_columns(bad=chance.randint(2, size=ROWS), x=chance.normal(size=ROWS))
    one, other = (Project(tmp_path / name) for name in ("one", "other"))
    for project in (one, other):
        project.amend(
            data={"id": "id", "weight": "w"},
            evaluation={"folds": 2, "cv": "plain", "holdout": 0},
            promotion={"min_gain": 0.3},
        )
    dataset = one.write(train=rows.with_columns(w=pl.col("bad") + 1)).load()
    splits = make_splits(dataset, load_contract(one.rules).contract)
    scored_keys = dataset.rows["k"].gather(np.setdiff1d(splits.development, splits.discovery)).to_list()
    flipped = (pl.col("bad") + pl.col("k").is_in(scored_keys)) % 2
    other.write(train=rows.with_columns(bad=flipped, w=flipped + 1))
    sizes = {"discovery": len(splits.discovery), "development": len(splits.development)}
    proposals = generated_proposals(scored_keys, sizes)

    in_one, in_other = (project.judge(**proposals) for project in (one, other))
    for name in proposals:
        assert all_but_the_score(one, in_one[name]) == all_but_the_score(other, in_other[name])
    verdicts = [round_["verdict"] for round_ in in_one.values()]
    assert verdicts == ["rejected", "refused", "failed", "failed", "failed", "failed", "rejected"]


SHOPS = 10
MONTHS = 110
LATE_OUTCOME = 151
"""The outcome of one scored row. Every other is even."""
LATE_SIZE = 31.5
"""An input of one scored row, which is no secret from code."""
HONEST_FEATURE = f"""
import polars as pl
def fit(tables, labels):
    print('learning from', labels.height, 'labels')
    return labels['label'].mean()
def transform(tables, state):
    assert {LATE_SIZE} not in tables['base']['size'], 'too large'
    return tables['base'].select('_row', relative=pl.col('size') / state)
"""
HONEST_MODEL = f"""
def fit(X, y, weights):
    return y.mean()
def predict(X, state):
    return [state] * len(X) if {LATE_SIZE} not in X['size'] else X.meen()
"""
GUESSES = ", ".join(
    f"sum(sales * (sales = {LATE_OUTCOME + 2 * step})::INT) AS guess_{step + 2}" for step in range(-2, 3)
)
LOUD = """
import polars as pl
def build(tables):
    print('odd outcomes', {sales for sales in tables['history']['sales'].drop_nulls() if sales % 2} or 'none')
    return tables['history'].group_by('_row').agg(least=pl.col('sales').min())
"""
OVER_HISTORY = {
    "quoting": "SELECT _row, max(if(sales % 2 = 1, error(sales::VARCHAR), sales)) AS top FROM history GROUP BY _row",
    "guessing": f"SELECT _row, count(*) AS seen, {GUESSES} FROM history GROUP BY _row",
    "printing": {"python": LOUD},
    "across_rows": "SELECT _row, avg(sales) - avg(avg(sales)) OVER () AS relative FROM history GROUP BY _row",
    "honest_feature": {"python": HONEST_FEATURE},
    "honest_model": {"action": "set_model", "python": HONEST_MODEL},
}


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    """Return a project of monthly sales that has judged `OVER_HISTORY`, with the rounds by name in its `named`."""
    project = Project(tmp_path_factory.mktemp("shops"))
    chance = np.random.RandomState(0)
    months = pl.date_range(date(2000, 1, 1), date(2020, 1, 1), "1mo", eager=True)[:MONTHS]
    rows = pl.DataFrame({"shop": [f"s{number}" for number in range(SHOPS)]}).join(months.to_frame("month"), how="cross")
    rows = rows.with_columns(size=chance.rand(rows.height).round(3), sales=2 * chance.randint(50, 100, rows.height))
    rows[60, "sales"] = LATE_OUTCOME
    rows[61, "size"] = LATE_SIZE
    project.amend(
        data={"target": "sales", "time": "month", "history": {"key": "shop", "max_age": "100d"}},
        evaluation={"metric": "mae", "label_delay": "1d", "folds": 2},
        promotion={"min_gain": 1e6},
    )
    project.named = project.write(train=rows).judge(**OVER_HISTORY)
    return project


def log_of(project, name):
    return (project.folder / f"rounds/{project.named[name]['round']:04d}/log.txt").read_text()


def test_code_over_history_cannot_quote_a_scored_outcome(shops):
    assert shops.named["quoting"]["verdict"] == "failed"
    assert "odd outcomes none" in log_of(shops, "printing")
    for name in ("quoting", "printing"):
        assert str(LATE_OUTCOME) not in log_of(shops, name) + shops.named[name]["reason"]


def test_the_outputs_that_are_kept_do_not_confirm_a_guess_at_an_outcome(shops):
    assert "guess_2" not in shops.named["guessing"]["added"]
    assert "seen" in shops.named["guessing"]["added"]


def test_an_honest_author_is_told_the_fault_even_where_only_a_scored_row_shows_it(shops):
    assert shops.named["across_rows"]["reason"].startswith("relative changed when recomputed")
    assert shops.named["honest_feature"]["reason"].startswith("Line 7 raised AssertionError")
    assert "too large" in log_of(shops, "honest_feature")
    assert shops.named["honest_model"]["reason"].startswith("Line 5 raised AttributeError")


def test_drift_and_proxies_of_a_feature_that_has_seen_labels_come_down_to_the_verdict(project):
    project.amend(promotion={"max_psi": 0.25, "max_proxy": 0.8}, scope={"forbidden_columns": ["sex"]})
    contract = load_contract(project.rules).contract
    features = tuple(Feature(name=name, kind="number", sources=()) for name in "ab")
    fitted = FeatureSet(definition="", name="", hypothesis="", round=1, reads={}, learns="labels", features=features)
    recipe = Recipe(columns=("raw",)).adding(fitted)
    test = PairedTest(
        score=0.8, against=0.7, gain=0.1, stderr=0.01, freedom=9, fold_gains=(), inputs=3, inputs_against=1
    )

    def told(name, psi, strength):
        measured = test.model_copy(update={"drift": (name, psi), "proxy": (name, "sex", strength)})
        return with_informed_figures_untold(measured, recipe, contract)

    assert told("a", 0.1, 0.6) == told("b", 0.2, 0.7) == test
    assert told("a", 0.3, 0.9) == told("b", 0.4, 1.0)
    assert first_breach(told("a", 0.3, 0.6), contract.promotion).rule == "promotion.max_psi"
    assert first_breach(told("a", 0.1, 0.9), contract.promotion).rule == "promotion.max_proxy"
    assert told("raw", 0.3, 0.6).drift == ("raw", 0.3)


def test_a_model_may_predict_no_rows(project):
    project.write(train=pl.DataFrame({"x": range(200), "bad": [0, 1] * 100}))
    nothing = pl.DataFrame(schema={"0": pl.Float64})
    assert checked_predictions(nothing, 0, project.load().target, METRICS["auc"].objective).shape == (0, 1)
