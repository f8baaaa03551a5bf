# Each target sets up all that it needs in .venv, from Python 3.11 or later.
PYTHON ?= python3
VENV := .venv
BIN := $(CURDIR)/$(VENV)/bin
PINS := constraints.txt
SOURCE := api cli flows tasks suite reports systems scorers calls core
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraints $(PINS)

export PATH := $(BIN):$(PATH)
export DO_NOT_TRACK := 1
export PREFECT_SERVER_ANALYTICS_ENABLED := false

.PHONY: demo test pytest quick quick-tests lint bench statistics test-lowest test-model test-cluster constraints linked clean
.PHONY: browser debian-chromium other-python

demo: linked
	$(BIN)/scoregate run examples/support_search/suite.yaml --offline

# Downloads and mypy each leave a core idle, so they run beside the rest.
test:
	@$(MAKE) --no-print-directory --jobs 4 lint pytest

# Three processes keep two cores busy, since two of them often wait for servers. tests/conftest.py sets the order.
pytest: $(VENV)/tools linked browser other-python $(VENV)/node
	$(BIN)/pytest --numprocesses 3 --dist loadgroup --no-loadscope-reorder

quick:
	@$(MAKE) --no-print-directory --jobs 2 lint quick-tests

quick-tests: $(VENV)/tools linked
	$(BIN)/pytest --numprocesses 2 -m "not slow" tests/core tests/scorers/graders tests/scorers/ranking tests/suite

lint: $(VENV)/tools linked
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --package scoregate
	$(BIN)/lint-imports

bench: $(VENV)/peers linked
	$(BIN)/python -m benchmarks.speed $(ONLY)

statistics: linked
	$(BIN)/python -m benchmarks.simulate

# The same tests in a second environment, with each dependency at its lower bound.
test-lowest: $(VENV)/lowest.txt
	@$(MAKE) --no-print-directory pytest VENV=$(VENV)/lowest PINS=$<

$(VENV)/lowest.txt: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/uv pip compile --quiet --no-deps --resolution lowest-direct --extra s3 --no-header pyproject.toml > $@

test-model: linked
	$(BIN)/python benchmarks/real_model/run.py

test-cluster: $(VENV)/tools linked
	$(BIN)/python -m benchmarks.cluster

constraints: $(VENV)/pyvenv.cfg
	$(BIN)/uv pip compile --quiet --all-extras --no-header --no-annotate pyproject.toml > constraints.txt

clean:
	rm -rf $(VENV) build

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV) && $(BIN)/pip install --quiet --disable-pip-version-check uv || { rm -rf $(VENV); exit 1; }

$(VENV)/dependencies: pyproject.toml $(PINS) | $(VENV)/pyvenv.cfg
	$(INSTALL) --requirements pyproject.toml
	@rm -f $(VENV)/files && touch $@

$(VENV)/tools: $(VENV)/dependencies
	$(INSTALL) --requirements pyproject.toml --extra test
	@touch $@

$(VENV)/peers: $(VENV)/dependencies
	$(INSTALL) --requirements pyproject.toml --extra bench
	@touch $@

# mypy and import-linter can follow only a strict editable install. That is a tree of links, remade when a file is added.
linked: $(VENV)/dependencies
	@files="$$(find $(SOURCE) -type f ! -name '*.pyc' | sort)"; \
	if [ "$$files" != "$$(cat $(VENV)/files 2>/dev/null)" ] || [ ! -d build ]; then \
		$(INSTALL) --no-deps --reinstall --editable . --config-setting editable_mode=strict && echo "$$files" > $(VENV)/files; \
	fi
	@$(BIN)/python -m compileall -q build/__editable__.*

browser: debian-chromium $(VENV)/tools
	@command -v chromium >/dev/null || $(BIN)/playwright install chromium

debian-chromium:
	@command -v chromium >/dev/null \
		|| { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -qq --no-install-recommends chromium >/dev/null; } \
		|| true

# A test needs a Dask worker on another minor version of Python. One that is already on this machine costs least.
other-python: $(VENV)/other-python/ready

$(VENV)/other-python/ready: $(PINS) | $(VENV)/pyvenv.cfg
	@rm -rf $(@D) $(@D)-base; \
	others="$$(printf '%s\n' 3.12 3.13 3.11 | grep -vx "$$($(BIN)/python -V | grep -o '3\.[0-9]*' | head -1)")"; \
	use() { $(BIN)/uv venv --quiet --no-project --no-python-downloads --python "$$1" $(@D) 2>/dev/null; }; \
	for minor in $$others; do \
		for python in python$$minor $$(pyenv whence --path python$$minor 2>/dev/null); do use $$python && exit; done; \
	done; \
	set -- $$others; \
	if command -v micromamba >/dev/null; then \
		micromamba create --quiet --yes --prefix $(CURDIR)/$(@D)-base --override-channels --channel conda-forge python=$$1 \
			&& use $(@D)-base/bin/python && exit; \
	fi; \
	export UV_PYTHON_INSTALL_DIR=$(CURDIR)/$(@D)-base; $(BIN)/uv python install --quiet --no-bin $$1 && use $$1
	$(BIN)/uv pip install --quiet --python $(@D)/bin/python --constraints $(PINS) distributed
	@touch $@

# Where there is no Node.js, the one inside Playwright serves.
$(VENV)/node: $(VENV)/tools
	@command -v node >/dev/null || ln -sf $(CURDIR)/$(VENV)/lib/*/site-packages/playwright/driver/node $(BIN)/node
	@touch $@
