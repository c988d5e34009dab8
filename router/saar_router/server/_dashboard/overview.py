"""What the dashboard's first page shows beside the statistics."""

from collections import defaultdict
from heapq import nlargest
from itertools import islice
from typing import Any

import msgspec

from saar_router.policy.routes import Route, RoutingTable
from saar_router.policy.state import Pool
from saar_router.server._callers.access import Caller
from saar_router.server._dashboard.timeline import explained

RECENT_SESSIONS = 20
COSTLIEST_TURNS = 5
PATH_LENGTH = 24


class _Glance(msgspec.Struct, gc=False):
    """The few fields of a trace that the lists need. Decoding all would stall the streams."""

    session_id: str
    caller: str
    time: str
    pool: str
    switched: bool
    error: str | None
    cost: float


_glance_at = msgspec.json.Decoder(_Glance).decode


def recent_activity(traces: list[bytes]) -> dict[str, Any]:
    """`traces` has the newest first."""
    turns = list(map(_glance_at, traces))
    sessions = defaultdict(list)
    for turn in turns:
        if turn.session_id:
            sessions[turn.caller, turn.session_id].append(turn)
    costliest = nlargest(COSTLIEST_TURNS, range(len(turns)), key=lambda place: turns[place].cost)
    return {
        "turns": len(turns),
        "sessions": [_session(each) for each in islice(sessions.values(), RECENT_SESSIONS)],
        "costliest_turns": [explained(msgspec.json.decode(traces[place])) for place in costliest],
    }


def _session(turns: list[_Glance]) -> dict[str, Any]:
    last = turns[0]
    return {
        "session_id": last.session_id,
        "caller": last.caller,
        "time": last.time,
        "pool": last.pool,
        "turns": len(turns),
        "switches": sum(turn.switched for turn in turns),
        "errors": sum(bool(turn.error) for turn in turns),
        "cost": sum(turn.cost for turn in turns),
        "path": [None if turn.error else turn.pool for turn in reversed(turns[:PATH_LENGTH])],
    }


def status(table: RoutingTable, caller: Caller) -> dict[str, Any]:
    """The pools as this process sees them, weakest first, and the decisions over them."""
    pools = [p for p in table.pools.values() if caller.admin or p.spec.admits(caller.name)]
    pools.sort(key=lambda pool: (pool.spec.quality, pool.name))
    routes = table.routes.values() if caller.admin else table.routes_of(caller.name)
    return {
        "caller": caller.name,
        "admin": caller.admin,
        "models": table.models_of(caller.name),
        "pools": {pool.name: _pool(pool) for pool in pools},
        "decisions": {route.name: _decision(route) for route in routes},
    }


def _pool(pool: Pool) -> dict[str, Any]:
    return {
        "model": pool.spec.model,
        "quality": pool.spec.quality,
        "cordoned": pool.spec.cordoned,
        "replicas": [
            {"url": replica.url, "healthy": replica.healthy, "draining": replica.draining}
            | ({"resting": replica.pause_cause} if replica.pause_cause else {})
            for replica in pool.replicas
        ],
    }


def _decision(route: Route) -> dict[str, Any]:
    return {
        "selector": route.selector.type,
        "policy": route.rules.policy,
        "baseline_pool": route.strongest_pool.name if route.strongest_pool else None,
    }
