"""One request's dealings with session memory: a read, perhaps a claim, and the writes."""

import time
from collections.abc import Collection, Mapping
from itertools import chain
from zlib import crc32

from msgspec.structs import replace

from saar_router.memory._sessions import keys
from saar_router.memory._sessions.contract import Memory, SessionWrite
from saar_router.policy._session import ownership
from saar_router.policy._session.ownership import Soundness
from saar_router.policy._settling.reply import ReplyFacts
from saar_router.policy._settling.settle import session_after
from saar_router.policy.outcome import Cause, Choice
from saar_router.policy.state import Owner, Recall, Session
from saar_router.policy.turn import Turn
from saar_router.protocols._call_ids import PLAIN_ID
from saar_router.protocols.digest import digest
from saar_router.protocols.errors import ApiError, invalid_request
from saar_router.protocols.passage import Passage
from saar_router.protocols.replies.base import Issued
from saar_router.protocols.requests import Request
from saar_router.resources.pool import Api

# With API keys on, each is a read of its own.
_MOST_REFERENCES = 2000
_SAMPLED_ODD_IDS = 4
_SOUND = Soundness()


def unknown_state() -> ApiError:
    return ApiError(
        400,
        "previous_response_not_found",
        "The response, conversation or item that this request refers to is not available: the "
        "replica that held it is gone, has restarted or is unknown. Resend the full history, "
        "without previous_response_id, conversation or item references.",
        param="previous_response_id",
    )


def memory_lost() -> ApiError:
    message = "Session memory is unreachable, so the owner of this turn is unknown. Retry shortly."
    return ApiError(503, Cause.MEMORY_LOST, message)


