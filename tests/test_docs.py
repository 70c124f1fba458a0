"""The examples in the docs run, and the reference lists every key."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import polars as pl
import pytest
import yaml
from projects import REPOSITORY, Project, invoke

from runner.agent_host.laboratory.variants import variants_of
from runner.contract.actions import ACTIONS
from runner.contract.data_section import RelatedTable
from runner.contract.schema import Contract
from runner.families.registry import FAMILIES
from runner.inbox.parsing import parse_proposal
from runner.metrics.registry import METRICS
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


@pytest.mark.slow
def test_the_proposals(credit):
    for number, (language, text) in enumerate(examples("proposals.md")):
        credit.drop(f"{number}.{language}", text)
    credit.start(7, agent="files")
    rounds = credit.rounds()[1:]
    assert {round_["proposal"]["action"] for round_ in rounds} == set(credit.contract["scope"]["actions"])
    assert {round_["verdict"] for round_ in rounds} <= {"promoted", "rejected"}


@pytest.mark.slow
def test_the_guide_for_agents(credit):
    for number, (language, text) in enumerate(examples("../runner/agents/guides/features.md")):
        credit.drop(f"{number}.{'py' if language == 'python' else language}", text)
    credit.amend(scope={"monotone": {}, "models": ["lightgbm", "python"]}).start(5, agent="files")
    assert [r["reason"] for r in credit.rounds()[1:] if r["verdict"] not in ("promoted", "rejected")] == []
    assert [r["proposal"]["action"] for r in credit.rounds()[1:]] == ["add_features"] * 4 + ["set_model"]


@pytest.mark.slow
def test_the_laboratory(credit):
    (_, of_models), *of_features = examples("laboratory.md")
    for number, (_, text) in enumerate(of_features):
        credit.drop(f"{number}.yaml", text)
    credit.amend(scope={"monotone": {}}).start(3, agent="files")
    assert [(r["candidates"] > 3, "Passed over" in r["reason"]) for r in credit.rounds()[1:]] == [(True, False)] * 3
    assert len(variants_of(parse_proposal(of_models, "leaves.yaml"))) == 3


@pytest.mark.slow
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


@pytest.mark.slow
def test_the_python_example(credit):
    ((_, code),) = examples("commands.md")
    checked = code + "assert list(scores.columns) == ['application_id', 'defaulted']"
    result = subprocess.run([sys.executable, "-c", checked], cwd=credit.root, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def follow(name, folder):
    run_commands("".join(text for language, text in examples(name) if language == "sh"), folder)


def run_commands(commands, folder):
    for command in commands.splitlines():
        program, *arguments = shlex.split(command)
        if program == "runner":
            invoke(folder, *arguments)
            continue
        result = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
        assert result.returncode == 0, (command, result.stderr)


@pytest.mark.slow
def test_the_first_run(credit):
    credit.start(0, agent="files")
    (mine := credit.root / "new/data/mine").mkdir(parents=True)
    for name in ("train.csv", "test.csv", "bureau.csv"):
        shutil.copy(credit.root / "data/loan-book" / name, mine)
    follow("first-run.md", credit.root / "new")
    assert "reason_3" in (credit.root / "new/scores.csv").read_text().partition("\n")[0]
    assert (credit.root / "new/experiments/mine/export/score.py").exists()


@pytest.mark.slow
def test_the_audit_and_deployment(credit):
    ((_, settings),) = examples("reports.md")
    credit.amend(**yaml.safe_load(settings)).start(1)
    assert "Incumbent: bureau" in (credit.root / "experiments/credit/model-card.md").read_text()
    follow("deployment.md", credit.root)
    ours, exported = (pl.read_csv(credit.root / name)["defaulted"] for name in ("scores.csv", "again.csv"))
    assert (ours - exported).abs().max() < 1e-9


@pytest.mark.slow
def test_the_lenders_guide(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, text in examples("lender.md"):
        if language == "yaml":
            (tmp_path / text.split()[1]).write_text(text)
        elif language == "sh":
            run_commands(text, tmp_path)
        else:
            exec(text, names)

    in_database = names["decisions"].sort("application_id")
    letters = pl.read_csv("letters.csv").sort("application_id")
    assert (in_database["defaulted"] - letters["defaulted"]).abs().max() < 1e-6
    assert in_database["points"].to_list() == letters["points"].to_list()
    assert in_database["approved"].mean() == pytest.approx(names["cut_off"]["approval_rate"], abs=0.15)
    assert "Late payments on other accounts" in letters["reason_1"]
    (month,) = (tmp_path / "experiments/book-2024/monitoring/2/history").iterdir()
    assert json.loads(month.read_text())["figures"]["outcomes"]["metrics"]["auc"] > 0.55
    card = (tmp_path / "experiments/book-2025/model-card.md").read_text()
    assert "One model: scorecard" in card and "rows that neither was trained on" in card


def test_the_links():
    for path in [REPOSITORY / "README.md", *(REPOSITORY / "docs").glob("*.md")]:
        for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", path.read_text()):
            target = path.parent / file if file else path
            assert target.exists(), (path.name, file)
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else [""]
            assert anchor in [re.sub(r"[^\w-]", "", title.lower().replace(" ", "-")) for title in titles], path.name


def test_the_files_that_the_architecture_names_exist():
    named = re.findall(r"[a-z_]+(?:/[a-z_]+)+\.py", page("architecture.md"))
    roots = (REPOSITORY, REPOSITORY / "runner")
    assert named and [name for name in named if not any((root / name).exists() for root in roots)] == []


def test_the_reference_is_complete():
    reference = page("contract.md")
    Contract.model_validate(yaml.safe_load(examples("contract.md")[0][1]))
    keys = list(RelatedTable.model_fields)
    for section, field in Contract.model_fields.items():
        prefix = "" if section in ("data", "evaluation") else f"{section}."
        keys += [prefix + key for key in getattr(field.annotation, "model_fields", ())]
    assert [key for key in keys if f"| `{key}` |" not in reference] == []
    assert [name for name in (*METRICS, *ACTIONS) if not re.search(rf"\b{name}\b", reference)] == []
    for family in FAMILIES.values():
        row = next(line for line in page("models.md").splitlines() if line.startswith(f"| `{family.name}` | `"))
        assert [name for name in family.settings if f"`{name}`" not in row] == []
    assert [name for name in TOOLS if f"| `{name}` |" not in page("tools.md")] == []
