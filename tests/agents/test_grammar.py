"""The built-in agent's grammar and scheduler, on simulated rows with one planted signal each."""

import numpy as np
import polars as pl
import pytest
import simulated
from scipy.special import expit

from runner.contract.loading import load_contract
from runner.data.integer_roles import with_roles_of_integers
from runner.data.profiles import profile_tables
from runner.data.splits import make_splits

ROWS = 4000


def labels(random, margin):
    return (random.rand(len(margin)) < expit(margin)).astype(int)


def roles(project):
    dataset = project.load()
    splits = make_splits(dataset, load_contract(project.rules).contract)
    return with_roles_of_integers(profile_tables(dataset, splits.development)["base"], dataset, splits).columns


def test_codes_and_counts_of_days_are_told_from_amounts_by_measuring(project):
    random = np.random.RandomState(0)
    rows = 12_000
    even = random.randint(200, size=rows)
    uneven = random.permutation(5000)[np.minimum(random.zipf(1.2, rows), 4999)]
    age = random.randint(18, 90, rows)
    day = random.randint(60, size=rows)
    columns = {
        "a": even,
        "b": uneven,
        "c": age,
        "d": 500 * random.poisson(20, rows),
        "e": random.geometric(0.1, rows),
        "f": day + random.randint(1, 900, 200)[even],
    }
    margin = 1.5 * random.normal(size=200)[even] + (age - 50) / 20
    frame = pl.DataFrame(columns | {"at": simulated.days(day), "bad": labels(random, margin)})
    found = roles(project.amend(data={"time": "at"}).write(train=frame))
    assert [column.name for column in found if column.is_code] == ["a", "b"]
    assert [column.name for column in found if column.counts_days] == ["f"]


def test_a_cross_of_three_codes_is_found_and_put_into_words(project):
    random = np.random.RandomState(0)
    codes = random.randint(6, size=(5, ROWS))
    margin = 2 * random.normal(size=(6, 6, 6))[codes[0], codes[1], codes[2]]
    frame = pl.DataFrame(dict(zip("pqrst", codes, strict=True)) | {"bad": labels(random, margin)})
    project.write(train=frame).drop("nudge.md", "try encodings").start(1, agent="builtin")
    round_ = project.rounds()[1]
    assert round_["verdict"] == "promoted" and "target_mean_by_p_and_q_and_r" in round_["added"]
    assert (
        "average outcome of training rows with the same p and q and r"
        in (project.folder / "model-card.md").read_text().lower()
    )


@pytest.mark.slow
def test_the_opening_learns_from_the_words_of_short_texts_that_seldom_recur(project):
    random = np.random.RandomState(0)
    words = np.array(["".join(random.choice(list("abcdefghijklmnop"), 6)) for _ in range(120)])
    first, second = random.randint(len(words), size=(2, 2000))
    titles = [f"{one} {other}" for one, other in zip(words[first], words[second], strict=True)]
    margin = 2 * random.normal(size=len(words))[[first, second]].sum(axis=0)
    frame = pl.DataFrame({"title": titles, "x": random.rand(2000).round(2), "bad": labels(random, margin)})
    project.amend(evaluation={"folds": 2}).write(train=frame).start(6, agent="builtin")
    rounds = {round_["proposal"]["name"]: round_ for round_ in project.rounds()}
    assert (rounds["phrases"]["arm"], rounds["phrases"]["added"]) == ("opening", ["phrases_text_model"])
    assert rounds["phrases"]["score"] > rounds["baseline"]["score"] + 0.2


@pytest.mark.slow
def test_a_value_is_derived_from_a_row_and_the_row_that_leads_to_it(project):
    """The label follows an order's weight: the sum over its lines of the quantity times the part's weight."""
    random = np.random.RandomState(0)
    lines = pl.DataFrame({"id": np.repeat(range(ROWS), 3), "part": random.permutation(3 * ROWS) % 900})
    lines = lines.unique(maintain_order=True)
    lines = lines.with_columns(quantity=random.choice([1, 2, 20], lines.height))
    parts = pl.DataFrame({"part": range(900), "we'ight": random.exponential(size=900).round(3)})
    parts = parts.with_columns(name=pl.Series([f'kind "{number % 20}"' for number in range(900)]))
    total = lines.join(parts, on="part").group_by("id").agg((pl.col("quantity") * pl.col("we'ight")).sum()).sort("id")
    margin = 2 * np.log(total["quantity"].to_numpy() / 12)
    tables = {
        "lines": {"path": "lines.csv", "key": "id"},
        "parts": {"path": "parts.csv", "key": "part", "parent": "lines"},
    }
    project.amend(data={"id": "id", "tables": tables}, scope={"actions": ["add_features"]})
    train = pl.DataFrame({"id": range(ROWS), "x": random.rand(ROWS).round(3), "bad": labels(random, margin)})
    project.write(train=train, lines=lines, parts=parts).start(4, agent="builtin")
    assert [screen["fault"] for screen in project.events("screened") if screen["fault"]] == []
    features = project.rounds()[-1]["champion"]["features"]
    assert any(name.startswith("parts_we_ight_times_lines_quantity") for name in features)


