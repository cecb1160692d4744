# Every target sets up what it needs in .venv, from only Python and Rust.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: build test demo bench regress ablate lint ship

$(VENV)/ready: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/python -m pip install --quiet --group build
	touch $@

$(VENV)/ready-%: $(VENV)/ready
	$(BIN)/python -m pip install --quiet --group $*
	touch $@

build: $(VENV)/ready
	VIRTUAL_ENV="$(abspath $(VENV))" $(BIN)/maturin develop --release --extras demo,plot,vision

test: build $(VENV)/ready-test
	cargo test
	$(BIN)/pytest

demo: build
	$(BIN)/hypermrf demo

# PGMax declares TensorFlow, Jupyter and 4 GB more that it never imports. The group has what it does.
bench: build $(VENV)/ready-bench
	$(BIN)/python -m pip install --quiet --no-deps pgmax==0.6.1
	$(BIN)/python benches/suite.py $(ARGS)

regress: build
	$(BIN)/python benches/regress.py $(ARGS)

ablate: build
	$(BIN)/python benches/ablate.py $(ARGS)

lint: build $(VENV)/ready-lint
	cargo fmt --check
	PYO3_PYTHON="$(abspath $(BIN)/python)" cargo clippy --all-targets --all-features -- -D warnings
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/stubtest hypermrf._core

ship: $(VENV)/ready
	.ci/ship
