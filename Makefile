VENV := .venv
BIN := $(VENV)/bin

.PHONY: generate
generate:
	$(BIN)/python scripts/generate_stubs.py $(PROTO)
