PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: book check compile test lab refresh bench

# --all, because a partial build drops the other pages' {index} entries from the search.
book: $(READY)  ## Build the site into _build/html
	$(BIN)/jupyter-book build . --all -W -n --keep-going

check: $(READY)  ## Lint, and check the types, the layers and the extraction
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m tools.extract check

compile: $(READY)  ## Cache the bytecode and the main kernels, once for all the tests
	$(BIN)/python -m compileall -q gbdt
	$(BIN)/python -c "import gbdt, numpy; X = numpy.tri(300); gbdt.GBDTRegressor(n_estimators=2).fit(X, X[-9]).predict(X)"

test: $(READY)  ## The three above side by side, then the tests and the chapters
	$(MAKE) -j 3 book check compile
	$(BIN)/pytest -n 2 --dist loadscope --no-loadscope-reorder --nbval --nbval-current-env --nbval-sanitize-with tests/nbval.cfg

lab: $(READY)  ## Open the chapters in JupyterLab
	$(BIN)/jupyter lab book --LabApp.extra_labextensions_path="$(CURDIR)/tools/site/lab"

refresh: $(READY)  ## Extract gbdt/ from the chapters, then run them and store their outputs
	$(BIN)/python -m tools.extract write
	$(BIN)/python -m tools.refresh
	$(BIN)/python -m tools.guide

bench: $(READY)  ## Measure gbdt beside other libraries, into book/benchmark.json
	$(BIN)/python -m pip install --quiet -r tools/bench/requirements.txt
	$(BIN)/python -m tools.bench $(SECTIONS)

$(READY): requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements.txt -e .
	touch $@
