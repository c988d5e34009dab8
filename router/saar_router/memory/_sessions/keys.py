"""The keys of one request's records. They are digests, so they hold no text and no raw id.

These keys are part of the stored format: changing how one is made loses the records under it.
"""

from saar_router.policy._session.ownership import LONG_ID_LENGTH
from saar_router.protocols.digest import digest
from saar_router.protocols.identity import Identity
from saar_router.protocols.replies.base import Issued
from saar_router.protocols.requests.history import History


def session_key(caller: str, identity: Identity) -> str:
    return f"{{{digest(caller, identity.session_id, identity.agent_id)}}}s"


def parent_key(caller: str, identity: Identity) -> str:
    """The session that started a sub-agent."""
    return f"{{{digest(caller, identity.parent_id or identity.session_id, '')}}}s"


def opening_key(caller: str, history: History) -> str:
    """The session of a client that names none, by its first user message."""
    return f"{{{digest(caller, history.first_words)}}}s"


def call_key(scope: str, call_id: str) -> str:
    """Call ids repeat, so each counts only within a place in a conversation, or a session."""
    return f"{scope}c{digest(call_id)}"


def _is_call_in_session(key: str) -> bool:
    """Whether `call_key` made it with a session's key for its scope."""
    return "}sc" in key


def place_scope(caller: str, place: str, session: str = "") -> str:
    """With a session's key, the scope is on that session's shard."""
    return f"{session}p{place[:16]}" if session else f"{{{digest(caller, place)}}}"


def unplaced_call_keys(caller: str, call_ids: list[str]) -> list[str]:
    """For a guess at a call that a client without a session has moved, as by trimming history."""
    rare = (call_id for call_id in call_ids if len(call_id) >= LONG_ID_LENGTH)
    return [issued_key(caller, Issued.TOOL_CALL, call_id) for call_id in rare]


def issued_key(caller: str, kind: Issued, name: str) -> str:
    """For what is unique everywhere, and so can be found without a session."""
    return f"{anyones_key(kind, name)}.{digest(caller)[:12]}"


def anyones_key(kind: Issued, name: str) -> str:
    """With API keys on, this record shows that an id is some caller's, not merely unrecorded."""
    return f"{{{digest(name)}}}{kind.value}"
