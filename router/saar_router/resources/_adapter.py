"""The settings of a pool that is a LoRA adapter."""

from saar_router.resources.base import Name, Schema, Text

SETTINGS_OF_THE_BASE = ("queue", "max_concurrent_requests", "autoscaling", "disruption")
"""A pool's fields that describe its replicas, which an adapter shares."""


class Adapter(Schema):
    pool: Name
    """The base: the vllm or external pool whose replicas load the adapter."""

    source: Text
    """A Hugging Face repository, or a folder that the replicas can read. A change reloads it."""
