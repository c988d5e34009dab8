"""The router's own log: one trace on each line, from any number of routers."""

from collections import defaultdict
from datetime import datetime
from http import HTTPStatus
from typing import Any, ClassVar

import msgspec

from saar_router.evaluation.recordings.recording import RecordedTurn, Recording
from saar_router.memory._ledger.trace import TRACE_VERSION, Trace
from saar_router.policy.turn import Turn

_UNKNOWN_DEMAND = 0.5


class RoutingLog:
    mark: ClassVar[str] = "version"

    def __init__(self) -> None:
        self._sessions: defaultdict[tuple[str, ...], dict[str, tuple[float, Trace]]]
        self._sessions = defaultdict(dict)
        self._left_out = 0

    def add(self, record: dict[str, Any]) -> int:
        if (version := record.get("version")) != TRACE_VERSION:
            raise ValueError(f"has version {version!r}; this saar reads version {TRACE_VERSION}")
        trace = msgspec.convert(record, Trace)
        served = trace.status == HTTPStatus.OK and not trace.error
        if not served or trace.side_request or not trace.decision:
            self._left_out += 1
            return 0
        key = (trace.caller, trace.session_id, trace.agent_id) if trace.session_id else (trace.id,)
        # By id, so that logs which overlap can be joined.
        self._sessions[key][trace.id] = datetime.fromisoformat(trace.time).timestamp(), trace
        return 1

    def finish(self) -> Recording:
        timed = [sorted(s.values(), key=_order) for s in self._sessions.values()]
        timed.sort(key=lambda session: _order(session[0]))
        traces = [trace for session in timed for _, trace in session]
        counted = {
            "lines are left out: failures, side requests and pools called by name.": self._left_out,
            "turns have no session id, so each counts as a session.": sum(
                not trace.session_id for trace in traces
            ),
            "turns report no cached tokens. The replay assumes that the previous prompt was "
            "cached, so its costs are below the router's own.": sum(
                trace.cached_tokens is None for trace in traces
            ),
            "turns outside a tool loop record no demand. Each is assumed to have that of the "
            f"message before it, or {_UNKNOWN_DEMAND} at the start of a session.": sum(
                _demand(trace) is None and not trace.has_tool_results for trace in traces
            ),
        }
        return Recording(
            format="routing log",
            sessions=list(map(_turns, timed)),
            assumptions=[f"{count:,} {text}" for text, count in counted.items() if count],
        )


def _order(timed: tuple[float, Trace]) -> tuple[float, str]:
    return timed[0], timed[1].id


def _demand(trace: Trace) -> float | None:
    """A selector that gives no demand still names a pool, whose threshold stands in."""
    thresholds = (c.min_demand for c in trace.candidates if c.pool == trace.preferred)
    return next(thresholds, None) if trace.demand is None else trace.demand


def _turns(session: list[tuple[float, Trace]]) -> list[RecordedTurn]:
    turns: list[RecordedTurn] = []
    opening, earlier_prompt, earlier_pool = _UNKNOWN_DEMAND, 0, ""
    for started, trace in session:
        recorded = _demand(trace)
        if recorded is not None and not (turns and trace.has_tool_results):
            opening = recorded
        demand = recorded if trace.demand_stated and recorded is not None else opening
        prompt = trace.prompt_tokens or trace.context_tokens
        prefix = earlier_prompt
        if trace.cached_tokens is not None and trace.pool == earlier_pool:
            prefix = trace.cached_tokens
        prefix = min(prefix, prompt)
        turn = Turn(
            model=trace.requested_model,
            caller=trace.caller,
            subagent=bool(trace.agent_id),
            stated_demand=demand,
            context_tokens=prompt,
            history_tokens=prefix,
            # Provider state binds a turn to its pool just as a tool result does.
            has_tool_results=trace.has_tool_results or trace.locked,
        )
        turns.append(
            RecordedTurn(
                turn=turn,
                started=started,
                ended=started + trace.latency_ms / 1000,
                output_tokens=trace.completion_tokens,
                prefix_tokens=prefix,
                decision=trace.decision,
            )
        )
        earlier_prompt, earlier_pool = prompt, trace.pool
    return turns
