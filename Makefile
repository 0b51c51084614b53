# Every target sets itself up. It needs only Python 3.11 or later, git and make.
PYTHON ?= python3
UV := $(or $(shell command -v uv 2>/dev/null),.tools/bin/uv)
RUN = $(UV) run --locked --all-extras
export UV_COMPILE_BYTECODE = 1

EXAMPLE = examples/support-tickets

.PHONY: demo test lint test-slow test-live browser format generated bench

demo: | $(UV)
	$(UV) run --locked --no-dev promptgauge eval -c $(EXAMPLE)/promptgauge.yaml -p $(EXAMPLE)/with-examples.yaml \
		--replay $(EXAMPLE)/recording.jsonl --baseline $(EXAMPLE)/baseline.json --min-pass-rate 0.7

test: lint browser
	$(RUN) pytest -n 2 --dist loadfile

lint: | $(UV)
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) lint-imports

test-slow: browser
	$(RUN) pytest -m slow --timeout 1200

# Needs a model server: see examples/support-tickets/README.md.
test-live: | $(UV)
	$(RUN) pytest -m live --timeout 1200

browser: | $(UV)
	@command -v chromium || command -v chromium-browser || command -v google-chrome || $(RUN) playwright install chromium

format: | $(UV)
	$(RUN) ruff check --fix
	$(RUN) ruff format

generated: | $(UV)
	$(RUN) python scripts/generate.py

bench: | $(UV)
	$(RUN) python -m benchmarks.peers
	$(RUN) python -m benchmarks.features
	$(RUN) python -m benchmarks.pages

.tools/bin/uv:
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv

include infra/targets.mk
