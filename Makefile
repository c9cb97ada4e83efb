PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test quick lint

# What `make quick` leaves out: pages, commands, whole experiments, and the suites with many fits.
SLOW := browser cli dashboard experiments outside test_docs.py analysis/test_trust.py analysis/test_whatif.py \
	$(addprefix models/test_,compositional.py contract.py every_domain.py isolation.py strays.py unitary.py)

run: .venv/installed
	$(BIN)/streamlit run app.py

test: .venv/installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

quick: .venv/installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile $(addprefix --ignore=tests/,$(SLOW))

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("compcate needs Python 3.11 or later: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --disable-pip-version-check -r requirements.txt -e .
	touch $@

.venv/installed-dev: .venv/installed requirements-dev.txt
	$(BIN)/pip install --disable-pip-version-check -r requirements-dev.txt
	touch $@
