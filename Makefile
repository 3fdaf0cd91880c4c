PYTHON ?= python3
# cpu or cuda. PyPI's build of torch for Linux brings gigabytes of CUDA, so the CPU build has an index of its own.
TORCH ?= cpu
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
BIN := .venv/bin
export PATH := $(PATH):$(CURDIR)/.tools/bin

.PHONY: demo run test check check-install

demo: .venv/.service redis
	$(BIN)/dustcast demo $(ARGS)

run: .venv/.service redis
	$(BIN)/dustcast serve $(ARGS)

# Tests often wait for a server, so there are more processes than cores, and each keeps to one thread.
test: .venv/.dev programs
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder $(ARGS)

check: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check-install: check-install-wheel check-install-lowest

check-install-%: .venv/.dev redis
	scripts/check-install $*

.PHONY: redis programs
redis:
	@scripts/install-programs service

programs:
	@scripts/install-programs test

$(BIN)/python:
	$(PYTHON) -m venv .venv

# A CUDA build that is there stays. pip's own sources, such as a mirror or a folder of wheels, are asked first.
.venv/.torch: constraints.txt | $(BIN)/python
ifeq ($(shell uname) $(TORCH),Linux cpu)
	$(BIN)/python -c 'import torch; assert torch.version.cuda' 2>/dev/null \
		|| $(BIN)/pip install "$$(grep ^torch== constraints.txt)+cpu" 2>/dev/null \
		|| $(BIN)/pip install --index-url $(TORCH_INDEX) -c constraints.txt torch
endif
	touch $@

.venv/.service: pyproject.toml constraints.txt | .venv/.torch
	$(BIN)/pip install -c constraints.txt -e .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | .venv/.torch
	$(BIN)/pip install -c constraints.txt -e '.[dev]'
	touch $@ .venv/.service
