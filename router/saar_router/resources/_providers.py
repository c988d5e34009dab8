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
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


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
    taken_types: Mapping[Api, frozenset[str | None]] = field(default_factory=dict)
    """The only types of input items or content blocks that it takes."""
    only_function_tools: bool = False
    """It refuses the tools that Anthropic defines, such as web search."""
    takes_files: bool = True
    takes_stop_sequences: bool = True
    takes_tools_in_input: bool = True
    """Codex sends OpenAI's models their tools as an item of the input."""
    knows_developer_role: bool = True
    orders_roles: bool = False
    """System text comes first, the model speaks after tool results, and never last."""
    call_id_patterns: Mapping[Api, str] = field(default_factory=dict)
    """What each tool call id in a request must match in full."""
    max_temperature: float | None = None
    efforts: tuple[str, ...] = ()
    """The only values that it takes for chat's reasoning_effort, from the lowest."""
    models_with_effort: str = ""
    """A pattern that is found in the names of the models that take an effort at all."""
    checks_schemas: bool = False
    """A tool's arrays need items, and a strict tool's properties must all be required."""
    serves_claude: bool = False
    """Claude's rules hold whatever the deployment is named."""
    caches_claude_on_request: bool = False
    """A chat request to Claude is cached only if it has cache_control."""
    signs_tool_calls: bool = False
    """Each tool call of the open loop needs a thought signature in its extra_content."""
    wants_reasoning_on_calls: bool = False
    """Once tools are in play, each of the model's messages needs its reasoning_content."""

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
_ONLY_VLLM = "top_k cache_salt chat_template_kwargs"
_HOSTED = Profile(hosted=True, messages_key_headers=("x-api-key",), takes_tools_in_input=False)
_MESSAGES = replace(_HOSTED, apis=(Api.MESSAGES,))
_CLAUDE = replace(
    _MESSAGES,
    serves_claude=True,
    refused_fields={Api.MESSAGES: frozenset({"cache_salt", "chat_template_kwargs"})},
)
_OWN = Profile(messages_key_headers=_BEARER, takes_tools_in_input=False)
_OPENAI = replace(
    _HOSTED,
    apis=(Api.RESPONSES, Api.CHAT),
    output_limit="max_completion_tokens",
    refused_fields=dict.fromkeys((Api.CHAT, Api.RESPONSES), frozenset(_ONLY_VLLM.split())),
    takes_tools_in_input=True,
    call_id_patterns={Api.CHAT: ".{1,40}", Api.RESPONSES: ".{1,64}"},
    checks_schemas=True,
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
        _CLAUDE,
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
        _CLAUDE,
        endpoint="https://NAME.services.ai.azure.com/anthropic/v1",
        variants={**_AZURE.variants, "/openai/v1": _AZURE},
        sources=("anthropic-sdk-python: _cloud_clients",),
    ),
    Provider.BEDROCK: replace(
        _HOSTED,
        endpoint="https://bedrock-runtime.REGION.amazonaws.com/openai/v1",
        apis=(Api.CHAT, Api.RESPONSES),
        variants={
            "/anthropic/v1": replace(
                _CLAUDE,
                refused_fields={
                    Api.MESSAGES: _CLAUDE.refused_fields[Api.MESSAGES] | {"cache_control"}
                },
            )
        },
        sources=(
            "https://docs.aws.amazon.com/bedrock/latest/userguide/inference-messages-api.html",
            "https://github.com/UKGovernmentBEIS/inspect_ai/pull/3851",
        ),
    ),
    Provider.GEMINI: replace(
        _HOSTED,
        endpoint="https://generativelanguage.googleapis.com/v1beta/openai",
        refused_fields=_in_chat(
            f"{_ONLY_OPENAI} {_ONLY_VLLM} prompt_cache_key frequency_penalty presence_penalty "
            "logit_bias"
        ),
        efforts=("low", "medium", "high"),
        signs_tool_calls=True,
        sources=(
            "https://ai.google.dev/gemini-api/docs/thought-signatures",
            "https://github.com/liliMozi/openhanako/issues/394",
            "https://github.com/MinLL/SkyrimNet-GamePlugin/issues/77",
            "https://github.com/HKUDS/DeepTutor/pull/809",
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
            "https://github.com/NousResearch/hermes-agent/pull/17341",
        ),
    ),
    Provider.MISTRAL: replace(
        _HOSTED,
        endpoint="https://api.mistral.ai/v1",
        output_limit="max_tokens",
        refused_fields=_in_chat(
            f"{_ONLY_OPENAI} {_ONLY_VLLM} prompt_cache_key stream_options user seed logit_bias"
        ),
        refused_message_fields=frozenset(
            {"reasoning_content", "reasoning", "reasoning_details", "extra_content"}
            | {"refusal", "annotations", "audio", "function_call"}
        ),
        knows_developer_role=False,
        orders_roles=True,
        call_id_patterns={Api.CHAT: "[A-Za-z0-9]{9}"},
        efforts=("none", "high"),
        models_with_effort=r"^mistral-(small|medium)-(latest|3-5|2[6-9])",
        max_temperature=1.5,
        sources=(
            "mistralai/client-python: docs/models/chatcompletionrequest.md",
            "https://github.com/editor-code-assistant/eca/issues/231",
            "https://github.com/charmbracelet/crush/issues/1590",
            "https://github.com/BerriAI/litellm/issues/6323",
            "https://github.com/windmill-labs/windmill/pull/9545",
        ),
    ),
    Provider.XAI: replace(
        _HOSTED,
        endpoint="https://api.x.ai/v1",
        refused_fields=_in_chat("frequency_penalty presence_penalty"),
        takes_stop_sequences=False,
        efforts=("low", "medium", "high"),
        models_with_effort=r"^grok-(4\.[3-9]|[5-9])",
        sources=(
            f"{_COMPARISON}/xai",
            "https://github.com/langchain-ai/langchain/pull/38335",
            "https://github.com/mnfst/modelparams.dev/pull/330",
        ),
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
        caches_claude_on_request=True,
        sources=(
            "https://openrouter.ai/docs/api/reference/errors-and-debugging",
            "https://github.com/vierisid/jarvis/pull/267",
        ),
    ),
    Provider.VLLM: replace(
        _OWN,
        endpoint="http://127.0.0.1:8000/v1",
        apis=tuple(Api),
        taken_types={
            Api.RESPONSES: frozenset(
                {None, "message", "reasoning", "function_call", "function_call_output"}
                | {"custom_tool_call", "custom_tool_call_output", "additional_tools"}
            ),
            Api.MESSAGES: frozenset(
                {"text", "image", "thinking", "redacted_thinking", "tool_use", "tool_result"}
                | {"tool_reference", "tool_addition", "tool_removal"}
            ),
        },
        takes_files=False,
        only_function_tools=True,
        sources=(
            "vllm: entrypoints/openai/responses/utils.py",
            "vllm: entrypoints/anthropic/protocol.py",
            "vllm: renderers/chat_utils/chat_message.py",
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
