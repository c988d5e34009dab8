"""Server-sent events, from bytes that may be cut anywhere."""

import re
from codecs import BOM_UTF8
from collections.abc import Mapping

from saar_router.protocols.errors import ApiError

KEEP_ALIVE = b": keep-alive\n\n"
_PING = b'event: ping\ndata: {"type":"ping"}\n\n'
_KEEP_ALIVES = (KEEP_ALIVE, _PING)
MAX_EVENT_BYTES = 64 * 2**20
_CR = ord("\r")

_BOM_START = (b"", BOM_UTF8[:1])
_BLANK_LINE = re.compile(rb"\n\r?\n")
_LONE_CR = re.compile(rb"\r(?!\n)")


def _keep_alive_for(headers: Mapping[str, str]) -> bytes:
    """Codex ignores comments and hangs up, while OpenAI's SDK raises on an unknown first event."""
    names = (headers.get("originator", ""), headers.get("user-agent", ""))
    is_codex = any(name.lower().startswith("codex") for name in names)
    return _PING if is_codex or "x-codex-turn-metadata" in headers else KEEP_ALIVE


class EventSplitter:
    """Gives whole events, each with its closing blank line, so that they join to the input.

    Only what few clients can read is changed: a leading BOM goes, and a lone CR becomes LF.
    """

    def __init__(self) -> None:
        self._rest = bytearray()
        self._at_start = True
        self._undecided = b""
        """The start of what may be a BOM, or a CR that LF may follow."""
        self._skips_lf = False
        self.has_unfinished = False

    def feed(self, chunk: bytes) -> list[bytes]:
        rest = self._rest
        if self.has_unfinished or _CR in chunk or (self._at_start and chunk[:1] in _BOM_START):
            chunk = self._plain(chunk)
        else:
            self._at_start = False
            if chunk.find(b"\n") == len(chunk) - 2 and chunk.endswith(b"\n\n"):
                return [chunk]
        # A blank line can start in the last two bytes of what was searched before.
        searched = max(0, len(rest) - 2)
        rest += chunk
        events, start = [], 0
        for blank_line in _BLANK_LINE.finditer(rest, searched):
            events.append(bytes(rest[start : blank_line.end()]))
            start = blank_line.end()
        del rest[:start]
        self.has_unfinished = bool(rest or self._undecided or self._skips_lf)
        if len(rest) > MAX_EVENT_BYTES:
            self._rest = bytearray()  # The error may keep this object until a rare collection.
            raise ApiError(502, "bad_upstream_reply", "The pool sent an event of over 64 MiB.")
        return events

    def _plain(self, chunk: bytes) -> bytes:
        chunk, self._undecided = self._undecided + chunk, b""
        if self._at_start:
            if BOM_UTF8.startswith(chunk):
                self._undecided = chunk
                return b""
            chunk, self._at_start = chunk.removeprefix(BOM_UTF8), False
        if self._skips_lf and chunk:
            chunk, self._skips_lf = chunk.removeprefix(b"\n"), False
        if _CR not in chunk:
            return chunk
        if chunk.endswith(b"\r\r"):
            # The event is whole, and no more may come for a long time.
            self._skips_lf = True
        elif chunk.endswith(b"\r"):
            chunk, self._undecided = chunk[:-1], b"\r"
        return _LONE_CR.sub(b"\n", chunk)

    @property
    def unfinished(self) -> bytes:
        return bytes(self._rest) + self._undecided


def event_data(event: bytes) -> bytes:
    """The event's data, which is empty for a comment."""
    if event.startswith(b"data:") and event.find(b"\n") == len(event) - 2:
        return event[5:-2].strip()
    return b"\n".join(line[5:].strip() for line in event.splitlines() if line.startswith(b"data:"))


def encode_event(data: bytes, name: str | None = None) -> bytes:
    head = b"event: " + name.encode() + b"\n" if name else b""
    return head + b"data: " + data + b"\n\n"
