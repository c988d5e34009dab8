# One large model across the eight GPUs of a node. Qwen3-235B has about 470 GB of weights, so
# eight MI300X (192 GB each) keep most of their memory for the KV cache. Not run on a GPU.
#
# It needs a claim named `models` of at least 600Gi, ReadWriteMany if replicas span nodes.
apiVersion: saar.dev/v1alpha1
kind: ModelPool
metadata:
  name: qwen3-235b
spec:
  model: Qwen/Qwen3-235B-A22B-Instruct-2507
  quality: 0.85
  price: {input: 0.60, cachedInput: 0.12, output: 2.40} # what your GPUs cost you
  contextLength: 262144
  replicas: 2
  # Hold new sessions while the KV cache is full, rather than evict those that are at work.
  queue: {maxWaitSeconds: 120}
  # A node drain takes one replica, and the next only when its replacement is ready.
  disruption: {maxUnavailable: 1}
  vllm:
    # The operator adds --tensor-parallel-size 8, which must divide the model's 64 heads.
    gpus: 8
    toolCallParser: hermes
    aiter: true
    # An update starts the new replica first, and so needs a third node with eight free GPUs.
    # Without such a node, leave this out: one replica then serves while the other is replaced.
    rollout: {maxSurge: 1, maxUnavailable: 0}
    # The first start downloads the weights and compiles kernels; later ones find both here.
    modelCache: {claimName: models}
    startupTimeoutSeconds: 7200
    # The eight workers talk through /dev/shm, which counts toward the memory limit.
    sharedMemory: 32Gi
    resources:
      # Without modelCache, the weights need ephemeral-storage too: 600Gi.
      requests: {cpu: 64, memory: 512Gi, ephemeral-storage: 50Gi}
      limits: {memory: 768Gi}
    placement:
      # The label comes from AMD's node labeller. These are the four ids of the MI300X;
      # docs/reference/operator.md lists those of the other Instinct GPUs.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: amd.com/gpu.device-id, operator: In, values: ["74a1", "74a9", "74b5", "74bd"]}
      # Only needed where GPU nodes are tainted to keep other pods off.
      tolerations: [{key: amd.com/gpu, operator: Exists, effect: NoSchedule}]
    podLabels: {cost-center: platform}
    # Scratch space that the node accounts for. Any volume of a pod's spec will do.
    volumes: [{name: scratch, emptyDir: {sizeLimit: 40Gi}}]
    volumeMounts: [{name: scratch, mountPath: /tmp}]
    # For weights in a bucket, an account that your cloud gives an identity:
    # serviceAccountName: model-reader
---
apiVersion: saar.dev/v1alpha1
kind: RoutingDecision
metadata:
  name: large
spec:
  models: [auto]
  modelRefs:
    - name: qwen3-235b
