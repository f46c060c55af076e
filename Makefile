PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs

demo: .venv/installed  ## Crawl the built-in site
	$(BIN)/scrapy crawl measure -a strategy=rndbfs

test: .venv/installed tests/node_modules/installed tests/.venv/installed
	$(BIN)/pytest --numprocesses 4 --dist loadfile --no-loadscope-reorder

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: .venv/installed  ## Rewrite the tables that derive from the code
	$(BIN)/python docs/generate.py

.venv/installed: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	@$(BIN)/python -c 'import tlsh' 2> /dev/null || command -v $(firstword $(CXX)) > /dev/null || \
		{ echo "py-tlsh needs a C++ compiler: apt-get install g++, or xcode-select --install"; exit 1; }
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	$(BIN)/python -m compileall -q crawlerlab
	touch $@

# The tests serve these packages' files to Chromium, so none of their install scripts need run.
tests/node_modules/installed: tests/package.json
	@command -v npm > /dev/null || { echo "The tests need npm: apt-get install npm"; exit 1; }
	cd tests && npm install --ignore-scripts --no-package-lock --no-audit --no-fund --loglevel error
	touch $@

# pywb pins old versions of libraries that we use too, so it has an environment of its own.
tests/.venv/installed: tests/pywb-requirements.txt
	$(PYTHON) -m venv tests/.venv
	tests/.venv/bin/pip install --quiet --requirement $<
	touch $@
