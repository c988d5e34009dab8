"""Whose fault a pool's error is, by its status, its codes and its words.

A 400 may quote the request. So words that would rest a pool for everyone count there only at the
start of the message.
"""

import re
from collections.abc import Set
from enum import StrEnum

from saar_router.protocols.errors import CONTEXT_OVERFLOW


class Fault(StrEnum):
    REQUEST = "request"
    OVERFLOW = "overflow"
    STALE_REASONING = "stale_reasoning"
    """The pool cannot verify reasoning in the history, and would take the request without it."""
    MISSING_REASONING = "missing_reasoning"
    """The pool wants reasoning of its own on earlier turns, which another pool may not."""
    KEY = "key"
    QUOTA = "quota"
    MODEL = "model"
    RATE_LIMIT = "rate_limit"
    OVERLOAD = "overload"
    INABILITY = "inability"
    """A sound server's 500 for a request that its template or its model cannot take."""
    REPLICA = "replica"


OF_THE_REQUEST = frozenset(
    {Fault.REQUEST, Fault.OVERFLOW, Fault.STALE_REASONING, Fault.MISSING_REASONING}
)
OF_THE_ACCOUNT = frozenset({Fault.KEY, Fault.QUOTA, Fault.MODEL})
"""They last until the pool's administrator acts."""


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_OVERFLOW = _any_of(
    r"maximum context length",  # OpenAI, vLLM, SGLang, DeepSeek, Mistral, OpenRouter
    r"exceeds the context window|exceed the configured limit of",  # OpenAI
    r"(exceeds the|greater than) max_model_len|longer than the maximum model length",  # vLLM
    r"prompt is too long|exceed context limit",  # Anthropic
    r"longer than the model's context length|exceeds the maximum allowed length",  # SGLang
    r"exceeds the available context size|is too large to process",  # llama.cpp
    r"larger than the max context size",  # llama.cpp
    r"exceeds the maximum number of tokens allowed",  # Gemini
    r"maximum prompt length is",  # xAI
    r"exceeded model token limit",  # Moonshot
    r"input is too long for requested model|too many input tokens",  # Bedrock
    r"(exceeds|greater than) the context length",  # Ollama, LM Studio
    r"reduce the length of the messages|context window exceeds limit",  # Groq, MiniMax
)
_MISSING_REASONING = _any_of(
    r"reasoning_content.{0,60}(passed back|is missing)|missing .?reasoning_content",
    r"thinking.{0,40}must be passed back",  # DeepSeek on Messages
    r"missing a .?thought_signature",  # Gemini
    r"expected .thinking. or .redacted_thinking.",  # Anthropic
)
_STALE_REASONING = _any_of(
    r"(thinking|thought|invalid).{0,40}signature|signature.{0,40}(thinking|thought)",
    r"thinking.? blocks?\b",
    r"encrypted.content",
    r"item (with id )?'rs_",  # OpenAI, for reasoning that it did not store
)
_KEY_CODES = frozenset(
    {"invalid_api_key", "api_key_invalid", "unsupported_country_region_territory"}
    | {"account_deactivated", "ip_not_authorized"}
)
_KEY_OPENING = _any_of(
    r"(incorrect|invalid|please pass a valid) api.key",  # xAI, Gemini
    r"api.key.(not valid|invalid|expired)",  # Gemini
    r"missing (or invalid )?authorization header|user location is not supported",  # Gemini
    r"this organization has been disabled",  # Anthropic
)
# A 403 can also refuse one request's content, which says nothing about the pool.
_ABOUT_THE_KEY = _any_of(
    r"api.?key|credential|security token|authenticat|bearer token",
    r"is not authorized to perform|firewall rules|public access is disabled",  # Bedrock, Azure
)
_QUOTA_CODES = frozenset(
    {"insufficient_quota", "credit_balance_exhausted", "billing_hard_limit_reached"}  # OpenAI
    | {"organization_spend_limit_exceeded", "project_spend_limit_exceeded", "billing_not_active"}
    | {"organization_usage_limit_exceeded"}
    | {"billing_error", "enforced_spend_limit_reached"}  # Anthropic
    | {"exceeded_current_quota_error"}  # Moonshot
)
# "You exceeded your current quota" is not here: Gemini says that of a minute's limit too.
_QUOTA = _any_of(
    r"(your )?credit balance is too low",  # Anthropic
    r"(you have reached your )?specified (workspace )?API usage limits",  # Anthropic
    r"insufficient (balance|credits)|key limit exceeded",  # DeepSeek, Moonshot, OpenRouter
    r"used all available credits|doesn't have any credits",  # xAI
)
_MODEL_CODES = frozenset(
    {"model_not_found", "deploymentnotfound", "invalid_model", "unknown_model"}
)
_MODEL_OPENING = _any_of(
    r"(the )?model \S+ (does not exist|not found)",  # vLLM, SGLang, Ollama, xAI
    r"model: \S+$",  # Anthropic
    r"models/\S+ is not found",  # Gemini
    r"model not (exist|found)|not found the model|invalid model:",  # DeepSeek, Moonshot, Mistral
    r"unknown model\b",  # Foundry
    r"\S+ is not a valid model id",  # OpenRouter
    r"the provided model identifier is invalid|you don't have access to the model",  # Bedrock
)
_OVERLOAD_CODES = frozenset({"overloaded_error", "server_is_overloaded", "slow_down"})
_OVERLOAD = _any_of(
    r"currently busy|backlog limit",  # vLLM
    r"queue is full|server busy",  # SGLang, Ollama
    r"overloaded|high demand|at capacity|slow down",
)
_INABILITY = _any_of(
    r"jinja|is not supported - hint|failed to parse (input|tool call)"
)  # llama.cpp


