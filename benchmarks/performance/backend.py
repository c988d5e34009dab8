"""A scripted chat backend that costs almost nothing: python -m benchmarks.performance.backend PORT

A request names its script in its system prompt, which is the one thing that every router passes on.
"""

import asyncio
import re
import sys
from enum import StrEnum
from itertools import count
from typing import Any, cast

import httptools
import msgspec
import uvloop

MODEL = "scripted"
CALL_ID = "call_latest"
FIRST_WORD, LAST_WORD = "incipit", "finis"
CHUNKS = 200
PACE_SECONDS = 0.005


class Script(StrEnum):
    TEXT = "text"
    CALL = "call"
    BURST = "burst"
    """All the chunks at once."""
    PACED = "paced"
    BRIEF = "brief"
    """A first chunk, a pause, and the end."""
    QUEUED = "queued"
    """Headers, and no chunk."""
    HELD = "held"
    """A first chunk, and no end."""
    FLOOD = "flood"
    """Chunks for as long as they are read."""


_SCRIPT = re.compile(rb"script=(\w+) ")
_USAGE = {
    "prompt_tokens": 1000,
    "completion_tokens": CHUNKS,
    "total_tokens": 1000 + CHUNKS,
    "prompt_tokens_details": {"cached_tokens": 900},
}
_ID = b"chatcmpl-" + b"0" * 32
_ids = count()


def _completion(kind: str, choices: list[Any], **more: Any) -> bytes:
    head = {"id": _ID.decode(), "object": kind, "created": 1790000000, "model": MODEL}
    return msgspec.json.encode(head | {"choices": choices, **more})


def _whole(body: bytes) -> bytes:
    head = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
    return head % len(body) + body


def _reply(finish_reason: str, **message: Any) -> bytes:
    message["role"] = "assistant"
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    return _whole(_completion("chat.completion", [choice], usage=_USAGE))


def _frame(data: bytes) -> bytes:
    return b"%x\r\ndata: %b\n\n\r\n" % (len(data) + 8, data)


def _chunk(finish_reason: str | None = None, **delta: str) -> bytes:
    choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
    return _frame(_completion("chat.completion.chunk", [choice]))


_FUNCTION = {"name": "tool_0", "arguments": f'{{"path": "src/{LAST_WORD}.py"}}'}
_REPLIES = {
    Script.TEXT: _reply("stop", content="token " * 60 + LAST_WORD),
    Script.CALL: _reply(
        "tool_calls",
        content=None,
        tool_calls=[{"id": CALL_ID, "type": "function", "function": _FUNCTION}],
    ),
}
_MODELS = _whole(msgspec.json.encode({"data": [{"id": MODEL, "object": "model"}]}))
_METRICS = _whole(
    b'vllm:cache_config_info{block_size="16",num_gpu_blocks="100000000"} 1\n'
    b"vllm:kv_cache_usage_perc 0\nvllm:num_requests_running 0\nvllm:num_requests_waiting 0\n"
)
"""A cache that holds every session, so that a queue does its bookkeeping and no turn waits."""
_STREAM_HEAD = (
    b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
)
_OPENING = _STREAM_HEAD + _chunk(role="assistant", content=FIRST_WORD)
# LiteLLM ends a stream whose chunks repeat.
_TOKENS = [_chunk(content=f" w{number}") for number in range(CHUNKS - 2)]
_ALL_TOKENS = b"".join(_TOKENS)
_CLOSING = (
    _chunk(content=f" {LAST_WORD}")
    + _chunk("stop")
    + _frame(_completion("chat.completion.chunk", [], usage=_USAGE))
    + _frame(b"[DONE]")
    + b"0\r\n\r\n"
)


class _Backend(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._loop = asyncio.get_running_loop()
        self._parser = httptools.HttpRequestParser(self)
        self._searched = b""
        self._script: Script | None = None
        self._flooding = self._paused = False

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_url(self, url: bytes) -> None:
        self._url = url

    def on_body(self, body: bytes) -> None:
        if self._script is None:
            self._searched = self._searched[-20:] + body
            if named := _SCRIPT.search(self._searched):
                self._script = Script(named[1].decode())

    def on_message_complete(self) -> None:
        script, self._script, self._searched = self._script, None, b""
        if script is None:
            self._transport.write(_METRICS if self._url == b"/metrics" else _MODELS)
            return
        self._id = b"chatcmpl-%032x" % next(_ids)
        if script in _REPLIES:
            self._send(_REPLIES[script])
        elif script is Script.QUEUED:
            self._send(_STREAM_HEAD)
        elif script is Script.BURST:
            self._send(_OPENING + _ALL_TOKENS + _CLOSING)
        else:
            self._send(_OPENING)
            if script is Script.PACED:
                self._loop.call_later(PACE_SECONDS, self._pace, 0)
            elif script is Script.BRIEF:
                self._loop.call_later(PACE_SECONDS, self._pace, len(_TOKENS))
            elif script is Script.FLOOD:
                self._flooding = True
                self.resume_writing()

    def _send(self, data: bytes) -> None:
        self._transport.write(data.replace(_ID, self._id))

    def _pace(self, sent: int) -> None:
        if self._transport.is_closing():
            return
        if sent < len(_TOKENS):
            self._send(_TOKENS[sent])
            self._loop.call_later(PACE_SECONDS, self._pace, sent + 1)
        else:
            self._send(_CLOSING)

    def pause_writing(self) -> None:
        self._paused = True

    def resume_writing(self) -> None:
        self._paused = False
        self._flood()

    def _flood(self) -> None:
        if self._flooding and not self._paused and not self._transport.is_closing():
            self._send(_ALL_TOKENS)
            self._loop.call_soon(self._flood)


async def _serve(port: int) -> None:
    loop = asyncio.get_running_loop()
    server = await loop.create_server(_Backend, "127.0.0.1", port, backlog=4096)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(_serve(int(sys.argv[1])))
