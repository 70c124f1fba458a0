"""Each provider is reached through the SDK's own client, which finds its credentials and gives none away."""

import json
import sys

import pytest
from loopback import ENVIRONMENTS, client_of, greet_at, provider_serving, set_environment
from scripted_api import KEY, Refusal, Reply, call

from runner.agents import tools
from runner.agents.claude.client import CallChain, WorkCost
from runner.agents.claude.connection import SetupFault, find_host
from runner.agents.claude.conversation import Conversation, RoleContext
from runner.agents.claude.messages import ApiUnavailable, Obstacle, RequestRejected, smallest_request
from runner.agents.service import ToolAnswer
from runner.contract.agent_section import AgentSection
from runner.contract.schema import Contract
from runner.errors import ContractError
from runner.supervisor.notices import what_leaves
from runner.workers.process import _worker_environment
from runner.workers.sandbox.environment import sandbox_environment

QUESTION = {"system": "You are the Reader.", "messages": [{"role": "user", "content": "Read."}]}
ON_BEDROCK = {"provider": "bedrock", "model": "eu.anthropic.claude-opus-5-6"}
AWS_KEYS = {
    "AWS_BEARER_TOKEN_BEDROCK": "",
    "AWS_ACCESS_KEY_ID": KEY,
    "AWS_SECRET_ACCESS_KEY": "dummy-secret-for-loopback",
    "AWS_SESSION_TOKEN": "dummy-session-for-loopback",
}
every_provider = pytest.mark.parametrize("provider", ENVIRONMENTS)


@pytest.fixture(autouse=True)
def profiles(tmp_path, monkeypatch):
    """The SDK's folder of profiles is an empty one, and not that of whoever runs the tests."""
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path / ".config" / "anthropic"


def write_profile(folder, token, **config):
    contents = {
        "configs": {"authentication": {"type": "user_oauth"}} | config,
        "credentials": {"type": "oauth_token", "access_token": token},
    }
    for name, content in contents.items():
        (folder / name).mkdir(parents=True, mode=0o700)
        (folder / name / "default.json").write_text(json.dumps(content))
        (folder / name / "default.json").chmod(0o600)


def send_once(client, request=QUESTION):
    request = {"model": client.settings.model, "max_tokens": 100, **request}
    return client.transport.send(request, {"call": 1, "role": "reader"}, 10, client._closed)


@every_provider
def test_a_conversation_is_held_cached_billed_and_logged(provider):
    def script(asked):
        return call("look" if asked.turn < 2 else "done")

    offered = [
        tools.CallableTool("look", tools.Arguments, lambda _: ToolAnswer("Seen. " * 200)),
        tools.CallableTool("done", tools.Arguments, lambda _: None),
    ]
    with provider_serving(provider, script) as server, client_of(server) as (client, ledger):
        context = RoleContext(client, ledger, None, "The lasting page.", "The current page.", WorkCost())
        on_search = None if provider == "bedrock" else ledger.record
        Conversation(context, "reader", "Look twice.", offered, on_search=on_search).run()
    first, second, third = (usage.tokens for usage in ledger.of_kind("usage"))
    assert 0 == first.cache_read < second.cache_read < third.cache_read
    assert context.cost.cost_usd == pytest.approx(server.billed)
    assert {json.loads(line)["to"] for line in ledger.lines} == {f"127.0.0.1:{server.server_port}"}


@every_provider
def test_a_wrong_key_is_named_and_never_quoted(provider):
    wrong = {name: value.replace(KEY, "a-wrong-dummy-key") for name, value in ENVIRONMENTS[provider].items()}
    with provider_serving(provider, **wrong) as server, pytest.raises(ContractError) as raised:
        greet_at(server)
    assert "does not accept the key: the server answered 401 (invalid key: [the key])" in str(raised.value)
    assert ("ANTHROPIC_API_KEY" in str(raised.value)) == (provider == "anthropic")


@every_provider
def test_an_unknown_model_is_named(provider):
    with provider_serving(provider) as server, pytest.raises(ContractError, match="does not serve the model") as raised:
        greet_at(server, model="claude-opus-9")
    assert raised.value.key == ("agent", "model")


