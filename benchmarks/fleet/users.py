"""Users in a closed loop: each sends a turn, reads the stream, pauses, and sends the next."""

import asyncio
from collections.abc import Iterator, Sequence
from random import Random

import aiohttp

from benchmarks.fleet import bodies
from benchmarks.fleet.measures import Call
from benchmarks.fleet.scale import Clock
from benchmarks.fleet.workload import Agent

_RETRY_SECONDS = 10


def _headers(agent: Agent) -> dict[str, str]:
    """Claude Code's own, and `x-session-id` for routers that know no other."""
    return {
        "content-type": "application/json",
        "x-claude-code-session-id": agent.session,
        "x-session-id": agent.session + agent.name,
    } | ({"x-claude-code-agent-id": agent.name} if agent.name else {})


class Users:
    def __init__(
        self, http: aiohttp.ClientSession, urls: Sequence[str], clock: Clock, calls: list[Call]
    ) -> None:
        self._http, self._urls, self._clock, self._calls = http, urls, clock, calls
        self._balancer = Random(0)

    async def work(self, user: int, sessions: Iterator[Agent], arrival: float) -> None:
        await self._clock.sleep(arrival)
        for agent in sessions:
            await self._act(user, agent)

    async def _act(self, user: int, agent: Agent) -> None:
        conversation, headers = bodies.Conversation(), _headers(agent)
        for turn in agent.turns:
            body = conversation.next_body(turn.step, ticket=len(self._calls))
            call = Call(user, turn, self._clock.now())
            self._calls.append(call)
            while error := await self._attempt(call, body, headers):
                call.errors.append(error)
                await self._clock.sleep(_RETRY_SECONDS)
            if turn.sub_agents:
                await asyncio.gather(*(self._act(user, other) for other in turn.sub_agents))
            else:
                await self._clock.sleep(turn.step.gap)

    async def _attempt(self, call: Call, body: bytes, headers: dict[str, str]) -> str | None:
        url = f"{self._balancer.choice(self._urls)}/v1/chat/completions"
        stream, call.first_token_at = b"", None
        try:
            async with self._http.post(url, data=body, headers=headers) as response:
                if response.status != 200:
                    return f"{response.status} {(await response.text())[:200]}"
                async for data in response.content.iter_any():
                    stream += data
                    # Comments that keep a held stream alive are no token.
                    if call.first_token_at is None and b'"delta"' in stream:
                        call.first_token_at = self._clock.now()
        except aiohttp.ClientError as error:
            return type(error).__name__
        if b'"cached_tokens"' not in stream or bodies.DONE not in stream:
            return f"broken stream: {stream[-200:].decode(errors='replace')}"
        call.finished_at = self._clock.now()
        return None
