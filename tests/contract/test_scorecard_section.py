"""What the `scorecard` section refuses, with the line, and which edits of it loosen a contract."""

import pytest

from runner import RunnerError
from runner.contract.loading import load_contract
from runner.contract.loosening import loosened_keys
from runner.data.dataset import load_dataset
from runner.evaluation.contract_checks import check_scope_and_audit

HEAD = "name: t\ndata: {train: t.csv, target: y}\nevaluation: {metric: auc}\nscope: {monotone: {z: increasing}}\n"
ROWS = "x,z,kind,y\n" + "".join(f"{row % 17},{row % 5},{'abc'[row % 3]},{row % 2}\n" for row in range(200))


@pytest.fixture
def checked(tmp_path):
    def checked(section, head=HEAD):
        (tmp_path / "t.csv").write_text(ROWS)
        (tmp_path / "t.yaml").write_text(f"{head}scorecard:\n  {section}\n")
        file = load_contract(tmp_path / "t.yaml")
        with file.locating():
            check_scope_and_audit(load_dataset(file.contract, file.data_dir), file.contract)
        return file.contract

    return checked


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("x: {edges: [1, 5, 3]}", "each edge must be above the one before, and 3 follows 5"),
        ("x: {edges: [1, 1.00000001]}", "are one number to a model"),
        ("x: {edges: [1, 1e39]}", "an edge is too large"),
        ("x: {edges: [1, high]}", "should be a valid number"),
        ("x: {edges: 3}", "put it in square brackets"),
        ("x: [1, 2]", "write {edges: [10, 20]} for a number"),
        ("x: {edge: [1]}", 'Did you mean "edges"'),
        ("x: {shape: hump}", "should be 'peak' or 'valley'"),
        ("X: {groups: [[1], [2]]}", '"X" is not text, so it has no `groups`'),
        ("kind: {edges: [1]}", '"kind" is text, so it has no `edges`'),
        ("kind: {groups: [[a, b], [b]]}", '"b" is listed twice'),
        ("kind: {groups: [[a], []]}", "each group needs a value"),
        ("kind: {groups: [[a]], edges: [1]}", "Keep one kind"),
        ("z: {shape: peak}", "has a direction in `scope.monotone`"),
        ("LATER: {edges: [2]}", '"LATER" and "later" name one input'),
    ],
)
def test_wrong_bins_are_refused_with_their_line(checked, entry, message):
    with pytest.raises(RunnerError) as raised:
        checked(f"bins:\n    later: {{edges: [1]}}\n    {entry}")
    assert "t.yaml, line 8: " in str(raised.value) and message in str(raised.value)


def test_a_key_that_would_have_no_effect_is_refused(checked):
    with pytest.raises(RunnerError, match=r"line 6: `scorecard\.base_score` is for two classes"):
        checked("base_score: 500", HEAD.replace("auc", "rmse"))
    with pytest.raises(RunnerError, match="line 6: `scorecard` needs the contract's second edition"):
        checked("base_score: 500", f"edition: 1\n{HEAD}")


@pytest.mark.parametrize(
    ("strict", "loose"),
    [
        ("min_iv: 0.1", "min_iv: 0.05"),
        ("min_bin_share: 0.05", "min_bin_share: null"),
        ("max_bins: 4", "max_bins: 5"),
        ("max_correlation: 0.7", "max_correlation: 0.8"),
        ("points: proportional", "points: ordered"),
        ("bins: {x: {edges: [1]}}", "bins: {}"),
        ("bins: {}", "bins: {x: {shape: peak}}"),
    ],
)
def test_each_limit_loosens_one_way_only(checked, strict, loose):
    strict, loose = checked(strict), checked(loose)
    assert loosened_keys(strict, loose, 0.8) and not loosened_keys(loose, strict, 0.8)
