# No request meets the first nine decisions, so each request is tried against all ten.
apiVersion: saar.dev/v1alpha1
kind: ModelPool
metadata: {name: small}
spec:
  model: $model-small
  quality: 0.64
  price: {input: 0.05, cachedInput: 0.01, output: 0.1}
  external: {endpoints: ["http://$backend/v1"]}
  $queue
---
apiVersion: saar.dev/v1alpha1
kind: ModelPool
metadata: {name: medium}
spec:
  model: $model-medium
  quality: 0.78
  price: {input: 0.3, cachedInput: 0.06, output: 0.6}
  external: {endpoints: ["http://$backend/v1"]}
  $queue
---
apiVersion: saar.dev/v1alpha1
kind: ModelPool
metadata: {name: large}
spec:
  model: $model-large
  quality: 0.94
  price: {input: 8, cachedInput: 1.2, output: 24}
  external: {endpoints: ["http://$backend/v1"]}
  $queue
---
apiVersion: saar.dev/v1alpha1
kind: RoutingDecision
metadata: {name: security}
spec:
  priority: 9
  matches:
    - keywords: [vulnerability, exploit, injection, threat model, authentication]
  modelRefs: [{name: small}, {name: medium}, {name: large}]
  selector: {type: Hybrid}
  session: {policy: SessionAware}
---
apiVersion: saar.dev/v1alpha1
kind: RoutingDecision
metadata: {name: mathematics}
spec:
  priority: 8
  matches:
    - keywords: [prove, theorem, integral, eigenvalue, probability]
  modelRefs: [{name: small}, {name: medium}, {name: large}]
  selector: {type: Hybrid}
  session: {policy: SessionAware}
---
apiVersion: saar.dev/v1alpha1
kind: RoutingDecision
metadata: {name: legal}
spec:
  priority: 7
  matches:
    - keywords: [contract, liability, compliance, terms of service, gdpr]
  modelRefs: [{name: small}, {name: medium}, {name: large}]
  selector: {type: Hybrid}
  session: {policy: SessionAware}
---
apiVersion: saar.dev/v1alpha1
kind: RoutingDecision
metadata: {name: writing}
spec:
  priority: 6
  matches:
    - keywords: [translate, proofread, summarise, rewrite, cover letter]
  modelRefs: [{name: small}, {name: medium}, {name: large}]
  selector: {type: Hybrid}
  session: {policy: SessionAware}
---
apiVersion: saar.dev/v1alpha1
kind: RoutingDecision
metadata: {name: refactoring}
spec:
  priority: 5
  matches:
    - keywords: [refactor, migrate, architecture, design document, deadlock]
  modelRefs: [{name: small}, {name: medium}, {name: large}]
  selector: {type: Hybrid}
  session: {policy: SessionAware}
---
apiVersion: saar.dev/v1alpha1
kind: RoutingDecision
metadata: {name: tracebacks}
spec:
  priority: 4
  matches:
    - regex: 'Traceback \(most recent call last\)|panicked at \S+:\d+'
  modelRefs: [{name: small}, {name: medium}, {name: large}]
  selector: {type: Hybrid}
  session: {policy: SessionAware}
---
apiVersion: saar.dev/v1alpha1
kind: RoutingDecision
metadata: {name: databases}
spec:
  priority: 3
  matches:
    - regex: '(?i)\b(select\s.+\sfrom|insert\s+into|create\s+table)\b'
  modelRefs: [{name: small}, {name: medium}, {name: large}]
  selector: {type: Hybrid}
  session: {policy: SessionAware}
---
apiVersion: saar.dev/v1alpha1
kind: RoutingDecision
metadata: {name: tickets}
spec:
  priority: 2
  matches:
    - regex: '\b[A-Z]{2,8}-\d{2,6}\b'
  modelRefs: [{name: small}, {name: medium}, {name: large}]
  selector: {type: Hybrid}
  session: {policy: SessionAware}
---
apiVersion: saar.dev/v1alpha1
kind: RoutingDecision
metadata: {name: addresses}
spec:
  priority: 1
  matches:
    - regex: '[\w.+-]+@[\w-]+\.[\w.]+'
  modelRefs: [{name: small}, {name: medium}, {name: large}]
  selector: {type: Hybrid}
  session: {policy: SessionAware}
---
apiVersion: saar.dev/v1alpha1
kind: RoutingDecision
metadata: {name: general}
spec:
  priority: 0
  modelRefs: [{name: small}, {name: medium}, {name: large}]
  selector: {type: Hybrid}
  session: {policy: SessionAware}
