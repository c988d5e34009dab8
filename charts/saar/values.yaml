# One release for each namespace: the objects have fixed names.

# No image is published. Build the repository's Dockerfile and push it.
image:
  repository: saar
  # Left empty, the chart's appVersion.
  tag: ""
  # sha256:HEX. Takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# For a cluster whose pods have an IPv6 address first: routers, the operator and vLLM then listen
# on it. Changing this replaces the vLLM pods.
ipv6: false

router:
  replicas: 2
  # While Redis is out of reach, a locked turn whose owner is unknown gets 503 (hold) or is
  # routed afresh (serve).
  onMemoryLoss: hold
  # One JSON line on stdout for each turn.
  routingLog: false
  # For similarTo: a model's name on the hub, or a mounted folder. Left empty, the default model.
  embeddingModel: ""
  # A router that is told to stop takes requests for this long, while load balancers catch up.
  shutdownDelaySeconds: 5
  # Then its streams get this long to finish.
  shutdownTimeoutSeconds: 600
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 10
    targetCPUUtilizationPercentage: 70
  disruptionBudget:
    enabled: true
    maxUnavailable: 1
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 2Gi}
  # Such as HTTPS_PROXY and NO_PROXY, which apply to external pools.
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  # Left empty, routers spread across nodes as far as the cluster allows.
  topologySpreadConstraints: []
  podAnnotations: {}
  podSecurityContext: {runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

operator:
  # The image of pools that name none. Left empty, the operator's pinned ROCm image.
  vllmImage: ""
  # How often status.traffic is written, at most.
  trafficIntervalSeconds: 15
  resources:
    requests: {cpu: 50m, memory: 192Mi}
    limits: {memory: 1Gi}
  podAnnotations: {}
  podSecurityContext: {runAsUser: 10001, runAsGroup: 10001}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

redis:
  # A Redis, Sentinel group or Cluster of your own, without the password. Left empty, the chart
  # runs one Redis.
  url: ""
  # A Secret with the key `password`, and `sentinel-password` if your sentinels need one. Left
  # empty, a password is generated for the chart's Redis, and yours is sent none.
  existingSecret: ""
  image: redis:8.8-alpine
  # Keep it under half of the memory limit: rewriting the append-only file forks the process.
  maxMemory: 512mb
  persistence:
    enabled: true
    size: 4Gi
    # Left empty, the cluster's default class.
    storageClassName: ""
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1280Mi}
  podAnnotations: {}
  podSecurityContext: {runAsUser: 999, runAsGroup: 999, fsGroup: 999}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# A PostgreSQL of your own, which keeps spend and outcomes. Left out, they last as long as Redis's
# data does.
database:
  # A Secret that holds the whole URL: postgresql://USER:PASSWORD@HOST:5432/NAME.
  existingSecret: ""
  # The URL's key in it. CloudNativePG's Secret CLUSTER-app has it under `uri`.
  secretKey: url

# With it the operator reads the routers' report for status. It is no API key.
clusterToken:
  # A Secret with the key `token`. Left empty, one is generated.
  existingSecret: ""

apiKeys:
  # Require API keys, and generate one for the caller `admin`.
  generate: false
  # Require the API keys in this Secret. Its key `keys` has lines of caller:key[:admin].
  existingSecret: ""
  # Allow an Ingress, an HTTPRoute or an outward Service while no key is required.
  exposeWithoutKeys: false

# Accept an OpenID provider's tokens, beside API keys or without them. A Caller's spec.claims says
# whose a token is.
jwt:
  # The tokens' iss claim, such as https://id.example.com/realms/main. Left empty, no token counts.
  issuer: ""
  # What their aud claim must hold.
  audience: ""
  # The provider's signing keys. Left empty, the provider is asked where they are.
  jwksUrl: ""

# The namespaces that Callers list in spec.namespaces. In each, the operator may read
# RoutingDecisions, and write their status and events. The namespaces must exist.
teamNamespaces: []

service:
  type: ClusterIP
  port: 8080
  annotations: {}

ingress:
  enabled: false
  className: ""
  host: ""
  # A Secret with the host's certificate. Left empty, no TLS.
  tlsSecretName: ""
  annotations: {}

httpRoute:
  enabled: false
  parentRefs: []
  hostnames: []
  # The limit on a whole request, its stream included. 0s is none; gateways default to seconds.
  timeout: 0s
  annotations: {}

# Each takes the labels by which your Prometheus or Grafana selects it. The first two need the
# Prometheus Operator.
monitoring:
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  alerts:
    enabled: false
    labels: {}
  grafanaDashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}

# Only routers reach Redis and the vLLM pods, and nothing reaches the operator.
networkPolicy:
  enabled: true
  # The peers that may call the routers, Prometheus included. Left empty, all.
  routerPeers: []
  # Further peers that may call the vLLM pods, such as Prometheus.
  poolPeers: []
