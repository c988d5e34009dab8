"""Scripted providers, each of which refuses what its documentation or its users say it refuses.

The rules are stated here apart from the router's profiles, so that a wrong profile fails a test.
"""

import json
import re
from dataclasses import dataclass, field

from aiohttp import web

from tests.support.backend import Backend, Raw, Seen
from tests.support.replies import Answer

KEY = "sk-scripted"
MODEL = "the-model"
WINDOW = 100_000
_APIS = {"/chat/completions": "chat", "/responses": "responses", "/messages": "messages"}
_BEARER = {"authorization": f"Bearer {KEY}"}
_X_API_KEY = {"x-api-key": KEY}
_MISTRAL_FIELDS = (
    "model messages temperature top_p max_tokens stream stop random_seed response_format tools "
    "tool_choice presence_penalty frequency_penalty n parallel_tool_calls reasoning_effort"
)


@dataclass(frozen=True)
class Rules:
    provider: str
    path: str
    apis: str
    credentials: tuple = (_BEARER,)
    """It takes any one of these, and refuses two."""
    query: dict = field(default_factory=dict)
    refused: str = ""
    """Fields of a chat request."""
    only: str = ""
    roles: str = "system developer user assistant tool"
    call_id: str = ".+"
    refuses_reasoning: bool = False
    wants_reasoning: bool = False
    signs_calls: bool = False


_OPENAI = {"apis": "chat responses", "refused": "max_tokens top_k"}
_PLAIN_ROLES = "system user assistant tool"
_ALL = "chat responses messages"
RULES = {
    "openai": Rules("OpenAI", "/v1", **_OPENAI),
    "anthropic": Rules("Anthropic", "/v1", "messages", (_X_API_KEY,)),
    "azure": Rules("AzureOpenAI", "/openai/v1", **_OPENAI),
    "azure-dated": Rules(
        "AzureOpenAI",
        f"/openai/deployments/{MODEL}",
        "chat",
        ({"api-key": KEY},),
        query={"api-version": "2024-10-21"},
        refused="max_tokens",
    ),
    "foundry": Rules("Foundry", "/anthropic/v1", "messages", (_X_API_KEY,)),
    "bedrock": Rules("Bedrock", "/openai/v1", "chat responses"),
    "bedrock-claude": Rules("Bedrock", "/anthropic/v1", "messages", (_X_API_KEY, _BEARER)),
    "gemini": Rules(
        "Gemini", "/v1beta/openai", "chat", refused="store frequency_penalty", signs_calls=True
    ),
    "deepseek": Rules("DeepSeek", "", "chat", roles=_PLAIN_ROLES, wants_reasoning=True),
    "mistral": Rules(
        "Mistral",
        "/v1",
        "chat",
        only=_MISTRAL_FIELDS,
        roles=_PLAIN_ROLES,
        call_id="[A-Za-z0-9]{9}",
        refuses_reasoning=True,
    ),
    "xai": Rules("xAI", "/v1", "chat responses", refused="frequency_penalty presence_penalty"),
    "moonshot": Rules("Moonshot", "/v1", "chat", roles=_PLAIN_ROLES, wants_reasoning=True),
    "openrouter": Rules("OpenRouter", "/api/v1", _ALL),
    "vllm": Rules("vLLM", "/v1", _ALL),
    "sglang": Rules("SGLang", "/v1", "chat"),
    "ollama": Rules("Ollama", "/v1", _ALL),
    "llama-cpp": Rules("llama.cpp", "/v1", _ALL),
}


class Refused(Exception):
    def __init__(self, status, message):
        self.status, self.message = status, message


