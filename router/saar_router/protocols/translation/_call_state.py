"""What a pool needs back with its tool calls, carried by the client since the router stores none.

An id that the client cannot be given travels inside the id that it gets. Anything larger travels
in the seal of a block of reasoning without text.
"""

import base64
import re
import secrets
from contextlib import suppress

import msgspec

from saar_router.protocols.digest import digest
from saar_router.protocols.translation.form import Message, Reasoning, Step, ToolCall
from saar_router.protocols.translation.seal import Seal
from saar_router.protocols.translation.tools import PORTABLE_NAME
from saar_router.protocols.translation.wire import Json

CALL_STATE = "call"
"""The seal's field. Its secret is a JSON object, and its item id is the client's id of the call."""

_WRAPPED_ID = re.compile(r"call_([0-9a-f]{10})([0-9a-f]{4})-([\w-]+)", re.ASCII)
# Kimi's ids hold the tool's name, which the call has anyway.
_NAME = "\0"
_STATE = msgspec.json.Decoder(Json)


def wrapped_id(issued: str, name: str, issuer: str) -> str | None:
    """A plain and unique id from which only the issuer gets its own back. None if too long."""
    nonce = secrets.token_hex(5)
    inner = base64.urlsafe_b64encode(issued.replace(name, _NAME).encode()).decode().rstrip("=")
    wrapped = f"call_{nonce}{_mark(issuer, nonce)}-{inner}"
    return wrapped if _NAME not in issued and PORTABLE_NAME.fullmatch(wrapped) else None


def _mark(issuer: str, nonce: str) -> str:
    return digest(issuer, nonce)[:4]


def _unwrapped_id(call: ToolCall, issuer: str) -> str:
    found = _WRAPPED_ID.fullmatch(call.id)
    if found and found[2] == _mark(issuer, found[1]):
        with suppress(ValueError):
            return base64.urlsafe_b64decode(found[3] + "==").decode().replace(_NAME, call.name)
    return ""


def holds_call_state(calls: list[ToolCall], seals: list[Seal]) -> bool:
    ids = " ".join([call.id for call in calls])
    return bool(_WRAPPED_ID.search(ids)) or any(seal.field == CALL_STATE for seal in seals)


def restore_call_state(turns: list[Message | Step], issuer: str) -> None:
    """For a history whose foreign reasoning is gone, and whose results each have a call."""
    for step in turns:
        if not isinstance(step, Step):
            continue
        states = _take_states(step)
        issued: dict[str, str] = {}
        for call in step.blocks:
            if isinstance(call, ToolCall):
                call._state = states.get(call.id)
                sealed_id = call._state and call._state.pop("id", None)
                own = sealed_id if isinstance(sealed_id, str) else _unwrapped_id(call, issuer)
                if own:
                    call._issued_as = issued[call.id] = own
        for result in step.results if issued else ():
            result._issued_as = issued.get(result.call_id, "")


def _take_states(step: Step) -> dict[str, Json]:
    states: dict[str, Json] = {}
    kept = []
    for block in step.blocks:
        if isinstance(block, Reasoning) and block.seal and block.seal.field == CALL_STATE:
            with suppress(msgspec.DecodeError, RecursionError):
                states.setdefault(block.seal.item_id, {}).update(_STATE.decode(block.seal.secret))
        else:
            kept.append(block)
    step.blocks = kept
    return states
