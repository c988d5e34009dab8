"""Plays one soak, and judges it."""

import asyncio
import sys
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from itertools import count, pairwise
from pathlib import Path

import aiohttp
from redis import RedisError

from benchmarks.soak.agents import Agent, Attempt, Tally
from benchmarks.soak.audit import Spend, leaked_reservations, leaked_slots
from benchmarks.soak.backends import Backends
from benchmarks.soak.callers import Callers
from benchmarks.soak.faults import Faults, Played
from benchmarks.soak.routers import TTL, Routers
from tests.support.postgres import PostgresServer
from tests.support.redis import SentinelGroup

_ROUTERS = 3
_PERSISTENCE = ("appendonly yes", "appendfsync no")
_PARTS = 10
_ATTEMPTS_SHOWN = 8
_LEVEL_FROM_TURNS = 50_000
_LEVEL_TOLERANCES = {"router_mib": 1.03, "redis_mib": 1.1}


@dataclass(kw_only=True)
class Result:
    turns: int
    locked_turns: int
    branch_turns: int
    """Those of sessions that ran two branches at once, whose calls share an id."""
    lock_violations: list[list[str]]
    """Each unmarked attempt that reached the wrong pool or replica, after those that led to it."""
    guesses: int
    wrong_guesses: int
    unseen_guesses: int
    """Moves whose client left before any header came, and which count as wrong guesses."""
    contested_guesses: int
    """Those at a call that two pools had made, since its turn was resent."""
    resends: int
    """Times that a router asked for the history, in place of a response id."""
    unexplained_losses: list[str]
    """Other guesses, and resends, away from any empty restart or failover."""
    sessions: int
    stuck_sessions: list[str]
    sessions_out_of_budget: int
    downgrades: int
    spend: Spend
    leaks: list[str]
    """Slots and reservations that stayed taken after the traffic had stopped."""
    faults: dict[str, int]
    failed_attempts: dict[str, int]
    router_mib: list[float]
    """The peak in each tenth of the run."""
    redis_mib: list[float]
    tracebacks: list[str]

    def failures(self) -> list[str]:
        names = ("lock_violations", "unexplained_losses", "stuck_sessions", "leaks", "tracebacks")
        failed = [name for name in names if getattr(self, name)]
        failed += [] if self.spend.adds_up else ["spend"]
        if self.turns >= _LEVEL_FROM_TURNS:
            failed += [n for n, by in _LEVEL_TOLERANCES.items() if _has_grown(getattr(self, n), by)]
        return failed


