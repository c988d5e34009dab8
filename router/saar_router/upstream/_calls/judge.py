"""Asks a judge pool for a verdict."""

import asyncio
import time
from dataclasses import dataclass

import msgspec

from saar_router.policy._signals.judging import JudgePrompt
from saar_router.policy.state import Pool, Replica
from saar_router.protocols.errors import ApiError
from saar_router.protocols.passage import Passage
from saar_router.protocols.requests import parse_request
from saar_router.protocols.usage import Usage
from saar_router.resources.pool import Api
from saar_router.upstream._http.client import PATHS, PoolClient, pool_headers
from saar_router.upstream._http.response import ConnectionFault


class _Message(msgspec.Struct):
    content: str | None = None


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


async def ask_judge(
    client: PoolClient, pool: Pool, key: str | None, prompt: JudgePrompt, seconds: float
) -> Judgement:
    """Never raises: a judge that fails only gives no verdict."""
    replicas = [replica for replica in pool.replicas if not replica.draining]
    if not replicas:
        return Judgement(error="no_replica")
    replica = min(replicas, key=lambda replica: (not replica.healthy, replica.load))
    started = time.monotonic()
    replica.load += 1
    try:
        async with asyncio.timeout(seconds):
            judgement = await _ask(client, pool, replica, key, prompt, plain=False)
            if judgement.error == "status_400":
                judgement = await _ask(client, pool, replica, key, prompt, plain=True)
    except TimeoutError:
        judgement = Judgement(error="timeout")
    except ConnectionFault:
        judgement = Judgement(error="unreachable")
    except (ApiError, msgspec.DecodeError):
        judgement = Judgement(error="unreadable")
    finally:
        replica.load -= 1
    judgement.seconds = time.monotonic() - started
    return judgement


async def _ask(
    client: PoolClient,
    pool: Pool,
    replica: Replica,
    key: str | None,
    prompt: JudgePrompt,
    *,
    plain: bool,
) -> Judgement:
    body = msgspec.json.encode(prompt.request(pool.spec.model, plain=plain))
    passage = Passage(parse_request(Api.CHAT, body), pool)
    headers = pool_headers(passage.api, key, {})
    path, body = PATHS[passage.api], passage.take_body()
    with await client.call("POST", replica, path, headers, body) as r:
        if r.status != 200:
            return Judgement(error=f"status_{r.status}")
        completion = msgspec.json.decode(passage.whole(await r.read()), type=_Completion)
    verdict = prompt.verdict("".join(c.message.content or "" for c in completion.choices[:1]))
    return Judgement(verdict, None if verdict else "unclear", passage.usage)
