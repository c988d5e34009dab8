"""The answer to `GET /v1/fleet`. Within one `version`, fields are only ever added."""

from enum import StrEnum

import msgspec

FLEET_VERSION = 1


class State(StrEnum):
    UP = "up"
    STARTING = "starting"
    DRAINING = "draining"
    FAILING = "failing"
    """It is alive, but its latest calls failed."""
    RESTING = "resting"
    """It has asked for a pause, although a call was served since."""
    DOWN = "down"
    DEGRADED = "degraded"
    """A pool with some replicas that serve, and some that are failing, resting or down."""
    ASLEEP = "asleep"
    """A pool that has scaled to zero."""


class ReplicaView(msgspec.Struct, kw_only=True):
    name: str
    id: str
    """As traces name it. For all but admins, this and `name` are an alias."""
    state: State
    cause: str | None = None
    since: str | None = None
    in_flight: int = 0
    resident_sessions: int | None = None
    kv_capacity_tokens: int | None = None
    kv_resident_tokens: int | None = None
    kv_running_share: float | None = None
    engine_waiting: int | None = None


class Pace(msgspec.Struct, kw_only=True):
    """Of the turns that ended in some stretch of time. The times are means."""

    turns: int
    failed: int
    first_byte_ms: float | None
    queue_ms: float | None
    cached_share: float | None


class Series(msgspec.Struct):
    """One value for each of the fleet's `times`; None where there is none."""

    turns_per_minute: list[float | None] = []
    first_byte_ms: list[float | None] = []
    waiting: list[float | None] = []
    kv_demand_share: list[float | None] = []


class PoolView(msgspec.Struct, kw_only=True):
    state: State
    findings: list[str] = []
    """What slows it down or keeps it from serving, in words."""
    base: str | None = None
    """For an adapter: the pool whose replicas and queue it uses."""
    replicas: list[ReplicaView]
    wanted_replicas: int | None = None
    max_replicas: int | None = None
    slots: int | None = None
    in_flight: int
    waiting: int | None = None
    resident_sessions: int | None = None
    kv_demand_tokens: int | None = None
    kv_capacity_tokens: int | None = None
    last_minute: Pace
    earlier: Pace
    history: Series


class FleetView(msgspec.Struct, kw_only=True):
    version: int = FLEET_VERSION
    shared: bool
    """False without Redis, or while it is out of reach: the figures are then one process's."""
    routers: int
    """This process, and the others that had something to tell in the last seconds."""
    problems: list[str]
    times: list[int]
    pools: dict[str, PoolView]
