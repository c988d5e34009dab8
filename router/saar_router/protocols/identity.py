"""Whose session a request belongs to, from the headers that agent clients send."""

from collections.abc import Mapping
from dataclasses import dataclass

import msgspec

from saar_router.protocols.digest import digest
from saar_router.protocols.errors import invalid_request
from saar_router.protocols.requests.fields import MAX_IDENTIFIER_LENGTH

_SESSION_HEADERS = (
    "x-switchyard-session-id",
    "x-claude-code-session-id",
    "x-nemo-relay-session-id",
    "x-session-id",
)
_AGENT_HEADERS = ("x-switchyard-agent-id", "x-claude-code-agent-id", "x-nemo-relay-subagent-id")
_PARENT_HEADERS = ("x-codex-parent-thread-id", "x-openai-subagent", "x-parent-session-id")


class CodexTurn(msgspec.Struct, frozen=True):
    session_id: str | None = None
    thread_id: str | None = None
    request_kind: object = None
    thread_source: object = None


_NOT_CODEX = CodexTurn()


@dataclass(slots=True)
class Identity:
    session_id: str
    """Empty when the client sent none."""
    agent_id: str
    subagent: bool
    codex: CodexTurn
    is_claude_code: bool
    parent_id: str = ""
    """From a client that gives each sub-agent a session of its own."""


FAMILY_LENGTH = 16


def family_of(caller: str, session_id: str) -> str:
    """Names a session together with its sub-agents. Outcomes are stored under it."""
    return digest(caller, session_id)[:FAMILY_LENGTH]


def _first(headers: Mapping[str, str], names: tuple[str, ...]) -> str:
    for name in names:
        if name in headers and (value := headers[name].strip()):
            return value
    return ""


def _codex_turn(headers: Mapping[str, str]) -> CodexTurn:
    if metadata := headers.get("x-codex-turn-metadata"):
        try:
            return msgspec.json.decode(metadata, type=CodexTurn)
        except (msgspec.DecodeError, RecursionError):
            # The next header in the chain names the same session.
            return _NOT_CODEX
    return _NOT_CODEX


def identify(headers: Mapping[str, str]) -> Identity:
    codex = _codex_turn(headers)
    session_id = (
        _first(headers, _SESSION_HEADERS)
        or (codex.session_id or "").strip()
        or _first(headers, ("session-id",))
    )
    named_agent = _first(headers, _AGENT_HEADERS)
    thread = (codex.thread_id or "").strip() or _first(headers, ("thread-id",))
    agent_id = named_agent or ("" if thread == session_id else thread)
    if max(len(session_id), len(agent_id)) > MAX_IDENTIFIER_LENGTH:
        limit = MAX_IDENTIFIER_LENGTH
        raise invalid_request(f"A session or agent id may have at most {limit} characters.")
    return Identity(
        session_id=session_id,
        agent_id=agent_id,
        subagent=bool(named_agent or _first(headers, _PARENT_HEADERS))
        or codex.thread_source == "subagent"
        or headers.get("x-claude-code-request-class") == "subagent",
        codex=codex,
        is_claude_code="x-claude-code-session-id" in headers
        or headers.get("user-agent", "").startswith("claude-cli"),
        parent_id=_first(headers, ("x-parent-session-id",)),
    )
