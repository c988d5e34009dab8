"""Agents that send each turn to a router picked at random, and retry as real ones do."""

import asyncio
import json
import random
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import aiohttp

from benchmarks.soak.backends import STALL_SECONDS, Json

TURNS_PER_SESSION = 20
GUESSES = {"owner_assumed", "owner_unknown"}
_PATIENCE_SECONDS = 120
_TOOLS = [{"type": "function", "function": {"name": "run", "parameters": {"type": "object"}}}]


class Stuck(Exception):
    """A turn did not succeed however often it was retried."""


class OutOfBudget(Exception):
    pass


@dataclass
class Attempt:
    name: str
    router: str
    sent_at: float
    since: float
    """When the turn that it continues was sent."""
    ended_at: float = 0.0
    route: str = ""
    outcome: str = "served"


@dataclass
class Tally:
    turns: int = 0
    locked_turns: int = 0
    branch_turns: int = 0
    sessions: int = 0
    sessions_out_of_budget: int = 0
    downgrades: int = 0
    stuck: list[str] = field(default_factory=list)
    failed_attempts: Counter[str] = field(default_factory=Counter)
    guesses: dict[str, tuple[float, float]] = field(default_factory=dict)
    """By attempt: when the turn that it continues was sent, and when it was itself answered."""
    resends: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The same two times, where a router asked for the history in place of a response id."""


class Agent:
    """One session. A third use Responses ids. Of the others, some send no session header, and some
    run two branches at once.
    """

    def __init__(
        self,
        number: int,
        seed: int,
        http: aiohttp.ClientSession,
        routers: list[str],
        tally: Tally,
        sign_in: dict[str, str],
    ) -> None:
        self._name = f"agent-{number}"
        self._random = random.Random(f"{seed}/{number}")
        self._uses_responses = number % 3 == 0
        self._headers = sign_in | ({} if number % 6 == 1 else {"x-session-id": self._name})
        self._http, self._routers, self._tally = http, routers, tally
        self._branches = ("a", "b") if number % 6 in (2, 4) else ("",)
        self._last_sent_at: dict[str, float] = {}
        self.attempts: list[Attempt] = []

    async def run(self) -> None:
        work = (
            [self._follow_ids()] if self._uses_responses else map(self._use_tools, self._branches)
        )
        errors = await asyncio.gather(*work, return_exceptions=True)
        self._tally.sessions_out_of_budget += any(isinstance(e, OutOfBudget) for e in errors)
        for error in errors:
            if isinstance(error, Stuck):
                self._tally.stuck.append(f"{self._name}: {error}")
            elif error and not isinstance(error, OutOfBudget):
                raise error
        self._tally.sessions += 1

    async def _use_tools(self, branch: str) -> None:
        messages: list[Json] = []
        for turn in range(TURNS_PER_SESSION // len(self._branches)):
            locked = bool(messages and messages[-1].get("tool_calls"))
            if locked:
                messages.append({"role": "tool", "tool_call_id": "call_0", "content": "ok"})
            else:
                messages.append(
                    {"role": "user", "content": f"Step {turn}{branch} for {self._name}"}
                )
            body = {"messages": messages, "tools": _TOOLS}
            messages.append(await self._turn("chat/completions", body, locked, branch))

    async def _follow_ids(self) -> None:
        body: Json = {}
        for turn in range(TURNS_PER_SESSION):
            body["input"] = f"Step {turn} for {self._name}"
            reply = await self._turn("responses", body, "previous_response_id" in body)
            body = {"previous_response_id": reply["id"]} if self._random.random() < 0.8 else {}

    async def _turn(self, path: str, body: Json, locked: bool, branch: str = "") -> Json:
        await asyncio.sleep(self._random.uniform(0, 0.3))
        deadline = time.monotonic() + _PATIENCE_SECONDS
        since = self._last_sent_at.get(branch, 0)
        while True:
            name, router = (
                f"{self._name}{branch}/{len(self.attempts)}",
                self._random.choice(self._routers),
            )
            self.attempts.append(attempt := Attempt(name, router, time.monotonic(), since))
            try:
                outcome = await self._attempt(attempt, path, body)
            except TimeoutError:
                outcome = "gave up waiting"
            except aiohttp.ClientError:
                outcome = "connection failed"
            attempt.ended_at = time.monotonic()
            if isinstance(outcome, dict):
                self._last_sent_at[branch] = attempt.sent_at
                self._tally.turns += 1
                self._tally.locked_turns += locked
                self._tally.branch_turns += bool(branch)
                return outcome
            self._tally.failed_attempts[outcome] += 1
            attempt.outcome = outcome
            if time.monotonic() > deadline:
                raise Stuck(outcome)
            await asyncio.sleep(self._random.uniform(0.1, 0.5))

    async def _attempt(self, attempt: Attempt, path: str, body: Json) -> Json | str:
        """The reply, or what went wrong."""
        stream = self._random.random() < 0.5
        async with self._http.post(
            f"{attempt.router}/v1/{path}",
            json={"model": "auto", "user": attempt.name, "stream": stream, **body},
            headers={"x-saar-demand": f"{self._random.random():.2f}", **self._headers},
            timeout=aiohttp.ClientTimeout(total=STALL_SECONDS * 0.75),
        ) as response:
            span = (attempt.since, time.monotonic())
            reason = response.headers.get("x-saar-reason")
            attempt.route = f"{response.headers.get('x-vsr-selected-model')} {reason}"
            self._tally.downgrades += reason == "budget_downgrade"
            if response.status == 429:
                code = (await response.json())["error"]["code"]
                if code == "insufficient_quota":
                    is_due = not self._headers["authorization"].endswith("ample")
                    raise OutOfBudget if is_due else Stuck("refused with money left")
                return f"status 429, {code}"
            if reason in GUESSES:
                self._tally.guesses[attempt.name] = span
            elif 400 <= response.status < 500:
                self._tally.resends[attempt.name] = span
            if 400 <= response.status < 500:
                body.pop("previous_response_id", None)
            if response.status != 200:
                return f"status {response.status}"
            text = await response.text()
        return _reply_of(_events(text) if stream else [json.loads(text)]) or "error event"


def _events(stream: str) -> list[Json]:
    lines = stream.splitlines()
    return [json.loads(line[5:]) for line in lines if line.startswith("data: {")]


def _reply_of(events: list[Json]) -> Json | None:
    """A finished response or assistant message."""
    response: Json = events[-1].get("response", events[-1]) if events else {}
    if response.get("status") == "completed":
        return response
    choices: list[Any] = [choice for event in events for choice in event.get("choices", [])]
    if choices and choices[-1].get("finish_reason") and "error" not in events[-1]:
        return dict(choices[0].get("message") or choices[0]["delta"])
    return None
