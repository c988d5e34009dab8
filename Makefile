PYTHON ?= python3
BIN := .venv/bin

.PHONY: install bench bench-fleet bench-autoscaling demo test lint unit screenshot crds reference test-vllm test-clients e2e e2e-kind demand-weights

install: .venv/.dev ## Build .venv with everything that development needs

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@

demo: .venv/.demo ## Route a session between two real models; ARGS=--dashboard fills the dashboard
	$(BIN)/python -m demo $(ARGS)

test: lint ## Everything that CI runs
	$(BIN)/pytest --numprocesses 3 --dist loadgroup --no-loadscope-reorder

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install ## SAAR beside other routers and nginx; about 25 minutes
	$(BIN)/python -m benchmarks.performance $(ARGS)

bench-fleet: install ## Routers on a simulated GPU pool; ARGS starts with a file of traces
	$(BIN)/python -m benchmarks.fleet $(ARGS)

bench-autoscaling: install ## A simulated day under each way of sizing a pool; ARGS as above
	$(BIN)/python -m benchmarks.autoscaling $(ARGS)

unit: install
	$(BIN)/pytest tests/unit

test-vllm: install ## Real vLLM on the CPU; needs TORCH_CPU_WHEELS, 4 GB of disk and 8 GB of memory
	$(BIN)/pytest tests/vllm

screenshot: install ## Redraw the dashboard's pictures in docs/images; about 5 minutes
	$(BIN)/python -m tests.integration.server.dashboard.screenshot docs/images

crds: install ## Regenerate the CRDs from the schema
	$(BIN)/python -m saar_operator.crds crds charts/saar/crds

reference: install ## Regenerate docs/reference from the schema and the commands
	$(BIN)/python -m tools.reference

demand-weights: install ## Retrain the default demand estimate from training/demand
	$(BIN)/python -m training.demand

e2e: install ## The tests that need Kubernetes; real pods need root
	$(BIN)/pytest tests/e2e

e2e-kind: install ## The real-pod tests on a new kind cluster; needs Docker and kind
	tests/e2e/kind.sh

test-clients: install ## Real Claude Code, Codex and opencode against a local router; needs npm
	$(BIN)/pytest tests/clients/real_clients.py tests/clients/coding_agents.py tests/clients/budgets.py tests/clients/sign_in.py tests/clients/rating_recipes.py
