# A base model, and a LoRA adapter that takes the requests about SQL on the same GPUs.
apiVersion: saar.dev/v1alpha1
kind: ModelPool
metadata:
  name: qwen3-8b
spec:
  model: Qwen/Qwen3-8B
  price: {input: 0.05, cachedInput: 0.01, output: 0.10}
  replicas: 2
  vllm:
    toolCallParser: hermes
    maxAdapters: 4 # changing this replaces the pods; adding an adapter does not
    args: [--max-lora-rank=32] # the highest rank among the adapters
    resources:
      requests: {cpu: 4, memory: 32Gi, ephemeral-storage: 40Gi}
---
apiVersion: saar.dev/v1alpha1
kind: ModelPool
metadata:
  name: sql
spec:
  model: sql # the name under which vLLM serves the adapter
  price: {input: 0.06, cachedInput: 0.012, output: 0.12}
  adapter:
    pool: qwen3-8b
    source: YOUR_ORG/qwen3-8b-sql-lora
---
apiVersion: saar.dev/v1alpha1
kind: RoutingDecision
metadata:
  name: sql
spec:
  priority: 10
  matches: [{keywords: [sql]}]
  modelRefs: [{name: sql}]
---
apiVersion: saar.dev/v1alpha1
kind: RoutingDecision
metadata:
  name: general
spec:
  modelRefs: [{name: qwen3-8b}]
