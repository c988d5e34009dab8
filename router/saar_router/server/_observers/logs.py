"""The router's own log, as text or JSON. A line written during a turn names that turn."""

import asyncio
import logging
import time
import weakref
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

import msgspec

from saar_router.memory._ledger.trace import Trace
from saar_router.server._observers.line_writer import LineWriter
from saar_router.server.settings import LogFormat

LOG_VERSION = 1
_REPEAT_SECONDS = 1
_STDERR = 2

_turn: ContextVar[tuple[weakref.ref[asyncio.Task[Any]], Trace]] = ContextVar("turn")

log = logging.getLogger(__name__)


def name_turn_in_logs(trace: Trace) -> None:
    if task := asyncio.current_task():
        _turn.set((weakref.ref(task), trace))


def _turn_fields() -> dict[str, str]:
    """Other tasks inherit the variable, the next request on the connection among them."""
    if (turn := _turn.get(None)) is None:
        return {}
    task, trace = turn
    owner = task()
    if owner is None or owner is not asyncio.current_task(owner.get_loop()):
        return {}
    return {"replay_id": trace.id} | (
        {"traceparent": trace.traceparent} if trace.traceparent else {}
    )


class _TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        fields = "".join(f" {name}={value}" for name, value in _turn_fields().items())
        return f"{self.formatTime(record)} {record.levelname} {record.message}{fields}"


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "version": LOG_VERSION,
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": _encodable(record.getMessage()),
            **_turn_fields(),
        }
        if record.exc_info:
            line["exception"] = _encodable(self.formatException(record.exc_info))
        return msgspec.json.encode(line).decode()


def _encodable(text: str) -> str:
    """A file's name may hold bytes that are not UTF-8."""
    return text.encode(errors="backslashreplace").decode()


class _QueuedStderr:
    def __init__(self) -> None:
        self._writer = LineWriter("router", lambda: _STDERR)

    def write(self, line: str) -> None:
        self._writer.write(line.encode(errors="backslashreplace"))


def configure_logging(log_format: LogFormat) -> None:
    handler = logging.StreamHandler(_QueuedStderr())
    handler.setFormatter(_JsonFormatter() if log_format is LogFormat.JSON else _TextFormatter())
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("alembic").setLevel(logging.WARNING)


class FailureLog:
    """Logs turns that failed on this side. An outage gets a line a second for each kind."""

    def __init__(self) -> None:
        self._quiet_until: dict[tuple[str, str | None], float] = {}

    def note(self, trace: Trace) -> None:
        if 400 <= trace.status < 500:
            return
        kind, now = (trace.pool, trace.error), time.monotonic()
        if now >= self._quiet_until.get(kind, 0):
            self._quiet_until[kind] = now + _REPEAT_SECONDS
            log.warning(
                "A turn failed: error=%s status=%d pool=%s reason=%s",
                *(trace.error, trace.status, trace.pool or "none", trace.reason),
            )
