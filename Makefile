PYTHON ?= python3
IN_VENV = .venv/bin/python -m
INSTALL = $(IN_VENV) pip install --quiet --constraint constraints.txt --editable

.PHONY: install demo test slow-test lint bench kill-check slurm-check pins wheel-check

install: .venv/base.stamp

demo: .venv/base.stamp
	$(IN_VENV) switchback demo

test: lint
	$(IN_VENV) compileall -q src  # or every process compiles it, where Python may not write bytecode
	$(IN_VENV) pytest --numprocesses 2 --dist worksteal -m "not slow"

slow-test: .venv/test.stamp
	$(IN_VENV) pytest --numprocesses 2 --dist worksteal -m slow

lint: .venv/test.stamp
	$(IN_VENV) ruff check .
	$(IN_VENV) ruff format --check --quiet .
	$(IN_VENV) mypy
	.venv/bin/lint-imports
	PATH="$$PWD/.venv/bin:$$PATH" snakefmt --check workflow
	$(IN_VENV) snakemake --lint

bench: .venv/bench.stamp
	$(IN_VENV) compileall -q src  # or every process compiles it, where Python may not write bytecode
	.venv/bin/python benchmarks/run.py $(BENCH)

kill-check: .venv/test.stamp
	SWITCHBACK_TEST_KILLS=50 $(IN_VENV) pytest -s tests/test_faults.py -k random_moments

slurm-check: .venv/slurm.stamp
	.venv/bin/python scripts/slurm_check.py

# Needs uv. torch pins its own GPU packages, which differ from one build of it to another.
pins:
	uv pip compile --quiet --universal --fork-strategy fewest --python-version 3.11 --all-extras --no-header --no-annotate \
		--constraint constraints.txt pyproject.toml | grep -vE '^(nvidia|cuda|triton)' > constraints.new
	mv constraints.new constraints.txt

# Needs uv. Every pinned dependency must have a wheel for each system and Python that the README names.
wheel-check:
	for system in x86_64-manylinux_2_28 aarch64-manylinux_2_28 aarch64-apple-darwin; do for python in 3.11 3.12 3.13; do \
		MACOSX_DEPLOYMENT_TARGET=14 uv pip compile --quiet --python-platform $$system --python-version $$python --extra seal \
			--only-binary :all: --no-binary connection-pool --constraint constraints.txt pyproject.toml >/dev/null || exit 1; \
	done; done

.venv/bin/python:
	$(PYTHON) -c 'import platform, sys; \
		is_known = (3, 11) <= sys.version_info < (3, 15) and (sys.platform, platform.machine()) != ("darwin", "x86_64"); \
		sys.exit(0 if is_known else "The pinned packages need Python 3.11 to 3.14, on Linux or a Mac with Apple silicon")'
	$(PYTHON) -m venv .venv

.venv/base.stamp: pyproject.toml constraints.txt | .venv/bin/python
	$(INSTALL) .
	touch $@

.venv/%.stamp: pyproject.toml constraints.txt | .venv/bin/python
	$(INSTALL) '.[$*]'
	touch $@
