"""Puts failed calls, failed turns and a replica's trouble into words."""

import os
import re

from saar_router.memory._ledger.trace import Attempt, Trace
from saar_router.protocols._faults import Fault
from saar_router.upstream._fleet.trouble import NOT_READY, UNREACHABLE, Trouble

_ERRNO = re.compile(r"\[Errno (\d{1,3})\] Connect call failed")
_CALLS: dict[str, str] = {
    Fault.REQUEST: "it refused the request itself",
    Fault.OVERFLOW: "the prompt is too long for it",
    Fault.STALE_REASONING: "it cannot verify the reasoning in the history",
    Fault.MISSING_REASONING: "it wants reasoning that the history lacks",
    Fault.KEY: "it refuses the router's key",
    Fault.QUOTA: "its account has no credit left",
    Fault.MODEL: "it does not know the pool's model",
    Fault.RATE_LIMIT: "its rate limit is reached",
    Fault.OVERLOAD: "it is overloaded",
    Fault.INABILITY: "its model or template cannot take the request",
    Fault.REPLICA: "it answers with a server error",
    UNREACHABLE: "it cannot be reached",
    "pool_timeout": "it was silent for too long",
    "bad_upstream_reply": "its reply broke off or could not be read",
    NOT_READY: "Kubernetes says that its pod is not ready",
}
_TURNS = {
    "client_closed": "it hung up before the end",
    "owner_unavailable": "the turn is locked to a pool that could not serve it",
    "pool_unavailable": "no pool that could take the turn was up",
    "memory_unavailable": "Redis was out of reach, so the lock's owner was unknown",
    "insufficient_quota": "the budget is spent",
    "rate_limit_exceeded": "a rate limit is reached",
    "context_length_exceeded": "the prompt fits no pool that could take it",
    "shutting_down": "the router was stopped",
    "internal_error": "the router itself failed; its log has the replay id",
}


def fault_phrase(kind: str) -> str:
    return _CALLS.get(kind, kind)


def trouble_phrase(trouble: Trouble, *, with_detail: bool) -> str:
    words = fault_phrase(trouble.kind)
    if trouble.status:
        return f"{words} (status {trouble.status})"
    if number := _ERRNO.search(trouble.detail):
        return f"{words} ({os.strerror(int(number[1])).lower()})"
    return f"{words} ({trouble.detail})" if with_detail and trouble.detail else words


def attempt_line(attempt: Attempt) -> str:
    line = f"{attempt.pool} at {attempt.replica}: {attempt.status} {attempt.error}"
    return _with_meaning(line, _CALLS.get(attempt.fault or attempt.error))


def failure_lines(trace: Trace) -> list[str]:
    if not trace.error:
        return []
    lines = [_with_meaning(f"The client got {trace.status} {trace.error}", _TURNS.get(trace.error))]
    if trace.first_byte_ms is not None:
        where = f"The reply from {trace.pool} at {trace.replica} had begun"
        lines.append(_with_meaning(where, _CALLS.get(trace.error)))
    elif trace.error == "client_closed" and trace.pool_api:
        lines.append(f"{trace.pool} at {trace.replica} had not answered yet")
    elif not trace.failed_attempts and not trace.pool_api:
        lines.append("No pool was called")
    return [*lines, f"It ended after {trace.latency_ms:,.0f} ms"]


def _with_meaning(line: str, meaning: str | None) -> str:
    return f"{line}; {meaning}" if meaning else line
