# Two teams on a dear and a cheap pool. The names are those in the keys file:
#   saar serve -f examples/budgets.yaml --api-keys-file keys --database-url sqlite:///saar.db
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
metadata: {name: frontier}
spec:
  model: some-hosted-model
  quality: 0.95
  price: {input: 5, cachedInput: 0.50, output: 25}
  external: {endpoints: ["http://127.0.0.1:8002/v1"]}
---
apiVersion: saar.dev/v1alpha1
kind: RoutingDecision
metadata: {name: general}
spec:
  modelRefs: [{name: small}, {name: frontier, minDemand: 0.6}]
  session: {policy: UserTurn}
---
# People: when the money runs out, their agents finish the task and go on with the small model.
apiVersion: saar.dev/v1alpha1
kind: Caller
metadata: {name: payments}
spec:
  priority: 10
  budget: {amount: 500, period: Month, perUser: 50, downgradeTo: [small]}
---
# Jobs: they wait behind people, and stop when the day's money runs out.
apiVersion: saar.dev/v1alpha1
kind: Caller
metadata: {name: ci}
spec:
  budget: {amount: 20, period: Day}
  limits: {requestsPerMinute: 600, tokensPerMinute: 4000000, concurrentRequests: 16}
