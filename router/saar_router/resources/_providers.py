"""What each provider means by an API: where it is, how it takes a key, and what it refuses.

Only what must be known before a request is sent belongs here. What a reply shows, such as an error
or a way of counting tokens, is recognised for every pool.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from saar_router.resources._api import Api
from saar_router.resources.base import Keyword

_OTHER_NAMES = {"azure": "azureopenai", "microsoftfoundry": "foundry", "amazonbedrock": "bedrock"}


def _letters(name: object) -> str:
    return re.sub("[^a-z]", "", str(name).lower())


class Provider(Keyword):
    OPENAI = "OpenAI"
    ANTHROPIC = "Anthropic"
    AZURE_OPENAI = "AzureOpenAI"
    FOUNDRY = "Foundry"
    BEDROCK = "Bedrock"
    GEMINI = "Gemini"
    DEEPSEEK = "DeepSeek"
    MISTRAL = "Mistral"
    XAI = "xAI"
    MOONSHOT = "Moonshot"
    OPENROUTER = "OpenRouter"
    VLLM = "vLLM"
    SGLANG = "SGLang"
    OLLAMA = "Ollama"
    LLAMA_CPP = "llama.cpp"

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        """People also write Azure OpenAI, azure-openai and LlamaCpp."""
        letters = _OTHER_NAMES.get(_letters(value), _letters(value))
        return next((provider for provider in cls if _letters(provider) == letters), None)


@dataclass(frozen=True, slots=True, kw_only=True)
class Profile:
    """The defaults are those of a pool that names no provider."""

    endpoint: str = ""
    """With a word in capitals, it shows only the form, and the pool must state its own."""
    apis: tuple[Api, ...] = (Api.CHAT,)
    hosted: bool = False
    """It needs a key, and bills each call."""
    key_headers: tuple[str, ...] = ("authorization",)
    messages_key_headers: tuple[str, ...] = ("authorization", "x-api-key")

    output_limit: str = ""
    """The only name that it takes for chat's output limit. Empty, either name may do."""
    refused_fields: Mapping[Api, frozenset[str]] = field(default_factory=dict)
    """Top-level fields that earn a 4xx, and without which the request means nearly the same."""
    refused_message_fields: frozenset[str] = frozenset()
    """The same, for the fields of a chat message."""
    refused_types: Mapping[Api, frozenset[str]] = field(default_factory=dict)
    """The types of input items and content blocks that it refuses."""
    only_function_tools: bool = False
    """It refuses the tools that OpenAI or Anthropic define, such as web search."""
    knows_developer_role: bool = True
    call_id_pattern: str = ""
    """What each tool call id in a request must match in full, beyond the API's own rule."""
    max_temperature: float | None = None
    signs_tool_calls: bool = False
    """Each tool call of the open loop needs a thought signature in its extra_content."""
    wants_reasoning_on_calls: bool = False
    """Each message with tool calls in the open loop needs its reasoning_content."""

    variants: Mapping[str, "Profile"] = field(default_factory=dict)
    """Another profile for an endpoint that holds this text."""
    sources: tuple[str, ...] = ()

    @property
    def has_endpoint(self) -> bool:
        return self.endpoint.islower()

    def at(self, endpoint: str) -> "Profile":
        return next((other for text, other in self.variants.items() if text in endpoint), self)


def _in_chat(names: str) -> dict[Api, frozenset[str]]:
    return {Api.CHAT: frozenset(names.split())}


NO_PROFILE = Profile()

_BEARER = ("authorization",)
_ONLY_OPENAI = "store metadata service_tier safety_identifier prompt_cache_retention verbosity"
_COMPARISON = "https://www.developersdigest.tech/reference/api-compatibility"
_HOSTED = Profile(hosted=True, messages_key_headers=("x-api-key",))
_MESSAGES = replace(_HOSTED, apis=(Api.MESSAGES,))
_OWN = Profile(messages_key_headers=_BEARER)
_OPENAI = replace(
    _HOSTED,
    apis=(Api.RESPONSES, Api.CHAT),
    output_limit="max_completion_tokens",
    refused_fields=_in_chat("top_k"),
)
_AZURE = replace(
    _OPENAI,
    # The dated API has the deployment in its path, and no Responses below that.
    variants={"/deployments/": replace(_OPENAI, apis=(Api.CHAT,), key_headers=("api-key",))},
)

