# Every target sets up what it needs, in .venv. docs/development.md describes them.
PYTHON ?= python3
VENV ?= .venv
# Live tests mostly wait for daemons, so more workers than cores pay off.
WORKERS ?= 4

BIN := $(VENV)/bin
READY := $(VENV)/ready
export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: demo test test-all lint format lab bench bench-large captures accuracy demo-capture snapshots

demo: $(READY)
	$(BIN)/poolwatch --demo

test: $(READY)
	$(BIN)/pytest -n $(WORKERS) --dist loadfile $(ARGS)

test-all: test-on-25.14 test-on-23.9
test-on-%: $(READY)
	$(BIN)/python -m lab --htcondor $* prove
	$(BIN)/pytest --htcondor $* -n $(WORKERS) --dist loadfile $(ARGS)
	$(BIN)/pytest --htcondor $* -n $(WORKERS) --exhaustive -m exhaustive $(ARGS)

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(READY)
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

lab: $(READY)
	$(BIN)/python -m lab demo -- poolwatch

bench: $(READY)
	$(BIN)/python -m benchmarks run tiny standard contested awkward $(ARGS)

bench-large: $(READY)
	$(BIN)/python -m benchmarks run standard large --suite why $(ARGS)

captures: $(READY)
	$(BIN)/python -m lab --htcondor 25.14 record $(ARGS)
	$(BIN)/python -m lab --htcondor 23.9 record $(ARGS)

accuracy: $(READY)
	@$(BIN)/python -m lab accuracy $(ARGS)

demo-capture: $(READY)
	$(BIN)/python -m lab record-demo

snapshots: $(READY)
	$(BIN)/pytest --snapshot-update -m "not live and not slurm" $(ARGS)

$(READY): pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check -r requirements-dev.txt -e .
	touch $@
