"""What the dashboard's first page shows beside the statistics."""

from collections import defaultdict
from collections.abc import Mapping
from heapq import nlargest
from itertools import islice
from typing import Any

import msgspec

from saar_router.policy.routes import Route, RoutingTable
from saar_router.policy.state import Pool
from saar_router.resources._caller import Caller as CallerResource
from saar_router.server._callers.access import Caller
from saar_router.server._dashboard.privacy import alias_of, pools_shown_to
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


def recent_activity(traces: list[bytes], *, with_addresses: bool = True) -> dict[str, Any]:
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
        "costliest_turns": [
            explained(msgspec.json.decode(traces[place]), with_addresses=with_addresses)
            for place in costliest
        ],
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
    routes = table.routes.values() if caller.admin else table.routes_of(caller.name)
    return {
        "caller": caller.name,
        "admin": caller.admin,
        "models": table.models_of(caller.name),
        "pools": {pool.name: _pool(pool, caller) for pool in pools_shown_to(caller, table.pools)},
        "decisions": {route.name: _decision(route, caller) for route in routes},
    }


def user_budgets(callers: Mapping[str, CallerResource], caller: Caller) -> dict[str, float]:
    """What each user may spend, by caller."""
    return {
        name: float(budget.per_user)
        for name, each in callers.items()
        if caller.view in (None, name) and (budget := each.spec.budget) and budget.per_user
    }


def _pool(pool: Pool, caller: Caller) -> dict[str, Any]:
    return {
        "model": pool.spec.model,
        "quality": pool.spec.quality,
        "cordoned": pool.spec.cordoned,
        "replicas": [
            {
                "url": replica.url if caller.admin else alias_of(replica.id),
                "healthy": replica.healthy,
                "draining": replica.draining,
            }
            | ({"resting": replica.pause_cause} if replica.pause_cause else {})
            for replica in pool.replicas
        ],
    }


def _decision(route: Route, caller: Caller) -> dict[str, Any]:
    baseline = route.strongest_pool if caller.admin else route.strongest_for(caller.name)
    return {
        "selector": route.selector.type,
        "policy": route.rules.policy,
        "baseline_pool": baseline.name if baseline else None,
        "baseline_varies": caller.admin and bool(baseline and baseline.spec.allowed_callers),
        "takes_a_share": any(match.session_share is not None for match in route.spec.matches),
    }
