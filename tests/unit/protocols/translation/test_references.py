"""Translations against the types of the providers' SDKs, which are generated from their APIs."""

import json
from collections.abc import Iterator

import pytest
from anthropic.types import Message, RawMessageStreamEvent
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses import Response, ResponseStreamEvent
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from pydantic import TypeAdapter

from tests.support.solver.replies import Call, Said, events, whole
from tests.support.translating import CROSSINGS, answered, resent, sent, streamed

REQUESTS = {
    "chat": CompletionCreateParamsStreaming,
    "messages": MessageCreateParamsStreaming,
    "responses": ResponseCreateParamsStreaming,
}
REPLIES = {
    "chat": (ChatCompletion, ChatCompletionChunk),
    "messages": (Message, RawMessageStreamEvent),
    "responses": (Response, ResponseStreamEvent),
}
SAID = Said("Looking.", (Call("look", {"at": "é"}, "a"), Call("look", {}, "b")), "Hm.")
SCHEMA = {"type": "object", "properties": {"at": {"type": "string"}}}
PARTS = [
    {"type": "text", "text": "See."},
    {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}},
    {"type": "file", "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,AA"}},
]
CHAT = {
    "messages": [
        {"role": "system", "content": "Rules."},
        {"role": "user", "content": PARTS},
        whole("chat", SAID)["choices"][0]["message"],
        {"role": "tool", "tool_call_id": "a", "content": PARTS[:2]},
        {"role": "tool", "tool_call_id": "b", "content": "Seen."},
        {"role": "developer", "content": "Later."},
    ],
    "tools": [{"type": "function", "function": {"name": "look", "parameters": SCHEMA}}],
    "parallel_tool_calls": False,
    "response_format": {"type": "json_schema", "json_schema": {"name": "o", "schema": SCHEMA}},
    "reasoning_effort": "minimal",
    "max_tokens": 64,
    "stream": True,
}


def understood(value):
    """pydantic checks an Iterable only as it is read, and leaves out the fields that it lacks."""
    if isinstance(value, dict):
        return {name: understood(inner) for name, inner in value.items()}
    return [understood(inner) for inner in value] if isinstance(value, list | Iterator) else value


@pytest.mark.parametrize(("client", "pool"), CROSSINGS)
def test_a_request_has_only_fields_and_values_that_the_reference_knows(client, pool):
    body = CHAT if client == "chat" else sent("chat", client, **CHAT)
    history = body["input" if client == "responses" else "messages"]
    earlier = resent(client, answered(client, pool, whole(pool, Said("Hi.", thought="Hm."))))
    fields = {name: value for name, value in body.items() if value is not history}
    request = sent(client, pool, *history[:1], *earlier, *history[1:], **fields)
    for message in request["messages"] if pool == "chat" else ():
        message.pop("reasoning_content", None)

    adapter = TypeAdapter(REQUESTS[pool])
    assert understood(adapter.validate_python(request)) == request


@pytest.mark.parametrize(("client", "pool"), CROSSINGS)
@pytest.mark.parametrize("said", [SAID, Said("Par", cut_short=True)], ids=["calls", "cut short"])
def test_a_reply_and_its_events_have_every_field_that_the_reference_requires(client, pool, said):
    reply, event = map(TypeAdapter, REPLIES[client])
    reply.validate_json(json.dumps(answered(client, pool, whole(pool, said))), strict=True)
    stream = [data for data in streamed(client, pool, events(pool, said)) if data != "[DONE]"]
    assert len(stream) > 2
    for data in stream:
        event.validate_json(json.dumps(data), strict=True)
