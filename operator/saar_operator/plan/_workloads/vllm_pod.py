"""The pod of one vLLM replica."""

import inspect
from math import ceil

from saar_operator import prestop
from saar_operator.plan._workloads.vllm_args import (
    CACHE_PATH,
    SHUTDOWN_SECONDS,
    server_args,
    server_env,
)
from saar_router.cluster._contract import names
from saar_router.cluster._kube.kinds import Object
from saar_router.resources.pool import PoolSpec
from saar_router.resources.vllm import Vllm

DEFAULT_IMAGE = "vllm/vllm-openai-rocm:v0.34.0"

_PROBE_SECONDS = 2
_EXIT_SECONDS = SHUTDOWN_SECONDS + 15
_PRESTOP = inspect.getsource(prestop)
_DRAIN_URL = f"http://{names.ROUTERS_SERVICE}:{names.ROUTER_PORT}{names.DRAIN_PATH}"
_MOUNTS = [
    {"name": "shm", "mountPath": "/dev/shm"},
    {"name": "model-cache", "mountPath": CACHE_PATH},
]


def pod_spec(spec: PoolSpec, vllm: Vllm, default_image: str) -> Object:
    cache: Object = {"emptyDir": {}}
    if vllm.model_cache:
        cache = {"persistentVolumeClaim": vllm.model_cache.model_dump()}
    volumes = [
        {"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": vllm.shared_memory}},
        {"name": "model-cache", **cache},
    ]
    return _stated(
        containers=[_container(spec, vllm, default_image)],
        volumes=_overridden(volumes, vllm.volumes, by="name"),
        serviceAccountName=vllm.service_account_name,
        terminationGracePeriodSeconds=spec.drain_timeout_seconds + _EXIT_SECONDS,
        automountServiceAccountToken=False,
        # A Service named vllm would inject VLLM_PORT=tcp://..., which stops the server.
        enableServiceLinks=False,
        imagePullSecrets=[secret.model_dump() for secret in vllm.image_pull_secrets] or None,
        securityContext=vllm.pod_security_context,
        **vllm.placement.model_dump(exclude_none=True),
    )


def _container(spec: PoolSpec, vllm: Vllm, default_image: str) -> Object:
    gpus = {vllm.gpu_resource: str(vllm.gpus)} if vllm.gpus else {}
    hook = [_PRESTOP, _DRAIN_URL, str(names.VLLM_PORT), str(spec.drain_timeout_seconds)]
    startup_probes = ceil(vllm.startup_timeout_seconds / _PROBE_SECONDS)
    # A replica that fails a probe has nothing to drain.
    at_once = {"terminationGracePeriodSeconds": _EXIT_SECONDS}
    return _stated(
        name=names.VLLM_CONTAINER,
        image=vllm.image or default_image,
        imagePullPolicy=vllm.image_pull_policy,
        args=server_args(spec),
        env=server_env(vllm),
        ports=[{"name": names.PORT_NAME, "containerPort": names.VLLM_PORT, "protocol": "TCP"}],
        resources={
            "requests": vllm.resources.requests | gpus,
            "limits": vllm.resources.limits | gpus,
        },
        volumeMounts=_overridden(_MOUNTS, vllm.volume_mounts, by="mountPath"),
        startupProbe=_probe(startup_probes) | at_once,
        readinessProbe=_probe(3),
        livenessProbe=_probe(30) | at_once,
        lifecycle={"preStop": {"exec": {"command": ["python3", "-c", *hook]}}},
        securityContext=vllm.security_context or {"allowPrivilegeEscalation": False},
    )


def _probe(failures: int) -> Object:
    return {
        "httpGet": {"path": "/health", "port": names.PORT_NAME},
        "periodSeconds": _PROBE_SECONDS,
        "timeoutSeconds": 5,
        "failureThreshold": failures,
    }


def _overridden(own: list[Object], given: list[Object] | None, by: str) -> list[Object]:
    taken = [each.get(by) for each in given or ()]
    return [*(each for each in own if each[by] not in taken), *(given or ())]


def _stated(**fields: object) -> Object:
    return {name: value for name, value in fields.items() if value is not None}
