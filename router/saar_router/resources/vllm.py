"""The settings of a pool that the operator runs."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, field_validator, model_validator

from saar_router.resources._disruption import Rollout
from saar_router.resources.base import Count, KeyRef, Name, Schema, Text

RESERVED_FLAGS = {
    "--model": "use spec.model",
    "--served-model-name": "use spec.model",
    "--revision": "use vllm.revision",
    "--max-model-len": "use spec.contextLength",
    "--tool-call-parser": "use vllm.toolCallParser",
    "--port": "the operator sets the port",
    "--api-key": "routers send no key to a vllm pool; use a NetworkPolicy",
}
"""Flags that would make a replica differ from what the routers believe, each with its remedy."""

_OWN_ACCOUNTS = ("saar-operator", "saar-router")
"""A volume can hold an account's token, and these may read Secrets."""

_QUANTITY = r"^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$"

Quantity = Annotated[
    str,
    Field(pattern=_QUANTITY),
    BeforeValidator(lambda value: str(value) if type(value) is int else value),
    WithJsonSchema({"x-kubernetes-int-or-string": True, "pattern": _QUANTITY}),
]
Quantities = Annotated[dict[str, Quantity], Field(max_length=16)]
LongText = Annotated[str, Field(max_length=8192)]
Labels = Annotated[dict[str, LongText], Field(max_length=64)]

# A part of a pod's spec, which the API server checks when the operator applies it.
PodPart = dict[str, Any]


def flag_name(argument: str) -> str:
    """vLLM reads --max_model_len=1 as --max-model-len 1."""
    return argument.partition("=")[0].replace("_", "-")


class FromSecret(Schema):
    secret_key_ref: KeyRef
    """The Secret that holds the value. It needs the label saar.dev/secret=true."""


class EnvVar(Schema):
    name: Annotated[str, Field(pattern=r"^[-._a-zA-Z][-._a-zA-Z0-9]*$", max_length=253)]
    """The variable's name."""

    value: LongText | None = None
    """The variable's value. Exactly one of value and valueFrom is needed."""

    value_from: FromSecret | None = None
    """Take the value from a Secret."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.value is None) == (self.value_from is None):
            raise ValueError("needs exactly one of value and valueFrom")
        return self


class PullSecret(Schema):
    name: Name
    """The Secret's name. It needs the label saar.dev/secret=true."""


class Resources(Schema):
    requests: Quantities = {}
    """What a replica is guaranteed, such as cpu: 8 and memory: 64Gi."""

    limits: Quantities = {}
    """The most that a replica may use. Shared memory counts toward the memory limit."""


class Toleration(Schema):
    key: Text | None = None
    """The taint's key. Left out, with the operator Exists, every taint."""

    operator: Literal["Equal", "Exists"] | None = None
    """Whether the taint's value must be equal or may be anything. Left out, Equal."""

    value: LongText | None = None
    """The taint's value."""

    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    """The taint's effect. Left out, any."""

    toleration_seconds: Count | None = None
    """How long a NoExecute taint is tolerated. Left out, for ever."""


class Placement(Schema):
    node_selector: Labels | None = None
    """Labels that a replica's node must have, such as those of AMD's node labeller."""

    tolerations: Annotated[list[Toleration], Field(max_length=32)] | None = None
    """The node taints that replicas tolerate."""

    affinity: PodPart | None = None
    """As in a pod's spec."""

    topology_spread_constraints: Annotated[list[PodPart], Field(max_length=8)] | None = None
    """As in a pod's spec. A pool's pods have the label saar.dev/pool."""

    priority_class_name: Name | None = None
    """The replicas' PriorityClass."""

    runtime_class_name: Name | None = None
    """The replicas' RuntimeClass."""


class ModelCache(Schema):
    claim_name: Name
    """A PersistentVolumeClaim. Replicas on several nodes need the mode ReadWriteMany."""


