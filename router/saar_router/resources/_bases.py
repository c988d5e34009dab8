"""LoRA adapters: pools that run on the replicas of another pool, their base."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from saar_router.resources._adapter import SETTINGS_OF_THE_BASE
from saar_router.resources._external import secret_name
from saar_router.resources.configuration import Configuration
from saar_router.resources.parsing import suggest
from saar_router.resources.pool import ModelPool, PoolSpec


class Misfit(NamedTuple):
    reason: str
    message: str


def misfit(pool: ModelPool, admitted: Mapping[str, ModelPool]) -> Misfit | None:
    """Why an adapter cannot join the pools that were `admitted` before it."""
    if pool.spec.adapter is None:
        return None
    name = pool.spec.adapter.pool
    base = admitted.get(name)
    if name == pool.name or (base and base.spec.adapter):
        return Misfit("InvalidBase", f"{name} is an adapter itself; name a vllm or external pool")
    if base is None:
        others = [other for other in admitted if other != pool.name]
        return Misfit("BaseNotFound", f"no ModelPool is named {name}{suggest(name, others)}")
    siblings = [
        other
        for other in admitted.values()
        if other.spec.adapter and other.spec.adapter.pool == name and other.name != pool.name
    ]
    for other in (base, *siblings):
        if other.spec.model == pool.spec.model:
            return Misfit(
                "NameConflict",
                f"the replicas of {name} already serve the model {pool.spec.model}, "
                f"for the pool {other.name}; give this pool another spec.model",
            )
    if base.spec.vllm and len(siblings) >= (base.spec.vllm.max_adapters or 0):
        return Misfit(
            "NoRoomForAdapter",
            f"the pool {name} needs a vllm.maxAdapters of at least {len(siblings) + 1}; "
            "changing it replaces that pool's pods",
        )
    return None


def with_bases(configuration: Configuration) -> Configuration:
    """Fills in what each adapter takes from its base, so that it is called like any other pool."""
    pools, keys = dict(configuration.pools), dict(configuration.pool_keys)
    for name, pool in configuration.pools.items():
        base = pools.get(pool.spec.adapter.pool) if pool.spec.adapter else None
        if base is None or not can_carry(base.spec, pool.spec):
            continue
        pools[name] = pool.model_copy(update={"spec": _on_base(pool.spec, base.spec)})
        for header in base.spec.external.secrets if base.spec.external else ():
            if (secret := keys.get(secret_name(base.name, header))) is not None:
                keys[secret_name(name, header)] = secret
    return replace(configuration, pools=pools, pool_keys=keys)


def can_carry(base: PoolSpec, adapter: PoolSpec) -> bool:
    """A pool may have been made anew since its adapters were admitted."""
    return adapter.adapter is not None and base.adapter is None and base.model != adapter.model


def _on_base(own: PoolSpec, base: PoolSpec) -> PoolSpec:
    shared = {field: getattr(base, field) for field in ("vllm", "external", *SETTINGS_OF_THE_BASE)}
    supports = {name: can and getattr(base.supports, name) for name, can in own.supports}
    length = min(filter(None, (own.context_length, base.context_length)), default=None)
    narrowed = {"supports": own.supports.model_copy(update=supports), "context_length": length}
    return own.model_copy(update=shared | narrowed)
