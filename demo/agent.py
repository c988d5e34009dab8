"""Plays the script against the router, as an agent would: over HTTP, resending the history."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import httpx
import msgspec

from demo.script import STEPS, TOOL, Step
from saar_router.memory._ledger.trace import Trace

SESSION = "demo"
REPLY_SECONDS = 300

_PLAIN_REPLY = {"max_tokens": 24}

# SmolLM2 was not trained to call tools, and llama.cpp lets it talk at will before a required call.
# Its grammar admits only a valid call after the template's marker, and no end before one, so
# favouring the end, the marker and the closing brace, in that order, yields exactly one call.
_END_TOKEN, _MARKER_TOKEN = 2, 13
_FORCED_CALL = {
    "tool_choice": "required",
    "logit_bias": [[_END_TOKEN, 150], [_MARKER_TOKEN, 100], ["}", 50]],
    "max_tokens": 128,
}


class TurnError(Exception):
    pass


@dataclass(frozen=True)
class Played:
    step: Step
    reply: str
    trace: Trace


def play(router: str) -> Iterator[Played]:
    history: list[dict[str, Any]] = []
    with httpx.Client(
        base_url=router, headers={"x-session-id": SESSION}, timeout=REPLY_SECONDS, trust_env=False
    ) as client:
        for step in STEPS:
            history.append(_message(step, history))
            response = _send(client, step, history)
            choice = response.json()["choices"][0]
            history.append(choice["message"])
            if step.forces_call and not choice["message"].get("tool_calls"):
                raise TurnError(f"The model made no tool call: {response.text}")
            trace = _ok(client.get(f"/v1/router_replay/{response.headers['x-vsr-replay-id']}"))
            yield Played(step, _text(choice), msgspec.json.decode(trace.content, type=Trace))


def rate(router: str) -> None:
    """So that the dashboard has an outcome to show."""
    rating = {"session_id": SESSION, "success": True}
    _ok(httpx.post(f"{router}/v1/feedback", json=rating, trust_env=False))


def _message(step: Step, history: list[dict[str, Any]]) -> dict[str, Any]:
    message = {"role": step.role, "content": step.text}
    if step.role == "tool":
        message["tool_call_id"] = history[-1]["tool_calls"][0]["id"]
    return message


def _send(client: httpx.Client, step: Step, history: list[dict[str, Any]]) -> httpx.Response:
    body = {"model": "auto", "messages": history, "tools": [TOOL], "temperature": 0}
    body |= _FORCED_CALL if step.forces_call else _PLAIN_REPLY
    headers = {} if step.stated_demand is None else {"x-saar-demand": str(step.stated_demand)}
    return _ok(client.post("/v1/chat/completions", json=body, headers=headers))


def _ok(response: httpx.Response) -> httpx.Response:
    if not response.is_success:
        raise TurnError(f"{response.url} answered {response.status_code}: {response.text}")
    return response


def _text(choice: dict[str, Any]) -> str:
    reply = choice["message"]
    calls = [f"calls {call['function']['name']}()" for call in reply.get("tool_calls", ())]
    cut = ["..."] if choice["finish_reason"] == "length" else []
    return " ".join([*calls, *reply["content"].split(), *cut])
