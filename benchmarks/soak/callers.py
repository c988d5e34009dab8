"""The soak's callers: one never runs out, one is moved down when it does, and one is refused."""

from benchmarks.soak.backends import Json
from tests.support import manifests

ADMIN = {"authorization": "Bearer key-of-admin"}
KEYS = "".join(f"{name}:key-of-{name}\n" for name in ("ample", "thrifty", "strict"))
KEYS += "admin:key-of-admin:admin\n"

_SESSIONS_PER_USER = 1000
_COST_OF_A_SESSION = 0.04


class Callers:
    """New users keep coming, and those with a budget spend it about half way through their work."""

    def __init__(self, turns: int) -> None:
        self._sessions_per_user = min(_SESSIONS_PER_USER, max(10, turns // 100))

    def manifests(self) -> list[Json]:
        ample = {"amount": 10**6, "period": "Month"}
        limits = {"requestsPerMinute": 10**6, "tokensPerMinute": 10**9, "concurrentRequests": 5000}
        tight = ample | {"perUser": self._sessions_per_user / 7 / 2 * _COST_OF_A_SESSION}
        return [
            manifests.caller("ample", budget=ample, limits=limits),
            manifests.caller("thrifty", budget=tight | {"downgradeTo": ["small"]}, priority=5),
            manifests.caller("strict", budget=tight),
        ]

    def headers_of(self, session: int) -> dict[str, str]:
        # Seven shares no factor with the six kinds of session.
        caller = {0: "thrifty", 1: "strict"}.get(session % 7, "ample")
        user = f"user-{session // self._sessions_per_user}"
        return {"authorization": f"Bearer key-of-{caller}", "x-saar-user": user}
