# Two OpenAI-compatible servers of your own behind the model `auto`:
#   saar serve -f examples/laptop.yaml
apiVersion: saar.dev/v1alpha1
kind: ModelPool
metadata: {name: small}
spec:
  model: Qwen/Qwen3-8B
  quality: 0.6
  price: {input: 0.05, cachedInput: 0.01, output: 0.10}
  external: {endpoints: ["http://127.0.0.1:8001/v1"]}
---
apiVersion: saar.dev/v1alpha1
kind: ModelPool
metadata: {name: large}
spec:
  model: Qwen/Qwen3-32B
  quality: 0.9
  price: {input: 0.30, cachedInput: 0.06, output: 0.60}
  external: {endpoints: ["http://127.0.0.1:8002/v1"]}
---
apiVersion: saar.dev/v1alpha1
kind: RoutingDecision
metadata: {name: general}
spec:
  modelRefs: [{name: small}, {name: large, minDemand: 0.6}]
  session: {policy: UserTurn}
---
apiVersion: saar.dev/v1alpha1
kind: RoutingDecision
metadata: {name: debugging}
spec:
  priority: 10
  matches:
    - keywords: [traceback, deadlock, race condition]
  modelRefs: [{name: large}, {name: small}]
  selector: {type: Static}
