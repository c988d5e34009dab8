"""Keeps each replica's LoRA adapters as its pool's adapter pools describe them.

Every router does this for itself, and the replica's own list of models is the truth. So it works
from files and while the operator is down, and routers need no agreement on who loads.
"""

import asyncio
import logging
import time
from contextlib import suppress

import msgspec

from saar_router.protocols.errors import ApiError
from saar_router.upstream._calls.blame import refuses_key
from saar_router.upstream._calls.dispatcher import Dispatcher, Purpose, Target
from saar_router.upstream._fleet.health import Health
from saar_router.upstream._fleet.shelf import Failure, Lora, lora_of

_LOOK_SECONDS = 2
_REST_SECONDS = 0.1
_LIST_TIMEOUT_SECONDS = 5
_LOAD_TIMEOUT_SECONDS = 600
"""A load may include a download."""
_LONGEST_PAUSE_SECONDS = 60
_UNLOAD_AFTER_SECONDS = 5
"""A router that has yet to hear of the removal would load it again."""
_LONGEST_CAUSE = 400

log = logging.getLogger(__name__)


class _Card(msgspec.Struct):
    id: str = ""
    root: str | None = None
    parent: str | None = None


class _Listing(msgspec.Struct):
    data: list[_Card]


class AdapterKeeper:
    """Serves one replica of a base pool."""

    def __init__(self, dispatcher: Dispatcher, health: Health, swapping: asyncio.Lock) -> None:
        """Replicas take turns at `swapping`, in which one lacks the adapter for a moment."""
        self.has_looked = asyncio.Event()
        self._dispatcher, self._fleet = dispatcher, dispatcher.fleet
        self._health, self._shelf = health, health.shelf
        self._wanted_at: dict[str, float] = {}
        """When each name was last wanted. Adapters that others have loaded are left alone."""
        self._swapping = swapping

    async def run(self) -> None:
        """Returns once the replica needs no adapter and has none to unload."""
        while self._wanted() or self._wanted_at:
            self._shelf.in_doubt.clear()
            if self._health.listed_ready:
                with suppress(ApiError):
                    await self._tend()
            self.has_looked.set()
            await asyncio.sleep(_REST_SECONDS)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._shelf.in_doubt.wait(), _LOOK_SECONDS)

    def note_listing(self, listing: bytes) -> None:
        try:
            cards = msgspec.json.decode(listing, type=_Listing).data
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            cards = []
        wanted = self._wanted()
        # Any other entry is the base model, which may have several names.
        adapters = (card for card in cards if card.parent or (card.id, card.root) in wanted)
        sources = {card.id: card.root or "" for card in adapters}
        before, self._shelf.sources = self._shelf.sources, sources
        if before.keys() != sources.keys():
            self._fleet.list_adapters()

    def _wanted(self) -> list[Lora]:
        return [lora_of(pool.spec) for pool in self._fleet.adapters.get(self._health.pool, ())]

    async def _tend(self) -> None:
        await self._look()
        wanted, shelf, now = self._wanted(), self._shelf, time.monotonic()
        self._wanted_at |= {lora.name: now for lora in wanted}
        missing = [lora for lora in wanted if not shelf.holds(lora)]
        for lora in shelf.failures.keys() - missing:
            self._note_failure(lora, None)
        for name in [n for n, at in self._wanted_at.items() if now - at > _UNLOAD_AFTER_SECONDS]:
            del self._wanted_at[name]
            await self._unload(name)
        for lora in missing:
            failure = shelf.failures.get(lora)
            if (failure is None or failure.retry_at <= now) and lora in self._wanted():
                await self._try_to_load(lora, failure)

    async def _look(self) -> None:
        self.note_listing(await self._call("GET", "/models", _LIST_TIMEOUT_SECONDS))
        self.has_looked.set()

    async def _try_to_load(self, lora: Lora, earlier: Failure | None) -> None:
        place = f"{self._health.replica.url} of pool {self._health.pool}"
        cause = "the replica accepted it, but does not list it at /v1/models"
        try:
            await self._load(lora)
        except ApiError as error:
            cause = _cause(error)
        await self._look()  # After a refusal too: another router may have been first.
        if self._shelf.holds(lora):
            self._note_failure(lora, None)
            log.info("%s has loaded the adapter %s", place, lora.name)
            return
        if earlier is None or earlier.cause != cause:
            log.warning("%s cannot load the adapter %s: %s", place, lora.name, cause)
        pause = min(_LONGEST_PAUSE_SECONDS, 2 * earlier.pause if earlier else _LOOK_SECONDS)
        self._note_failure(lora, Failure(cause, pause, time.monotonic() + pause))

    def _note_failure(self, lora: Lora, failure: Failure | None) -> None:
        self._shelf.failures.pop(lora, None)
        if failure:
            self._shelf.failures[lora] = failure
        self._fleet.list_adapters()

    async def _load(self, lora: Lora) -> None:
        fields = {"lora_name": lora.name, "lora_path": lora.source}
        if lora.name not in self._shelf.sources:
            await self._post("/load_lora_adapter", **fields)
            return
        # If the new source is bad, this fails and the old weights stay. But vLLM keeps the flag,
        # and would read the files again at every step, so an ordinary load follows.
        await self._post("/load_lora_adapter", **fields, load_inplace=True)
        async with self._swapping:
            await self._unload(lora.name)
            await self._post("/load_lora_adapter", **fields)

    async def _unload(self, name: str) -> None:
        with suppress(ApiError):  # Another router may have been first.
            await self._post("/unload_lora_adapter", lora_name=name)

    async def _post(self, path: str, **fields: object) -> None:
        await self._call("POST", path, _LOAD_TIMEOUT_SECONDS, msgspec.json.encode(fields))

    async def _call(self, method: str, path: str, seconds: float, body: bytes = b"") -> bytes:
        pool = self._fleet.pools.get(self._health.pool)
        # After a reload the pool's key may be for other endpoints.
        if pool is None or not any(each is self._health.replica for each in pool.replicas):
            raise ApiError(503, "pool_unreachable", "The replica has left its pool.")
        errand = self._dispatcher.errand(Purpose.PROBE, self._fleet.keys, {})
        target = Target(pool, self._health.replica, pool.spec.apis[0])
        return await errand.fetch(target, seconds, body, method, path)


