PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo test test-quick test-oldest lint format bench gpu-check wheels

# With WHEELS=FOLDER, pip installs from that folder alone. `make wheels` fills it.
ifneq ($(and $(WHEELS),$(filter-out wheels,$(or $(MAKECMDGOALS),install))),)
export PIP_NO_INDEX := 1
export PIP_FIND_LINKS := $(abspath $(WHEELS))
endif

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt $(wildcard nmt/kernels/cpp/*.cpp nmt/kernels/cpp/*.h)
	$(PYTHON) -m venv .venv
	rm -f nmt/kernels/_kernels.*  # a build that fails must not leave the last one in use
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/nmt train --config configs/synthetic.yaml --restart
	@echo; echo "Translations by the model, which knows only the synthetic corpus:"
	@$(BIN)/nmt translate --model runs/synthetic --input data/demo.en | paste -d '\n' data/demo.en - /dev/null
	@echo "Its score on the synthetic test set, which says nothing about real text:"
	@$(BIN)/nmt eval --model runs/synthetic
	@echo; echo "To train on real data (Multi30k, a 2 MB download):"
	@echo "  $(BIN)/nmt train --config configs/multi30k-en-de.yaml"

test: install
	$(BIN)/pytest --quiet --numprocesses 2

test-quick: install
	$(BIN)/pytest --quiet --numprocesses 2 -m "not slow and not gpu" --ignore tests/importing  # all slow, and slow to load

# Some of the oldest versions were never built for a Python after 3.11.
test-oldest:
	$(PYTHON) -m venv .venv-oldest
	$(PYTHON) scripts/oldest_versions.py > .venv-oldest/constraints.txt
	.venv-oldest/bin/pip install --quiet --disable-pip-version-check --constraint .venv-oldest/constraints.txt --editable '.[dev]'
	.venv-oldest/bin/pytest --quiet --numprocesses 2

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

bench: install
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt ctranslate2
	$(BIN)/python scripts/benchmark_ctranslate2.py
	$(BIN)/python scripts/benchmark_fine_tuning.py
	$(BIN)/python scripts/benchmark_peer.py

gpu-check: install
	$(BIN)/python scripts/gpu_check.py

wheels: WHEELS ?= wheelhouse
wheels:
	$(PYTHON) -m pip wheel --quiet --wheel-dir '$(WHEELS)' --constraint constraints.txt '.[dev]' setuptools
	$(PYTHON) -m pip wheel --quiet --wheel-dir '$(WHEELS)' --requirement scripts/peer-requirements.txt
	$(PYTHON) -m pip wheel --quiet --wheel-dir '$(WHEELS)' --no-deps OpenNMT-py==3.5.1
