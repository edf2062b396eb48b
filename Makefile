# uv makes the locked environment in .venv, with the Python that .python-version names.
BIN := .venv/bin
LATEST_PYTHON := 3.15
UV ?= $(or $(shell command -v uv),.uv/bin/uv)
SYNC := $(UV) sync --locked --inexact
CORE_STAMP := .venv/.core-installed
DEV_STAMP := .venv/.dev-installed
LOCK_FILES := pyproject.toml uv.lock .python-version
# Tests and pages run in parallel processes, where BLAS threads only compete for the cores.
export OPENBLAS_NUM_THREADS := 1
# Containers often set this. As uv installs no bytecode, every process would compile JAX afresh.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test check-wheel book check-book lab results check-results solver-benchmark

demo: $(CORE_STAMP)
	$(BIN)/tactex explore

test: $(DEV_STAMP)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2

# The package as users install it: on the latest Python, from wheels alone, outside the checkout.
check-wheel: | $(UV)
	set -e; directory=$$(mktemp -d); trap 'rm -rf "$$directory"' EXIT; \
	$(UV) build --quiet --wheel --out-dir "$$directory"; \
	$(UV) venv --quiet --no-project --python $(LATEST_PYTHON) "$$directory/venv"; \
	$(UV) pip install --quiet --python "$$directory/venv" --only-binary :all: "$$directory"/*.whl; \
	cd "$$directory"; \
	venv/bin/tactex explore; \
	venv/bin/tactex fit runs/*/touch.csv --scene runs/*/scene.toml --mesh estimate.obj

book: $(DEV_STAMP)
	$(BIN)/python -m book.site

check-book: book
	$(BIN)/pytest --numprocesses 2 -m browser tests/book

results: $(DEV_STAMP)
	$(BIN)/tactex regenerate

check-results: $(DEV_STAMP)
	$(BIN)/tactex spot-check

lab: $(DEV_STAMP)
	$(BIN)/python -m book.site.lab

# The only target that needs a C++ compiler: diffcp has no wheel for this Python.
solver-benchmark: $(DEV_STAMP)
	$(SYNC)
	$(BIN)/tactex run solver -p size full

$(CORE_STAMP): $(LOCK_FILES) | $(UV)
	$(SYNC) --no-dev
	touch $@

$(DEV_STAMP): $(LOCK_FILES) | $(UV)
	$(SYNC) --no-install-package diffcp
	touch $@

.uv/bin/uv:
	python3 -m venv .uv
	.uv/bin/pip install --quiet "uv>=0.14,<1"
