# Every target works on a fresh clone, and needs only Python 3.11 or newer. See docs/development.md.

PYTHON ?= $(shell for name in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$name -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$name && break; done)
BIN := .venv/bin
RUNTIME := .venv/runtime.installed
DEVELOPMENT := .venv/development.installed
# One more than the cores, since tests of the platform spend much of their time waiting.
WORKERS ?= $(shell echo $$(($$(getconf _NPROCESSORS_ONLN) + 1)))
PYTEST = $(BIN)/pytest -ra --durations 10
# tests/conftest.py puts the files in order.
IN_PARALLEL = --numprocesses $(WORKERS) --maxprocesses 4 --dist loadscope --no-loadscope-reorder

# uv writes no bytecode, so Python must, or every process would compile NumPy and Numba anew.
unexport PYTHONDONTWRITEBYTECODE

# uv is many times faster, but only pip knows of an index or a proxy that pip's own settings name.
install = $(BIN)/uv pip install --quiet --system-certs --python $(BIN)/python --constraint constraints.txt --editable $(1) \
	|| $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable $(1)

.PHONY: help setup run test test-long test-compose images lint bench generate lock ready-to-test

help:
	@sed -n 's/^\([a-z-]*\):.*## /\1:/p' Makefile | awk -F: '{ printf "make %-13s %s\n", $$1, $$2 }'

setup: $(DEVELOPMENT) ## install schedlab and its development tools into .venv

run: $(RUNTIME) ## run the default example, or EXPERIMENT=name-or-file
	$(BIN)/schedlab run $(or $(EXPERIMENT),quickstart) $(ARGS)

test: ready-to-test ## run the tests; ARGS go to pytest
	$(PYTEST) $(IN_PARALLEL) -m 'not long and not compose' $(ARGS)

test-long: ready-to-test ## run the tests that are too slow for that
	scripts/get-servers slurm
	$(PYTEST) $(IN_PARALLEL) -m long $(ARGS)

test-compose: $(DEVELOPMENT) ## build the image and test the stack; STAND_INS=1 pulls no image
	scripts/get-servers
	STAND_INS=$(STAND_INS) $(PYTEST) -m compose tests/compose $(ARGS)

images: $(DEVELOPMENT) ## only build the images of test-compose, which then starts sooner
	STAND_INS=$(STAND_INS) $(BIN)/python -m tests.compose.images

lint: $(DEVELOPMENT) ## check style, types, imports, protos and generated code
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/buf lint
	$(BIN)/buf format --diff --exit-code
	$(BIN)/python scripts/generate_stubs.py --check
	$(BIN)/python scripts/generate_commands.py --check

bench: $(DEVELOPMENT) ## run the benchmarks; ARGS go to `python -m benchmarks`
	scripts/get-servers
	$(BIN)/python -m benchmarks $(ARGS)

generate: $(DEVELOPMENT) ## write the stubs of protos/ (or of PROTO=name) and docs/commands.md
	$(BIN)/python scripts/generate_stubs.py $(PROTO)
	$(BIN)/python scripts/generate_commands.py

lock: $(BIN)/uv ## update constraints.txt from pyproject.toml; ARGS=--upgrade moves every pin
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-annotate \
		--custom-compile-command 'make lock' --output-file constraints.txt pyproject.toml $(ARGS)

# Kernels are compiled once here, and not by every test process at the same time.
ready-to-test: $(DEVELOPMENT)
	scripts/get-servers
	$(BIN)/python -m schedlab_core.warm_up

$(BIN)/uv:
	$(or $(PYTHON),$(error Python 3.11 or newer is needed; name yours with PYTHON=/path/to/python)) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt uv

$(RUNTIME): pyproject.toml constraints.txt | $(BIN)/uv
	$(call install,.)
	@touch $@

$(DEVELOPMENT): pyproject.toml constraints.txt | $(BIN)/uv
	$(call install,'.[dev]')
	@touch $(RUNTIME) $@
