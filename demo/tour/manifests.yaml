# The tour fills in the endpoints and the amounts. Qualities and prices are made up.
apiVersion: saar.dev/v1alpha1
kind: ModelPool
metadata: {name: own-small}
spec:
  model: simulated-small
  quality: 0.64
  price: {input: 0.2, cachedInput: 0.04, output: 0.8}
  queue: {maxWaitSeconds: 20}
  external: {endpoints: ["$small_1", "$small_2", "$stopped"], apis: [chat]}
---
apiVersion: saar.dev/v1alpha1
kind: ModelPool
metadata: {name: own-large}
spec:
  model: simulated-large
  quality: 0.82
  price: {input: 1, cachedInput: 0.2, output: 4}
  queue: {maxWaitSeconds: 20}
  external: {endpoints: ["$large_1", "$large_2"], apis: [chat]}
---
apiVersion: saar.dev/v1alpha1
kind: ModelPool
metadata: {name: hosted}
spec:
  model: simulated-hosted
  quality: 0.94
  price: {input: 3, cachedInput: 0.3, output: 15}
  external: {endpoints: ["$hosted"], apis: [chat]}
---
apiVersion: saar.dev/v1alpha1
kind: RoutingDecision
metadata: {name: agents}
spec:
  modelRefs: [{name: own-small}, {name: hosted, minDemand: 0.5}]
---
apiVersion: saar.dev/v1alpha1
kind: RoutingDecision
metadata: {name: canary}
spec:
  priority: 10
  matches: [{sessionShare: 0.3}]
  modelRefs: [{name: own-large}]
---
apiVersion: saar.dev/v1alpha1
kind: Caller
metadata: {name: payments}
spec:
  budget: {amount: $payments, period: Month, perUser: $payments_user, downgradeTo: [own-small]}
---
apiVersion: saar.dev/v1alpha1
kind: Caller
metadata: {name: search}
spec:
  budget: {amount: $search, period: Month}
---
apiVersion: saar.dev/v1alpha1
kind: Caller
metadata: {name: support}
spec:
  budget: {amount: $support, period: Month}
