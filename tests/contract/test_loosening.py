"""Which edits loosen a contract, and that no half-saved file changes anything before it has settled."""

import os
import random
import time

import pytest
import yaml

from runner import RunnerError
from runner.contract.amending import FROZEN_SECTIONS, differences
from runner.contract.edits import ContractEdit
from runner.contract.loading import load_contract
from runner.contract.loosening import LOOSENS_WHEN, loosened_keys
from runner.contract.schema import Contract
from runner.contract.sections import Section
from runner.records.contract_watch import (
    SECONDS_IF_CUT,
    SECONDS_IF_CUT_BEFORE_A_RESUME,
    SECONDS_IF_SHORTENED,
    SECONDS_IF_WHOLE,
    ContractWatch,
)
from runner.records.workspace import RunPaths, Workspace

HEAD = "name: t\ndata: {train: t.csv, target: y}\nevaluation: {metric: auc}\n"
SCORE = 0.8
STRICT_AND_LOOSE = {
    "scope.actions": (["tune"], ["tune", "clean"]),
    "scope.languages": (["sql"], ["sql", "python"]),
    "scope.models": (["linear"], ["linear", "lightgbm"]),
    "scope.forbidden_columns": (["age_band", "age", "sex"], ["age_band"]),
    "scope.monotone": ({"dti": "increasing", "loans.late": "decreasing"}, {"dti": "increasing"}),
    "scope.use_id": (False, True),
    "scope.unsafe_python": (False, True),
    "scope.tools": ({}, {"mine": "tools.py:mine"}),
    "integrity.trusted": (["paid"], ["paid", "paid_late"]),
    "promotion.min_gain": (0.015, "1.5%"),
    "promotion.confidence": (0.995, 0.9),
    "promotion.max_psi": (0.15, 0.25),
    "promotion.max_proxy": (0.65, 0.75),
    "simplicity.tolerance": ("0.01%", 0.001),
    "simplicity.max_features": (25, 250),
    "simplicity.max_models": (1, 11),
    "resources.max_cost_usd": (1.5, 15),
    "resources.cluster": (None, "tcp://127.0.0.1:8786"),
    "agent.kind": ("files", "claude"),
    "agent.web_search": (False, True),
    "agent.privacy": ("schema", "rows"),
    "agent.prices": ({"input": 30, "output": 150}, {"input": 30, "output": 15}),
}
ON_BEDROCK = "agent: {provider: bedrock, model: %s}"
NEUTRAL = {"stopping.max_rounds": (50, 5000), "stopping.max_time": ("1h30m", "24h"), "resources.workers": (1, 16)}


def text_of(values, flow=False):
    sections = {}
    for key, value in values.items():
        section, name = key.split(".")
        sections.setdefault(section, {})[name] = value
    return HEAD + yaml.safe_dump(sections, sort_keys=False, default_flow_style=flow)


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "t.yaml").write_text(text)
        return load_contract(tmp_path / "t.yaml")

    return load


def edit_of(before, after, has_writer=False):
    return ContractEdit(before.contract, SCORE, before.document, after, has_writer)


def test_every_key_that_may_be_amended_is_classified():
    keys = set()
    for name, field in Contract.model_fields.items():
        if name in FROZEN_SECTIONS:
            continue
        is_section = isinstance(field.default, Section)
        keys |= {f"{name}.{key}" for key in type(field.default).model_fields} if is_section else {name}
    assert keys == set(LOOSENS_WHEN)


@pytest.mark.parametrize("key", STRICT_AND_LOOSE)
def test_each_rule_loosens_one_way_only(load, key):
    strict, loose = (
        load(text_of({"scope.forbidden_columns": ["sex"], key: value})).contract for value in STRICT_AND_LOOSE[key]
    )
    assert loosened_keys(strict, loose, SCORE) == tuple(differences(strict, loose)) != ()
    assert loosened_keys(loose, strict, SCORE) == ()