def fault_of_status(status: int) -> Fault:
    if status in (429, 529):
        return Fault.RATE_LIMIT if status == 429 else Fault.OVERLOAD
    return Fault.REQUEST if 400 <= status < 500 and status != 408 else Fault.REPLICA


def fault_of(status: int, codes: Set[str], message: str) -> Fault:
    """`codes` has, in lower case, each code, type and reason that the error states."""
    # Anthropic opens this message with the name of the client's field, which may say anything.
    if status == 400 and message.endswith(": Extra inputs are not permitted"):
        return Fault.STALE_REASONING if _STALE_REASONING.search(message) else Fault.REQUEST
    # Some vLLM revisions answer an overflow on Messages with 500, and so does llama.cpp.
    if status in (400, 413, 422, 500, 502) and (
        CONTEXT_OVERFLOW in codes or _OVERFLOW.search(message)
    ):
        return Fault.OVERFLOW
    if account := _fault_of_account(status, codes, message):
        return account
    if status in (400, 404, 422):
        if _MISSING_REASONING.search(message):
            return Fault.MISSING_REASONING
        if "invalid_encrypted_content" in codes or _STALE_REASONING.search(message):
            return Fault.STALE_REASONING
    if status >= 500 and (codes & _OVERLOAD_CODES or (status == 503 and _OVERLOAD.search(message))):
        return Fault.OVERLOAD
    if status == 500 and _INABILITY.search(message):
        return Fault.INABILITY
    return fault_of_status(status)


def _fault_of_account(status: int, codes: Set[str], message: str) -> Fault | None:
    finds_quota = _QUOTA.search if status in (403, 429) else _QUOTA.match
    if status == 402 or codes & _QUOTA_CODES or finds_quota(message):
        return Fault.QUOTA
    if status == 401 or codes & _KEY_CODES or _KEY_OPENING.match(message):
        return Fault.KEY
    if codes & _MODEL_CODES or (status in (400, 403, 404) and _MODEL_OPENING.match(message)):
        return Fault.MODEL
    return Fault.KEY if status == 403 and _ABOUT_THE_KEY.search(message) else None
