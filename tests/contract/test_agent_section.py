"""Providers and prices, as far as the contract knows of them."""

import re
from typing import get_args

import pytest
from anthropic.types import Model
from projects import REPOSITORY

from runner.agents.claude import pricing
from runner.contract.agent_section import AgentSection
from runner.contract.prices import LIST_DATE, LIST_PRICES, list_price
from runner.records.events import Tokens

FEDERATION = ("ANTHROPIC_IDENTITY_TOKEN_FILE", "ANTHROPIC_FEDERATION_RULE_ID", "ANTHROPIC_ORGANIZATION_ID")


@pytest.mark.parametrize(
    ("keys", "variables", "kind"),
    [
        ({}, (), "builtin"),
        ({}, ("ANTHROPIC_API_KEY",), "claude"),
        ({}, ("ANTHROPIC_PROFILE",), "claude"),
        ({}, FEDERATION, "claude"),
        ({}, FEDERATION[1:], "builtin"),
        ({}, ("AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_FOUNDRY_API_KEY"), "builtin"),
        ({"provider": "vertex"}, (), "claude"),
        ({"provider": "vertex", "kind": "builtin"}, (), "builtin"),
    ],
)
def test_auto_is_claude_where_somebody_asked_for_it(monkeypatch, keys, variables, kind):
    for name in variables:
        monkeypatch.setenv(name, "dummy")
    assert AgentSection(**keys).resolved_kind == kind


@pytest.mark.parametrize(
    ("provider", "model", "dollars"),
    [
        ("anthropic", "claude-haiku-5-5", (0.1, 0.5)),
        ("anthropic", "claude-opus-4-1-20250805", (15, 75)),
        ("anthropic", "claude-sonnet-4-0", (3, 15)),
        ("anthropic", "anthropic/claude-opus-5.5", (4, 20)),
        ("anthropic", "claude-sonnet-5-7", (15, 75)),
        ("anthropic", "local", (15, 75)),
        ("bedrock", "global.anthropic.claude-haiku-4-5-20251001-v1:0", (1, 5)),
        ("bedrock", "eu.anthropic.claude-opus-5-6", (4.4, 22)),
        ("bedrock", "arn:aws:bedrock:eu-west-1:0:inference-profile/global.anthropic.claude-sonnet-5-6", (2, 10)),
        ("vertex", "claude-opus-4-5@20251101", (5.5, 27.5)),
        ("foundry", "claude-opus-5-5-fast", (15, 75)),
    ],
)
def test_each_model_has_its_own_price_or_the_dearest(monkeypatch, provider, model, dollars):
    monkeypatch.setenv("CLOUD_ML_REGION", "eu")
    prices = AgentSection(provider=provider, model=model).charged_prices()
    assert (prices.input, prices.output) == pytest.approx(dollars)


def test_a_long_prompt_is_charged_and_reserved_at_its_higher_price():
    haiku = AgentSection(model="claude-haiku-5-5")
    assert pricing.cost(Tokens(input=100_000), haiku) == pytest.approx(0.01)
    assert pricing.cost(Tokens(input=100_000, cache_read=100_000), haiku) == pytest.approx(0.055)
    assert pricing.worst_case({"messages": ["x" * 300_000]}, 0, haiku) > pricing.cost(Tokens(input=140_000), haiku)


def test_the_models_that_the_sdk_names_have_prices():
    named = get_args(get_args(Model)[0])
    assert AgentSection().model in named
    assert [model for model in named if list_price(model) is None] == []


def test_the_docs_give_the_prices_and_their_date():
    page = (REPOSITORY / "docs" / "claude.md").read_text()
    documented = {}
    for names, *dollars in re.findall(r"(?m)^\| (.*) \| \$([\d.]+) \| \$([\d.]+) \| \$([\d.]+) \|$", page):
        documented |= dict.fromkeys(re.findall(r"`(.*?)`", names), pytest.approx([float(each) for each in dollars]))
    charged = {model: AgentSection(model=model).charged_prices() for model in LIST_PRICES}
    assert documented == {
        model.removeprefix("claude-"): [prices.input, prices.output, prices.charged_cache_read]
        for model, prices in charged.items()
    }
    assert str(LIST_DATE) in page
