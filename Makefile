PYTHON ?= python3
BIN := .venv/bin

.PHONY: train test lint figures

train: .venv/requirements.installed
	$(BIN)/python ddpg_mme_continuous.py --env-id HalfCheetah-v4 --num-critics 4 $(FLAGS)

test: .venv/requirements-dev.installed
	$(BIN)/python -m pytest -q --numprocesses 2

lint: .venv/requirements-dev.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/shellcheck benchmark.sh .ci/run

figures: .venv/requirements-dev.installed
	$(BIN)/python -m docs.plot_theorems
	$(BIN)/python -m docs.update_results

.venv/%.installed: %.txt requirements.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r $<
	touch $@
