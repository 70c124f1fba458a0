"""The examples in the docs run, and the reference lists every key."""

import re
import subprocess
import sys

import pytest
import yaml
from projects import REPOSITORY, Project

from runner.contract.data_section import Table
from runner.contract.schema import Contract
from runner.models.families import FAMILIES
from runner.records.tools import TOOLS


def page(name):
    return (REPOSITORY / "docs" / name).read_text()


def examples(name):
    return re.findall(r"```(\w+)\n(.*?)```", page(name), re.DOTALL)


@pytest.fixture
def credit(tmp_path):
    project = Project(tmp_path)
    project.contract = yaml.safe_load((REPOSITORY / "rules/credit.yaml").read_text())
    project.rules = project.rules.with_name("credit.yaml")
    return project.amend(data={"source": "example:loan-book?rows=4000"}, evaluation={"folds": 2})


def test_the_proposals(credit):
    for number, (language, text) in enumerate(examples("proposals.md")):
        credit.drop(f"{number}.{language}", text)
    credit.start(7, agent="files")
    rounds = credit.rounds()[1:]
    assert {round_["proposal"]["action"] for round_ in rounds} == set(credit.contract["scope"]["actions"])
    assert {round_["verdict"] for round_ in rounds} <= {"promoted", "rejected"}


def test_the_guide_for_agents(credit):
    for number, (language, text) in enumerate(examples("../runner/agents/guides/features.md")):
        credit.drop(f"{number}.{'py' if language == 'python' else language}", text)
    credit.amend(scope={"monotone": {}, "models": ["lightgbm", "python"]}).start(4, agent="files")
    assert [r["reason"] for r in credit.rounds()[1:] if r["verdict"] not in ("promoted", "rejected")] == []
    assert [r["proposal"]["action"] for r in credit.rounds()[1:]] == ["add_features"] * 3 + ["set_model"]


def test_the_tools(credit):
    (_, proposal), (_, code), (_, scope) = examples("tools.md")
    credit.rules.with_name("tools.py").write_text(code)
    credit.drop("1.yaml", proposal)
    credit.drop("2.yaml", {"tool": "share_above", "args": {"table": "payments", "column": "days_late"}})
    credit.amend(**yaml.safe_load(scope)).start(2, agent="files")
    assert [(len(r["added"]), r["score"] > 0.5) for r in credit.rounds()[1:]] == [(1, True)] * 2


def test_the_settings_for_claude(credit):
    for _, text in examples("claude.md"):
        assert Contract.model_validate(credit.contract | yaml.safe_load(text)).agent.kind == "claude"


def test_the_python_example(credit):
    ((_, code),) = examples("commands.md")
    checked = code + "assert list(scores.columns) == ['application_id', 'defaulted']"
    result = subprocess.run([sys.executable, "-c", checked], cwd=credit.root, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_the_reference_is_complete():
    reference = page("contract.md")
    Contract.model_validate(yaml.safe_load(examples("contract.md")[0][1]))
    keys = list(Table.model_fields)
    for section, field in Contract.model_fields.items():
        prefix = "" if section in ("data", "evaluation") else f"{section}."
        keys += [prefix + key for key in getattr(field.annotation, "model_fields", ())]
    assert [key for key in keys if f"| `{key}` |" not in reference] == []
    for family in FAMILIES.values():
        row = next(line for line in page("models.md").splitlines() if line.startswith(f"| `{family.name}` | `"))
        assert [name for name in family.settings if f"`{name}`" not in row] == []
    assert [name for name in TOOLS if f"| `{name}` |" not in page("tools.md")] == []
