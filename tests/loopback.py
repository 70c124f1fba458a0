"""Claude's client on a scripted server, with no run around it, and with nothing but dummy credentials."""

import threading
from contextlib import closing, contextmanager

import pytest
from scripted_api import KEY, Server

from runner.agents.claude.client import ClaudeClient
from runner.agents.claude.greeting import greet
from runner.contract.agent_section import AgentSection
from runner.records.events import Call

# Each client is handed its credentials, so that none looks for any. Vertex's has no variable for a token.
ENVIRONMENTS = {
    "anthropic": {"ANTHROPIC_API_KEY": KEY},
    "bedrock": {"AWS_REGION": "eu-west-1", "AWS_BEARER_TOKEN_BEDROCK": KEY},
    "vertex": {
        "CLOUD_ML_REGION": "global",
        "ANTHROPIC_VERTEX_PROJECT_ID": "dummy-project",
        "ANTHROPIC_CUSTOM_HEADERS": f"Authorization: Bearer {KEY}",
    },
    "foundry": {"ANTHROPIC_FOUNDRY_API_KEY": KEY},
}


def set_environment(patch, variables):
    for name, value in variables.items():
        if value is None:
            patch.delenv(name, raising=False)
        else:
            patch.setenv(name, value)


def keys_for(server):
    """Return the keys of the contract's `agent` section that lead to a server."""
    keys = {"kind": "claude", "provider": server.provider, "base_url": server.url}
    if server.provider == "bedrock":
        keys["model"] = "global.anthropic.claude-opus-5-6"
    return keys


@contextmanager
def provider_serving(provider, script=None, **variables):
    with Server(script, provider) as server, pytest.MonkeyPatch.context() as patch:
        set_environment(patch, ENVIRONMENTS[provider] | variables)
        yield server
    assert server.faults == []


def greet_at(server, log=lambda line: None, **keys):
    return greet(AgentSection(**keys_for(server) | keys), call=1, dollars=1, seconds=10, log=log)


class Ledger:
    """The part of the supervisor's service that the client uses. It grants every reservation."""

    def __init__(self):
        self.calls = 0
        self.events = []
        self.lines = []

    def reserve(self, role, least, most):
        self.calls += 1
        return Call(call=self.calls, role=role, reserved_usd=most)

    def record(self, event):
        self.events.append(event)

    def log(self, line):
        self.lines.append(line)

    def of_kind(self, kind):
        return [event for event in self.events if event.event == kind]


@contextmanager
def client_of(server, **keys):
    ledger = Ledger()
    client = ClaudeClient(ledger, AgentSection(**keys_for(server) | keys), threading.Event())
    with closing(client.transport):
        yield client, ledger
