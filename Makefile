PYTHON ?= python3
BIN := .venv/bin

# The tests start Python hundreds of times, and compile only what they import.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow test-all lint

demo: .venv/installed
	$(BIN)/runner start --rules rules/credit.yaml

test: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow"

test-slow: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist loadfile -m slow

test-all: test test-slow

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --num-workers 2
	$(BIN)/lint-imports

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "runner needs Python 3.11 or later. Name one: make PYTHON=python3.11"; exit 2; }
	@$(PYTHON) -m venv .venv || \
		{ echo "Python's venv module is missing. On Debian and Ubuntu: apt-get install python3-venv"; exit 2; }

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check -e .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile -e '.[dev]'
	@$(BIN)/python -c 'import runner.models.tasks' 2>&1 | tail -n 1 | { ! grep .; }
	@touch $@ .venv/installed
