"""A quick, seeded version of benchmarks/gate_errors.py, on simulated data."""

import gate_errors
import pytest
import simulated


def test_noise_is_rarely_promoted(project):
    simulated.flat(project, rows=4000)
    project.amend(data={"dir": str(project.data)}, resources={"workers": 2})
    rounds = gate_errors.noise_rounds(project.rules, project.root / "noise", 20)
    assert [round_["stderr"] > 0 for round_ in rounds] == [True] * 20
    assert sum(round_["verdict"] == "promoted" for round_ in rounds) <= 1


@pytest.mark.slow
def test_a_small_true_gain_is_promoted(tmp_path):
    effect = gate_errors.planted_effect()
    verdicts = [gate_errors.planted_round(tmp_path / str(seed), effect, seed)["verdict"] for seed in range(3)]
    assert verdicts.count("promoted") >= 2
