# Each session gets one of three pools. Rate the sessions, and the work goes to the pool that earns
# the most: successValue × its success rate − its cost a session. See docs/reference/selectors.md.
apiVersion: saar.dev/v1alpha1
kind: ModelPool
metadata: {name: small}
spec:
  model: Qwen/Qwen3-8B
  price: {input: 0.05, cachedInput: 0.01, output: 0.10}
  external: {endpoints: ["http://127.0.0.1:8001/v1"]}
---
apiVersion: saar.dev/v1alpha1
kind: ModelPool
metadata: {name: large}
spec:
  model: Qwen/Qwen3-32B
  price: {input: 0.30, cachedInput: 0.06, output: 0.60}
  external: {endpoints: ["http://127.0.0.1:8002/v1"]}
---
apiVersion: saar.dev/v1alpha1
kind: ModelPool
metadata: {name: coder}
spec:
  model: Qwen/Qwen3-Coder-30B-A3B-Instruct
  price: {input: 0.20, cachedInput: 0.04, output: 0.80}
  external: {endpoints: ["http://127.0.0.1:8003/v1"]}
---
apiVersion: saar.dev/v1alpha1
kind: RoutingDecision
metadata: {name: learned}
spec:
  modelRefs: [{name: small}, {name: large}, {name: coder}]
  selector: {type: Learned, successValue: 10}
