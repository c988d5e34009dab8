"""Every call to a pool goes through here: turns, judges, token counts, stored responses, probes.

So there is one place that sends the key, keeps the deadline, counts the load, names the error and
tells the replica's health.
"""

import asyncio
import time
from collections.abc import Mapping
from enum import Enum, auto
from types import TracebackType
from typing import NamedTuple, Self
from urllib.parse import quote, urlencode

from saar_router.policy._scaling.meter import Meter
from saar_router.policy.state import Pool, Replica
from saar_router.protocols._amendments import Amendment, Lessons
from saar_router.protocols._faults import Fault
from saar_router.protocols._waits import asked_seconds
from saar_router.protocols.errors import ApiError
from saar_router.protocols.passage import broken_reply
from saar_router.protocols.pool_errors import PoolError
from saar_router.resources._external import secret_name
from saar_router.resources.pool import Api
from saar_router.upstream._calls.blame import Blame
from saar_router.upstream._calls.pool_queue import PoolQueue
from saar_router.upstream._fleet.fleet import Fleet
from saar_router.upstream._http.client import PATHS, PoolClient, pool_headers
from saar_router.upstream._http.connections import Unreachable
from saar_router.upstream._http.response import ConnectionFault, PoolResponse, RefusedReply

_LAST_STATUS = 599
_BETAS = "anthropic-beta"
_VERSION = "anthropic-version"


class Purpose(Enum):
    TURN = auto()
    JUDGE = auto()
    """Like a turn, but its deadline is too short to prove a replica dead."""
    LOOKUP = auto()
    """A token count or a stored response. A sound replica may lack the route or the id."""
    PROBE = auto()
    """It is no load, and the prober weighs the answer."""


class Target(NamedTuple):
    pool: Pool
    replica: Replica
    api: Api
    route: str = ""
    """For embeddings and text completions, which a sound replica may not serve."""


class Dispatcher:
    def __init__(self, client: PoolClient, fleet: Fleet) -> None:
        self.client = client
        self.fleet = fleet
        self.queues: dict[str, PoolQueue] = {}
        """Of the pools that have one. Turns and judges pass through it before their call."""
        self.meters: dict[str, Meter] = {}
        """Of the pools whose need for replicas is measured."""

    def errand(
        self, purpose: Purpose, pool_keys: Mapping[str, str], client_headers: Mapping[str, str]
    ) -> "Errand":
        """`pool_keys` are those loaded with the pools to be called: a reload may change both."""
        return Errand(self, purpose, pool_keys, client_headers)


class Errand:
    """The calls that one piece of work takes, retries included."""

    def __init__(
        self,
        dispatcher: Dispatcher,
        purpose: Purpose,
        pool_keys: Mapping[str, str],
        client_headers: Mapping[str, str],
    ) -> None:
        self.client, self.fleet = dispatcher.client, dispatcher.fleet
        self.queues, self.meters = dispatcher.queues, dispatcher.meters
        self.purpose = purpose
        self.blame = Blame(dispatcher.fleet)
        self.pool_keys = pool_keys
        self._client_headers = client_headers
        self.changes: list[str] = []
        """What the latest call changed in its request, for the pool's refusals."""

    def forget_version(self) -> None:
        """For a request that the router writes. Later versions of Messages refuse its fields."""
        if _VERSION in (headers := self._client_headers):
            self._client_headers = {name: headers[name] for name in headers if name != _VERSION}

    def call(self, target: Target, seconds: float) -> "Call":
        pool, keys = target.pool, self.pool_keys
        spec = pool.spec
        headers = pool_headers(target.api, keys.get(pool.name), self._client_headers, spec.profile)
        self.changes = [f"refused values of {_BETAS} are left out"] * (
            pool.name in self.blame.betas
        )
        if betas := self.blame.betas.get(pool.name):
            headers[_BETAS] = betas
        elif betas is not None:
            headers.pop(_BETAS, None)
        for name, value in spec.external.headers.items() if spec.external else ():
            # A probe that began before a reload may find a secret gone.
            if text := value if isinstance(value, str) else keys.get(secret_name(pool.name, name)):
                headers[name] = text
        return Call(self, target, headers, seconds)

    async def fetch(
        self, target: Target, seconds: float, body: bytes, method: str = "POST", path: str = ""
    ) -> bytes:
        """The body of a reply that is not streamed. Raises ApiError."""
        while True:
            try:
                async with self.call(target, seconds) as call:
                    response = await call.send(body, method, path)
                    return await response.read()
            except ApiError as error:
                if not self.blame.takes_resend(error):
                    raise


