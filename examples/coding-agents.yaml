# Where a team with Claude Code or Codex starts: two open models on five AMD Instinct MI300X, and a
# hosted one for the hardest work. docs/guides/coding-agents.md sets it up, and says what goes where.
#
#   kubectl -n saar create secret generic frontier --from-literal=key=YOUR_ANTHROPIC_KEY
#   kubectl -n saar label secret frontier saar.dev/secret=true
#   kubectl -n saar apply -f examples/coding-agents.yaml
#
# On a laptop, the decisions stay as they are. In `small` and `medium`, replace `vllm` with your own
# server, such as `external: {endpoints: ["http://127.0.0.1:8001/v1"]}`, and set `model`,
# `contextLength` and `supports` to what it serves. In `frontier`, write
# `apiKey: {env: ANTHROPIC_API_KEY}`. Then run `saar serve -f` on the file.
#
# The qualities are guesses, and the open models' prices stand for what your GPUs cost you.
apiVersion: saar.dev/v1alpha1
kind: ModelPool
metadata: {name: small}
spec:
  model: Qwen/Qwen3.6-35B-A3B # 72 GB of weights, on a GPU of 192 GB
  quality: 0.65
  price: {input: 0.10, cachedInput: 0.01, output: 0.40}
  contextLength: 262144
  supports: {images: true}
  replicas: 1
  vllm:
    gpus: 1
    toolCallParser: qwen3_coder
    reasoningParser: qwen3
    args: [--enable-prefix-caching] # vLLM may leave it off for a model with linear attention.
    resources:
      requests: {cpu: 8, memory: 96Gi, ephemeral-storage: 100Gi}
    # With a cache, a new pod needs neither the download nor the ephemeral storage:
    # modelCache: {claimName: models}
---
apiVersion: saar.dev/v1alpha1
kind: ModelPool
metadata: {name: medium}
spec:
  model: MiniMaxAI/MiniMax-M2.5 # 230 GB of weights, which leaves room for 1.5 million cached tokens
  quality: 0.8
  price: {input: 0.30, cachedInput: 0.03, output: 1.20}
  contextLength: 196608
  supports: {images: false}
  queue: {maxWaitSeconds: 120} # When its KV cache is full, some sessions wait.
  replicas: 1
  vllm:
    gpus: 4
    toolCallParser: minimax_m2
    reasoningParser: minimax_m2
    aiter: true
    startupTimeoutSeconds: 3600
    resources:
      requests: {cpu: 32, memory: 256Gi, ephemeral-storage: 300Gi}
---
apiVersion: saar.dev/v1alpha1
kind: ModelPool
metadata: {name: frontier}
spec:
  model: claude-opus-5-6
  quality: 0.95
  price: {input: 4, cachedInput: 0.20, cacheWrite: 5, output: 20}
  contextLength: 1000000
  supports: {images: true}
  external:
    provider: Anthropic
    apiKey:
      secretKeyRef: {name: frontier, key: key}
---
# Each user message gets the pool that its demand calls for, and its tool loop stays there.
# Codex's own model names, and any Claude name without a tier below, count as `auto`.
apiVersion: saar.dev/v1alpha1
kind: RoutingDecision
metadata: {name: by-demand}
spec:
  models: [auto, "gpt-*", "codex-*", "claude-*"]
  modelRefs: [{name: small}, {name: medium}, {name: frontier}]
  session: {policy: UserTurn}
---
# `medium` cannot see. While a conversation holds an image, its work goes up and not down.
apiVersion: saar.dev/v1alpha1
kind: RoutingDecision
metadata: {name: with-images}
spec:
  models: [auto, "gpt-*", "codex-*", "claude-*"]
  priority: 10
  matches: [{hasImages: true}]
  modelRefs: [{name: small}, {name: frontier, minDemand: 0.333}]
  session: {policy: UserTurn}
---
# Static takes the first pool that is up, has room for the prompt, and can see its images.
# A message that would wait over 10 s for `medium` goes to `frontier`; its session returns later.
apiVersion: saar.dev/v1alpha1
kind: RoutingDecision
metadata: {name: sonnet}
spec:
  models: ["*sonnet*"]
  priority: 20
  modelRefs: [{name: medium, overflowAfterSeconds: 10}, {name: frontier}, {name: small}]
  selector: {type: Static}
  session: {policy: UserTurn}
---
# Codex's own model names are left out, since it sends `low` unasked with its default model.
apiVersion: saar.dev/v1alpha1
kind: RoutingDecision
metadata: {name: low-effort}
spec:
  models: [auto, "*sonnet*"]
  priority: 30
  matches: [{reasoningEffort: [none, minimal, low]}]
  modelRefs: [{name: small}, {name: medium}]
  selector: {type: Static}
  session: {policy: UserTurn}
---
# Claude Code sends `high` unasked with `auto`, so that counts only from Codex.
apiVersion: saar.dev/v1alpha1
kind: RoutingDecision
metadata: {name: high-effort}
spec:
  models: [auto, "gpt-*", "codex-*", "claude-*", "*sonnet*"]
  priority: 30
  matches:
    - {reasoningEffort: [xhigh, max]}
    - {reasoningEffort: [high], headers: {originator: codex-tui}}
    - {reasoningEffort: [high], headers: {originator: codex_exec}}
    - {reasoningEffort: [high], headers: {originator: codex_cli_rs}}
    - {reasoningEffort: [high], headers: {originator: codex_vscode}}
    - {reasoningEffort: [high], headers: {originator: Codex Desktop}}
  modelRefs: [{name: frontier}, {name: medium}, {name: small}]
  selector: {type: Static}
  session: {policy: UserTurn}
---
# The top and the bottom tier hold at any effort.
apiVersion: saar.dev/v1alpha1
kind: RoutingDecision
metadata: {name: opus}
spec:
  models: ["*opus*", "*fable*"]
  priority: 40
  modelRefs: [{name: frontier}, {name: medium}, {name: small}]
  selector: {type: Static}
  session: {policy: UserTurn}
---
# Whoever asks for the cheapest model never pays for the hosted one.
apiVersion: saar.dev/v1alpha1
kind: RoutingDecision
metadata: {name: haiku}
spec:
  models: ["*haiku*", "gpt-*-mini*", "gpt-*-nano*", "codex-mini*"]
  priority: 40
  modelRefs: [{name: small}, {name: medium}]
  selector: {type: Static}
  session: {policy: UserTurn}