@pytest.mark.parametrize(
    ("before", "after", "loosened"),
    [
        ("scope: {forbidden_columns: [Sex, a.b]}", "scope: {forbidden_columns: [b, SEX]}", ()),
        ("scope: {forbidden_columns: [b]}", "scope: {forbidden_columns: [a.b]}", ("scope.forbidden_columns",)),
        ("scope: {monotone: {a: increasing}}", "scope: {monotone: {a: decreasing}}", ("scope.monotone.a",)),
        ("agent: {base_url: 'http://127.0.0.1:1'}", "", ("agent.base_url",)),
        ("agent: {provider: vertex}", "", ("agent.provider",)),
        ("", "agent: {provider: foundry}", ("agent.provider",)),
        ("", "agent: {model: claude-haiku-5-5}", ()),
        (ON_BEDROCK % "eu.anthropic.claude-opus-5-6", ON_BEDROCK % "eu.anthropic.claude-sonnet-5-6", ()),
        (ON_BEDROCK % "eu.anthropic.claude-opus-5-6", ON_BEDROCK % "global.anthropic.claude-opus-5", ("agent.model",)),
        ("agent: {model: claude-opus-5-5}", "agent: {model: claude-opus-5-5, prices: {input: 4, output: 20}}", ()),
        ("promotion: {max_psi: 0.2}", "", ("promotion.max_psi",)),
        ("simplicity: {max_features: 400}\nstopping: {max_rounds: 2}", "", ()),
    ],
)
def test_a_loosening_is_told_by_its_meaning(load, before, after, loosened):
    assert loosened_keys(load(HEAD + before).contract, load(HEAD + after).contract, SCORE) == loosened


def generated_values(chance):
    choices = STRICT_AND_LOOSE | NEUTRAL
    keys = {"scope.forbidden_columns", *chance.sample(sorted(choices), 5)}
    return {key: chance.choice(choices[key]) for key in chance.sample(sorted(keys), len(keys))}


def valid_cuts(text, load):
    for length in range(len(HEAD), len(text)):
        try:
            yield load(text[:length])
        except RunnerError:
            continue


@pytest.mark.parametrize("seed", range(6))
def test_no_truncation_of_a_contract_changes_anything_at_once(load, seed):
    chance = random.Random(seed)
    whole = load(text_of(generated_values(chance), flow=chance.choice([False, None])))
    cuts = [cut for cut in valid_cuts(whole.document.text, load) if differences(whole.contract, cut.contract)]
    assert len(cuts) > 3
    for cut in cuts:
        edit = edit_of(whole, cut)
        assert differences(whole.contract, edit.contract_meanwhile()) == {}
        assert edit.may_be_cut and not edit.ends_as_before


@pytest.mark.parametrize("seed", range(6))
def test_no_truncation_of_an_edited_and_reordered_contract_loosens_it_unmeant(load, seed):
    chance = random.Random(seed)
    values = generated_values(chance)
    edited = list((values | generated_values(chance)).items())
    chance.shuffle(edited)
    before = load(text_of(values))
    meant = load(text_of(dict(edited)))
    cuts = list(valid_cuts(meant.document.text, load))
    assert cuts
    for cut in cuts:
        edit = edit_of(before, cut)
        meanwhile = edit.contract_meanwhile()
        assert loosened_keys(before.contract, meanwhile, SCORE) == ()
        assert meanwhile.stopping.max_rounds in (
            before.contract.stopping.max_rounds,
            meant.contract.stopping.max_rounds,
        )
        unmeant = set(loosened_keys(before.contract, cut.contract, SCORE)) & set(
            differences(meant.contract, cut.contract)
        )
        was_written = {key for key in unmeant if ".".join(key.split(".")[:2]) in values}
        assert edit.may_be_cut or not was_written