@pytest.mark.slow
def test_a_limit_on_rounds_leaves_a_library_and_ends_with_an_ensemble(project):
    simulated.flat(project, rows=500)
    project.amend(scope={"models": ["lightgbm", "linear"]}).start(10, agent="builtin", max_time="1h")
    arms = [round_["arm"] for round_ in project.rounds()[1:]]
    assert arms[0] == "opening" and arms[-1] == "ensembles"
    assert {"library linear", "library lightgbm"} <= set(arms)
    assert project.events("stopped")[0]["corrected_score"] <= project.rounds()[-1]["champion"]["score"]
    assert "Corrected for selection" in project.markdown


@pytest.mark.slow
def test_with_no_limit_but_a_night_it_stops_on_evidence_that_it_states(project, monkeypatch):
    monkeypatch.setattr("runner.agents.builtin.plan._SHORTEST_STRETCH_IN_SECONDS", 0.4)
    monkeypatch.setattr("runner.agents.builtin.plan._SHORTEST_STRETCH_IN_CVS", 0)
    simulated.flat(project, rows=500)
    project.amend(scope={"models": ["lightgbm", "linear"]}, promotion={"min_gain": 0.3})
    project.start(None, agent="builtin", max_time="8h")
    (stopped,) = project.events("stopped")
    assert "under the `min_gain`" in stopped["reason"]
    assert sum(round_["arm"] == "ensembles" for round_ in project.rounds()) >= 2


@pytest.mark.slow
def test_a_gap_between_dates_is_found_and_then_drawn_on_again(project):
    random = np.random.RandomState(0)
    first, second = random.randint(1000, size=(2, 2000))
    frame = pl.DataFrame({"a": simulated.days(first), "b": simulated.days(second), "x": random.rand(2000).round(2)})
    project.write(train=frame.with_columns(bad=labels(random, 4 * ((second - first) // 150 % 2) - 2)))
    project.drop("nudge.md", "more arithmetic").start(2, agent="builtin")
    assert "days_from_a_to_b" in project.rounds()[1]["champion"]["features"]
    answers = [screen["name"] for screen in project.events("screened") if screen["answers"]]
    assert answers[:2] == ["arithmetic_1", "arithmetic_2"] and len(answers) <= 6


@pytest.mark.slow
def test_an_ensemble_that_there_was_no_time_to_finish_is_chosen_again(project, monkeypatch):
    def too_long_for_the_first(evaluator, result, rounds):
        return 1e6 if len(result.recipe.members) > 1 and all(one.arm != "ensembles" for one in rounds) else 1

    monkeypatch.setattr("runner.evaluation.timing.seconds_to_finish_run", too_long_for_the_first)
    monkeypatch.setattr("runner.agents.builtin.plan._MODELS_BETWEEN_ENSEMBLES", 4)
    random = np.random.RandomState(0)
    values = random.normal(size=(8, 1200)).round(3)
    frame = pl.DataFrame(dict(zip("abcdefgh", values, strict=True)))
    project.write(train=frame.with_columns(bad=labels(random, values.sum(axis=0) + values[0] * values[1])))
    project.amend(scope={"models": ["lightgbm", "linear"], "actions": ["set_model", "ensemble"]})
    project.start(10, agent="builtin", max_time="1h")
    first, second, *_ = [round_ for round_ in project.rounds() if round_["arm"] == "ensembles"]
    assert (first["verdict"], first["rule"]) == ("failed", "stopping.max_time")
    assert (second["round"], second["verdict"]) == (first["round"] + 1, "promoted")
