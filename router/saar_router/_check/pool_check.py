"""The checks of one pool, in the order in which each needs the one before."""

import secrets
from collections.abc import Awaitable
from contextlib import suppress

from saar_router._check.caller import Caller, Json, Reply
from saar_router._check.findings import Result, Verdict, diagnose
from saar_router.policy.state import Pool
from saar_router.protocols._faults import Fault
from saar_router.protocols.errors import ApiError
from saar_router.protocols.pool_errors import PoolError
from saar_router.resources._providers import Provider
from saar_router.resources.pool import Api
from saar_router.upstream._calls.dispatcher import Dispatcher
from saar_router.upstream._calls.listing import model_names, reported_window

_FEW_TOKENS = 16
_TOOL_TOKENS = 256
"""Room for a model that thinks before it calls."""
_CACHED_TOKENS = 1300
"""Most providers cache no prompt of under 1,024 tokens."""
_HELLO: list[Json] = [{"role": "user", "content": "Reply with the word OK."}]
_QUESTION: list[Json] = [{"role": "user", "content": "Call get_time for the city Oslo."}]
_TOOL = {
    "name": "get_time",
    "description": "Tells the time in a city.",
    "input_schema": {"type": "object", "properties": {"city": {"type": "string"}}},
}
_BODY_REMEDY = "Set spec.external.provider, or put a refused field in spec.external.omitFields."
_ESTIMATED = "so its cost is estimated"