class Call:
    """One request to one replica. Within its block, every fault of the pool becomes an ApiError."""

    def __init__(
        self, errand: Errand, target: Target, headers: dict[str, str], seconds: float
    ) -> None:
        self.deadline = asyncio.timeout(seconds)
        self.answered = False
        """For the caller to set at the first content, after which a hang-up is no strike."""
        self._errand = errand
        self._target = target
        self._headers = headers
        self._response: PoolResponse | None = None
        self._is_finished = False
        self._is_load = errand.purpose is not Purpose.PROBE
        # A call that began before a rest proves nothing by ending well.
        self._tests_rest = bool(target.replica.pause_cause)

    async def __aenter__(self) -> Self:
        await self.deadline.__aenter__()
        self._target.replica.load += self._is_load
        return self

    async def send(self, body: bytes, method: str = "POST", path: str = "") -> PoolResponse:
        """Returns a 2xx response once its headers have come. The path defaults to the API's own."""
        pool, replica, api, route = self._target
        path = path or route
        is_turn, errand = not path, self._errand
        lessons, trials = errand.fleet.lessons.get((pool.name, api)), errand.blame.trials
        made: tuple[Amendment, ...] = ()
        if is_turn and (lessons or pool.name in trials):
            headers = self._headers if api is Api.MESSAGES else {}
            body, mode, made = (lessons or Lessons()).amend(
                body, headers, trials.get(pool.name, ())
            )
            errand.changes += map(str, made)
        path = path or PATHS[api]
        if (external := pool.spec.external) and external.query:
            path += ("&" if "?" in path else "?") + urlencode(external.query, quote_via=quote)
        sending = self._errand.client.call(method, replica, path, self._headers, body)
        del body  # A pool may take minutes to answer.
        response = self._response = await sending
        if 200 <= response.status < 300:
            if made and pool.name in trials:
                errand.fleet.amend(pool, api, mode, made)
            return response
        if response.status > _LAST_STATUS:
            raise broken_reply(f"Pool {pool.name} answered with the status {response.status}.")
        wait = response.headers.get("retry-after")
        wait = wait if wait and wait.isascii() and wait.isprintable() else None
        seconds = asked_seconds(response.headers, response.status, time.time())
        error = PoolError(api, await response.read(), response.status, wait, seconds)
        if is_turn:
            self._errand.blame.learn(pool, api, error, self._headers.get(_BETAS, ""))
        elif route and (error.status in (404, 405, 501) or error.fault is Fault.MODEL):
            # Or one such request could rest or eject a pool that serves its turns well.
            message = f"Pool {pool.name} does not serve /v1{route}: {error.message}"
            raise ApiError(400, "route_not_served", message, param="model")
        try:
            raise error
        finally:
            del error

    def finish(self, failure: ApiError | None) -> None:
        """Tells how a stream ended, before its client can send the next turn."""
        self.deadline.reschedule(None)
        self._tell_health(failure)
        self._is_finished = True

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._target.replica.load -= self._is_load
        if self._response:
            self._response.close()
        name, fault = self._target.pool.name, None
        try:
            await self.deadline.__aexit__(kind, error, traceback)
        except TimeoutError:
            fault = ApiError(504, "pool_timeout", f"Pool {name} was silent for too long.")
        if isinstance(error, Unreachable):
            fault = ApiError(503, "pool_unreachable", f"Pool {name} cannot be reached.")
        elif isinstance(error, RefusedReply):
            fault = broken_reply(f"Pool {name} failed: {error}.")
        elif isinstance(error, ConnectionFault):
            fault = broken_reply(f"The connection to pool {name} broke.")
        if fault is None:
            self._tell_health(error)
            return
        fault.__cause__ = error if isinstance(error, ConnectionFault) else None
        self._tell_health(fault)
        try:
            raise fault
        finally:
            del fault, error  # Or this frame and the error would keep each other alive.

    def _tell_health(self, error: BaseException | None) -> None:
        (pool, replica, *_), errand = self._target, self._errand
        if self._is_finished or errand.purpose is Purpose.PROBE:
            return
        if errand.purpose is Purpose.LOOKUP:
            if isinstance(error, ApiError) and isinstance(error.__cause__, Unreachable):
                errand.blame.note(pool, replica, error)
        elif error is None:
            errand.fleet.succeeded(pool, replica, ends_rest=self._tests_rest)
        elif isinstance(error, ApiError) and not (
            errand.purpose is Purpose.JUDGE and self.deadline.expired()
        ):
            errand.blame.note(pool, replica, error)
        elif not self.answered and isinstance(error, ApiError | asyncio.CancelledError):
            errand.fleet.unanswered(pool, replica)
