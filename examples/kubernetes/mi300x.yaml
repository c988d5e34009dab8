# Qwen3-8B and Qwen3-32B on three AMD Instinct MI300X, one GPU for each replica.
# The prices stand for what your GPUs cost you; only their proportions steer the routing.
apiVersion: saar.dev/v1alpha1
kind: ModelPool
metadata:
  name: qwen3-8b
spec:
  model: Qwen/Qwen3-8B
  quality: 0.64
  price: {input: 0.05, cachedInput: 0.01, output: 0.10}
  contextLength: 131072
  replicas: 1
  vllm:
    gpus: 1
    toolCallParser: hermes
    reasoningParser: qwen3
    args:
      # Coding agents outgrow Qwen3's own 32,768 tokens. YaRN stretches them four times.
      - --hf-overrides
      - >-
        {"rope_parameters": {"rope_type": "yarn", "factor": 4.0, "rope_theta": 1000000,
        "original_max_position_embeddings": 32768}, "max_position_embeddings": 131072}
    resources:
      requests: {cpu: 4, memory: 32Gi, ephemeral-storage: 40Gi}
    # eight-gpus.yaml shows how to keep a pool on one kind of GPU.
    # Without a cache, each new pod downloads the weights into its ephemeral storage:
    # modelCache: {claimName: models}
---
apiVersion: saar.dev/v1alpha1
kind: ModelPool
metadata:
  name: qwen3-32b
spec:
  model: Qwen/Qwen3-32B
  quality: 0.78
  price: {input: 0.30, cachedInput: 0.06, output: 0.60}
  contextLength: 131072
  replicas: 2
  vllm:
    gpus: 1
    toolCallParser: hermes
    reasoningParser: qwen3
    args:
      - --hf-overrides
      - >-
        {"rope_parameters": {"rope_type": "yarn", "factor": 4.0, "rope_theta": 1000000,
        "original_max_position_embeddings": 32768}, "max_position_embeddings": 131072}
    resources:
      requests: {cpu: 8, memory: 96Gi, ephemeral-storage: 100Gi}
---
apiVersion: saar.dev/v1alpha1
kind: RoutingDecision
metadata:
  name: agentic
spec:
  models: [auto, "claude-*"]
  modelRefs:
    - name: qwen3-8b
    - name: qwen3-32b
      minDemand: 0.55
  session:
    policy: UserTurn
