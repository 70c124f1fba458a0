"""The text of the tools in Python must not change by a byte, not even in a comment or its formatting.

A tool's text is written into a recipe, so it is in the recipe's hash: with another text, the same proposal would give
another recipe. And `is_shipped` knows a tool by its text, so it would no longer recognise what stored runs hold, and
would screen their features as if an agent had written them.

If a test here fails, undo the edit: do not update the hash. To change what a tool does, add one under a new name.
"""

import hashlib

import pytest

from runner.features.library import is_shipped, library_tool_code
from runner.features.user_tools import own_python
from runner.records.tools import TOOLS, OwnTool, Tool

# The SHA-256 of each tool's text as it was released, with the modules that it shares written in and no arguments.
RELEASED_HASHES = {
    "child_model": "310e9ed9589214b92a6437fcbdf2c6adfb3a76a29461784466b60205ae20d781",
    "frequency_encoding": "b931f4474acc8c4e0cca9d8d56b94b94bccbd28ff40a4e21200cf696730af7e4",
    "group_statistics": "ed14a0bd712863c3f26f0ac4de56f2eead5a464efd93c2fd5a3b2461bf4cca2d",
    "neighbour_target_mean": "45f06d4e30023e88e98e5dbf02353ed740458716e86667b3f001cf59fee9eb7f",
    "one_hot_encoding": "018cf484764a3924a2604ef71fdf94e59d81ea57559d1eea273f840c79cb3856",
    "ordinal_encoding": "1957a1d030334d6d6a395f9e558750e7f3367a610b50ca7e72342df262d9cfe6",
    "pca": "4154dbb63962f49265ef79efd2bc848b60f597c4d24bfede44301e82a590274f",
    "scaling": "2341af966b36370d05223d45aef4d69c0e7c6aa5dcb3bf9ff18742581b70a167",
    "sequence_embedding": "d74e5b7db66fff503525513221f0f906e4fd9ed194fd31ddee78122073651cff",
    "target_encoding": "86cda53b5c225217e62ec161b3972c38ff686241e50b265edf3703823ff7ca22",
    "tensor_components": "a786c7691e0bd9bff0ea85a3e027b5323e3c00a6a6951b954070c8b51123f765",
    "tensor_model": "a56b7668e06eff9c0ae4935d558865b504786bee11712deadeb1af2ac8799d53",
    "text_model": "08e92b74c3385bdbe396d9be0c191e1dbf11e4824fa4b94b576ae603914f7afb",
}


def text_in_a_recipe(name):
    """Return a tool's code as a recipe holds it. The base class `Tool` has no arguments to fill in."""
    return library_tool_code(name, Tool(), {"base": {}, "features": {}}, {})["python"]


def test_every_tool_in_python_has_its_text_pinned():
    assert RELEASED_HASHES.keys() == {name for name, tool in TOOLS.items() if tool.kind == "python"}


@pytest.mark.parametrize("name", RELEASED_HASHES)
def test_a_tools_text_is_the_one_that_stored_runs_hold(name):
    text = text_in_a_recipe(name)
    assert hashlib.sha256(text.encode()).hexdigest() == RELEASED_HASHES[name], "See this module's docstring."
    assert is_shipped(text, name)
    assert not is_shipped(text + "# An edit.\n", name)


@pytest.mark.parametrize(
    ("is_fitted", "added"),
    [
        (False, "def build(tables):\n    return _own_function(tables, **{'column': 'a'})\n"),
        (
            True,
            "def fit(tables, labels):\n    return tables, labels\n\n\n"
            "def transform(tables, state):\n    return _own_function(tables, *state, **{'column': 'a'})\n",
        ),
    ],
    ids=["row_feature", "fitted_feature"],
)
def test_the_text_around_a_users_own_tool_is_the_one_that_stored_runs_hold(is_fitted, added):
    tool = OwnTool("def mine(): ...\n", "mine", is_fitted, "")
    assert own_python(tool, {"column": "a"}) == f"def mine(): ...\n\n\n_own_function = mine\n\n\n{added}"
