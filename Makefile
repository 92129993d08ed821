PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-checked lint

demo: $(VENV)/installed
	mkdir -p build
	$(BIN)/widemargin train examples/penguins.csv --target species \
		-o build/penguins.json --report build/penguins.html

test: $(VENV)/installed-dev
	$(BIN)/pytest -q -n 2 --dist loadfile

test-checked: $(VENV)/installed-dev
	WIDEMARGIN_CHECKED=1 $(BIN)/pytest -q -n 2 --dist loadfile tests/solvers tests/matrix/test_binding.py

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(BIN)/python -m pip install --quiet --editable ".[all]" --group dev
	touch $@
