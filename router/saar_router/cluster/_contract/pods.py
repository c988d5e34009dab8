"""Facts read from a pod."""

from collections.abc import Iterable

from saar_router.cluster._contract.names import POOL_ANNOTATION, PORT_NAME, VLLM_CONTAINER
from saar_router.cluster._kube.kinds import Object
from saar_router.policy.state import Replica


def condition(item: Object, name: str) -> Object:
    conditions = item.get("status", {}).get("conditions", ())
    return next((found for found in conditions if found["type"] == name), {})


def is_ready(pod: Object) -> bool:
    return condition(pod, "Ready").get("status") == "True"


def is_terminating(item: Object) -> bool:
    return "deletionTimestamp" in item["metadata"]


def has_ended(pod: Object) -> bool:
    return pod["status"].get("phase") in ("Succeeded", "Failed")


def not_ended(pods: Iterable[Object]) -> list[Object]:
    return [pod for pod in pods if not has_ended(pod)]


def pool_of(pod: Object) -> str:
    return str(pod["metadata"].get("annotations", {}).get(POOL_ANNOTATION, ""))


def origin(pod: Object) -> str | None:
    """The URL of the pod's HTTP port, while it has one."""
    address = pod["status"].get("podIP")
    ports = (port for each in pod["spec"]["containers"] for port in each.get("ports", ()))
    number = next((port["containerPort"] for port in ports if port.get("name") == PORT_NAME), None)
    if not address or not number or has_ended(pod):
        return None
    return f"http://[{address}]:{number}" if ":" in address else f"http://{address}:{number}"


def vllm_status(pod: Object) -> Object:
    statuses = pod["status"].get("containerStatuses", ())
    return next((status for status in statuses if status["name"] == VLLM_CONTAINER), {})


def replica_id(pod: Object) -> str:
    """A restart empties vLLM's response store and an address is reused, so neither will do."""
    return f"{pod['metadata']['uid']}.{vllm_status(pod).get('restartCount', 0)}"


def pod_uid(replica: Replica) -> str:
    return replica.id.rpartition(".")[0]


def replica_of(pod: Object) -> Replica | None:
    url = origin(pod)
    if url is None:
        return None
    return Replica(replica_id(pod), f"{url}/v1", is_ready(pod), is_terminating(pod))