class Providers(Backend):
    """One server for them all, each under its name. Given tools, a model first calls one."""

    def __init__(self):
        self.refusals = []
        self.listings = []
        """The names of those that were asked for their models, and accepted the call."""
        super().__init__()

    def pool(self, name, **spec):
        """As a user writes it, but for the host."""
        rules = RULES[name]
        external = {
            "provider": rules.provider,
            "endpoints": [f"http://127.0.0.1:{self.port}/{name}{rules.path}"],
            "apiKey": {"env": "SCRIPTED_KEY"},
            **({"query": rules.query} if rules.query else {}),
            **spec.pop("external", {}),
        }
        return {
            "apiVersion": "saar.dev/v1alpha1",
            "kind": "ModelPool",
            "metadata": {"name": spec.pop("named", name)},
            "spec": {"model": MODEL, "external": external, **spec},
        }

    async def _handle(self, request):
        name = request.path.split("/")[1]
        rules, headers = RULES[name], {k.lower(): v for k, v in request.headers.items()}
        route = request.path.removeprefix(f"/{name}{rules.path}")
        seen = Seen(request.method, request.raw_path, headers, await request.read())
        self.seen.append(seen)
        try:
            _check_wire(rules, headers, request.query)
            if route == "/models":
                self.listings.append(name)
                models = [{"id": each, "context_length": WINDOW} for each in (MODEL, "another")]
                return web.json_response({"data": models})
            if (api := _APIS.get(route, "none")) not in rules.apis.split():
                raise Refused(404, "Not Found")
            if seen.body["model"] != MODEL:
                raise Refused(404, f"The model `{seen.body['model']}` does not exist.")
            _CHECKS[api](rules, seen)
        except Refused as refusal:
            self.refusals.append((name, refusal.message))
            return web.json_response({"error": {"message": refusal.message}}, status=refusal.status)
        return await self._play(request, _reply(rules, api, seen))


def _require(holds, message, status=400):
    if not holds:
        raise Refused(status, message)


def _check_wire(rules, headers, query):
    sent = {n: headers[n] for n in ("authorization", "x-api-key", "api-key") if n in headers}
    _require(sent in rules.credentials, f"Incorrect API key provided: {sent}", 401)
    _require(rules.query.items() <= dict(query).items(), "api-version is required")


def _check_chat(rules, seen):
    for name in seen.body:
        is_known = name in rules.only.split() if rules.only else name not in rules.refused.split()
        _require(is_known, f"This provider has no field {name}")
    for message in seen.body["messages"]:
        _require(message["role"] in rules.roles.split(), f"No role is {message['role']}")
        _require(not (rules.refuses_reasoning and "reasoning_content" in message), "No reasoning")
        calls = message.get("tool_calls") or []
        for call_id in [*(call["id"] for call in calls), message.get("tool_call_id")]:
            _require(call_id is None or re.fullmatch(rules.call_id, call_id), f"Bad id {call_id}")
        if calls and rules.wants_reasoning:
            _require(message.get("reasoning_content"), "reasoning_content must be passed back")
        if calls and rules.signs_calls:
            _require("extra_content" in calls[0], "Function call is missing a thought_signature")


def _check_responses(rules, seen):
    _require(seen.body.get("max_output_tokens", 16) >= 16, "max_output_tokens is below 16")
    _require(not seen.body.keys() & {"max_tokens", "messages", "stop"}, "This is not chat")


def _check_messages(rules, seen):
    _require("anthropic-version" in seen.headers, "anthropic-version: header is required")
    _require("max_tokens" in seen.body, "max_tokens: Field required")
    for tool in seen.body.get("tools", ()):
        _require(tool["input_schema"].get("type") == "object", "input_schema.type: Field required")


_CHECKS = {"chat": _check_chat, "responses": _check_responses, "messages": _check_messages}


def _reply(rules, api, seen):
    is_answered = re.search(rb'"(tool_call_id|tool_use_id|function_call_output)"', seen.raw)
    calls = ["Ab3dEf6hI"] if seen.body.get("tools") and not is_answered else []
    answer = Answer(calls=calls, cached=50)
    if seen.body.get("stream"):
        pieces, kind = answer.events(api, MODEL), "text/event-stream"
    else:
        pieces, kind = [json.dumps(answer.body(api, MODEL)).encode()], "application/json"
    if rules.signs_calls:
        signed = b'"extra_content": {"google": {"thought_signature": "c2ln"}}, "function": {'
        pieces = [piece.replace(b'"function": {', signed) for piece in pieces]
    if rules.wants_reasoning:
        thought = b'"role": "assistant", "reasoning_content": "Hm."'
        pieces = [piece.replace(b'"role": "assistant"', thought) for piece in pieces]
    return Raw(pieces, headers={"content-type": kind})
