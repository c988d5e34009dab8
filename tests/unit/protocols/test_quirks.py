"""What a pool's profile changes in a request that needs no translation, and what it leaves."""

import json

import pytest

from saar_router.protocols.errors import ApiError
from saar_router.protocols.passage import Passage
from saar_router.protocols.requests import parse_request
from saar_router.resources._providers import Provider
from saar_router.resources.pool import Api
from tests.support import api_rules
from tests.support.translating import HISTORY, QUESTION
from tests.unit.protocols.passing import pool_speaking

EVERY_API = [api.value for api in Api]


def request_of(client, *history, **fields):
    body = {"model": "auto", HISTORY[client]: list(history) or [QUESTION]} | fields
    return parse_request(Api(client), json.dumps(body).encode())


def passage_to(provider, request, model="m", apis=None, **options):
    external = {"provider": provider} | ({"apis": apis} if apis else {})
    return Passage(request, pool_speaking(request.api, external, model=model), **options)


def sent_to(*arguments, **options):
    return json.loads(passage_to(*arguments, **options).take_body())


def chat_loop(*ids, **message):
    calls = [
        {"id": i, "type": "function", "function": {"name": "ls", "arguments": "{}"}} for i in ids
    ]
    results = [{"role": "tool", "tool_call_id": i, "content": "ok"} for i in ids]
    return [{"role": "assistant", "content": None, "tool_calls": calls} | message, *results]


@pytest.mark.parametrize(
    ("provider", "name"),
    [("OpenAI", "max_completion_tokens"), ("Mistral", "max_tokens"), ("DeepSeek", "max_tokens")],
)
@pytest.mark.parametrize(
    ("client", "stated"),
    [
        ("chat", {"max_tokens": 64}),
        ("chat", {"max_completion_tokens": 64, "max_tokens": None}),
        ("messages", {"max_tokens": 64}),
        ("responses", {"max_output_tokens": 64}),
    ],
)
def test_the_output_limit_has_the_name_that_the_provider_takes(provider, name, client, stated):
    body = sent_to(provider, request_of(client, **stated), apis=["chat"])
    assert {field: body[field] for field in body if field.startswith("max_")} == {name: 64}


@pytest.mark.parametrize(
    ("provider", "model", "asked", "given"),
    [
        ("Gemini", "gemini-3-pro", "max", "high"),
        ("Gemini", "gemini-3-pro", "none", "low"),
        ("Mistral", "mistral-medium-latest", "medium", "high"),
        ("Mistral", "mistral-large-latest", "high", None),
        ("xAI", "grok-code-fast-1", "high", None),
        ("vLLM", "m", "max", "max"),
    ],
)
def test_an_effort_becomes_the_nearest_that_the_model_takes(provider, model, asked, given):
    body = sent_to(provider, request_of("chat", reasoning_effort=asked), model)
    assert body.get("reasoning_effort") == given


@pytest.mark.parametrize(
    ("provider", "keeps_rules"),
    [
        ("OpenAI", api_rules.openai_chat),
        ("Mistral", api_rules.mistral),
        ("Gemini", api_rules.gemini),
        ("DeepSeek", api_rules.deepseek),
    ],
)
def test_a_chat_history_that_other_models_wrote_keeps_the_providers_rules(provider, keeps_rules):
    history = [
        {"role": "developer", "content": "Rules."},
        QUESTION,
        *chat_loop("chatcmpl-tool-" + "f" * 32, "functions.ls:1", reasoning="Hm.", refusal=None),
        {"role": "system", "content": "Later."},
        {"role": "assistant", "content": "Done."},
        QUESTION,
    ]
    body = sent_to(provider, request_of("chat", *history, stream=True, max_tokens=9))
    keeps_rules(body)
    earlier = sent_to(provider, request_of("chat", *history[:5]))["messages"]
    assert body["messages"][: len(earlier)] == earlier


def test_deepseek_gets_its_own_reasoning_and_a_space_where_there_is_none():
    history = [*chat_loop("a", reasoning_content="Mine."), *chat_loop("b", reasoning_content="")]
    messages = sent_to("DeepSeek", request_of("chat", *history))["messages"]
    assert [message["reasoning_content"] for message in messages[::2]] == ["Mine.", " "]


def test_only_calls_that_gemini_did_not_sign_skip_its_check():
    own, foreign = chat_loop("a", "b"), chat_loop("c")
    own[0]["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": "c2ln"}}
    messages = sent_to("Gemini", request_of("chat", *own, *foreign))["messages"]
    assert messages[:3] == own
    skip = {"google": {"thought_signature": "skip_thought_signature_validator"}}
    assert messages[3]["tool_calls"][0]["extra_content"] == skip


def test_kimi_k2_on_an_own_server_gets_other_models_ids_in_its_form():
    request = request_of("chat", *chat_loop("functions.ls:0"), *chat_loop("call_x"))
    messages = sent_to("vLLM", request, "moonshotai/Kimi-K2.5")["messages"]
    assert messages == [*chat_loop("functions.ls:0"), *chat_loop("functions.ls:1")]


