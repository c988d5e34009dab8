# Two small models on vLLM's CPU build, to try SAAR on kind. The pods ask for 10 GiB of memory.
apiVersion: saar.dev/v1alpha1
kind: ModelPool
metadata:
  name: small
spec:
  model: Qwen/Qwen2.5-0.5B-Instruct
  quality: 0.3
  price: {input: 0.01, cachedInput: 0.002, output: 0.02}
  contextLength: 8192
  drainTimeoutSeconds: 60
  vllm:
    gpus: 0
    image: vllm/vllm-openai-cpu:v0.34.0
    toolCallParser: hermes
    env: [{name: VLLM_CPU_KVCACHE_SPACE, value: "1"}] # GiB
    sharedMemory: 1Gi
    resources:
      requests: {cpu: 500m, memory: 4Gi, ephemeral-storage: 3Gi}
---
apiVersion: saar.dev/v1alpha1
kind: ModelPool
metadata:
  name: large
spec:
  model: Qwen/Qwen2.5-1.5B-Instruct
  quality: 0.5
  price: {input: 0.03, cachedInput: 0.006, output: 0.06}
  contextLength: 8192
  drainTimeoutSeconds: 60
  vllm:
    gpus: 0
    image: vllm/vllm-openai-cpu:v0.34.0
    toolCallParser: hermes
    env: [{name: VLLM_CPU_KVCACHE_SPACE, value: "1"}]
    sharedMemory: 1Gi
    resources:
      requests: {cpu: 500m, memory: 6Gi, ephemeral-storage: 5Gi}
---
apiVersion: saar.dev/v1alpha1
kind: RoutingDecision
metadata:
  name: trial
spec:
  modelRefs:
    - name: small
    - name: large
  session:
    policy: UserTurn
