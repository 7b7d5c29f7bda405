PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INTEGRATIONS = .venv-integrations
JAX = .venv-jax
PACKAGED = build/packaged
OTHER = $(abspath $(PACKAGED))/$@
MAMBA = micromamba create --yes --quiet --override-channels -c conda-forge --prefix
WHEEL_TO_TEST = --quiet --no-compile "$$(ls $(PACKAGED)/*.whl)[train,render,data,onnx,web,test]"
QUICK = not (slow or long or integration or browser)
ON_ALL_CORES = -n auto --maxprocesses 4 --dist worksteal

.PHONY: train expert ppo-attention ppo-grid puzzle-guide test test-quick test-long test-bounds test-wheel test-oldest \
	test-newest test-web test-tutorial test-integrations test-jax wheel check check-python docs tutorial benchmark benchmark-jax

train: $(VENV)/train.installed  ## five minutes of PPO; pass flags in ARGS
	$(BIN)/python train.py $(ARGS)

expert: $(VENV)/train.installed  ## the recipe of the shipped network of that name
	$(BIN)/python benchmarks/recipes/train_expert.py runs/expert

ppo-attention: $(VENV)/train.installed  ## likewise
	$(BIN)/python benchmarks/recipes/train_attention.py runs/ppo-attention

ppo-grid: $(VENV)/train.installed  ## likewise
	mkdir -p runs && $(BIN)/python benchmarks/recipes/distil_grid.py 9000000 runs/distilled.safetensors
	$(BIN)/python train.py --out runs/ppo-grid --config agents/networks/pretrained/ppo-grid/settings.json

puzzle-guide: $(VENV)/train.installed  ## likewise
	mkdir -p runs && $(BIN)/python benchmarks/recipes/distil_guide.py runs/puzzle-guide.safetensors

test: $(VENV)/dev.installed
	$(BIN)/pytest $(ON_ALL_CORES) $(ARGS)

test-quick: $(VENV)/dev.installed
	$(BIN)/pytest $(ON_ALL_CORES) -m "$(QUICK)" $(ARGS)

test-long: $(VENV)/dev.installed
	$(BIN)/pytest $(ON_ALL_CORES) -m long $(ARGS)

# The sdist's own tests, on the wheel that is built from it, far from this folder's sources.
test-wheel: wheel
	cd $(PACKAGED)/sdist && PYTHONPATH=../site $(abspath $(BIN))/pytest $(ON_ALL_CORES) -m "$(QUICK)"

# The same with other versions of everything. conda-forge has small builds of torch for both.
test-oldest: wheel
	$(MAMBA) $(OTHER) python=3.11 pytorch-cpu=2.8 pip
	$(BIN)/python tests/lowest_versions.py > $(PACKAGED)/lowest.txt
	$(OTHER)/bin/python -m pip install -c $(PACKAGED)/lowest.txt $(WHEEL_TO_TEST)
	cd $(PACKAGED)/sdist && $(OTHER)/bin/pytest $(ON_ALL_CORES) -m "$(QUICK)" $(ARGS)

test-newest: wheel
	$(MAMBA) $(OTHER) python pytorch-cpu pip
	$(OTHER)/bin/python -m pip install $(WHEEL_TO_TEST)
	cd $(PACKAGED)/sdist && $(OTHER)/bin/pytest $(ON_ALL_CORES) -m "$(QUICK)" $(ARGS)

test-tutorial: wheel $(VENV)/docs.installed
	cd $(PACKAGED)/sdist && PYTHONPATH=$(abspath $(PACKAGED))/site $(abspath $(BIN))/jupyter execute examples/tutorial.ipynb

tutorial: $(VENV)/docs.installed
	$(BIN)/jupyter nbconvert --execute --inplace --ExecutePreprocessor.record_timing=False examples/tutorial.ipynb

docs: $(VENV)/docs.installed build/typed  ## to read it: python -m http.server -d build/site
	$(BIN)/python docs/site/gather.py
	$(BIN)/zensical build --clean --strict

