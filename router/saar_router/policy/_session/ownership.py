"""Who owns what a request sends back, and the records that a reply leaves to tell it."""

import re
from typing import NamedTuple

from msgspec.structs import replace

from saar_router.policy.outcome import Choice, Reason
from saar_router.policy.state import Owner, Session

_GUESSES = (Reason.OWNER_ASSUMED, Reason.OWNER_UNKNOWN)
LONG_ID_LENGTH = 16
_LONGEST_TOOL_SECONDS = 3600
_NUMBERED = re.compile(r"[:_-]\d{1,4}$")


class CallRecords(NamedTuple):
    """What memory holds of the tool call that a turn answers."""

    placed: Owner | None
    """Filed under the call's id and its place in the conversation."""
    in_session: Owner | None
    """Under its id and the session, for a client that has rewritten its history."""
    anywhere: Owner | None
    """Under its id alone, for such a client without a session."""


def is_rare(call_id: str) -> bool:
    """Whether it looks random, and not counted like `call_0` or `functions.read_file:0`."""
    return len(call_id) >= LONG_ID_LENGTH and not _NUMBERED.search(call_id)


class Soundness(NamedTuple):
    """How far memory can be trusted to hold what was written."""

    now: float = 0.0
    degraded: bool = False
    intact_since: float = 0.0
    """It may lack writes from before this time."""

    @property
    def may_lack_open_calls(self) -> bool:
        return self.degraded or max(0, self.now - _LONGEST_TOOL_SECONDS) < self.intact_since


def call_owner(
    records: CallRecords, call_id: str, depth: int, memory: Soundness
) -> tuple[Owner | None, bool]:
    """The call's owner, and whether that is only a guess. `depth` entries precede the call."""
    call = records.placed or records.in_session
    if call is None:
        return records.anywhere, records.anywhere is not None
    latest = records.in_session
    if (
        latest
        and latest.pool != call.pool
        and latest.words == call.words
        and latest.depth > call.depth
    ):
        return latest, True  # Trimming may have slid that later call into an earlier one's place.
    is_doubtful = (
        call.claimants > 1
        # Another branch's, which shows no rival because this call's record was lost.
        or (records.placed is None and memory.may_lack_open_calls and not is_rare(call_id))
        # An earlier call's: the record of this one was lost.
        or call.depth < depth
        # A later call's, from a first try at this turn, which was a guess.
        or (call.depth > depth and call.after_guess)
        # A broken reply's: the request may have been resent to another pool, and that record lost.
        or (
            call.unfinished_at > 0 and (memory.degraded or call.unfinished_at < memory.intact_since)
        )
    )
    return call, is_doubtful


def succeed(earlier: Owner | None, record: Owner) -> Owner:
    """What a store keeps when `record` replaces `earlier`. `write.lua` does the same.

    A reply that broke off was resent, so its call is no rival.
    """
    if earlier is None or record.claimants != 1:
        return record
    is_rival = earlier.pool != record.pool and not earlier.broken
    return replace(record, claimants=2) if is_rival or earlier.claimants > 1 else record


def foreign_reasoning(
    last: str | None, owner: Owner | None, session: Session | None, choice: Choice
) -> str:
    """The digest of the last block of reasoning that the chosen pool must not get.

    `last` is that of the request's last block, and `owner` its record.
    """
    if last is None:
        return ""
    if owner:
        return owner.foreign_until if owner.pool == choice.pool.name else last
    # With no record, it is foreign if the session has ever been elsewhere.
    has_moved = session is not None and (session.switches or session.pool != choice.pool.name)
    return last if has_moved and not choice.locked else ""


def issuer(choice: Choice) -> Owner:
    return Owner(choice.pool.name, choice.replica.id, choice.route.name if choice.route else "")


def state_record(choice: Choice) -> Owner:
    binding = choice.route is None or choice.route.rules.context_portability_hard_lock
    return replace(issuer(choice), binding=binding)


def call_record(choice: Choice, depth: int, words: int) -> Owner:
    binding = choice.route is None or choice.route.rules.tool_loop_hard_lock
    guessed = choice.reason in _GUESSES
    return replace(
        issuer(choice), binding=binding, depth=depth, after_guess=guessed, claimants=1, words=words
    )


def unplaced_record(record: Owner, call_id: str, memory: Soundness) -> Owner:
    """After a loss, a rival may be gone. The mark tells routers that did not see the loss."""
    is_open_to_doubt = memory.may_lack_open_calls and not is_rare(call_id)
    return replace(record, claimants=2) if is_open_to_doubt else record


def may_be_resent_elsewhere(choice: Choice) -> bool:
    return choice.reason in _GUESSES or not choice.locked
