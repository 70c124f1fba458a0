"""A contract is read as people type it, and each fault in it is named with its line."""

import pytest
from projects import REPOSITORY

from runner import RunnerError
from runner.contract.amending import differences
from runner.contract.loading import load_contract
from runner.contract.schema import NO_LIMIT, Contract

MINIMAL = "name: n\nevaluation:\n  metric: auc\ndata:\n  train: t.csv\n  target: y\n"


def load(tmp_path, text, **flags):
    path = tmp_path / "c.yaml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_contract(path, flags, "c.yaml").contract


def test_four_keys_are_enough(tmp_path):
    contract = load(tmp_path, MINIMAL)
    assert (contract.cv, contract.evaluation.folds, contract.stopping.max_time) == ("stratified", 5, 8 * 3600)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("stoping: {}", 'line 7: "stoping" is not a known key. Did you mean "stopping"?'),
        (
            "  tables:\n    b: {path: b.csv, key: k, timless: true}",
            'line 8: "data.tables.b.timless" is not a known key. Did you mean "timeless"?',
        ),
        ("  tables:\n    b: {path: b.csv}", 'line 8: "data.tables.b.key" is missing'),
        ("  tables:\n    b: {path: b.csv, key: k, time: t}", "no decision time"),
        ("  tables:\n    b: {path: b.csv, key: k, parent: b}", "their own ancestors"),
        ("  tables:\n    b: {path: b.csv, key: k, lag: 3d}", "`lag` needs a `time`"),
        ("  tables:\n    base: {path: b.csv, key: k}", "cannot name a table"),
        ("  time: t\n  tables:\n    b: {path: b, key: k, time: t, lag: 12m}", "months or minutes"),
        ("  time: t\n  as_of: 2024-01-01", "line 8: data.as_of: it needs `evaluation.label_delay`"),
        ("  time: t\n  as_of: 30/06/2026", "in the form 2026-06-30"),
        ("name: m", 'line 7: "name" is already on line 1'),
        ("stopping:\n\tmax_time: 2m", "line 8: this is not valid YAML"),
        ("stopping: {max_time: soon}", "not a length of time"),
        ("stopping: {max_rounds: -1}", "stopping.max_rounds should be greater than or equal to 0"),
        ("promotion: {confidence: 95}", "promotion.confidence should be less than 1"),
        ("promotion: {min_gain: lots}", "not a margin"),
        ("resources: {memory: 8}", "not a size"),
        ("scope: [sql]", "scope should hold `key: value` lines"),
        ("scope: {actions: [add_feature]}", 'Did you mean "add_features"?'),
        ("goal: &a [*a]", "nests over"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, extra, message):
    with pytest.raises(RunnerError) as error:
        load(tmp_path, MINIMAL + extra)
    assert str(error.value).startswith("c.yaml")
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MINIMAL + "  history: {key: k}", "needs `data.time`"),
        (MINIMAL + "  time: t\n  history: {kye: k}", 'Did you mean "key"'),
        (MINIMAL + "  dir: d\n  source: kaggle:../x", "is not known"),
        (MINIMAL.replace("target: y", "target: [y, Y]"), "listed twice"),
        (MINIMAL.replace("auc", "my.py"), "does not name a function"),
        (MINIMAL.replace("auc", "auc\n  better: lower"), "a metric of your own"),
        (MINIMAL.replace("auc", "auc\n  horizon: 24mo"), "needs `data.time`"),
        (MINIMAL + "  images: {photo: {train: pictures}}", "where the cell goes"),
    ],
)
def test_keys_that_do_not_fit_together_are_refused(tmp_path, text, message):
    with pytest.raises(RunnerError, match=rf"line \d+: .*{message}"):
        load(tmp_path, text)


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        ("{base_url: 'http://me:secret@127.0.0.1'}", "cannot hold a secret"),
        ("{provider: bedrok}", 'is not a provider. Did you mean "bedrock"'),
        ("{provider: bedrock}", "such as global.anthropic.claude-opus-5-6"),
        ("{provider: bedrock, model: eu.anthropic.claude-opus-5-6, web_search: true}", "Bedrock has no web search"),
        ("{base_url: '127.0.0.1:8080'}", "is not an address"),
        ("{force_tools: true}", "is for a local model"),
        ("{privacy: aggregate}", "aggregates"),
    ],
)
def test_a_bad_agent_setting(tmp_path, agent, message):
    with pytest.raises(RunnerError, match=rf"line \d+: .*{message}") as error:
        load(tmp_path, f"{MINIMAL}agent: {agent}")
    assert "me:secret" not in str(error.value)


def test_keys_may_ask_for_nothing(tmp_path):
    idle = (
        "resources: {cluster: null}\nagent: "
        "{model: null, base_url: null, web_search: false, privacy: aggregates}\nscope:\n"
    )
    assert load(tmp_path, MINIMAL + idle) == load(tmp_path, MINIMAL)


def test_values_as_people_type_them(tmp_path):
    text = MINIMAL + "  positive: no\n  id: 007\npromotion: {min_gain: 1e-3}\nlogging: {keep_predictions: no}\n"
    contract = load(tmp_path, b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert (contract.data.positive, contract.data.id) == ("no", "007")
    assert (contract.promotion.min_gain.of(0.5), contract.logging.keep_predictions) == (0.001, False)


def test_text_escaped_by_a_json_writer(tmp_path):
    assert load(tmp_path, MINIMAL + r'goal: "\ud83d\ude00 \ud83d"').goal == "\U0001f600 \ufffd"


def test_contracts_are_compared_by_meaning(tmp_path):
    spelled = (
        MINIMAL.replace("auc", "AUC\n  cv: stratified\n  folds: 5") + "  dir: elsewhere\nstopping: {max_time: 480m}"
    )
    assert differences(load(tmp_path, MINIMAL), load(tmp_path, spelled)) == {}
    changed = load(tmp_path, MINIMAL, max_rounds=3)
    assert differences(load(tmp_path, MINIMAL), changed) == {"stopping.max_rounds": {"old": NO_LIMIT, "new": 3}}


def test_the_journals_copy_reads_back_the_same():
    contract = load_contract(REPOSITORY / "rules/credit.yaml").contract
    assert Contract.model_validate(contract.as_json()) == contract


def test_a_bad_flag_is_blamed_on_the_flag(tmp_path):
    with pytest.raises(RunnerError, match=r"^--max-time: "):
        load(tmp_path, MINIMAL, max_time="soon")


def test_a_name_cannot_leave_the_workspace(tmp_path):
    with pytest.raises(RunnerError, match="it names files"):
        load(tmp_path, MINIMAL.replace("name: n", "name: ../n"))