def test_openai_gets_a_long_call_id_of_responses_shortened_in_call_and_output():
    call = {"type": "function_call", "call_id": "x" * 90, "name": "ls", "arguments": "{}"}
    output = {"type": "function_call_output", "call_id": "x" * 90, "output": "ok"}
    api_rules.openai_responses(sent_to("OpenAI", request_of("responses", call, output)))


@pytest.mark.parametrize("provider", [None, *sorted(set(Provider) - {Provider.MISTRAL})])
@pytest.mark.parametrize("client", EVERY_API)
def test_a_history_that_fits_keeps_its_bytes(provider, client):
    request = request_of(client, QUESTION, {"role": "user", "content": "é"})
    assert bytes(request.fields[HISTORY[client]]) in passage_to(provider, request).take_body()


def messages_loop(call_id):
    call = {"type": "tool_use", "id": call_id, "name": "ls", "input": {}}
    result = {"type": "tool_result", "tool_use_id": call_id, "content": "ok"}
    return [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]


@pytest.mark.parametrize("call_id", ["functions.ls:0", "call_0"])
def test_messages_ids_become_plain_and_unique_except_for_a_pool_that_writes_such(call_id):
    history = [*messages_loop(call_id), *messages_loop(call_id)]
    request = request_of("messages", *history, max_tokens=9)
    api_rules.anthropic(sent_to(None, request))
    assert sent_to(None, request, takes_odd_ids=True)["messages"] == history


DOCUMENT = {"type": "document", "source": {"type": "text", "data": "The tide came in."}}
SEARCH = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}
IN_A_RESULT = messages_loop("a")
IN_A_RESULT[1]["content"][0]["content"] = [DOCUMENT]


@pytest.mark.parametrize(
    ("client", "history"),
    [
        ("messages", [{"role": "user", "content": [DOCUMENT]}]),
        ("messages", IN_A_RESULT),
        ("messages", [QUESTION, {"role": "assistant", "content": [SEARCH]}, QUESTION]),
        ("responses", [QUESTION, {"type": "web_search_call", "id": "ws"}, QUESTION]),
        ("responses", [QUESTION, {"type": "function_call_output", "output": "An event."}]),
    ],
)
def test_what_vllm_lacks_in_the_clients_api_reaches_it_as_chat(client, history):
    request = request_of(client, *history)
    passage = passage_to("vLLM", request, apis=EVERY_API)
    assert passage.api is Api.CHAT
    api_rules.chat(json.loads(passage.take_body()))
    assert passage_to(None, request, apis=EVERY_API).api is request.api


PDF = {"type": "base64", "media_type": "application/pdf", "data": "JVBERi0x"}


@pytest.mark.parametrize(
    ("client", "part", "fields", "named"),
    [
        ("messages", {"type": "document", "source": PDF}, {}, "PDF"),
        ("chat", {"type": "file", "file": {"file_data": "JVBERi0x"}}, {}, "file"),
        ("messages", DOCUMENT, {"apis": ["messages"]}, "document"),
        ("messages", {"type": "text"}, {"tools": [{"type": "bash_20250124"}]}, "bash_20250124"),
    ],
)
def test_what_vllm_takes_in_no_api_is_refused_by_name(client, part, fields, named):
    request = request_of(client, {"role": "user", "content": [{"text": "Hi"} | part]}, **fields)
    with pytest.raises(ApiError, match=named) as refusal:
        passage_to("vLLM", request, apis=fields.get("apis", EVERY_API))
    assert refusal.value.code == "untranslatable"


@pytest.mark.parametrize("in_the_result", [True, False], ids=["in the result", "beside it"])
def test_a_pdf_that_a_tool_read_becomes_a_note_for_vllm_so_that_the_loop_goes_on(in_the_result):
    history, pdf = messages_loop("a"), {"type": "document", "source": PDF}
    blocks = history[1]["content"]
    if in_the_result:
        blocks[0]["content"] = [pdf]
    else:
        blocks.append(pdf)
    late = {"role": "system", "content": "Later."}
    messages = sent_to("vLLM", request_of("messages", *history, late), apis=EVERY_API)["messages"]
    assert [message["role"] for message in messages] == ["assistant", "tool", "user"]
    assert "A file was left out" in messages[1 if in_the_result else 2]["content"]


def test_tools_in_the_input_count_as_tools_and_move_to_the_top_for_vllm():
    first, second = ({"type": "function", "name": name} for name in "ab")
    item = {"type": "additional_tools", "role": "developer", "tools": [first, second]}
    assert request_of("responses", item, QUESTION).has_tools
    request = request_of("responses", item, QUESTION, tools=[first])
    body = sent_to("vLLM", request)
    assert (body["tools"], body["input"]) == ([first, second], [QUESTION])
    assert sent_to("OpenAI", request)["input"] == [item, QUESTION]


def test_bedrock_gets_no_top_level_cache_control():
    external = {"provider": "Bedrock", "endpoints": ["http://127.0.0.1:1/anthropic/v1"]}
    passage = Passage(request_of("chat"), pool_speaking(Api.MESSAGES, external))
    assert b"cache_control" not in passage.take_body()
