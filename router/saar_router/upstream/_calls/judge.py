"""Asks a judge pool for a verdict."""

import asyncio
import random
import time
from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from saar_router.policy._admission.ticket import Ticket
from saar_router.policy._selection.replicas import pick_among
from saar_router.policy._signals.judging import JudgePrompt
from saar_router.policy.state import Pool, Replica
from saar_router.protocols.errors import ApiError
from saar_router.protocols.passage import Passage
from saar_router.protocols.pool_errors import PoolError
from saar_router.protocols.requests import parse_request
from saar_router.protocols.usage import Usage
from saar_router.resources.pool import Api
from saar_router.upstream._calls.dispatcher import Errand, Target
from saar_router.upstream._http.response import ConnectionFault


class _Part(msgspec.Struct):
    text: str = ""


class _Message(msgspec.Struct):
    content: str | list[_Part] | None = None

    def text(self) -> str:
        """Mistral's reasoning models answer in parts, of which only the answer has a `text`."""
        if isinstance(self.content, list):
            return "".join(part.text for part in self.content)
        return self.content or ""


class _Choice(msgspec.Struct):
    message: _Message


class _Completion(msgspec.Struct):
    choices: list[_Choice]


@dataclass(slots=True)
class Judgement:
    verdict: str | None = None
    error: str | None = None
    usage: Usage | None = None
    seconds: float = 0.0
    usage_estimated: bool = False


OnAbandoned = Callable[[Judgement], None]


async def ask_judge(
    errand: Errand, pool: Pool, prompt: JudgePrompt, seconds: float, on_abandoned: OnAbandoned
) -> Judgement:
    """Never raises: a judge that fails only gives no verdict.

    If the turn is cancelled while the judge is at work, `on_abandoned` gets what that used.
    """
    started, draw = time.monotonic(), random.random()
    if meter := errand.meters.get(pool.host):
        meter.touch(started)
    replica = pick_among([r for r in pool.replicas if not r.draining], "", draw)
    if replica is None:
        return Judgement(error="no_replica")
    if (queue := errand.queues.get(pool.name)) is None:
        return await _judge(errand, pool, replica, prompt, started, seconds, on_abandoned)
    ticket = Ticket(pool=pool, draw=draw, patience=seconds, arrived=started, since=started)
    queue.join(ticket)
    try:
        while ticket.answer is None:
            await queue.wait(ticket, seconds)
        # After a reload, the queue's replicas may not be those that the errand's key is for.
        if (replica := queue.replica_of(ticket)) and replica in pool.replicas:
            return await _judge(errand, pool, replica, prompt, started, seconds, on_abandoned)
        return Judgement(error="no_slot", seconds=time.monotonic() - started)
    finally:
        queue.leave(ticket)


async def _judge(
    errand: Errand,
    pool: Pool,
    replica: Replica,
    prompt: JudgePrompt,
    started: float,
    seconds: float,
    on_abandoned: OnAbandoned,
) -> Judgement:
    for plain in (False, True):
        left = seconds - (time.monotonic() - started)
        judgement = await _ask(errand, pool, replica, prompt, left, on_abandoned, plain=plain)
        if judgement.error != "status_400":
            break
    judgement.seconds = time.monotonic() - started
    return judgement


async def _ask(
    errand: Errand,
    pool: Pool,
    replica: Replica,
    prompt: JudgePrompt,
    seconds: float,
    on_abandoned: OnAbandoned,
    *,
    plain: bool,
) -> Judgement:
    body = msgspec.json.encode(prompt.request(pool.spec.model, plain=plain))
    try:
        passage = Passage(parse_request(Api.CHAT, body), pool)
        reply = await errand.fetch(Target(pool, replica, passage.api), seconds, passage.take_body())
        completion = msgspec.json.decode(passage.whole(reply), type=_Completion)
    except (ApiError, msgspec.DecodeError, UnicodeDecodeError) as error:
        return Judgement(error=_cause(error))
    except asyncio.CancelledError:
        usage = passage.estimated_usage()
        on_abandoned(Judgement(error="abandoned", usage=usage, usage_estimated=True))
        raise
    verdict = prompt.verdict("".join(c.message.text() for c in completion.choices[:1]))
    fault, usage = None if verdict else "unclear", passage.estimated_usage()
    return Judgement(verdict, fault, usage, usage_estimated=not passage.usage_is_whole)


def _cause(error: Exception) -> str:
    if isinstance(error, PoolError):
        return f"status_{error.status}"
    if isinstance(error, ApiError) and error.code == "pool_timeout":
        return "timeout"
    return "unreachable" if isinstance(error.__cause__, ConnectionFault) else "unreadable"