def _cause(error: ApiError) -> str:
    if refuses_key(error):
        return "the replica refuses the base pool's key"
    if error.status in (404, 405) and "adapter" not in error.message.lower():
        return (
            "the replica loads no adapters. A vllm pool needs vllm.maxAdapters, and an external "
            "vLLM --enable-lora and VLLM_ALLOW_RUNTIME_LORA_UPDATING=True"
        )
    return " ".join(error.message.split())[:_LONGEST_CAUSE]


class AdapterKeepers:
    """One for each replica of a pool that has adapters."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher, self._fleet = dispatcher, dispatcher.fleet
        self._swapping = asyncio.Lock()
        self._running: dict[tuple[str, str], tuple[AdapterKeeper, Health, asyncio.Task[None]]] = {}

    def follow_fleet(self) -> None:
        for key, (_, health, task) in list(self._running.items()):
            if task.done() or self._fleet.health.get(key) is not health:
                task.cancel()
                del self._running[key]
        for key, health in self._fleet.health.items() if self._fleet.adapters else ():
            if health.pool in self._fleet.adapters and key not in self._running:
                keeper = AdapterKeeper(self._dispatcher, health, self._swapping)
                self._running[key] = keeper, health, asyncio.create_task(keeper.run())

    async def first_look(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                for keeper, _, _ in list(self._running.values()):
                    await keeper.has_looked.wait()

    def note_return(self, health: Health, listing: bytes) -> None:
        """An ejected replica may have restarted, and must be known as empty before it serves."""
        if running := self._running.get((health.pool, health.replica.id)):
            running[0].note_listing(listing)
            health.shelf.in_doubt.set()

    def stop(self) -> None:
        for _, _, task in self._running.values():
            task.cancel()
