PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: install demo test test-real lint bench lock schemas

install: $(READY)

$(READY): pyproject.toml requirements.lock
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "$$(grep -o '^uv==[^ ]*' requirements.lock)"
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -r requirements.lock
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --editable .
	touch $@

demo: $(READY)
	$(BIN)/loopctl demo

test: $(READY)
	$(BIN)/pytest -q -n auto $(ARGS)

test-real: $(READY)
	$(BIN)/pytest -q -m real $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY)
	$(BIN)/python benchmarks/all.py

lock:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --generate-hashes \
		--custom-compile-command "make lock" --all-extras --group dev pyproject.toml -o requirements.lock

schemas: $(READY)
	$(BIN)/loopctl schema loop > schemas/loop.schema.json
	$(BIN)/loopctl schema receipt > schemas/receipt.schema.json
	$(BIN)/python docs/keys.py > docs/keys.md