PROFILES: dict[Provider, Profile] = {
    Provider.OPENAI: replace(
        _OPENAI,
        endpoint="https://api.openai.com/v1",
        sources=("openai-python: types/chat/completion_create_params.py",),
    ),
    Provider.ANTHROPIC: replace(
        _MESSAGES,
        endpoint="https://api.anthropic.com/v1",
        sources=("anthropic-sdk-python: _client.py",),
    ),
    Provider.AZURE_OPENAI: replace(
        _AZURE,
        endpoint="https://NAME.openai.azure.com/openai/v1",
        sources=(
            "https://learn.microsoft.com/en-us/azure/foundry-classic/openai/api-version-lifecycle",
            "openai-python: lib/azure.py",
        ),
    ),
    Provider.FOUNDRY: replace(
        _MESSAGES,
        endpoint="https://NAME.services.ai.azure.com/anthropic/v1",
        variants={**_AZURE.variants, "/openai/v1": _AZURE},
        sources=("anthropic-sdk-python: _cloud_clients",),
    ),
    Provider.BEDROCK: replace(
        _HOSTED,
        endpoint="https://bedrock-runtime.REGION.amazonaws.com/openai/v1",
        apis=(Api.CHAT, Api.RESPONSES),
        variants={"/anthropic/v1": _MESSAGES},
        sources=(
            "https://docs.aws.amazon.com/bedrock/latest/userguide/inference-messages-api.html",
        ),
    ),
    Provider.GEMINI: replace(
        _HOSTED,
        endpoint="https://generativelanguage.googleapis.com/v1beta/openai",
        refused_fields=_in_chat(
            f"{_ONLY_OPENAI} prompt_cache_key frequency_penalty presence_penalty logit_bias top_k"
        ),
        signs_tool_calls=True,
        sources=(
            "https://ai.google.dev/gemini-api/docs/thought-signatures",
            "https://github.com/liliMozi/openhanako/issues/394",
            "https://github.com/MinLL/SkyrimNet-GamePlugin/issues/77",
        ),
    ),
    Provider.DEEPSEEK: replace(
        _HOSTED,
        endpoint="https://api.deepseek.com",
        output_limit="max_tokens",
        knows_developer_role=False,
        wants_reasoning_on_calls=True,
        variants={"/anthropic/v1": _MESSAGES},
        sources=(
            "https://api-docs.deepseek.com/guides/thinking_mode",
            "https://api-docs.deepseek.com/guides/anthropic_api",
        ),
    ),
    Provider.MISTRAL: replace(
        _HOSTED,
        endpoint="https://api.mistral.ai/v1",
        output_limit="max_tokens",
        refused_fields=_in_chat(
            f"{_ONLY_OPENAI} prompt_cache_key stream_options user seed logit_bias top_k"
        ),
        refused_message_fields=frozenset({"reasoning_content", "reasoning"}),
        knows_developer_role=False,
        call_id_pattern="[A-Za-z0-9]{9}",
        max_temperature=1.5,
        sources=(
            "mistralai/client-python: docs/models/chatcompletionrequest.md",
            "https://github.com/editor-code-assistant/eca/issues/231",
            "https://github.com/charmbracelet/crush/issues/1590",
        ),
    ),
    Provider.XAI: replace(
        _HOSTED,
        endpoint="https://api.x.ai/v1",
        refused_fields=_in_chat("frequency_penalty presence_penalty"),
        sources=(f"{_COMPARISON}/xai",),
    ),
    Provider.MOONSHOT: replace(
        _HOSTED,
        endpoint="https://api.moonshot.ai/v1",
        messages_key_headers=_BEARER,
        knows_developer_role=False,
        max_temperature=1,
        wants_reasoning_on_calls=True,
        variants={"/anthropic/v1": replace(_MESSAGES, messages_key_headers=_BEARER)},
        sources=(f"{_COMPARISON}/moonshot", "https://docs.litellm.ai/docs/providers/moonshot"),
    ),
    Provider.OPENROUTER: replace(
        _HOSTED,
        endpoint="https://openrouter.ai/api/v1",
        apis=(Api.CHAT, Api.MESSAGES),
        messages_key_headers=_BEARER,
        sources=("https://openrouter.ai/docs/api/reference/errors-and-debugging",),
    ),
    Provider.VLLM: replace(
        _OWN,
        endpoint="http://127.0.0.1:8000/v1",
        apis=tuple(Api),
        refused_types={
            Api.RESPONSES: frozenset({"web_search_call", "additional_tools"}),
            Api.MESSAGES: frozenset({"document", "server_tool_use", "web_search_tool_result"}),
        },
        only_function_tools=True,
        sources=(
            "vllm: entrypoints/openai/responses/utils.py",
            "vllm: entrypoints/anthropic/protocol.py",
        ),
    ),
    Provider.SGLANG: replace(
        _OWN,
        endpoint="http://127.0.0.1:30000/v1",
        sources=("https://github.com/NVIDIA-NeMo/Switchyard/pull/426",),
    ),
    Provider.OLLAMA: replace(
        _OWN,
        endpoint="http://127.0.0.1:11434/v1",
        apis=(Api.CHAT, Api.MESSAGES),
        output_limit="max_tokens",
        knows_developer_role=False,
        sources=(
            "https://docs.ollama.com/api/openai-compatibility",
            "https://docs.ollama.com/api/anthropic-compatibility",
        ),
    ),
    Provider.LLAMA_CPP: replace(
        _OWN,
        endpoint="http://127.0.0.1:8080/v1",
        apis=(Api.CHAT, Api.MESSAGES),
        sources=("llama.cpp: tools/server/README.md",),
    ),
}