# The web pages in Chromium, Firefox and WebKit, served by the same installed wheel.
test-web: wheel
	cd $(PACKAGED)/sdist && PYTHONPATH=../site $(abspath $(BIN))/pytest -m browser tests/agents/ui $(ARGS)

wheel: $(VENV)/dev.installed
	rm -rf $(PACKAGED) && mkdir -p $(PACKAGED)/sdist
	$(BIN)/python -m build --outdir $(PACKAGED) . > $(PACKAGED)/log
	$(BIN)/python -m pip install --quiet --no-deps --target $(PACKAGED)/site $(PACKAGED)/*.whl
	tar -xzf $(PACKAGED)/*.tar.gz -C $(PACKAGED)/sdist --strip-components 1
	rm -r $(PACKAGED)/sdist/gaps_env $(PACKAGED)/sdist/agents

# Compiled code checks no bounds, so the tests of the kernels run once more with checks on.
test-bounds: $(VENV)/dev.installed
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest $(ON_ALL_CORES) tests/env tests/agents/planning tests/agents/analysis \
		tests/agents/test_agents.py tests/agents/loading/test_policies.py tests/agents/test_no_crashes.py \
		-k "not solvitaires and not tuning and not startup"

# Ray contacts outside addresses by default, so these run where loopback is the only network.
test-integrations: $(INTEGRATIONS)/installed
	$(INTEGRATIONS)/bin/hf download distilbert/distilgpt2 --quiet \
		--include '*.json' --include '*.safetensors'
	unshare --map-root-user --net sh -c 'ip link set lo up && $(INTEGRATIONS)/bin/pytest \
		-m integration tests/test_integrations.py tests/test_language_examples.py $(ARGS)'

test-jax: $(JAX)/installed
	$(JAX)/bin/pytest $(ON_ALL_CORES) tests/test_jax.py $(ARGS)

# Tools that only read the code need agents/ under its import name.
build/typed:
	mkdir -p $@ && ln -s ../../agents $@/gaps_agents

check: $(VENV)/dev.installed build/typed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=build/typed $(BIN)/lint-imports --no-cache

# A missed goal is only shown. What fails is a row that is slower than in the last release.
benchmark: $(VENV)/train.installed
	status=0; for name in stepping simulator scaling startup training making_puzzles \
		engine_vs_release planning_vs_release training_vs_release; do \
		$(BIN)/python benchmarks/speed/$$name.py || status=1; done; exit $$status

benchmark-jax: $(JAX)/installed
	$(JAX)/bin/python benchmarks/speed/jax_env.py

# It comes before any virtual environment, so that an old Python leaves none behind.
check-python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"gaps-env needs Python 3.11 or later, not %d.%d; name one, as in: make train PYTHON=python3.12" \
		% sys.version_info[:2] or 0)'

$(BIN)/python:
	@$(MAKE) --no-print-directory check-python
	$(PYTHON) -m venv $(VENV)

$(VENV)/train.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -c constraints.txt -e ".[train,render,web]"
	touch $@

$(VENV)/dev.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -c constraints.txt -e ".[train,render,data,onnx,web,dev]"
	touch $@

$(VENV)/docs.installed: $(VENV)/train.installed
	$(BIN)/python -m pip install -c constraints.txt -e ".[docs]"
	touch $@

# RLlib pins an older Gymnasium, so these tests have a virtual environment of their own.
$(INTEGRATIONS)/installed: pyproject.toml tests/integrations.txt
	@$(MAKE) --no-print-directory check-python
	$(PYTHON) -m venv $(INTEGRATIONS)
	$(INTEGRATIONS)/bin/python -m pip install -r tests/integrations.txt -e ".[train,ray]"
	touch $@

# JAX is large, and nothing else needs it.
$(JAX)/installed: pyproject.toml constraints.txt tests/jax.txt
	@$(MAKE) --no-print-directory check-python
	$(PYTHON) -m venv $(JAX)
	$(JAX)/bin/python -m pip install -c constraints.txt -r tests/jax.txt -e ".[jax]"
	touch $@