@every_provider
def test_failures_are_read_in_each_dialect(provider):
    answers = iter([Refusal(400, message="Input is too long"), Reply(then="overload"), Refusal(429, message="Slow")])
    with provider_serving(provider, lambda asked: next(answers)) as server, client_of(server) as (client, _):
        too_long, overload, limit = (send_once(client).result for _ in range(3))
    assert isinstance(too_long, RequestRejected) and too_long.too_long
    assert (str(overload), overload.obstacle) == ("its answer broke off (Overloaded)", None)
    assert (str(limit), limit.obstacle) == ("the server answered 429 (Slow)", None)


def test_bedrock_signs_with_aws_keys_retries_a_quota_and_hides_the_session():
    def script(asked):
        echo = f"Over quota for {asked.headers['x-amz-security-token']}"
        return Refusal(400, message=echo, headers={"x-amzn-errortype": "ServiceQuotaExceededException:http://x/"})

    with provider_serving("bedrock", script, **AWS_KEYS) as server, client_of(server) as (client, _):
        failure = send_once(client).result
    assert "/eu-west-1/bedrock/" in server.asked[0].headers["authorization"]
    assert isinstance(failure, ApiUnavailable)
    assert (str(failure), failure.retry_after) == ("the server answered 400 (Over quota for [the key])", 0)


@pytest.mark.parametrize(
    ("provider", "variables", "words"),
    [
        # Each fails at the first place that its library looks in, so that no other is tried. The SDK keeps one AWS
        # session for each region.
        ("bedrock", AWS_KEYS | {"AWS_SECRET_ACCESS_KEY": None, "AWS_REGION": "eu-west-2"}, "PartialCredentialsError"),
        ("vertex", {"ANTHROPIC_CUSTOM_HEADERS": None}, "DefaultCredentialsError.*GOOGLE_APPLICATION_CREDENTIALS"),
    ],
)
def test_credentials_that_cannot_be_loaded_are_named_and_cost_nothing(provider, variables, words):
    with provider_serving(provider, **variables) as server, client_of(server) as (client, _):
        with pytest.raises(ContractError, match=f"has no credentials .*{words}"):
            greet_at(server)
        outcome = send_once(client)
    assert (outcome.result.obstacle, outcome.tokens.input, server.asked) == (Obstacle.SETUP, 0, [])


@pytest.mark.parametrize(
    ("keys", "variables", "words"),
    [
        ({}, {"ANTHROPIC_API_KEY": None}, "needs a key. Set ANTHROPIC_API_KEY or ANTHROPIC_AUTH_TOKEN"),
        ({}, {"ANTHROPIC_API_KEY": None, "ANTHROPIC_AUTH_TOKEN": "dummy…"}, "AUTH_TOKEN holds characters"),
        ({}, {"ANTHROPIC_API_KEY": None, "ANTHROPIC_PROFILE": "gone"}, "cannot be set up .*gone"),
        ({}, {"ANTHROPIC_BASE_URL": "gateway"}, "has no host"),
        (ON_BEDROCK, {"AWS_REGION": None}, "needs a region. Set AWS_REGION"),
        (ON_BEDROCK, {"AWS_REGION": None, "AWS_PROFILE": "gone"}, "cannot be set up .ProfileNotFound"),
        ({"provider": "vertex"}, {"CLOUD_ML_REGION": None}, "needs a region. Set CLOUD_ML_REGION"),
        ({"provider": "vertex"}, {"ANTHROPIC_VERTEX_PROJECT_ID": None}, "needs a project"),
        ({"provider": "foundry"}, {"ANTHROPIC_FOUNDRY_API_KEY": ""}, "needs a key. Set ANTHROPIC_FOUNDRY_API_KEY"),
        ({"provider": "foundry"}, {"ANTHROPIC_FOUNDRY_BASE_URL": None}, "needs a resource"),
    ],
)
def test_what_the_machine_lacks_is_named(monkeypatch, keys, variables, words):
    settings = AgentSection(**keys)
    set_environment(monkeypatch, ENVIRONMENTS[settings.provider] | variables)
    with pytest.raises(SetupFault, match=words):
        find_host(settings)


@pytest.mark.parametrize(
    ("keys", "module"), [(ON_BEDROCK, "boto3"), ({"provider": "vertex"}, "google.auth.transport.requests")]
)
def test_check_names_a_missing_extra(monkeypatch, keys, module):
    monkeypatch.setitem(sys.modules, module, None)
    contract = {"name": "t", "data": {"train": "t.csv", "target": "y"}, "evaluation": {"metric": "auc"}, "agent": keys}
    lines = what_leaves(Contract.model_validate(contract))
    assert f"pip install 'governed-runner[{keys['provider']}]'" in lines[-1]
    assert "$4.4 in and $22 out, by the list of 2027-01-01" in lines[-2]


