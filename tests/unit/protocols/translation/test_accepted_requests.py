"""Whatever a client sends, the pool gets a request that its SDK's types and its rules allow."""

import base64
import json
import random
from functools import cache

import pytest
from pydantic import TypeAdapter

from saar_router.protocols.errors import ApiError
from saar_router.protocols.passage import Passage
from saar_router.protocols.requests import parse_request
from saar_router.protocols.translation.seal import Seal
from saar_router.resources.pool import Api
from tests.support import api_rules
from tests.support.translating import HISTORY, QUESTION, sent, translation
from tests.unit.protocols.passing import pool_speaking
from tests.unit.protocols.translation.test_references import REQUESTS, understood

TARGETS = {
    "Anthropic": ("Anthropic", "messages", api_rules.anthropic),
    "OpenAI Responses": ("OpenAI", "responses", api_rules.openai_responses),
    "OpenAI chat": ("OpenAI", "chat", api_rules.openai_chat),
    "Mistral": ("Mistral", "chat", api_rules.mistral),
    "Gemini": ("Gemini", "chat", api_rules.gemini),
    "DeepSeek": ("DeepSeek", "chat", api_rules.deepseek),
}
DIRECTORY = {"properties": {"dir": {"type": "string"}}}
SCHEMAS = [
    DIRECTORY,
    {"type": "object"},
    {"type": "object", "properties": {"all": {"type": "array"}}},
    {"anyOf": [DIRECTORY, {"properties": {"dir": {"type": "integer"}}}]},
    {"$ref": "#/$defs/a", "$defs": {"a": DIRECTORY}},
]
NAMES = ["read", "fs.read", "mcp__" + "long" * 20]
IDS = ["call_0", "call_0", "functions.read:0", "chatcmpl-tool-" + "f" * 32, "x" * 90]
TEXTS = ["Hello.", "Ends in space ", " ", "", "long " * 1000]
MEDIA = [
    ("image/png", "iVBORw0K"),
    ("image/png", "/9j/4AAQ"),
    ("application/pdf", "JVBERi0x"),
    ("text/csv", "cGx1bXMsMTI="),
]


