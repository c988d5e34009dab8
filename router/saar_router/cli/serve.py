"""`saar serve`."""

import logging
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import urlsplit

import typer

from saar_router._embeddings.embedder import DEFAULT_MODEL
from saar_router.cli.options import Files, MoreFiles, fail
from saar_router.server.settings import LogFormat, OnMemoryLoss, Settings

_DAY = 24 * 3600
_MEMORY, _POOLS, _LIMITS = "Memory", "Calls to pools", "Limits and shutdown"
_SIGN_IN = "Sign-in with JWTs"

if TYPE_CHECKING:
    from saar_router.resources.files import FileLoad

log = logging.getLogger(__name__)


def _option(variable: str, help_text: str, panel: str | None = None, **bounds: Any) -> Any:
    return typer.Option(envvar=f"SAAR_{variable}", help=help_text, rich_help_panel=panel, **bounds)


def serve(
    files: Files = None,
    more_files: MoreFiles = None,
    namespace: Annotated[
        str | None, _option("NAMESPACE", "In a cluster: follow this namespace instead of files.")
    ] = None,
    host: Annotated[str, _option("HOST", "The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, _option("PORT", "The port to listen on.", min=0, max=65535)] = 8080,
    workers: Annotated[int, _option("WORKERS", "Processes. Above 1 needs Redis.", min=1)] = 1,
    api_keys_file: Annotated[
        str | None, _option("API_KEYS_FILE", "Lines of caller:key. Add :admin for an admin.")
    ] = None,
    routing_log_file: Annotated[
        str | None, _option("ROUTING_LOG_FILE", "Append one JSON line per turn; - is stdout.")
    ] = None,
    log_format: Annotated[
        LogFormat,
        _option("LOG_FORMAT", "The router's own log, on stderr.", case_sensitive=False),
    ] = LogFormat.TEXT,
    embedding_model: Annotated[
        str, _option("EMBEDDING_MODEL", "For similarTo: a model's name on the hub, or a folder.")
    ] = DEFAULT_MODEL,
    redis_url: Annotated[
        str | None,
        _option(
            "REDIS_URL",
            "Share memory in Redis. The password may be in SAAR_REDIS_PASSWORD instead.",
            _MEMORY,
        ),
    ] = None,
    on_memory_loss: Annotated[
        OnMemoryLoss,
        _option(
            "ON_MEMORY_LOSS",
            "With Redis out, a locked turn of unknown owner gets 503 (hold) or a guess (serve).",
            _MEMORY,
            case_sensitive=False,
        ),
    ] = OnMemoryLoss.HOLD,
    memory_ttl: Annotated[
        float, _option("MEMORY_TTL", "Seconds that unused sessions and locks last.", _MEMORY, min=1)
    ] = _DAY,
    max_sessions: Annotated[
        int, _option("MAX_SESSIONS", "Sessions that a process keeps itself.", _MEMORY, min=1)
    ] = 50_000,
    trace_ttl: Annotated[
        float, _option("TRACE_TTL", "Seconds that traces last.", _MEMORY, min=1)
    ] = _DAY,
    max_traces: Annotated[
        int, _option("MAX_TRACES", "Traces that are kept.", _MEMORY, min=1)
    ] = 20_000,
    retries: Annotated[
        int, _option("RETRIES", "Further attempts for a request, over all pools.", _POOLS, min=0)
    ] = 2,
    connect_timeout: Annotated[
        float, _option("CONNECT_TIMEOUT", "Seconds to connect.", _POOLS, min=0.01)
    ] = 3,
    first_byte_timeout: Annotated[
        float,
        _option("FIRST_BYTE_TIMEOUT", "Seconds to a first event or whole reply.", _POOLS, min=0.01),
    ] = 600,
    idle_timeout: Annotated[
        float, _option("IDLE_TIMEOUT", "Seconds of silence within a stream.", _POOLS, min=0.01)
    ] = 300,
    header_hold: Annotated[
        float,
        _option("HEADER_HOLD", "Seconds that a stream's headers wait for it.", _POOLS, min=0.01),
    ] = 15,
    max_body_bytes: Annotated[
        int, _option("MAX_BODY_BYTES", "The largest request body.", _LIMITS, min=1)
    ] = 64 * 2**20,
    max_in_flight: Annotated[
        int, _option("MAX_IN_FLIGHT", "Requests that a process serves at once.", _LIMITS, min=1)
    ] = 4096,
    shutdown_delay: Annotated[
        float, _option("SHUTDOWN_DELAY", "Seconds to serve on after SIGTERM.", _LIMITS, min=0)
    ] = 0,
    shutdown_timeout: Annotated[
        float, _option("SHUTDOWN_TIMEOUT", "Seconds that streams then get.", _LIMITS, min=0)
    ] = 300,
    max_bytes_in_flight: Annotated[
        int | None,
        _option(
            "MAX_BYTES_IN_FLIGHT",
            "Bytes of request bodies that a process holds at once. Left out, 512 MiB, or 8 of the "
            "largest body if that is more.",
            _LIMITS,
            min=1,
        ),
    ] = None,
    database_url: Annotated[
        str | None,
        _option(
            "DATABASE_URL",
            "Keep spend and outcomes in sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME.",
            _MEMORY,
        ),
    ] = None,
    jwt_issuer: Annotated[
        str | None,
        _option("JWT_ISSUER", "Accept this OpenID provider's tokens: their iss claim.", _SIGN_IN),
    ] = None,
    jwt_audience: Annotated[
        str | None, _option("JWT_AUDIENCE", "What a token's aud claim must hold.", _SIGN_IN)
    ] = None,
    jwt_jwks_url: Annotated[
        str | None,
        _option("JWT_JWKS_URL", "The provider's signing keys. Left out, it is asked.", _SIGN_IN),
    ] = None,
) -> None:
    """Run the router. It reloads the manifests and the keys file when they change."""
    options = {
        name: value for name, value in locals().items() if name in Settings.__struct_fields__
    }
    settings = Settings(paths=[str(p) for p in (*(files or ()), *(more_files or ()))], **options)

    from saar_router.server._observers.logs import configure_logging
    from saar_router.server.run import run

    configure_logging(log_format)
    _check_sign_in(settings)
    _check(settings)
    if not api_keys_file and not jwt_issuer and not _is_loopback(host):
        log.warning("Listening on %s without --api-keys-file: anyone who reaches it is admin", host)
    run(settings)


def _check(settings: Settings) -> None:
    """Reports a mistake once and plainly, before any worker starts."""
    from saar_router.memory.factory import check_redis_url
    from saar_router.resources.configuration import ConfigurationError
    from saar_router.resources.files import FileLoad
    from saar_router.server._callers.access import ApiKeys
    from saar_router.server._observers.routing_log import RoutingLog
    from saar_router.server.sources import faults_of

    if bool(settings.paths) == bool(settings.namespace):
        fail("give either manifests with -f PATH, or --namespace in a cluster", status=2)
    if settings.workers > 1 and not settings.redis_url:
        fail(
            "--workers above 1 needs --redis-url: each worker would have a memory of its own, "
            "and a tool loop could change model between them",
            status=2,
        )
    if settings.paths:
        load = FileLoad([Path(path) for path in settings.paths])
        if faults := faults_of(load) + load.unresolved + _loops(load, settings.port):
            fail(*faults)
    try:
        if settings.redis_url:
            check_redis_url(settings.redis_url)
        if settings.database_url:
            from saar_router._database.url import check_database_url

            check_database_url(settings.database_url)
        if settings.api_keys_file:
            ApiKeys(Path(settings.api_keys_file))
        if settings.routing_log_file:
            RoutingLog(settings.routing_log_file)
    except (ValueError, ConfigurationError) as error:
        fail(*str(error).splitlines())


def _loops(load: "FileLoad", port: int) -> list[str]:
    """llama.cpp's default port is also the router's."""
    return [
        f"ModelPool {name}: {url} is this router's own address; change --port or external.endpoints"
        for name, pool in load.configuration.pools.items()
        for url in (pool.spec.external.endpoints if pool.spec.external else ())
        if url in (f"http://127.0.0.1:{port}/v1", f"http://localhost:{port}/v1")
    ]


def _check_sign_in(settings: Settings) -> None:
    if not (settings.jwt_issuer or settings.jwt_audience or settings.jwt_jwks_url):
        return
    if not (settings.jwt_issuer and settings.jwt_audience):
        fail("JWTs need both --jwt-issuer and --jwt-audience", status=2)
    flag = "--jwt-jwks-url" if settings.jwt_jwks_url else "--jwt-issuer"
    with suppress(ValueError):
        url = urlsplit(settings.jwt_jwks_url or settings.jwt_issuer)
        if url.scheme in ("http", "https") and url.hostname:
            if url.scheme == "http" and not _is_loopback(url.hostname):
                log.warning("%s is plain HTTP: whoever can alter its answers can sign in", flag)
            return
    fail(f"{flag} must be an https:// URL", status=2)


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"
