"""Objects as the API server returns them, and snapshots of those."""

import base64

from saar_operator.plan._publish.publication import routing_map
from saar_operator.plan._publish.routing import plan_routing
from saar_operator.plan.snapshot import Snapshot
from saar_router.cluster._contract import names
from tests.e2e.harness.objects import decision, external_pool, vllm_pool

URL = "http://models.invalid/v1"
FROM_SECRET = {"secretKeyRef": {"name": "provider", "key": "key"}}


def stored(manifest, generation=1, uid=None):
    name = manifest["metadata"]["name"]
    identity = {"namespace": "saar", "uid": uid or f"uid-{name}", "generation": generation}
    return manifest | {"metadata": manifest["metadata"] | identity}


def local(name="qwen", vllm=(), **spec):
    return stored(vllm_pool(name, vllm, **spec))


def hosted(name="hosted", external=(), **spec):
    return stored(external_pool(name, URL, external, **spec))


def route(name="agentic", *pools, **spec):
    return stored(decision(name, *(pools or ["qwen"]), **spec))


def secrets(value):
    return {"provider": {"data": {"key": base64.b64encode(value).decode()}}}


def pod(name="qwen-1", *, pool="qwen", ready=True, draining=False, conditions=(), **container):
    annotations = {names.POOL_ANNOTATION: pool, names.MODEL_ANNOTATION: f"org/{pool}"}
    deletion = {"deletionTimestamp": "2026-01-01T00:00:00Z"} if draining else {}
    ports = [{"name": names.PORT_NAME, "containerPort": names.VLLM_PORT}]
    return {
        "metadata": {"name": name, "uid": f"uid-{name}", "annotations": annotations, **deletion},
        "spec": {"containers": [{"image": "vllm:1", "ports": ports}]},
        "status": {
            "phase": "Running",
            "podIP": "10.0.0.1",
            "conditions": [{"type": "Ready", "status": str(ready)}, *conditions],
            "containerStatuses": [{"name": names.VLLM_CONTAINER, **container}],
        },
    }


def snapshot(*resources, after=None, **others):
    """`after` is an earlier snapshot, whose plan has been published."""

    def of_kind(kind):
        return {item["metadata"]["name"]: item for item in resources if item["kind"] == kind}

    return Snapshot(
        pools=of_kind("ModelPool"),
        decisions=of_kind("RoutingDecision"),
        routing_map=after and routing_map(plan_routing(after), after),
        **others,
    )