class PoolCheck:
    def __init__(self, dispatcher: Dispatcher, pool: Pool, seconds: float, takes_turns: bool):
        """With `takes_turns`, a decision names the pool, so embeddings alone will not do."""
        self._fleet = dispatcher.fleet
        self._pool = pool
        self._takes_turns = takes_turns
        self._callers = [Caller(dispatcher, pool, replica, seconds) for replica in pool.replicas]
        self._caller = self._callers[0]
        self._api = pool.spec.apis[0]
        self._listing = b""
        self._results: list[Result] = []

    async def run(self) -> list[Result]:
        replies = [(caller, await self._greet(caller)) for caller in self._callers]
        if served := [(caller, reply) for caller, reply in replies if reply]:
            self._caller, reply = served[0]
            await self._examine(reply)
        return self._results

    def _note(self, verdict: Verdict, subject: str, detail: str = "", remedy: str = "") -> None:
        self._results.append(Result(verdict, subject, detail, remedy))

    def _diagnose(self, error: ApiError, subject: str, remedy: str) -> Result:
        return diagnose(error, subject, remedy, self._pool, model_names(self._listing))

    async def _try(self, asking: Awaitable[Reply], subject: str, remedy: str) -> Reply | None:
        try:
            return await asking
        except ApiError as error:
            self._results.append(self._diagnose(error, subject, remedy))
            return None

    async def _greet(self, caller: Caller) -> Reply | None:
        url = caller.replica.url
        try:
            # Not every provider lists its models.
            with suppress(PoolError):
                self._listing = await caller.listing()
            reply = await caller.ask(self._api, messages=_HELLO, max_tokens=_FEW_TOKENS)
        except ApiError as error:
            if not await self._serves_only_embeddings(caller, error):
                failure = self._diagnose(error, "endpoint", _BODY_REMEDY)
                self._results.append(failure._replace(detail=f"{url}: {failure.detail}"))
            return None
        self._note(Verdict.OK, "endpoint", f"{url} answers on {self._api}")
        return reply

    async def _serves_only_embeddings(self, caller: Caller, error: ApiError) -> bool:
        if self._takes_turns or not isinstance(error, PoolError):
            return False
        if error.fault in (Fault.REQUEST, Fault.MODEL, Fault.REPLICA):
            with suppress(ApiError):
                await caller.embed()
                self._note(Verdict.OK, "embeddings", f"{caller.replica.url} serves only those")
                return True
        return False

    async def _examine(self, reply: Reply) -> None:
        external = self._pool.spec.external
        assert external
        self._note(Verdict.OK, "key", "accepted" if external.secrets else "none is needed")
        self._check_model_name()
        for api in self._pool.spec.apis[1:]:
            asking = self._caller.ask(api, messages=_HELLO, max_tokens=_FEW_TOKENS)
            if await self._try(asking, f"{api} API", f"Take {api} out of spec.external.apis."):
                self._note(Verdict.OK, f"{api} API")
        self._check_usage(reply, await self._check_streaming())
        await self._check_tools()
        await self._check_cache()
        self._check_context_length(external.provider)
        for api in Api:
            lessons = self._fleet.lessons.get((self._pool.name, api))
            for amendment in lessons.known() if lessons else ():
                self._note(Verdict.OK, "requests", f"as the pool asks, {amendment} on {api}")

    def _check_model_name(self) -> None:
        model, listed = self._pool.spec.model, model_names(self._listing)
        # With more models, it may be an alias. A server with one may take any name for it.
        if len(listed) == 1 and listed[0].removesuffix(":latest") != model.removesuffix(":latest"):
            detail = f"{model} is accepted, but the pool lists only {listed[0]}"
            self._note(Verdict.WARNING, "model name", detail, "Check spec.model.")
        else:
            self._note(Verdict.OK, "model name", model)

    async def _check_streaming(self) -> Reply | None:
        asking = self._caller.ask(self._api, messages=_HELLO, max_tokens=_FEW_TOKENS, stream=True)
        remedy = "If it refuses stream_options, put that in spec.external.omitFields."
        remedy += " Else look for a proxy in spec.external.endpoints that passes no streams."
        if reply := await self._try(asking, "streaming", remedy):
            self._note(Verdict.OK, "streaming")
        return reply

    def _check_usage(self, whole: Reply, streamed: Reply | None) -> None:
        if whole.usage is None:
            remedy = "Try another of its APIs first in spec.external.apis."
            self._note(Verdict.WARNING, "usage", f"a reply has none, {_ESTIMATED}", remedy)
        elif streamed and streamed.usage is None:
            remedy = "Keep stream_options out of spec.external.omitFields, if the pool takes it."
            self._note(Verdict.WARNING, "usage", f"a stream has none, {_ESTIMATED}", remedy)
        else:
            tokens = f"{whole.usage.prompt_tokens} tokens in, {whole.usage.completion_tokens} out"
            self._note(Verdict.OK, "usage", tokens)

    async def _check_tools(self) -> None:
        if not self._pool.spec.takes_tools:
            self._note(Verdict.SKIPPED, "tools", "spec.supports.tools is false")
            return
        remedy = "Start the server with a tool parser, or set spec.supports.tools to false."
        ask = self._caller.ask
        asking = ask(self._api, messages=_QUESTION, tools=[_TOOL], max_tokens=_TOOL_TOKENS)
        if not (reply := await self._try(asking, "tools", remedy)):
            return
        results = [
            {"type": "tool_result", "tool_use_id": block.get("id"), "content": "12:00"}
            for block in reply.content
            if block.get("type") == "tool_use"
        ]
        if not results:
            detail = "the pool takes them, but the model called none when asked to"
            self._note(Verdict.WARNING, "tools", detail, remedy)
            return
        loop = [
            *_QUESTION,
            {"role": "assistant", "content": reply.content},
            {"role": "user", "content": results},
        ]
        asking = ask(self._api, messages=loop, tools=[_TOOL], max_tokens=_FEW_TOKENS)
        if await self._try(asking, "tools", _BODY_REMEDY):
            self._note(Verdict.OK, "tools", "it calls one, and takes the result")

    async def _check_cache(self) -> None:
        tokens = min(_CACHED_TOKENS, (self._window or 2 * _CACHED_TOKENS) // 2)
        # New each time, so that a hit is the second request's and no earlier check's.
        text = secrets.token_hex(4) + " ok" * tokens
        system = [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}]
        for _ in range(2):
            asking = self._caller.ask(
                self._api, system=system, messages=_HELLO, max_tokens=_FEW_TOKENS
            )
            if not (reply := await self._try(asking, "cache reports", "Lower spec.contextLength.")):
                return
            usage = reply.usage
        if usage and usage.cached_tokens:
            detail = f"{usage.cached_tokens:,} of {usage.prompt_tokens:,} repeated tokens cached"
            self._note(Verdict.OK, "cache reports", detail)
        elif usage and usage.cached_tokens == 0:
            detail = "they come, but this prompt missed: some models cache only longer ones"
            self._note(Verdict.OK, "cache reports", detail)
        else:
            remedy = (
                "vLLM needs --enable-prompt-tokens-details, and SGLang --enable-cache-report. "
                "If it has no cache, set spec.price.cachedInput to the input price."
            )
            self._note(Verdict.WARNING, "cache reports", "none for a repeated prompt", remedy)

    @property
    def _window(self) -> int | None:
        spec = self._pool.spec
        sizes = (spec.context_length, reported_window(self._listing, spec.model))
        return min(filter(None, sizes), default=None)

    def _check_context_length(self, provider: Provider | None) -> None:
        stated, window, subject = self._pool.spec.context_length, self._window, "context length"
        if window is None:
            detail = "unknown, so an overflow shows only when the pool refuses a turn"
            if provider is Provider.OLLAMA:
                detail = "unknown, and Ollama cuts a longer prompt without saying so"
            self._note(Verdict.WARNING, subject, detail, "Set spec.contextLength.")
        elif stated and stated > window:
            detail = f"{stated:,} is stated, but the pool reports {window:,}"
            self._note(Verdict.FAILED, subject, detail, f"Lower spec.contextLength to {window}.")
        else:
            self._note(Verdict.OK, subject, f"{window:,}, as {'stated' if stated else 'reported'}")
