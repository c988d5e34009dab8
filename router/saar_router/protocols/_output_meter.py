"""An estimate of how many tokens a pool has generated, for a reply that does not say."""

from collections import deque
from math import ceil
from statistics import median

import msgspec

from saar_router.protocols.requests.fields import OBJECT
from saar_router.protocols.requests.size import BYTES_PER_TOKEN
from saar_router.protocols.sse import EventSplitter, event_data
from saar_router.resources.pool import Api

_KEPT_PIECES = 16
# The fields that hold generated text, or lead to it, in the deltas and bodies of any API.
_OUTPUT_FIELDS = (
    *("choices", "delta", "message", "output", "content", "summary", "tool_calls", "function"),
    *("text", "refusal", "thinking", "arguments", "partial_json", "function_call", "custom"),
)


class OutputMeter:
    """Counts a stream's bytes and keeps its latest pieces, which are decoded only when asked.

    They tell what share of the stream is text rather than framing.
    """

    __slots__ = ("_body", "_repeats_text", "latest", "stream_bytes")

    def __init__(self, api: Api) -> None:
        self.stream_bytes = 0
        self.latest: deque[bytes] = deque(maxlen=_KEPT_PIECES)
        """Each is one or more whole events."""
        self._body = b""
        self._repeats_text = api is Api.RESPONSES

    def add_events(self, events: list[bytes]) -> None:
        for event in events:
            if not self._repeats_text or b'.delta"' in event:
                self.stream_bytes += len(event)
                self.latest.append(event)

    def add_body(self, body: bytes) -> None:
        self._body = body

    def tokens(self) -> int:
        events = [event for piece in self.latest for event in EventSplitter().feed(piece)]
        sizes = [_output_bytes(event_data(event)) for event in events]
        shares = [size / len(event) for size, event in zip(sizes, events, strict=True) if size]
        earlier_bytes = self.stream_bytes - sum(map(len, self.latest))
        earlier = earlier_bytes * median(shares) if shares else 0
        return ceil((earlier + sum(sizes) + _output_bytes(self._body)) / BYTES_PER_TOKEN)


def _output_bytes(document: bytes) -> int:
    try:
        # The other fields stay raw: it may be an unreadable `usage` that calls for the estimate.
        fields = OBJECT.decode(document)
        return sum(
            _text_bytes(msgspec.json.decode(fields[n])) for n in _OUTPUT_FIELDS if n in fields
        )
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return 0


def _text_bytes(value: object) -> int:
    if isinstance(value, str):
        return len(value.encode())
    if isinstance(value, list):
        return sum(map(_text_bytes, value))
    if not isinstance(value, dict):
        return 0
    # Some servers send their reasoning under both names.
    size = _text_bytes(value.get("reasoning_content") or value.get("reasoning"))
    size += len(msgspec.json.encode(value["input"])) if value.get("input") else 0
    return size + sum(_text_bytes(value[name]) for name in _OUTPUT_FIELDS if name in value)