class Client:
    """Draws a request that is well-formed, but has every untidiness that agents are known for."""

    def __init__(self, api, pool_api, seed):
        self.api, self.pool_api, self.draw = api, pool_api, random.Random(seed)

    def request(self):
        history = []
        for _ in range(self.draw.randint(0, 5)):
            history += self.draw.choice([self.words, self.step, self.step, self.reminder])()
        history += self.draw.choice([self.words(), [{"role": "assistant", "content": "Half a "}]])
        return {"model": "auto", "stream": True, HISTORY[self.api]: history} | self.settings()

    def one(self, **by_api):
        return by_api[self.api]

    def reminder(self):
        return [{"role": "system", "content": "Remember."}]

    def words(self):
        text = {"type": "input_text" if self.api == "responses" else "text"}
        parts = [text | {"text": self.draw.choice(TEXTS)}, self.attachment()]
        return [{"role": "user", "content": parts[: self.draw.randint(1, 2)]}]

    def attachment(self):
        kind, data = self.draw.choice(MEDIA)
        url, source = (
            f"data:{kind};base64,{data}",
            {"type": "base64", "media_type": kind, "data": data},
        )
        if kind.startswith("image"):
            return self.one(
                chat={"type": "image_url", "image_url": {"url": url}},
                responses={"type": "input_image", "image_url": url},
                messages={"type": "image", "source": source},
            )
        return self.one(
            chat={"type": "file", "file": {"file_data": url}},
            responses={"type": "input_file", "file_data": url},
            messages={"type": "document", "source": source},
        )

    def step(self):
        draw = self.draw
        calls = [(draw.choice(IDS), draw.choice(NAMES)) for _ in range(draw.randint(0, 3))]
        answered = [call_id for call_id, _ in calls if draw.random() < 0.8]
        answered += ["stray"] * (draw.random() < 0.2)
        field = {"chat": "reasoning_content", "messages": "thinking", "responses": "summary"}
        own = Seal(f"{self.pool_api} m", field[self.pool_api], "own", "rs_1").pack()
        seal = draw.choice([own, Seal("chat other", "reasoning").pack(), "another provider's"])
        text, arguments = draw.choice(TEXTS), draw.choice(["{}", '{"a": 1}', '{"cut', "", "[]"])
        return getattr(self, f"{self.api}_step")(seal, text, calls, arguments, answered)

    def chat_step(self, seal, text, calls, arguments, answered):
        made = [{"id": i, "function": {"name": n, "arguments": arguments}} for i, n in calls]
        details = [{"text": "Hm.", "signature": seal}]
        message = {"role": "assistant", "content": text, "reasoning_details": details}
        results = [{"role": "tool", "tool_call_id": i, "content": text} for i in answered]
        return [message | {"tool_calls": made}, *results]

    def responses_step(self, seal, text, calls, arguments, answered):
        call, output = {"type": "function_call", "arguments": arguments}, {"output": text}
        return [
            {"type": "reasoning", "summary": [{"text": "Hm."}], "encrypted_content": seal},
            {"role": "assistant", "content": text},
            *(call | {"call_id": i, "name": n} for i, n in calls),
            *(output | {"type": "function_call_output", "call_id": i} for i in answered),
        ]

    def messages_step(self, seal, text, calls, _, answered):
        blocks = [{"type": "thinking", "thinking": "Hm.", "signature": seal}]
        blocks += [{"type": "text", "text": text}]
        blocks += [{"type": "tool_use", "id": i, "name": n, "input": {}} for i, n in calls]
        result = {"type": "tool_result", "content": [self.attachment()]}
        results = [result | {"tool_use_id": i} for i in answered]
        return [{"role": "assistant", "content": blocks}, {"role": "user", "content": results}]

    def tool(self, name):
        schema, head = self.draw.choice(SCHEMAS), {"name": name, "strict": self.draw.random() < 0.3}
        return self.one(
            chat={"type": "function", "function": head | {"parameters": schema}},
            responses={"type": "function", "parameters": schema} | head,
            messages=head | {"input_schema": schema},
        )

    def settings(self):
        draw, name = self.draw, self.draw.choice(NAMES)
        limit, stops = draw.choice([0, 1, 4096]), draw.choice([["\n"], list("abcde"), ["END"]])
        effort = draw.choice(["none", "minimal", "high", "max", "ultra"])
        shape = {"name": "a b", "schema": {"type": "object"} | DIRECTORY}
        fields = self.one(
            chat={
                "max_completion_tokens": limit,
                "stop": stops,
                "reasoning_effort": effort,
                "prompt_cache_key": "k" * 80,
                "tool_choice": {"type": "function", "function": {"name": name}},
                "response_format": {"type": "json_schema", "json_schema": shape},
            },
            responses={
                "max_output_tokens": limit,
                "reasoning": {"effort": effort},
                "tool_choice": {"type": "function", "name": name},
                "text": {"format": {"type": "json_schema"} | shape},
            },
            messages={
                "max_tokens": limit,
                "stop_sequences": stops,
                "output_config": {"effort": effort},
                "tool_choice": {"type": "tool", "name": name},
            },
        )
        fields |= {"tools": [self.tool(each) for each in [*NAMES, name]], "cache_salt": "s"}
        fields |= {"temperature": 0.5, "top_p": 0.5}
        return {field: value for field, value in fields.items() if draw.random() < 0.6}


@cache
def types_of(api):
    return TypeAdapter(REQUESTS[api])


@pytest.mark.parametrize(
    ("client", "target"), [(c, t) for c in HISTORY for t in TARGETS if c != TARGETS[t][1]]
)
def test_a_drawn_request_keeps_the_providers_rules(client, target):
    provider, api, keeps_rules = TARGETS[target]
    pool = pool_speaking(Api(api), {"provider": provider}, model="m")
    for seed in range(40):
        request = parse_request(
            Api(client), json.dumps(Client(client, api, seed).request()).encode()
        )
        body = json.loads(Passage(request, pool).take_body())
        keeps_rules(body)
        if target in ("Anthropic", "OpenAI Responses", "OpenAI chat"):
            # These are newer or older than the SDKs' types, and the providers take them.
            body.pop("temperature", None), body.pop("top_p", None)
            for message in body["messages"] if api == "chat" else ():
                message.pop("reasoning_content", None), message.pop("reasoning", None)
            body["stream"] = True
            assert understood(types_of(api).validate_python(body)) == body, seed