def test_a_number_that_is_cut_short_waits_in_a_file_that_never_had_a_last_newline(load):
    before = load(HEAD + "goal: first\nstopping:\n  max_rounds: 100")
    edit = edit_of(before, load(HEAD + "goal: second\nstopping:\n  max_rounds: 1"))
    assert [change.name for change in edit.waiting] == ["stopping.max_rounds"]
    assert edit_of(before, load(HEAD + "goal: second\nstopping:\n  max_rounds: 200")).waiting == []


def test_a_forbidden_column_as_the_incumbent_loosens_the_limit_on_proxies(load):
    rules = HEAD + "scope: {forbidden_columns: [sex]}\npromotion: {max_proxy: 0.7}\n"
    before = load(rules).contract
    assert loosened_keys(before, load(rules + "audit: {incumbent: sex}\n").contract, SCORE) == ("audit.incumbent",)
    assert loosened_keys(before, load(rules + "audit: {incumbent: rate}\n").contract, SCORE) == ()


def test_the_tightening_half_of_an_edit_does_not_wait(load):
    before = load(HEAD + "scope: {forbidden_columns: [a], models: [linear, forest]}\nsimplicity: {max_models: 2}\n")
    after = load(HEAD + "promotion: {confidence: 0.99}\nscope: {forbidden_columns: [b], models: [linear, kernel]}\n")
    meanwhile = edit_of(before, after).contract_meanwhile()
    assert (meanwhile.scope.forbidden_columns, meanwhile.scope.models) == (("a", "b"), ("linear",))
    assert (meanwhile.promotion.confidence, meanwhile.simplicity.max_models) == (0.99, 2)


WHOLE = HEAD + "promotion:\n  max_psi: 0.2\nscope:\n  forbidden_columns:\n  - sex\n  - age_band\n"


@pytest.mark.parametrize(
    ("text", "is_replaced", "seconds"),
    [
        (WHOLE + "  - zip", False, None),
        (WHOLE + "  models:\n  - linear\n", False, None),
        (WHOLE.replace("0.2", "0.3"), False, SECONDS_IF_WHOLE),
        (HEAD + "promotion:\n  max_psi: 0.2\nscope:\n  forbidden_columns: []", False, SECONDS_IF_WHOLE),
        (WHOLE.replace("  max_psi: 0.2\n", ""), False, SECONDS_IF_SHORTENED),
        (HEAD, True, SECONDS_IF_SHORTENED),
        (HEAD, False, SECONDS_IF_CUT),
        (HEAD.rstrip(), False, SECONDS_IF_CUT),
        ("# A remark\n" + WHOLE.removesuffix("  - age_band\n"), False, SECONDS_IF_CUT),
        (WHOLE.removesuffix("_band\n"), False, float("inf")),
    ],
)
def test_the_wait_follows_the_evidence_of_a_cut(load, tmp_path, text, is_replaced, seconds):
    paths = RunPaths(Workspace(tmp_path), "t")
    before = load(WHOLE)
    watch = ContractWatch(before.path, paths)
    watch.look()
    watch.settle(before.document)
    if is_replaced:
        before.path.rename(tmp_path / "t.yaml~")
    edit = edit_of(before, load(text))

    def delay_at_first_look(age, is_resuming=False):
        os.utime(before.path, (time.time() - age,) * 2)
        new_watch = ContractWatch(before.path, paths)
        new_watch.look()
        return new_watch.delay(edit, is_resuming)

    delay = delay_at_first_look(age=0)
    assert (delay.seconds if delay else None) == seconds
    assert (delay_at_first_look(age=SECONDS_IF_CUT + 1) is None) == (seconds != float("inf"))
    if delay:
        shorter = {SECONDS_IF_SHORTENED: SECONDS_IF_WHOLE, SECONDS_IF_CUT: SECONDS_IF_CUT_BEFORE_A_RESUME}
        assert delay_at_first_look(age=0, is_resuming=True).seconds == shorter.get(seconds, seconds)
    # A live run does not believe a date from before its last look.
    watch.look()
    assert seconds in (None, SECONDS_IF_WHOLE) or watch.delay(edit) == delay
