"""Whose fault each provider's errors are. The messages and codes are the providers' own."""

import json
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openai.types.responses import ResponseError

from saar_router.protocols._amendments import Lessons, amendment_for
from saar_router.protocols._faults import OF_THE_ACCOUNT
from saar_router.protocols._waits import asked_seconds
from saar_router.protocols.pool_errors import PoolError
from saar_router.resources.pool import Api


def error(status, message, **fields):
    return read(status, {"error": {"message": message, **fields}})


def read(status, document):
    return PoolError(Api.CHAT, json.dumps(document).encode(), status)


def gemini(status, message, *details):
    return read(status, [{"error": {"code": status, "message": message, "details": details}}])


@pytest.mark.parametrize(
    "message",
    [
        "The input (5000 tokens) is longer than the model's context length (4096 tokens).",
        "Input length (5000 tokens) exceeds the maximum allowed length (4096 tokens).",
        "Requested token count exceeds the model's maximum context length of 4096 tokens. "
        "You requested a total of 5000 tokens",
        "The input token count (5000) exceeds the maximum number of tokens allowed (4096).",
        "This model's maximum prompt length is 4096 but the request contains 5000 tokens.",
        "Invalid request: Your request exceeded model token limit: 4096 (requested: 5000)",
        "Prompt contains 5000 tokens and 0 draft tokens, too large for model with 4096 maximum "
        "context length",
        "Too many input tokens. Max input tokens: 4096, request input token count: 5000",
        "Input tokens exceed the configured limit of 4096 tokens. Your messages resulted in 5000",
    ],
)
def test_an_overflow_gives_its_sizes_in_any_envelope(message):
    relayed = error(400, "Provider returned error", metadata={"raw": message})
    flat = read(400, {"object": "error", "message": message, "code": 400})
    for each in (error(400, message), gemini(400, message), flat, relayed):
        assert (each.fault, each.window, each.asked_tokens) == ("overflow", 4096, 5000)


FAULTS = {
    "key": [
        error(401, "Unauthorized"),
        gemini(400, "Something new.", {"reason": "API_KEY_INVALID"}),
        error(400, "API_KEY_INVALID"),
        gemini(400, "API key expired. Please renew the API key."),
        read(400, {"code": "Client specified an invalid argument", "error": "Incorrect API key"}),
        read(403, {"Message": "Bearer Token has expired"}),
        error(400, "This organization has been disabled."),
        error(403, "Not here.", code="unsupported_country_region_territory"),
        error(None, "invalid x-api-key", type="authentication_error"),
    ],
    "quota": [
        error(402, "Insufficient Balance"),
        error(400, "Your credit balance is too low to access the Anthropic API."),
        error(400, "You have reached your specified API usage limits."),
        error(400, "You have reached your specified workspace API usage limits."),
        error(429, "No.", details={"error_code": "enforced_spend_limit_reached"}),
        error(429, "You exceeded your current quota", type="insufficient_quota"),
        error(429, "No.", code="project_spend_limit_exceeded"),
        error(429, "Your account is suspended", type="exceeded_current_quota_error"),
        error(429, "Your team 1 has either used all available credits or reached its limit."),
        error(403, "Key limit exceeded (monthly limit)."),
        error(None, "No.", code="insufficient_quota"),
        error(None, "Add more credits.", code="402"),
    ],
    "model": [
        error(404, "The model `qwen` does not exist.", type="NotFoundError"),
        error(404, "model: claude-1", type="not_found_error"),
        error(403, "Project `p` does not have access to model `m`", code="model_not_found"),
        error(404, "The API deployment does not exist.", code="DeploymentNotFound"),
        gemini(404, "models/gemini-0 is not found for API version v1main"),
        error(400, "Model Not Exist"),
        error(400, "Unknown model: gpt-0"),
        error(400, "acme/m is not a valid model ID"),
        error(404, "model 'smoll' not found"),
        read(400, {"message": "The provided model identifier is invalid."}),
    ],
    "rate_limit": [
        error(429, "Rate limit reached", code="rate_limit_exceeded"),
        gemini(429, "You exceeded your current quota, please check your plan and billing details."),
    ],
    "overload": [
        error(529, "Overloaded"),
        error(503, "The engine is currently busy."),
        error(503, "The backlog limit was reached."),
        error(503, "Try later.", code="server_is_overloaded"),
        gemini(503, "The model is overloaded. Please try again later."),
        error(None, "Later.", type="overloaded_error"),
    ],
    "stale_reasoning": [
        error(400, "messages.1.content.0: Invalid `signature` in `thinking` block"),
        error(400, "messages.1.content.0: Invalid `data` in `redacted_thinking` block"),
        error(400, "`thinking` or `redacted_thinking` blocks in the latest assistant message"),
        error(400, "It could not be verified.", code="invalid_encrypted_content"),
        error(400, "Encrypted content is not supported."),
        error(404, "Item with id 'rs_1' not found."),
        gemini(400, "Corrupted thought signature."),
    ],
    "missing_reasoning": [
        error(400, "The `reasoning_content` in the thinking mode must be passed back to the API."),
        error(400, "thinking is enabled but reasoning_content is missing in assistant tool call"),
        gemini(400, "Function call is missing a thought_signature in functionCall parts."),
    ],
    "request": [
        error(400, "messages: field required"),
        error(400, "invalid_api_key: Extra inputs are not permitted"),
        error(403, "Your input was flagged."),
        error(404, "Not Found"),
        error(404, "Previous response with id 'resp_1' not found."),
        error(400, "Invalid value: 'Your credit balance is too low'."),
        error(400, "Invalid value: 'Incorrect API key'. The model `a` does not exist."),
    ],
    "inability": [
        error(500, "Error: Jinja Exception: System message must be at the beginning."),
        error(500, "image input is not supported - hint: you may need to provide the mmproj"),
    ],
    "replica": [error(500, "Oops"), error(503, "Loading model"), error(408, "Late"), read(502, [])],
}