@pytest.mark.parametrize(("client", "limit"), [("messages", "max_tokens"), ("chat", "max_tokens")])
def test_a_responses_pool_gets_its_least_output_limit(client, limit):
    assert sent(client, "responses", **{limit: 1})["max_output_tokens"] == 16


def parameters(schema):
    tools = [{"type": "function", "function": {"name": "ls", "parameters": schema}}]
    return sent("chat", "messages", tools=tools)["tools"][0]["input_schema"]


def test_a_schema_without_a_type_becomes_an_object_with_the_same_properties():
    assert parameters(DIRECTORY) == {"type": "object"} | DIRECTORY


def test_alternatives_at_the_top_of_a_schema_become_properties_and_stay_readable():
    by_id = {"properties": {"by": {"const": "id"}, "id": {}}, "required": ["by", "id"]}
    by_name = {"properties": {"by": {"const": "name"}}, "required": ["by"]}
    schema = parameters({"oneOf": [by_id, {"$ref": "#/$defs/n"}], "$defs": {"n": by_name}})
    assert schema["properties"] == {"by": {"anyOf": [{"const": "id"}, {"const": "name"}]}, "id": {}}
    assert schema["required"] == ["by"]
    assert '"required":["by","id"]' in schema["description"]


def encoded(data):
    return base64.b64encode(data).decode()


@pytest.mark.parametrize(
    ("file", "texts"),
    [
        ({"file_data": "data:text/csv;base64,cGx1bXMsMTI="}, ["plums,12"]),
        ({"file_data": "cGx1bXMsMTI=", "filename": "a.CSV"}, ["The file a.CSV:", "plums,12"]),
        ({"file_data": "data:application/json,%7B%7D"}, ["{}"]),
        ({"file_data": "data:text/csv;base64," + encoded("é,1".encode("utf-8-sig"))}, ["é,1"]),
        ({"file_data": "data:text/csv;base64," + encoded("é,1".encode("utf-16"))}, ["é,1"]),
        ({"file_data": "data:text/csv;base64," + encoded("é,1".encode("cp1252"))}, ["é,1"]),
    ],
)
def test_a_text_file_arrives_as_its_text(file, texts):
    message = {"role": "user", "content": [{"type": "file", "file": file}]}
    blocks = sent("chat", "messages", message)["messages"][0]["content"]
    assert blocks == [{"type": "text", "text": text} for text in texts]


def test_a_file_that_messages_has_no_form_for_is_refused_by_its_type():
    file = {"file_data": "data:application/zip;base64," + encoded(b"PK\0\xff")}
    with pytest.raises(ApiError, match="application/zip"):
        translation(
            "chat", "messages", {"role": "user", "content": [{"type": "file", "file": file}]}
        )


def test_a_tool_output_without_a_call_is_the_users_text_and_opens_no_tool_loop():
    output = {"type": "function_call_output", "name": "reminder", "output": "Check the build."}
    history = [QUESTION, {"role": "assistant", "content": "Hi"}, output]
    last = sent("responses", "chat", *history)["messages"][-1]
    assert last == {"role": "user", "content": "Output of reminder:\n\nCheck the build."}
    request = parse_request(Api.RESPONSES, json.dumps({"model": "a", "input": history}).encode())
    assert request.history.result_ids == []


@pytest.mark.parametrize(
    ("model", "kept"),
    [("gpt-5.5", {"reasoning", "include"}), ("gpt-4.1", {"temperature"})],
)
def test_openais_models_get_either_reasoning_or_sampling(model, kept):
    body = sent("chat", "responses", served=model, temperature=0.2, reasoning_effort="high")
    assert body.keys() & {"reasoning", "include", "temperature"} == kept
