"""Calls one endpoint as a Messages client's turn would, translation and all."""

from dataclasses import replace
from typing import Any, NamedTuple

import msgspec

from saar_router.policy.state import Pool, Replica
from saar_router.protocols._single_calls import SINGLE_CALLS, SinglePassage
from saar_router.protocols.errors import ApiError
from saar_router.protocols.passage import Passage, broken_reply
from saar_router.protocols.requests import parse_request
from saar_router.protocols.usage import Usage
from saar_router.resources.pool import Api
from saar_router.upstream._calls.dispatcher import Dispatcher, Errand, Purpose, Target

Json = dict[str, Any]


class Reply(NamedTuple):
    content: list[Json]
    """Empty for a stream."""
    usage: Usage | None
    """None unless the pool counted both the prompt and the output."""


class Caller(NamedTuple):
    """Each call raises ApiError."""

    dispatcher: Dispatcher
    pool: Pool
    replica: Replica
    seconds: float

    async def listing(self) -> bytes:
        target = Target(self.pool, self.replica, self.pool.spec.apis[0])
        return await self._errand().fetch(target, self.seconds, b"", "GET", "/models")

    async def embed(self) -> None:
        request = SINGLE_CALLS["/v1/embeddings"](b'{"model":"any","input":"Hello"}')
        passage = SinglePassage(request, self.pool)
        target = Target(self.pool, self.replica, passage.api, passage.path)
        passage.whole(await self._errand().fetch(target, self.seconds, passage.take_body()))

    async def ask(self, api: Api, **fields: Any) -> Reply:
        body = msgspec.json.encode({"model": self.pool.name, **fields})
        errand, target = self._errand(), Target(self.pool, self.replica, api)
        while True:
            passage = Passage(parse_request(Api.MESSAGES, body), self._speaking_only(api))
            try:
                async with errand.call(target, self.seconds) as call:
                    response = await call.send(passage.take_body())
                    if not fields.get("stream"):
                        return _read(passage.whole(await response.read()), passage)
                    while not passage.reply.ended:
                        chunk = await response.read_some()
                        passage.feed(chunk) if chunk else passage.close()
                if passage.failure:
                    raise passage.failure
                return Reply([], _usage(passage))
            except ApiError as error:
                if not errand.blame.takes_resend(error):
                    raise

    def _errand(self) -> Errand:
        return self.dispatcher.errand(Purpose.PROBE, self.dispatcher.fleet.keys, {})

    def _speaking_only(self, api: Api) -> Pool:
        spec = self.pool.spec
        assert spec.external
        external = spec.external.model_copy(update={"apis": [api]})
        return replace(self.pool, spec=spec.model_copy(update={"external": external}))


class _Message(msgspec.Struct):
    content: list[Json]


def _read(body: bytes, passage: Passage) -> Reply:
    try:
        return Reply(msgspec.json.decode(body, type=_Message).content, _usage(passage))
    except msgspec.DecodeError:
        raise broken_reply(f"The pool's reply is no {passage.api} reply.") from None


def _usage(passage: Passage) -> Usage | None:
    return passage.usage if passage.usage_is_whole else None
