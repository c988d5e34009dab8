"""Why a replica is not ready, and what to do about it."""

import re
from collections.abc import Sequence

from saar_operator.plan._verdicts import Verdict, with_note
from saar_router.cluster._contract.pods import condition, vllm_status
from saar_router.cluster._kube.kinds import Object
from saar_router.resources.vllm import Vllm

_IMAGE_FAULTS = {"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"}
_CONTAINER_FAULTS = {"CreateContainerConfigError", "CreateContainerError"}
# Nearly every cluster has some tainted node, such as its control plane's.
_GPU_TAINT = re.compile(r"untolerated taint \{[^}]*gpu", re.IGNORECASE)
_UNNAMED_TAINT = "untolerated taint(s)"
"""Newer schedulers do not say which."""


def trouble_of(pod: Object, vllm: Vllm) -> Verdict | None:
    """A message leaves out what changes with each retry, so that the status stays at rest."""
    name = pod["metadata"]["name"]
    scheduling = condition(pod, "PodScheduled")
    if scheduling.get("reason") == "Unschedulable":
        cause = scheduling.get("message", "").partition(" preemption:")[0]
        if _GPU_TAINT.search(cause):
            remedy = "may need vllm.placement.tolerations"
            return Verdict(False, "Unschedulable", f"Pod {name} {remedy}: {cause}")
        if _UNNAMED_TAINT in cause:
            cause += " If the GPU nodes are among the tainted ones, set vllm.placement.tolerations"
        if f"Insufficient {vllm.gpu_resource}" not in cause:
            return Verdict(False, "Unschedulable", f"No node fits pod {name}: {cause}")
        return Verdict(
            False,
            "NoFreeGPU",
            f"No node has {vllm.gpus} free {vllm.gpu_resource}. Add GPUs, lower replicas, "
            f"vllm.gpus or a maxSurge, or check the device plugin and the GPU nodes' taints. "
            f"The scheduler says: {cause}",
        )
    status = vllm_status(pod)
    state = status.get("state", {})
    waiting = state.get("waiting", {})
    if waiting.get("reason") in _IMAGE_FAULTS:
        return Verdict(
            False,
            "ImagePullFailed",
            f"The image {pod['spec']['containers'][0]['image']} cannot be pulled. Check vllm.image "
            f"and vllm.imagePullSecrets, and see: kubectl describe pod {name}",
        )
    if waiting.get("reason") in _CONTAINER_FAULTS:
        return Verdict(False, "ContainerNotCreated", f"Pod {name}: {waiting.get('message')}")
    ending = state.get("terminated") or status.get("lastState", {}).get("terminated") or {}
    if ending.get("reason") == "OOMKilled":
        return Verdict(
            False,
            "OutOfMemory",
            f"Pod {name} ran out of memory. Raise vllm.resources.limits.memory, "
            "which includes the shared memory",
        )
    if ending or waiting.get("reason") == "CrashLoopBackOff":
        return Verdict(
            False, "CrashLoop", f"vLLM exited. For the cause, see: kubectl logs --previous {name}"
        )
    return None


def slow_start(pods: Sequence[Object], evicted: Sequence[Object]) -> str:
    """What to know while no replica shows a fault."""
    message = "Loading a model can take many minutes"
    for pod in pods:
        if (
            vllm_status(pod).get("state", {}).get("waiting", {}).get("reason")
            == "ContainerCreating"
        ):
            message = (
                "A pod waits for its image or a volume; if that lasts, "
                f"see: kubectl describe pod {pod['metadata']['name']}"
            )
    if evicted:
        last = max(evicted, key=lambda pod: pod["metadata"]["creationTimestamp"])
        cause = str(last["status"].get("message")).rstrip(". ")
        if "ephemeral" in cause:
            cause += ". Set vllm.modelCache, or request ephemeral-storage in vllm.resources"
        message = with_note(message, f"Pod {last['metadata']['name']} was evicted: {cause}")
    return message
