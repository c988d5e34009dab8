"""Turns as OpenTelemetry spans. The standard OTEL_ variables turn it on and configure it."""

import logging
import os
from collections.abc import Callable
from typing import NamedTuple

from saar_router.server._observers.result import Observer

log = logging.getLogger(__name__)


class Tracing(NamedTuple):
    observe: Observer
    close: Callable[[], None]
    """Blocks while the last spans are sent."""


def open_tracing() -> Tracing | None:
    if not _setting("ENDPOINT") or os.getenv("OTEL_TRACES_EXPORTER", "").lower() == "none":
        return None
    if _setting("PROTOCOL").lower() not in ("", "http/protobuf"):
        log.warning("No spans are sent: set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf")
        return None
    try:
        from saar_router.server._observers.otel.spans import Spans
    except ImportError:
        log.warning("No spans are sent: they need the extra otel, as in pip install '.[otel]'")
        return None
    spans = Spans()
    return Tracing(spans.observe, spans.close)


def _setting(name: str) -> str:
    general = os.getenv(f"OTEL_EXPORTER_OTLP_{name}", "")
    return os.getenv(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or general
