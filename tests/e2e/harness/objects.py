"""Manifests, and the part that a kubelet would play for them."""

import json

from saar_router.cluster._contract import names
from tests.e2e.harness.cluster import eventually


def resource(kind, name, spec):
    return {
        "apiVersion": "saar.dev/v1alpha1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": spec,
    }


def vllm_pool(name, vllm=(), **spec):
    vllm = {"gpus": 0, "toolCallParser": "hermes", **dict(vllm)}
    return resource("ModelPool", name, {"model": f"org/{name}", "vllm": vllm, **spec})


def external_pool(name, url, external=(), **spec):
    external = {"endpoints": [url], **dict(external)}
    return resource("ModelPool", name, {"model": f"org/{name}", "external": external, **spec})


def adapter_pool(name, base, source=None, **spec):
    adapter = {"pool": base, "source": source or f"org/{name}-lora"}
    return resource("ModelPool", name, {"model": name, "adapter": adapter, **spec})


def decision(name, *pools, **spec):
    refs = [{"name": pool} for pool in pools]
    return resource("RoutingDecision", name, {"modelRefs": refs, **spec})


def condition(cluster, name, kind):
    """The condition, once it is about the object's latest generation."""
    found = cluster.get(name)
    (answer,) = [each for each in found["status"]["conditions"] if each["type"] == kind] or [{}]
    assert answer["observedGeneration"] == found["metadata"]["generation"]
    return answer


def await_reason(cluster, name, kind, reason):
    def check():
        answer = condition(cluster, name, kind)
        assert answer["reason"] == reason, answer
        return answer

    return eventually(check)


def published(cluster):
    lines = cluster.get("configmap", "saar-routing")["data"]["resources.yaml"].splitlines()
    manifests = [json.loads(line.removeprefix("--- ")) for line in lines]
    return {manifest["metadata"]["name"]: manifest for manifest in manifests}


def staying_pods(cluster, pool):
    pods = cluster.get("pods", "-l", f"saar.dev/pool={pool}")["items"]
    return [pod["metadata"]["name"] for pod in pods if "deletionTimestamp" not in pod["metadata"]]


def await_pods(cluster, pool, count):
    eventually(lambda: len(staying_pods(cluster, pool)) == count)
    return staying_pods(cluster, pool)


def set_pod_status(cluster, pod, ready=True, **container):
    """Every pod that these tests play lives on loopback."""
    container = {"name": "vllm", "image": "", "imageID": "", "restartCount": 0, **container}
    status = {
        "phase": "Running",
        "podIP": "127.0.0.1",
        "conditions": [{"type": "Ready", "status": str(ready)}],
        "containerStatuses": [{"ready": ready, **container}],
    }
    cluster.patch("pod", pod, {"status": status}, "--subresource=status")


def play_pod(cluster, name, port, labels, annotations=(), ready=True):
    """A pod whose address and port lead to a server that the test started."""
    container = {
        "name": "vllm",
        "image": "none",
        "ports": [{"name": "http", "containerPort": port}],
    }
    metadata = {"name": name, "labels": labels, "annotations": dict(annotations)}
    spec = {"nodeName": "fake", "containers": [container]}
    cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    set_pod_status(cluster, name, ready)


def play_replica(cluster, pool, backend, ready=True):
    """Returns the pod's name and UID."""
    name = f"{pool}-{backend.port}"
    identity = {names.POOL_ANNOTATION: pool, names.MODEL_ANNOTATION: f"org/{pool}"}
    play_pod(cluster, name, backend.port, {names.POOL_LABEL: pool}, identity, ready)
    return name, cluster.get("pod", name)["metadata"]["uid"]


def remove_pod(cluster, pod):
    cluster.kubectl("delete", "pod", pod, "--force", "--grace-period=0")
