# A control group: 5% of sessions stay on the frontier model, and the rest are routed by demand.
# Rate the sessions, and `saar outcomes` says what the routing costs in success and saves in money.
apiVersion: saar.dev/v1alpha1
kind: ModelPool
metadata: {name: small}
spec:
  model: Qwen/Qwen3-32B
  quality: 0.78
  price: {input: 0.30, cachedInput: 0.06, output: 0.60}
  external: {endpoints: ["http://127.0.0.1:8001/v1"]}
---
apiVersion: saar.dev/v1alpha1
kind: ModelPool
metadata: {name: frontier}
spec:
  model: frontier-model
  quality: 0.94
  price: {input: 8, cachedInput: 1.2, output: 24}
  external: {endpoints: ["http://127.0.0.1:8002/v1"]}
---
apiVersion: saar.dev/v1alpha1
kind: RoutingDecision
metadata: {name: holdout}
spec:
  priority: 100
  matches: [{sessionShare: 0.05}]
  modelRefs: [{name: frontier}]
  selector: {type: Static}
---
apiVersion: saar.dev/v1alpha1
kind: RoutingDecision
metadata: {name: routed}
spec:
  modelRefs: [{name: small}, {name: frontier, minDemand: 0.7}]
  session: {policy: UserTurn}
