"""A scripted Claude that behaves, for tests to depart from."""

import itertools
import re
from contextlib import contextmanager

import pytest
from scripted_api import KEY, Server, call


def idea(name, family="ratios", **more):
    return {"name": name, "hypothesis": f"{name} matters.", "family": family, "experiment": "Compute it."} | more


class Diligent:
    """Plans as many new ideas as it is asked for, each a column of noise, and approves them all."""

    def __init__(self):
        self.numbers = itertools.count(1)

    def __call__(self, asked):
        return getattr(self, asked.role)(asked)

    def reader(self, asked):
        return call("report", notes="Each row is one loan.")

    def planner(self, asked):
        count = int(re.search(r"up to (\d+)", asked.task)[1])
        closed = asked.task.partition("these families")[2]
        family = next(name for name in ("ratios", "trends", "text", "calendar", "sequences") if name not in closed)
        return call("plan", hypotheses=[idea(f"idea_{next(self.numbers)}", family) for _ in range(count)])

    def developer(self, asked):
        return call("propose", sql=f"SELECT _row, hash(u, '{asked.idea}') % 1000 AS {asked.idea} FROM base")

    def reviewer(self, asked):
        return call("review", approve=True)

    def summarizer(self, asked):
        return call("summary", lessons=["Noise does not help."])


@contextmanager
def serving(project, script, **agent):
    with Server(script) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("ANTHROPIC_API_KEY", KEY)
        project.amend(agent={"kind": "claude", "base_url": server.url} | agent)
        yield server
    assert server.faults == []