@pytest.mark.parametrize(
    ("fault", "raised"), [(fault, each) for fault, errors in FAULTS.items() for each in errors]
)
def test_each_error_has_its_fault(fault, raised):
    assert raised.fault == fault


@pytest.mark.parametrize("code", get_args(ResponseError.model_fields["code"].annotation))
def test_a_failed_response_is_the_requests_fault_unless_its_code_is_about_the_server(code):
    of_server = {"server_error": 502, "vector_store_timeout": 502, "rate_limit_exceeded": 429}
    failed = read(None, {"response": {"error": {"code": code, "message": "No."}}})
    assert failed.status == of_server.get(code, 400)


@given(st.sampled_from([each.message for errors in FAULTS.values() for each in errors]))
def test_a_request_that_a_400_quotes_cannot_rest_a_pool(words):
    assert error(400, f"Invalid value: {words!r}").fault not in OF_THE_ACCOUNT


_NAMES = st.sampled_from(["error", "message", "code", "type", "details", "metadata", "retryDelay"])
_LEAVES = st.none() | st.integers() | st.text(max_size=5)


@given(st.recursive(_LEAVES, lambda inner: st.lists(inner) | st.dictionaries(_NAMES, inner)))
def test_any_json_is_an_error_that_every_client_can_read(document):
    for api in Api:
        assert isinstance(json.loads(read(None, document).body(api))["error"]["message"], str)


NOW = 1_800_000_000  # 2027-01-15T08:00:00Z
SPENT = {"x-ratelimit-remaining-requests": "9", "x-ratelimit-reset-requests": "1h"}


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "7"}, 7),
        ({"retry-after": "7", "retry-after-ms": "6500"}, 6.5),
        ({"retry-after": "Fri, 15 Jan 2027 08:00:30 GMT"}, 30),
        ({"retry-after": "-3"}, 0),
        ({"retry-after": "nan"}, None),
        ({"retry-after": "soon"}, None),
        (SPENT, None),
        (SPENT | {"x-ratelimit-remaining-tokens": "0", "x-ratelimit-reset-tokens": "1m2.5s"}, 62.5),
        ({"x-ratelimit-remaining": "0", "x-ratelimit-reset": f"{NOW + 9}000"}, 9),
        (
            {
                "anthropic-ratelimit-input-tokens-remaining": "0",
                "anthropic-ratelimit-input-tokens-reset": "2027-01-15T08:00:12Z",
            },
            12,
        ),
    ],
)
def test_a_wait_is_read_in_each_form(headers, seconds):
    assert asked_seconds(headers, 429, NOW) == seconds


def test_a_wait_in_the_body_reaches_the_client():
    limited = gemini(429, "Quota exceeded", {"retryDelay": "10.6s"})
    assert (limited.wait_seconds, limited.retry_after) == (10.6, "11")


ASKED = {"max_tokens": 32000, "temperature": 1, "thinking": {"budget_tokens": 31999}}
LOWERED = ASKED | {"max_tokens": 8192, "thinking": {"budget_tokens": 4096}}
COOLED = {name: value for name, value in ASKED.items() if name != "temperature"}


@pytest.mark.parametrize(
    ("message", "sent"),
    [
        ("max_tokens: 32000 > 8192, which is the maximum allowed number of output", LOWERED),
        ("max_tokens is too large: 32000. This model supports at most 8192 completion", LOWERED),
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", LOWERED),
        ("Unsupported parameter: 'temperature' is not supported with this model.", COOLED),
        ("Unsupported value: 'temperature' does not support 0.2 with this model.", COOLED),
        ('Invalid JSON payload received. Unknown name "temperature": Cannot find field.', COOLED),
        ({"detail": [{"type": "extra_forbidden", "loc": ["body", "temperature"]}]}, COOLED),
        ("invalid temperature: only 0.6 is allowed for this model", COOLED),
    ],
)
def test_a_refusal_that_names_its_cure_amends_the_request(message, sent):
    amendment = amendment_for(error(400, message).message)
    assert json.loads(Lessons().amend(json.dumps(ASKED).encode(), {}, [amendment]).body) == sent


@pytest.mark.parametrize(
    "message",
    [
        "Unsupported parameter: 'tools' is not supported with this model.",
        "Unknown parameter: 'stream_options'.",
        "Unsupported value: 'reasoning_effort' does not support 'max' with this model.",
        "Invalid value: \"Unsupported parameter: 'temperature'\"",
        "temperature: range: 0..1",
    ],
)
def test_nothing_is_amended_that_changes_the_answer_or_was_one_requests_mistake(message):
    assert amendment_for(message) is None
