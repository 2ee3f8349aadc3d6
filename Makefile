PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

NOTEBOOKS = notebooks/*.ipynb notebooks/assignments/*.ipynb

.PHONY: lab test test-exhaustive test-browser coverage lint notebooks site handouts bench

lab: $(VENV)/has-lab
	$(BIN)/jupyter lab --allow-root --notebook-dir=notebooks notebooks/01_*.ipynb

test: $(VENV)/has-test
	$(BIN)/pytest

test-exhaustive: $(VENV)/has-test
	$(BIN)/pytest -m exhaustive --dist worksteal tests

coverage: $(VENV)/has-test
	$(BIN)/pytest --cov --cov-report=term --cov-report=html

test-browser: $(VENV)/has-dev build/node_modules/axe-core build/playwright-firefox site
	$(BIN)/pytest --dist load -k "not firefox" tests/browser/*.py
	PYTHONPATH=build/playwright-firefox $(BIN)/pytest --dist load -k firefox tests/browser/test_site*.py

lint: $(VENV)/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python tools/refresh.py --check $(NOTEBOOKS)

notebooks: $(VENV)/has-test
	$(BIN)/python tools/refresh.py $(NOTEBOOKS)

site: $(VENV)/has-site
	PYTHONPATH=tools $(BIN)/python -m website

handouts: $(VENV)/has-site
	PYTHONPATH=tools $(BIN)/python -m website --handouts

bench: $(VENV)/has-bench
	for name in runs lecture6 own_rules compilation losses scaling sliders hub_memory grading; do \
		PYTHONPATH=tools:tests $(BIN)/python benchmarks/$$name.py || exit; \
	done

build/node_modules/axe-core:
	npm install --prefix build --no-package-lock axe-core

# From 1.65, Playwright sends emulation.setMediaFeaturesOverride, which Firefox 157 does not have.
build/playwright-firefox: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --target $@ "playwright==1.64.*"

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Installs the package with an extra (none for lab).
$(VENV)/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".$(if $(filter lab,$*),,[$*])"
	touch $@