class Vllm(Schema):
    gpus: Annotated[int, Field(ge=0, le=64)] = 1
    """GPUs for each replica, used with tensor parallelism. 0 suits an image built for CPUs."""

    gpu_resource: Text = "amd.com/gpu"
    """The device plugin's name for a GPU. Partitions may have another, like amd.com/cpx_nps4."""

    image: Text | None = None
    """An image whose entrypoint is `vllm serve`, with python3. Left out, the operator's default."""

    image_pull_policy: Literal["Always", "IfNotPresent", "Never"] | None = None
    """As in a pod's spec."""

    image_pull_secrets: Annotated[list[PullSecret], Field(max_length=8)] = []
    """Credentials for the image's registry."""

    revision: Text | None = None
    """The model's branch, tag or commit. Left out, its default branch. It cannot be changed."""

    tool_call_parser: Text | None = None
    """vLLM's parser for this model's tool calls. Left out, the pool gets no request with tools."""

    reasoning_parser: Text | None = None
    """vLLM's parser for this model's reasoning. Left out, reasoning stays in the reply's text."""

    responses_store: bool = False
    """Keep responses in each replica's memory, so that previous_response_id works."""

    aiter: bool = False
    """Use AMD's AITER kernels. Whether they help depends on the model."""

    max_adapters: Annotated[int, Field(ge=0, le=256)] | None = None
    """How many adapter pools the replicas may carry. Each takes GPU memory. Left out, none."""

    args: Annotated[list[LongText], Field(max_length=128)] = []
    """More arguments for `vllm serve`. Those that routing depends on, like --port, are refused."""

    env: Annotated[list[EnvVar], Field(max_length=64)] = []
    """More environment variables. They override those that the operator sets."""

    resources: Resources = Resources()
    """CPU, memory and ephemeral-storage for each replica. The GPUs are added to these."""

    shared_memory: Quantity = "8Gi"
    """The size of /dev/shm, through which the GPUs' workers talk."""

    startup_timeout_seconds: Annotated[int, Field(ge=10, le=86400)] = 1800
    """How long a replica may take to download and load the model before it is restarted."""

    rollout: Rollout | None = None
    """How an update replaces replicas. Left out, one at a time, without a spare GPU."""

    placement: Placement = Placement()
    """Where replicas run."""

    model_cache: ModelCache | None = None
    """Keeps weights and compiled kernels. Left out, each new pod downloads the model."""

    token: FromSecret | None = None
    """The Hugging Face token, which a gated model needs."""

    volumes: Annotated[list[PodPart], Field(max_length=32)] | None = None
    """As in a pod's spec. A Secret needs the label saar.dev/secret=true."""

    volume_mounts: Annotated[list[PodPart], Field(max_length=32)] | None = None
    """Where vLLM's container mounts those volumes, as in a pod's spec."""

    service_account_name: Name | None = None
    """The replicas' ServiceAccount, for a cloud identity. Its API token is not mounted."""

    pod_labels: Labels | None = None
    """Labels for the replicas' pods. Those that the operator sets cannot be changed."""

    pod_annotations: Labels = {}
    """Annotations for the replicas' pods."""

    pod_security_context: PodPart | None = None
    """A pod's securityContext, for instance to add the node's video and render groups."""

    security_context: PodPart | None = None
    """The container's securityContext. Left out, it cannot gain privileges."""

    @field_validator("args")
    @classmethod
    def _no_reserved_flags(cls, args: list[str]) -> list[str]:
        for flag in map(flag_name, args):
            if flag in RESERVED_FLAGS:
                raise ValueError(f"must not hold {flag}: {RESERVED_FLAGS[flag]}")
        return args

    @field_validator("service_account_name")
    @classmethod
    def _not_an_own_account(cls, name: str) -> str:
        if name in _OWN_ACCOUNTS:
            raise ValueError("must not be one of SAAR's own accounts, which may read Secrets")
        return name
