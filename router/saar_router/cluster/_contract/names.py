"""The names by which the chart, the operator and the routers find each other."""

from collections.abc import Mapping

ROUTING_MAP = "saar-routing"
POOL_KEYS_SECRET = "saar-pool-keys"

ROUTERS_SERVICE = "saar-routers"
"""A headless Service with every router's address, ready or not."""
ROUTER_PORT = 8080
ROUTER_LABELS = {"app.kubernetes.io/name": "saar", "app.kubernetes.io/component": "router"}

TOKEN_VARIABLE = "SAAR_CLUSTER_TOKEN"
REPORT_PATH = "/v1/cluster/report"
NEED_PATH = "/v1/cluster/need"
DRAIN_PATH = "/v1/cluster/drain"

OPERATOR = "saar-operator"
MANAGED_LABELS = {"app.kubernetes.io/managed-by": OPERATOR}
SECRET_LABELS = {"saar.dev/secret": "true"}

POOL_LABEL = "saar.dev/pool"
"""Holds the name of a pool's Deployment: the pool's own may be too long for a label."""
POOL_ANNOTATION = "saar.dev/pool-name"
MODEL_ANNOTATION = "saar.dev/model"

VLLM_CONTAINER = "vllm"
VLLM_PORT = 8000
PORT_NAME = "http"


def selector(labels: Mapping[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in labels.items())