async def soak(folder: Path, *, turns: int, concurrency: int, seed: int) -> Result:
    """Lasts for `turns`, and then until records have expired and the round of faults is over."""
    async with AsyncExitStack() as stack:
        backends, callers, spend = Backends(seed, concurrency), Callers(turns), Spend()
        manifests = await backends.start() + callers.manifests()
        stack.push_async_callback(backends.stop)
        redis = SentinelGroup(folder, *_PERSISTENCE, down_after_ms=4000)
        await asyncio.to_thread(stack.enter_context, redis)
        database = await asyncio.to_thread(stack.enter_context, PostgresServer())
        routers = Routers(folder, manifests, redis.url, database.url())
        stack.callback(routers.close)
        await asyncio.gather(*(asyncio.to_thread(routers.add) for _ in range(_ROUTERS)))
        http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        await stack.enter_async_context(http)

        tally, numbers = Tally(), count()
        faults = Faults(seed, routers, redis, database, backends)
        violations: list[list[Attempt]] = []
        unseen: set[str] = set()
        router_samples: list[int] = []
        redis_samples: list[int] = []

        def play_faults() -> None:
            # Later on Redis keeps its data, or it could not show that its memory levels off.
            while tally.turns < turns * 0.4:
                play_round(may_empty_redis=True)
            level_at = time.monotonic() + 2 * TTL * (turns >= _LEVEL_FROM_TURNS)
            while tally.turns < turns or time.monotonic() < level_at:
                play_round(may_empty_redis=False)

        def play_round(*, may_empty_redis: bool) -> None:
            faults.play_round(may_empty_redis)
            counts = f"{len(violations)} unmarked moves, {len(tally.guesses)} guesses"
            print(f"{tally.turns:,} turns, {counts}", file=sys.stderr)
            for story in violations[-1:]:
                print(*(_describe(a, faults.played) for a in story), sep="\n", file=sys.stderr)

        def sample() -> None:
            router_samples.append(routers.heap_bytes_of_first())
            with suppress(RedisError):
                memory = redis.primary().client.info("memory")
                redis_samples.append(memory["used_memory_dataset"])

        async def play_sessions() -> None:
            while not playing.done():
                number = next(numbers)
                agent = Agent(number, seed, http, routers.urls, tally, callers.headers_of(number))
                await agent.run()
                spend.note(agent.attempts, backends, routers.kills)
                for attempt in agent.attempts:
                    if attempt.name in backends.strays and not attempt.route:
                        unseen.add(attempt.name)
                        tally.guesses[attempt.name] = attempt.since, attempt.ended_at
                violations.extend(
                    agent.attempts[: index + 1][-_ATTEMPTS_SHOWN:]
                    for index, attempt in enumerate(agent.attempts)
                    if attempt.name in backends.strays and attempt.name not in tally.guesses
                )

        async def watch_memory() -> None:
            while not playing.done():
                await asyncio.gather(asyncio.to_thread(sample), asyncio.sleep(1))

        playing = asyncio.create_task(asyncio.to_thread(play_faults))
        await asyncio.gather(
            playing, watch_memory(), *(play_sessions() for _ in range(concurrency))
        )
        await spend.read(http, routers.urls)
        leaks = await leaked_slots(http, routers.urls, backends) + await leaked_reservations(redis)
        await asyncio.to_thread(routers.close)

    losses = {name: span for name, span in tally.guesses.items() if name not in backends.contested}
    return Result(
        turns=tally.turns,
        locked_turns=tally.locked_turns,
        branch_turns=tally.branch_turns,
        lock_violations=[[_describe(a, faults.played) for a in story] for story in violations],
        guesses=len(tally.guesses),
        wrong_guesses=len(backends.strays & tally.guesses.keys()),
        unseen_guesses=len(unseen),
        contested_guesses=len(tally.guesses) - len(losses),
        resends=len(tally.resends),
        unexplained_losses=list(_unexplained(losses | tally.resends, faults.played)),
        sessions=tally.sessions,
        stuck_sessions=tally.stuck,
        sessions_out_of_budget=tally.sessions_out_of_budget,
        downgrades=tally.downgrades,
        spend=spend,
        leaks=leaks,
        faults=dict(sorted((Counter(f.name for f in faults.played) + backends.faults).items())),
        failed_attempts=dict(tally.failed_attempts.most_common()),
        router_mib=_peaks(router_samples),
        redis_mib=_peaks(redis_samples),
        tracebacks=routers.tracebacks,
    )


def _unexplained(spans: Mapping[str, tuple[float, float]], played: list[Played]) -> Iterator[str]:
    for attempt, (start, end) in spans.items():
        during = [fault for fault in played if start <= fault.end and fault.start <= end]
        if not any(fault.lossy for fault in during):
            names = [f"{f.name} ({start - f.start:+.1f} to {end - f.start:+.1f} s)" for f in during]
            yield f"{attempt} during {', '.join(names) or 'no fault'}"


def _describe(attempt: Attempt, played: list[Played]) -> str:
    fault = next((f for f in reversed(played) if f.start <= attempt.sent_at), played[0])
    when = f"{attempt.sent_at - fault.start:.2f} s into {fault.name}"
    return f"{attempt.name} to {attempt.router}, {when}: {attempt.route}, {attempt.outcome}"


def _peaks(samples: list[int]) -> list[float]:
    bounds = [part * len(samples) // _PARTS for part in range(_PARTS + 1)]
    return [round(max(samples[a:b], default=0) / 2**20, 1) for a, b in pairwise(bounds)]


def _has_grown(peaks: list[float], factor: float) -> bool:
    return peaks[-1] > factor * max(peaks[:-3])
