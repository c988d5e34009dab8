"""Pretended agents, which come in waves, work through a session and rate it."""

import asyncio
import random
import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import httpx

from demo.script import TOOL
from demo.tour.cast import TEAMS, WORK

_AGENTS, _STEADY_AGENTS = 22, 8
_WAVE_SECONDS = 90
_TASKS = ("fix-checkout", "add-index", "port-tests", "explain-crash", "tidy-imports")
_TOOL_OUTPUT = "test_transfer ... ok\n" * 500


async def work(router: str, keys: Mapping[str, str]) -> None:
    async with httpx.AsyncClient(base_url=router, timeout=120, trust_env=False) as client:
        began = time.monotonic()
        await asyncio.gather(*(_agent(client, keys, number, began) for number in range(_AGENTS)))


async def _agent(
    client: httpx.AsyncClient, keys: Mapping[str, str], number: int, began: float
) -> None:
    while True:
        await asyncio.sleep(random.uniform(0, 3))
        if number < _STEADY_AGENTS or (time.monotonic() - began) // _WAVE_SECONDS % 2 == 0:
            # A budget may be spent, and the router may be stopping.
            with suppress(httpx.HTTPError):
                await _session(client, keys)


async def _session(client: httpx.AsyncClient, keys: Mapping[str, str]) -> None:
    (caller,) = random.choices(list(TEAMS), [team.sessions_a_day for team in TEAMS.values()])
    session = f"{random.choice(_TASKS)}-{secrets.token_hex(2)}"
    headers = {"x-api-key": keys[caller], "x-saar-user": random.choice(TEAMS[caller].users)}
    history: list[dict[str, Any]] = []
    for _ in range(random.randint(1, 3)):
        history.append({"role": "user", "content": f"Go on with {session}."})
        stated = headers | {"x-session-id": session, "x-saar-demand": f"{random.random():.2f}"}
        for steps_left in range(random.randint(1, 4), -1, -1):
            await asyncio.sleep(random.uniform(1, 4))
            pool = await _turn(client, stated, history, calls_tool=steps_left > 0)
    rate = next(each.success_rate for each in WORK if each.pool == pool)
    rating = {"session_id": session, "success": random.random() < rate}
    await client.post("/v1/feedback", json=rating, headers=headers)


async def _turn(
    client: httpx.AsyncClient,
    headers: Mapping[str, str],
    history: list[dict[str, Any]],
    *,
    calls_tool: bool,
) -> str:
    """Gives the pool that served it."""
    choice = "required" if calls_tool else "none"
    body = {"model": "auto", "messages": history, "tools": [TOOL], "tool_choice": choice}
    response = await client.post("/v1/chat/completions", json=body, headers=headers)
    history.append(reply := response.raise_for_status().json()["choices"][0]["message"])
    for call in reply.get("tool_calls", ()):
        history.append({"role": "tool", "tool_call_id": call["id"], "content": _TOOL_OUTPUT})
    return response.headers["x-vsr-selected-model"]
