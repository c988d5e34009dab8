"""The name and the label that all of a pool's objects share."""

import hashlib
import re

from saar_router.cluster._contract import names


def workload_name(pool: str) -> str:
    """A Service's name is more restricted than a pool's, which may be `qwen2.5` or `70b`."""
    if re.fullmatch(r"[a-z][-a-z0-9]{0,62}", pool):
        return pool
    readable = re.sub(r"^(?=\d)", "pool-", pool).replace(".", "-")[:54]
    return f"{readable}-{hashlib.sha256(pool.encode()).hexdigest()[:8]}"


def pod_selector(pool: str) -> dict[str, str]:
    return {names.POOL_LABEL: workload_name(pool)}
