"""The clauses on promotion, simplicity and suspicious inputs, given figures that are made up."""

import pytest

from runner.contract.schema import Contract
from runner.records.events import PairedTest
from runner.referee import integrity, promotion, simplicity


def contract(metric="auc", time=None, **sections):
    data = {"train": "t.csv", "target": "y", "time": time}
    return Contract.model_validate({"name": "n", "data": data, "evaluation": {"metric": metric}, **sections})


def comparison(gain, stderr=0.001, folds=(1, 1, 1), inputs=11, sign=1):
    """Return the paired test of a challenger against a champion that scores 0.8 with 10 inputs."""
    scores = {"score": 0.8 + sign * gain, "against": 0.8, "gain": gain, "stderr": stderr}
    return PairedTest(**scores, freedom=1000, fold_gains=folds, inputs=inputs, inputs_against=10)


@pytest.mark.parametrize(
    ("test", "rules", "promoted", "rule", "words"),
    [
        (comparison(0.0017), contract(), True, "promotion", "Better in 3 of 3 folds"),
        (comparison(0.0016), contract(), False, "promotion.confidence", "Inconclusive"),
        (comparison(0.0016), contract(promotion={"confidence": 0.9}), True, "promotion", "Better"),
        (comparison(-0.0016), contract(), False, "promotion.confidence", "Inconclusive"),
        (comparison(-0.0017), contract(), False, "promotion", "Worse"),
        (comparison(0, 0), contract(promotion={"min_gain": 0}), False, "promotion.confidence", "Inconclusive"),
        (comparison(0.009), contract(promotion={"min_gain": "1%"}), True, "promotion", "Better"),
        (comparison(0.009), contract(promotion={"min_gain": 0.01}), False, "promotion.min_gain", "less than"),
        (comparison(0.01, folds=(1, 1, -1, -1)), contract(time="t"), False, "promotion", "2 of 4 periods"),
        (comparison(0.01, folds=(1, 1, -1, -1)), contract(), True, "promotion", "2 of 4 folds"),
    ],
)
def test_promotion(test, rules, promoted, rule, words):
    decision = promotion.judge_gain(test, rules)
    assert (decision.promoted, decision.rule) == (promoted, rule)
    assert words in decision.reason


@pytest.mark.parametrize(("metric", "sign"), [("auc", 1), ("rmse", -1)])
def test_a_simpler_model_is_measured_against_the_best_score_so_far(metric, sign):
    rules = contract(metric, simplicity={"tolerance": 0.001})

    def wins(inputs, best):
        test = comparison(-0.0008, inputs=inputs, sign=sign)
        return simplicity.reconsider(promotion.judge_gain(test, rules), test, best, rules).promoted

    assert wins(9, best=0.8)
    assert not wins(10, best=0.8)
    assert not wins(9, best=0.8 + sign * 0.0008)


@pytest.mark.parametrize(
    ("strength", "skills", "expected"),
    [
        (0.94, [0.59, 0.22], 1),
        (0.94, [0.59, 0.58, 0.22], 2),
        (0.85, [0.40, 0.30, 0.16, 0.0], 0),
        (0.70, [0.10, 0.01], 0),
        (0.99, [0.80, 0.73, 0.66, 0.50, 0.05], 4),
    ],
    ids=["one leak", "a leak and its copy", "three honest columns", "a weak model", "a family of leaks"],
)
def test_which_inputs_carry_a_suspicious_share(strength, skills, expected):
    assert integrity.count_carriers("binary", strength, skills) == expected
