"""How one router runs, as opposed to how it routes."""

from enum import StrEnum

import msgspec


class OnMemoryLoss(StrEnum):
    HOLD = "hold"
    SERVE = "serve"


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """`saar serve` describes each field and gives its default."""

    paths: list[str]
    namespace: str | None
    host: str
    port: int
    workers: int
    redis_url: str | None
    on_memory_loss: OnMemoryLoss
    memory_ttl: float
    max_sessions: int
    trace_ttl: float
    max_traces: int
    api_keys_file: str | None
    routing_log_file: str | None
    log_format: LogFormat
    embedding_model: str
    retries: int
    connect_timeout: float
    first_byte_timeout: float
    idle_timeout: float
    header_hold: float
    max_body_bytes: int
    max_in_flight: int
    shutdown_delay: float
    shutdown_timeout: float
    max_bytes_in_flight: int | None = None
    database_url: str | None = None
    jwt_issuer: str | None = None
    jwt_audience: str | None = None
    jwt_jwks_url: str | None = None
    readings_folder: str | None = None
    """Where several workers exchange their metrics. It is no option: `run` makes it."""
