PYTHON ?= python3
BIN := .venv/bin
# The peers hold back other libraries' versions, so they get an environment of their own.
BENCH := .venv-bench/bin
LOWEST := .venv-lowest/bin
CREDIT := sample_data/credit_2024.csv sample_data/credit_2025.csv
SCORING := build/scoring

.PHONY: run test lint models review monitor nightly credit close ledger orders deliveries causal lowest bench paper

run: .venv/run-ready
	@$(BIN)/unitdelta attribute sample_data/psid_1976.csv sample_data/psid_1982.csv --report

# Many tests start the command, so bytecode is kept even where the environment says otherwise.
test: .venv/dev-ready
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -q -rfEs -n auto --maxprocesses 4 --dist loadgroup $(if $(ALL),--all)

lint: .venv/dev-ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

models: .venv/run-ready
	$(BIN)/python sample_data/make_credit.py models build

review: models
	$(BIN)/unitdelta review sample_data/credit_holdout.csv --bg-model build/credit_2024.joblib \
		--fg-model build/credit_2025.joblib --target defaulted --cutoff 0.3 --favoured below \
		--by age --noise-model build/credit_noise_1.joblib \
		--fg-noise-model build/credit_2025_noise_1.joblib \
		--fail-if 'performance(logloss) > 0' --fail-if 'impact(fg) < 0.8' --report

monitor: models
	$(BIN)/unitdelta compare sample_data/credit_months.parquet --time month \
		--model build/credit_2025.joblib --target defaulted --metric auc --report

# A week of the job in docs/unattended.md. One day's gate fails, which does not stop the others.
nightly: .venv/run-ready
	$(BIN)/python sample_data/make_nightly.py $(SCORING)
	@for day in 2 3 4 5 6 7; do \
		echo "2026-03-0$$day"; \
		$(BIN)/unitdelta attribute $(SCORING)/exports/2026-03-0$$((day - 1)).csv \
			$(SCORING)/exports/2026-03-0$$day.csv --id customer_id --model $(SCORING)/live.joblib \
			--fail-if 'missing(input_*) > 0.05' --quiet --out $(SCORING)/runs/2026-03-0$$day \
			|| test $$? = 1 || exit; \
	done
	$(BIN)/unitdelta history $(SCORING)/runs --out $(SCORING)/history

credit: models
	$(BIN)/unitdelta attribute $(CREDIT) --bg-model build/credit_2024.joblib \
		--fg-model build/credit_2025.joblib --noise-model build/credit_noise_1.joblib \
		--detail --cutoff 0.3 --reasons 3 --by region --hotspots delta --top 3 --report

close: .venv/excel-ready
	$(BIN)/unitdelta attribute --config sample_data/close.toml
	$(BIN)/unitdelta report unitdelta-out --format xlsx --format png

ledger: .venv/ledger-ready
	$(BIN)/python sample_data/make_ledger.py build
	$(BIN)/unitdelta attribute --config sample_data/ledger/budget.toml --report

orders: .venv/run-ready
	$(BIN)/unitdelta attribute sample_data/orders.csv --time date --period month \
		--bg-time previous --fg-time latest --id product --sum revenue --sum quantity \
		--define 'price=revenue/quantity' --model expr:price --weight quantity --total \
		--by region --report

deliveries: .venv/run-ready
	$(BIN)/unitdelta compare sample_data/deliveries_june.csv sample_data/deliveries_september.csv \
		--target hours --report

causal: .venv/run-ready
	$(BIN)/unitdelta causal sample_data/shops_before.csv sample_data/shops_after.csv \
		--graph sample_data/shops.dot

# The README's examples, with every dependency and extra at its lower bound.
lowest: .venv-lowest/ready
	$(LOWEST)/python tests/lowest_versions.py run

# One suite alone: make bench ONLY=trees
bench: .venv-bench/ready
	@$(BENCH)/python -m compileall -q unitdelta
	$(BENCH)/python -m benchmarks $(ONLY)

paper: .venv/dev-ready
	$(BIN)/python -m benchmarks.paper

$(BIN)/python $(BENCH)/python $(LOWEST)/python:
	$(PYTHON) -m venv $(patsubst %/bin/python,%,$@)

.venv/run-ready: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/excel-ready: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[excel]'
	@touch $@ .venv/run-ready

.venv/ledger-ready: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[excel,duckdb]'
	@touch $@ .venv/run-ready .venv/excel-ready

.venv/dev-ready: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable '.[dev]'
	@touch $@ .venv/run-ready .venv/excel-ready .venv/ledger-ready

.venv-bench/ready: pyproject.toml | $(BENCH)/python
	$(BENCH)/python -m pip install --quiet --editable '.[bench]'
	@touch $@

.venv-lowest/ready: pyproject.toml | $(LOWEST)/python
	$(LOWEST)/python tests/lowest_versions.py pins > .venv-lowest/pins.txt
	$(LOWEST)/python -m pip install --quiet --editable '.[all]' --constraint .venv-lowest/pins.txt
	@touch $@