@pytest.mark.parametrize(
    ("keys", "variables", "host"),
    [
        ({}, {"ANTHROPIC_BASE_URL": ""}, "api.anthropic.com"),
        ({}, {"ANTHROPIC_BASE_URL": "http://me:dummy-password@127.0.0.1:9"}, "127.0.0.1:9"),
        (ON_BEDROCK, {"ANTHROPIC_BEDROCK_BASE_URL": None}, "bedrock-runtime.eu-west-1.amazonaws.com"),
        ({"provider": "vertex"}, {"ANTHROPIC_VERTEX_BASE_URL": None}, "aiplatform.googleapis.com"),
        (
            {"provider": "foundry"},
            {"ANTHROPIC_FOUNDRY_BASE_URL": None, "ANTHROPIC_FOUNDRY_RESOURCE": "dummy"},
            "dummy.services.ai.azure.com",
        ),
    ],
)
def test_the_host_is_the_one_that_the_client_would_use(monkeypatch, keys, variables, host):
    """The client is only made, which sends nothing."""
    settings = AgentSection(**keys)
    set_environment(monkeypatch, ENVIRONMENTS[settings.provider] | variables)
    assert find_host(settings) == host


def test_a_token_alone_starts_claude_and_reaches_the_gateway():
    lines = []
    with provider_serving("anthropic", ANTHROPIC_API_KEY=None, ANTHROPIC_AUTH_TOKEN=KEY) as server:
        assert AgentSection().resolved_kind == "claude"
        assert greet_at(server, lines.append).cost_usd == pytest.approx(server.billed)
    assert server.asked[0].headers["authorization"] == f"Bearer {KEY}"
    assert KEY not in lines[0]


def test_a_profile_on_disk_gives_the_address_and_a_token_that_is_never_quoted(profiles):
    with provider_serving("anthropic", ANTHROPIC_API_KEY=None, ANTHROPIC_BASE_URL=None) as server:
        write_profile(profiles, "a-dummy-token-on-disk", base_url=server.url)
        assert find_host(AgentSection()) == f"127.0.0.1:{server.server_port}"
        assert AgentSection().resolved_kind == "builtin"
        with pytest.raises(ContractError, match=r"invalid key: \[the key\]"):
            greet_at(server, base_url=None)
    assert server.asked[0].headers["authorization"] == "Bearer a-dummy-token-on-disk"


def test_a_local_server_is_sent_no_made_up_key_and_no_profile_that_was_not_named(profiles):
    write_profile(profiles, "a-dummy-token-on-disk")
    with provider_serving("anthropic", ANTHROPIC_API_KEY=None) as server:
        server.key = None
        assert greet_at(server).tokens.output > 0
    assert "authorization" not in server.asked[0].headers


def test_a_setup_that_breaks_in_the_night_is_an_outage(monkeypatch):
    monkeypatch.setattr("runner.agents.claude.client._ATTEMPTS", 1)
    with provider_serving("foundry", ANTHROPIC_FOUNDRY_API_KEY=None) as server, client_of(server) as (client, ledger):
        chain = CallChain("reader", WorkCost())
        with pytest.raises(ApiUnavailable):
            client.call(smallest_request(), chain)
    assert "Foundry needs a key" in ledger.of_kind("warning")[0].reason
    assert (chain.cost.cost_usd, chain.messages_logged, ledger.lines) == (0, 0, [])


def test_no_worker_or_sandbox_inherits_a_credential(monkeypatch):
    others = {"AZURE_CLIENT_SECRET": KEY, "GOOGLE_APPLICATION_CREDENTIALS": KEY, "ANTHROPIC_AUTH_TOKEN": KEY}
    for variables in (*ENVIRONMENTS.values(), AWS_KEYS, others, {"ANTHROPIC_BASE_URL": f"http://me:{KEY}@127.0.0.1"}):
        set_environment(monkeypatch, variables)
    inherited = [*_worker_environment().values(), *sandbox_environment().values()]
    assert [value for value in inherited if "-for-loopback" in value] == []
