PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
INSTALL ?= $(BIN)/python -m pip install --quiet --disable-pip-version-check
# A file's tests stay in one process, as they may share a kernel or a server. They start in the order of tests/conftest.py.
TWO_AT_ONCE := --numprocesses 2 --dist loadfile --no-loadscope-reorder
COLAB_PYTHON ?= $(PYTHON)
COLAB_PIP := .venv-colab/bin/python -m pip --disable-pip-version-check
COLAB_TESTS := tests/frontends/magics tests/frontends/card tests/packs/tables tests/packs/python \
	tests/combined/test_swept_tables.py tests/combined/test_repaired_tables.py \
	tests/core/loops/test_repair.py tests/core/llm/test_provider*.py tests/core/llm/test_model_options.py tests/test_docs.py
SAME_ON_COLAB := tests/packs/tables/rows/test_rough_server.py

.PHONY: demo quick test test-colab lint flow flow-ocr lab notebooks bench extension check-extension

demo: .venv/has-core
	@$(BIN)/ipython --quick --colors=nocolor --HistoryManager.enabled=False flows/demo.ipy

quick: .venv/has-test
	$(BIN)/pytest $(TWO_AT_ONCE) --quiet -m "not slow and not hypothesis"

test: .venv/has-test
	$(BIN)/pytest $(TWO_AT_ONCE)
	$(BIN)/pytest $(TWO_AT_ONCE) --nbval notebooks

# IPython 7 warns if another environment is activated.
test-colab: .venv-colab/has-package
	env -u VIRTUAL_ENV ONLY_DATA_EXTRA=true .venv-colab/bin/pytest $(TWO_AT_ONCE) $(COLAB_TESTS) --deselect $(SAME_ON_COLAB)

lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

flow: .venv/has-core
	$(BIN)/urirepair run flows/save-note.yaml --execute

flow-ocr: .venv/has-ocr
	$(BIN)/urirepair run flows/ocr-to-note.yaml --execute

lab: .venv/has-lessons
	@PATH="$(BIN):$$PATH" jupyter trust notebooks/*.ipynb >/dev/null  # or JupyterLab strips the cards' styles
	PATH="$(BIN):$$PATH" jupyter lab --ServerApp.root_dir=. notebooks/01-first-flow.ipynb

notebooks: .venv/has-test
	$(BIN)/python notebooks/rebuild.py $(ONLY)

bench: .venv/has-bench
	$(BIN)/python benchmarks/overhead.py
	$(BIN)/python benchmarks/tables.py
	$(BIN)/python benchmarks/in_place.py
	$(BIN)/python benchmarks/rows.py
	$(BIN)/python benchmarks/trials.py
	$(BIN)/python benchmarks/scans.py

# The built files are committed, so that only those who change the extension need Node.
extension: labextension/node_modules
	cd labextension && npm run --silent lint && npm run --silent build

check-extension: extension
	@changed="$$(git status --porcelain labextension/built)"; test -z "$$changed" || \
		{ echo "$$changed"; echo "The built files do not match their source. Commit what make extension writes."; exit 1; }

labextension/node_modules: labextension/package-lock.json
	cd labextension && npm ci --ignore-scripts --no-audit --no-fund
	@touch $@

# Colab's packages, and then ours with pip, as a user would. It fails if that changes any of them.
.venv-colab/has-package: pyproject.toml .ci/colab.txt
	$(COLAB_PYTHON) -m venv --clear .venv-colab
	$(COLAB_PIP) install --quiet --no-compile --requirement .ci/colab.txt
	$(COLAB_PIP) freeze --all >.venv-colab/before.txt
	$(COLAB_PIP) install --quiet --no-compile --editable ".[colab]" hypothesis pytest-xdist xlwt
	$(COLAB_PIP) freeze --all >.venv-colab/after.txt
	@if grep -vxFf .venv-colab/after.txt .venv-colab/before.txt; then echo "Installing us has changed these."; exit 1; fi
	@touch $@

.venv/bin/python:
	$(PYTHON) -m venv .venv

# .venv/has-NAME marks that the extra NAME is installed.
.venv/has-%: pyproject.toml | .venv/bin/python
	@echo "Installing into .venv ($*). This is needed once."
	@$(INSTALL) --editable ".$(if $(filter core,$*),,[$*])"
	@touch $@
