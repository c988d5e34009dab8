"""The ASGI application: admits each request, and hands it to the request path or to FastAPI."""

import asyncio
import logging
import time

from starlette.types import Message, Receive, Scope, Send

from saar_router.protocols._single_calls import SINGLE_CALLS
from saar_router.protocols.errors import ApiError
from saar_router.resources.configuration import ConfigurationError
from saar_router.resources.pool import Api
from saar_router.server._api.context import SCOPE_KEY, Admitted
from saar_router.server._api.routes import api_of, other_routes
from saar_router.server._callers.access import ANYONE, Caller
from saar_router.server._callers.sign_in import not_ready, sign_in
from saar_router.server._callers.users import with_stated_user
from saar_router.server._inference.by_name import ByName, read_single_call
from saar_router.server._inference.exchange import Exchange
from saar_router.server._inference.offload import read_request
from saar_router.server._inference.refusals import cut_off, internal_error
from saar_router.server._inference.routing import Routing
from saar_router.server._observers.line_writer import flush_logs
from saar_router.server._process.service import Service
from saar_router.server._process.shutdown import drain_on_sigterm
from saar_router.server._transport.body_room import BodyRoom
from saar_router.server._transport.connection import PEER_KEY, ClientGone, Connection
from saar_router.server.settings import Settings
from saar_router.upstream._http.client import PATHS

_INFERENCE = {f"/v1{path}": api for api, path in PATHS.items()}
_INFERENCE |= dict.fromkeys(SINGLE_CALLS, Api.CHAT)
# Like inference, these hold a body of any size up to the limit.
_DRY_RUNS = ("/v1/decision", "/v1/messages/count_tokens")
_OPEN_PATHS = ("/health", "/ready", "/metrics", "/", "/ui")
# Of the cluster routes, the report checks a token of its own, and the drain check is open.
_OPEN_FOLDERS = ("/ui/", "/v1/cluster/")

log = logging.getLogger(__name__)


class App:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._room = BodyRoom(settings.max_bytes_in_flight, settings.max_body_bytes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._live(receive, send)
            return
        service, path = self._service, scope["path"]
        if service.draining:
            send, scope[PEER_KEY].respond_now = _closing(send), None
        connection, task = Connection(scope, receive, send, self._room), asyncio.current_task()
        assert task
        try:
            caller = await self._caller(path, connection)
            api = _INFERENCE.get(path) if scope["method"] == "POST" else None
            if api or path in _DRY_RUNS:
                self._admit(task)
            if api:
                await self._infer(path, connection, caller, task)
            else:
                scope[SCOPE_KEY] = Admitted(caller, connection)
                await self._other_routes(scope, receive, send)
        except ApiError as error:
            service.metrics.rejected(error.code)
            await connection.refuse(api_of(path), error)
        except ClientGone:
            return
        except asyncio.CancelledError:
            if task not in service.in_flight:
                raise
            task.uncancel()
            await connection.refuse(api_of(path), cut_off())
        finally:
            service.in_flight.discard(task)
            connection.release_body()

    async def _caller(self, path: str, connection: Connection) -> Caller:
        loaded = self._service.loaded
        if loaded.admits_anyone:
            return with_stated_user(ANYONE, connection.headers)
        if path in _OPEN_PATHS or path.startswith(_OPEN_FOLDERS):
            return Caller("", admin=False)
        callers = loaded.configuration.callers if loaded.ready else None
        return await sign_in(connection.headers, loaded.api_keys, loaded.tokens, callers)

    def _admit(self, task: asyncio.Task[None]) -> None:
        service, settings = self._service, self._settings
        if not service.loaded.ready:
            raise not_ready()
        if len(service.in_flight) >= settings.max_in_flight:
            message = f"The router is at its limit of {settings.max_in_flight} requests in flight."
            raise ApiError(503, "too_many_in_flight", message)
        service.in_flight.add(task)

    async def _infer(
        self, path: str, connection: Connection, caller: Caller, task: asyncio.Task[None]
    ) -> None:
        service, settings, api = self._service, self._settings, _INFERENCE[path]
        headers, name, user = connection.headers, caller.name, caller.user
        try:
            body = await connection.read_body(settings.max_body_bytes)
            began = time.monotonic()
            if path in SINGLE_CALLS:
                call = await read_single_call(path, body)
                routing: Routing = ByName(service, call, headers, name, user=user)
            else:
                routing = Routing(service, await read_request(api, body), headers, name, user=user)
            del body  # The request decides how long it is kept.
            service.watch.running[task] = routing.trace
            await Exchange(service, connection, routing, began).run(task)
        except (ApiError, ClientGone):
            raise
        except Exception:
            log.exception("A request failed inside the router")
            await connection.refuse(api, internal_error())
        finally:
            service.watch.running.pop(task, None)

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        try:
            self._service = Service(self._settings)
            self._other_routes = other_routes(self._service)
            async with self._service.running():
                drain_on_sigterm(self._service)
                await send({"type": "lifespan.startup.complete"})
                await receive()
        except ConfigurationError as error:
            await send({"type": "lifespan.startup.failed", "message": str(error)})
        else:
            flush_logs()  # A worker ends by a signal, and runs no exit handler.
            await send({"type": "lifespan.shutdown.complete"})


def _closing(send: Send) -> Send:
    """Makes clients that keep connections open move to another router before this one stops."""

    async def send_and_close(message: Message) -> None:
        if message["type"] == "http.response.start":
            message["headers"] = [*message["headers"], (b"connection", b"close")]
        await send(message)

    return send_and_close
