"""What docs/architecture.md says of the layout, where import-linter cannot hold it."""

import ast
import importlib
from collections import Counter

import pytest
from projects import REPOSITORY

from runner.contract.actions import ACTIONS
from runner.records.idea_families import IDEA_FAMILIES
from runner.records.proposal import Proposal

SOURCE = REPOSITORY / "runner"
PACKAGES = {path.parent.name for path in SOURCE.glob("*/__init__.py")}


@pytest.fixture(scope="module")
def modules():
    return [ast.parse(path.read_text()) for path in SOURCE.rglob("*.py")]


def test_no_two_public_classes_share_a_name(modules):
    names = Counter(node.name for module in modules for node in module.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and not name.startswith("_")] == []


def test_nothing_private_is_imported_from_joblib(modules):
    imported = []
    for module in modules:
        for node in ast.walk(module):
            if isinstance(node, ast.Import):
                imported += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                imported += [f"{node.module}.{alias.name}" for alias in node.names]
    from_joblib = [name for name in imported if name.partition(".")[0] == "joblib"]
    assert from_joblib and [name for name in from_joblib if "._" in name] == []


def test_the_supervisor_has_at_most_fifteen_files():
    assert len(list((SOURCE / "supervisor").rglob("*.py"))) <= 15


def test_each_folder_of_tests_is_named_for_a_package():
    folders = {path.parent.name for path in (REPOSITORY / "tests").glob("*/test_*.py")}
    assert folders and folders <= PACKAGES


@pytest.mark.parametrize("action", ACTIONS.values(), ids=ACTIONS)
def test_each_action_has_its_module_and_takes_keys_that_a_proposal_has(action):
    assert callable(importlib.import_module(f"runner.rounds.actions.{action.name}").apply)
    assert set(action.keys) <= set(Proposal.model_fields)
    assert action.idea_family in (None, *IDEA_FAMILIES)
