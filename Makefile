PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint types scripts

demo: .venv/installed
	mkdir -p build
	$(BIN)/profedit -i fixtures/shop/shop.samply.json.gz -o build/demo.json.gz \
		--symbolicate fixtures/shop --insert-label-frames fixtures/shop/labels.toml
	$(BIN)/profedit info build/demo.json.gz

test: .venv/installed-test
	$(BIN)/pytest -n auto

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy does not follow pyproject.toml's package-dir table, so it gets links in the installed shape.
types: .venv/installed-lint
	rm -rf build/types && mkdir -p build/types/profedit
	cd build/types/profedit && ln -s ../../../profedit/* ../../../formats ../../../capture .
	cd build/types && ../../$(BIN)/mypy --config-file ../../pyproject.toml \
		--cache-dir ../../.mypy_cache profedit ../../benchmarks

# The reports' JavaScript. .ci/run installs both programs.
scripts:
	oxlint --deny-warnings -D correctness -D eqeqeq profedit/report/assets
	tsc -p tsconfig.json

.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@
