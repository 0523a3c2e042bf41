PYTHON ?= python3
BIN := .venv/bin
TESTS ?= -n 2

.PHONY: app demo test test-lowest docs reference answers

demo: .venv/installed
	$(BIN)/obsval demo

app: .venv/installed-app
	$(BIN)/obsval app

test: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2

# Each direct dependency at the lowest version that pyproject.toml allows. TESTS names a part of the tests.
test-lowest: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-lowest
	$(BIN)/uv pip install --quiet --python .venv-lowest --resolution lowest-direct --editable ".[test]"
	.venv-lowest/bin/pytest $(TESTS)

docs: .venv/installed-docs
	$(BIN)/mkdocs build
	@echo "The site is in site/. To browse and search it, run $(BIN)/mkdocs serve."

# docs/reference/ comes from the declarations of the options and from the docstrings.
reference: .venv/installed-sklearn
	$(BIN)/python tools/reference.py

# Rerun the manual's examples and renew their printed answers. OBSVAL_DATA names the folder of the public data sets.
answers: .venv/installed-sklearn
	$(BIN)/python tools/answers.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

# Editable, so that the commands run the checkout as it stands.
.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
