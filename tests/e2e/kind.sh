#!/usr/bin/env bash
# Runs the real-pod tests on a kind cluster of their own. Needs Docker, kind and kubectl.
set -euo pipefail
cd "$(dirname "$0")/../.."

docker build --tag localhost/saar:e2e .
docker build --tag localhost/saar-backend:e2e --file tests/e2e/images/backend.Dockerfile \
  tests/e2e/images
git archive 307bddc | docker build --tag localhost/saar:released -

mkdir -p .cache
export KUBECONFIG=$PWD/.cache/kind.kubeconfig
kind create cluster --config tests/e2e/kind.yaml --wait 3m
trap 'kind delete cluster --name saar-e2e' EXIT
kind load docker-image --name saar-e2e localhost/saar:{e2e,released} localhost/saar-backend:e2e
for node in saar-e2e-worker saar-e2e-worker2; do
  kubectl patch node "$node" --subresource=status --type=merge \
    --patch '{"status": {"capacity": {"amd.com/gpu": "4"}, "allocatable": {"amd.com/gpu": "4"}}}'
done

SAAR_E2E_KUBECONFIG=$KUBECONFIG .venv/bin/pytest tests/e2e/test_real_*.py
