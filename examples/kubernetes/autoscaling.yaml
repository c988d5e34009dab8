# A pool that runs between zero and four replicas, by what its sessions need. While it wakes or is
# full, turns go to a hosted model, and their sessions come back. See docs/reference/autoscaling.md.
#
#   kubectl -n saar create secret generic anthropic --from-literal=key="$ANTHROPIC_API_KEY"
#   kubectl -n saar label secret anthropic saar.dev/secret=true
apiVersion: saar.dev/v1alpha1
kind: ModelPool
metadata:
  name: qwen3-coder
spec:
  model: Qwen/Qwen3-Coder-30B-A3B-Instruct
  quality: 0.8
  price: {input: 0.30, cachedInput: 0.06, output: 0.60}
  autoscaling:
    minReplicas: 0 # 1 keeps a replica for the first turn of the morning
    maxReplicas: 4
    idleSeconds: 900
  queue: {maxWaitSeconds: 120}
  vllm:
    gpus: 1
    toolCallParser: qwen3_coder
    resources:
      requests: {cpu: 8, memory: 96Gi}
    # Without a cache, each new replica downloads the weights before it can load them:
    # modelCache: {claimName: models}
---
apiVersion: saar.dev/v1alpha1
kind: ModelPool
metadata:
  name: hosted
spec:
  model: claude-sonnet-4-5
  quality: 0.9
  price: {input: 3, cachedInput: 0.30, output: 15}
  external:
    provider: Anthropic
    apiKey:
      secretKeyRef: {name: anthropic, key: key}
---
apiVersion: saar.dev/v1alpha1
kind: RoutingDecision
metadata:
  name: own-first
spec:
  models: [auto, "claude-*"]
  modelRefs:
    - {name: qwen3-coder, overflowAfterSeconds: 10}
    - {name: hosted}
  selector: {type: Static}
