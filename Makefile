PYTHON ?= python3
WORKERS ?= 2
# The tests start hundreds of processes, which must not each compile the package.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo check test test-lowest lint deb

demo: .venv-demo/installed
	.venv-demo/bin/bayesmilter demo

check: lint
	.venv/bin/pytest -n $(WORKERS) tests/unit

test: .venv/installed
	.venv/bin/pytest -n $(WORKERS) --dist worksteal

# The tests that touch each dependency, at the lowest version that pyproject.toml allows.
test-lowest: .venv-lowest/installed
	.venv-lowest/bin/pytest -n $(WORKERS) --dist worksteal @tests/lowest.txt

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports --no-logo

deb:
	deploy/debian/build

.venv-demo/installed: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

.venv-lowest/installed: pyproject.toml tests/lowest.py
	$(PYTHON) -m venv --clear .venv-lowest
	$(PYTHON) tests/lowest.py >.venv-lowest/constraints.txt
	.venv-lowest/bin/pip install --quiet --disable-pip-version-check \
		--constraint .venv-lowest/constraints.txt --editable '.[test]'
	touch $@