class Recollection:
    def __init__(self, memory: Memory, request: Request, turn: Turn, turn_id: str) -> None:
        self._memory = memory
        self._request = request
        self._turn = turn
        self._turn_id = turn_id
        self._latest_words = crc32(turn.user_bytes)
        self._version = ""
        self._claimed: Session | None = None
        self._reasoning_owner: Owner | None = None
        self._reasoning_refused_by = ""
        self._odd_id_pools: Collection[str] = ()
        self._read_at = 0.0
        self._soundness = _SOUND
        self._unfinished_calls: dict[str, Owner] = {}
        self.recall = Recall()

    async def read(self) -> Recall:
        request, caller, history = self._request, self._turn.caller, self._request.history
        call_ids = history.answered_call_ids() if history.result_ids else []
        call_keys = self._call_keys(call_ids, history.place_of_last_turn()) if call_ids else ()
        named = [(Issued.STORED_ID, state_id) for state_id in request.state_ids]
        own_keys = self._own_keys_by_anyones() if caller and named else {}
        if not named and request.sealed_state:
            named = [(Issued.SEALED_STATE, request.sealed_state)]
        state_keys = [keys.issued_key(caller, *state) for state in named]
        reasoning = [request.last_reasoning] if request.last_reasoning else []
        reasoning_keys = [keys.issued_key(caller, Issued.REASONING, name) for name in reasoning]

        wanted = [*chain(*call_keys), *state_keys, *reasoning_keys]
        if odd := request._odd_call_ids:
            sample = {*odd[:_SAMPLED_ODD_IDS], *odd[-_SAMPLED_ODD_IDS:]}
            odd_keys = [keys.call_key(self._conversation_scope(), call_id) for call_id in sample]
            wanted = list(dict.fromkeys([*wanted, *odd_keys]))
        if own_keys:
            wanted = list(dict.fromkeys([*wanted, *own_keys, *own_keys.values()]))
        snapshot = await self._memory.read(self._turn.session_key or None, wanted)
        owners = snapshot.owners
        if odd:
            self._odd_id_pools = {owners[key].pool for key in odd_keys if key in owners}
        for anyones_key, own_key in own_keys.items():
            if anyones_key in owners and own_key not in owners:
                # The two records are written apart, so one may still be in a router's backlog.
                raise memory_lost() if snapshot.degraded else unknown_state()
        self._version, self._read_at = snapshot.version, time.monotonic()
        self._soundness = Soundness(snapshot.now, snapshot.degraded, snapshot.intact_since)
        self._reasoning_owner = _first(owners, reasoning_keys)
        recall = self.recall = Recall(
            now=snapshot.now,
            session=snapshot.session,
            state_owner=_first(owners, state_keys),
            degraded=snapshot.degraded,
        )
        if call_ids:
            recall.call_owner, recall.call_owner_doubtful = ownership.call_owner(
                ownership.CallRecords(*[_first(owners, names) for names in call_keys]),
                call_ids[0],
                history.depths()[0],
                self._soundness,
            )
        return recall

    def _call_keys(self, call_ids: list[str], place: str) -> tuple[list[str], ...]:
        """In the order of `CallRecords`."""
        caller, session = self._turn.caller, self._turn.session_key
        scope = keys.place_scope(caller, place, session)
        placed = [keys.call_key(scope, call_id) for call_id in call_ids]
        if session:
            return placed, [keys.call_key(session, call_id) for call_id in call_ids], []
        return placed, [], keys.unplaced_call_keys(caller, call_ids[:1])

    def _conversation_scope(self) -> str:
        return self._turn.session_key or keys.opening_key(self._turn.caller, self._request.history)

    def wrote_odd_ids(self, choice: Choice) -> bool:
        """Whether the pool issued ids of this history that Messages forbids, and so takes them."""
        return choice.pool.name in self._odd_id_pools

    def _own_keys_by_anyones(self) -> dict[str, str]:
        """For each stored id of the request. One with only anyone's record is another caller's."""
        request, caller, kind = self._request, self._turn.caller, Issued.STORED_ID
        if len(request.earlier_references) >= _MOST_REFERENCES:
            message = f"The request has more than {_MOST_REFERENCES:,} item references."
            raise invalid_request(f"{message} Send previous_response_id instead.", "input")
        return {
            keys.anyones_key(kind, name): keys.issued_key(caller, kind, name)
            for name in request.state_ids + request.earlier_references
        }

    async def claim(self, choice: Choice) -> bool:
        """False when another request moved the session first."""
        held = self._claimed or self.recall.session
        if (
            not self._turn.session_key
            or not choice.session
            or (held and held.pool == choice.session.pool)
        ):
            return True
        claim = SessionWrite(self._turn.session_key, self._turn_id, choice.session)
        # Set first, so that a hang-up during the call still releases the claim.
        self._claimed = choice.session
        if await self._memory.claim(self._version, claim):
            self._version = self._turn_id
        else:
            self._claimed = None
        return self.has_open_claim

    async def renew_claim(self) -> None:
        """A claim that another request has replaced stays lost."""
        if self._claimed:
            claim = SessionWrite(self._turn.session_key, self._turn_id, self._claimed)
            await self._memory.claim(self._turn_id, claim)

    @property
    def has_open_claim(self) -> bool:
        return self._claimed is not None

    async def release(self) -> None:
        self._claimed = None
        await self._memory.release(self._turn.session_key, self._turn_id)

    def foreign_reasoning(self, choice: Choice) -> str:
        """The digest of the last block of reasoning that the chosen pool must not get."""
        last, session = self._request.last_reasoning, self.recall.session
        if last and choice.pool.name == self._reasoning_refused_by:
            return last
        return ownership.foreign_reasoning(last, self._reasoning_owner, session, choice)

    def disown_reasoning(self, choice: Choice) -> bool:
        """The pool cannot verify the request's reasoning. False when it got none."""
        if self._request.last_reasoning in (None, self.foreign_reasoning(choice)):
            return False
        self._reasoning_refused_by = choice.pool.name
        return True

    def facts_of(self, choice: Choice, passage: Passage) -> ReplyFacts:
        request, reply, usage = self._request, passage.reply, passage.estimated_usage()
        finished = reply.ended and not reply.error
        needs_place = not finished or (choice.session and choice.session.unfinished)
        return ReplyFacts(
            now=self._now(),
            replay_id=self._turn_id,
            prompt_tokens=usage.prompt_tokens,
            cached_tokens=usage.cached_tokens,
            written_tokens=usage.cache_creation_tokens,
            output_tokens=usage.completion_tokens,
            estimated=not passage.usage_is_whole,
            called_tool=reply.called_tool,
            finished=finished,
            place=digest(request.history.depths()[0], *request.state_ids) if needs_place else "",
        )

    async def write(self, choice: Choice, passage: Passage) -> None:
        await self._memory.write(self._session(choice, passage), self._owners(choice, passage))

    def write_behind(self, choice: Choice, passage: Passage, *, is_last: bool = False) -> None:
        owners = self._owners(choice, passage, is_cut_short=is_last)
        self._memory.write_behind(self._session(choice, passage), owners)

    def _now(self) -> float:
        return self.recall.now + time.monotonic() - self._read_at

    def _session(self, choice: Choice, passage: Passage) -> SessionWrite | None:
        self._claimed = None
        if not self._turn.session_key:
            return None
        session = session_after(self.recall.session, choice, self.facts_of(choice, passage))
        return SessionWrite(self._turn.session_key, self._version, session) if session else None

    def _owners(
        self, choice: Choice, passage: Passage, is_cut_short: bool = False
    ) -> dict[str, Owner]:
        request, caller = self._request, self._turn.caller
        issued, passage.reply.unrecorded = passage.reply.unrecorded, []
        if issued and request.conversation_id:
            issued.append((Issued.STORED_ID, request.conversation_id))
        if request.last_reasoning and choice.pool.name == self._reasoning_refused_by:
            # The reply may bring no reasoning of its own to carry the mark.
            issued.append((Issued.REASONING, request.last_reasoning))
        # A whole reply is cut short too when its client hangs up during the write before it.
        finished = passage.reply.ended and not (passage.reply.error or is_cut_short)
        owners: dict[str, Owner] = {}
        for kind, name in issued:
            if kind is Issued.TOOL_CALL:
                records = self._call_records(choice, name)
                if ownership.may_be_resent_elsewhere(choice):
                    self._unfinished_calls |= records
                    records = records if finished else self._as_unfinished(records, broken=False)
                owners |= records
            elif kind is Issued.REASONING:
                foreign = self.foreign_reasoning(choice)
                record = replace(ownership.issuer(choice), foreign_until=foreign)
                owners[keys.issued_key(caller, kind, name)] = record
            else:
                owners[keys.issued_key(caller, kind, name)] = ownership.state_record(choice)
                if caller and kind is Issued.STORED_ID:
                    owners[keys.anyones_key(kind, name)] = ownership.issuer(choice)
        if finished:
            return self._unfinished_calls | owners
        if passage.reply.ended or is_cut_short:
            return owners | self._as_unfinished(self._unfinished_calls, broken=True)
        return owners

    def _as_unfinished(self, calls: dict[str, Owner], *, broken: bool) -> dict[str, Owner]:
        now = self._now()
        return {key: replace(call, unfinished_at=now, broken=broken) for key, call in calls.items()}

    def _call_records(self, choice: Choice, call_id: str) -> dict[str, Owner]:
        history = self._request.history
        words = crc32(history.first_words.encode(), self._latest_words)
        record = ownership.call_record(choice, history.depths()[1], words)
        placed, *others = chain(*self._call_keys([call_id], history.place_of_reply()))
        may_be_odd = not (ownership.is_rare(call_id) and PLAIN_ID.fullmatch(call_id))
        if may_be_odd and self._request.api is Api.MESSAGES and not self._turn.session_key:
            others.append(keys.call_key(self._conversation_scope(), call_id))
        unplaced = ownership.unplaced_record(record, call_id, self._soundness)
        return {placed: record, **dict.fromkeys(others, unplaced)}


def _first(owners: Mapping[str, Owner], names: list[str]) -> Owner | None:
    return next(filter(None, map(owners.get, names)), None)
