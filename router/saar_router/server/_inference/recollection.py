"""One request's dealings with session memory: a read, perhaps a claim, and the writes."""

import time

from msgspec.structs import replace

from saar_router.memory._sessions import keys
from saar_router.memory._sessions.contract import Memory, SessionWrite, Snapshot
from saar_router.policy._session.remembering import remember_reply
from saar_router.policy.outcome import Choice, Reason
from saar_router.policy.state import Owner, Recall, Session
from saar_router.policy.turn import Turn
from saar_router.protocols.digest import digest
from saar_router.protocols.errors import ApiError, invalid_request
from saar_router.protocols.passage import Passage
from saar_router.protocols.replies.base import Issued
from saar_router.protocols.requests import Request
from saar_router.protocols.usage import Usage

_GUESSES = (Reason.OWNER_ASSUMED, Reason.OWNER_UNKNOWN)
# With API keys on, each is a read of its own.
_MOST_REFERENCES = 2000


def unknown_state() -> ApiError:
    return ApiError(
        400,
        "previous_response_not_found",
        "The response, conversation or item that this request refers to is not available: the "
        "replica that held it is gone, has restarted or is unknown. Resend the full history, "
        "without previous_response_id, conversation or item references.",
        param="previous_response_id",
    )


class Recollection:
    def __init__(self, memory: Memory, request: Request, turn: Turn, turn_id: str) -> None:
        self._memory = memory
        self._request = request
        self._turn = turn
        self._turn_id = turn_id
        self._version = ""
        self._claimed: Session | None = None
        self._reasoning_owner: Owner | None = None
        self._read_at = 0.0
        self._unfinished_calls: dict[str, Owner] = {}
        self.recall = Recall()

    async def read(self) -> Recall:
        request, caller, history = self._request, self._turn.caller, self._request.history
        call_keys, guess_keys = [], []
        if history.result_ids:
            call_ids = history.answered_call_ids()
            scope = self._turn.session_key or keys.place_scope(caller, history.place_of_last_turn())
            call_keys = [keys.call_key(scope, call_id) for call_id in call_ids]
            if not self._turn.session_key:
                guess_keys = keys.unplaced_call_keys(caller, call_ids[:1])
        named = [(Issued.STORED_ID, state_id) for state_id in request.state_ids]
        own_keys = self._own_keys_by_anyones() if caller and named else {}
        if not named and request.sealed_state:
            named = [(Issued.SEALED_STATE, request.sealed_state)]
        state_keys = [keys.issued_key(caller, *state) for state in named]
        reasoning = [request.last_reasoning] if request.last_reasoning else []
        reasoning_keys = [keys.issued_key(caller, Issued.REASONING, name) for name in reasoning]

        wanted = call_keys + guess_keys + state_keys + reasoning_keys
        if own_keys:
            wanted = list(dict.fromkeys([*wanted, *own_keys, *own_keys.values()]))
        snapshot = await self._memory.read(self._turn.session_key or None, wanted)
        owners = snapshot.owners
        for anyones_key, own_key in own_keys.items():
            if anyones_key in owners and own_key not in owners:
                raise unknown_state()
        self._version, self._read_at = snapshot.version, time.monotonic()
        self._reasoning_owner = next(filter(None, map(owners.get, reasoning_keys)), None)
        call_owner = next(filter(None, map(owners.get, call_keys)), None)
        guessed_owner = next(filter(None, map(owners.get, guess_keys)), None)
        self.recall = Recall(
            now=snapshot.now,
            session=snapshot.session,
            call_owner=call_owner or guessed_owner,
            call_owner_doubtful=self._is_doubtful(call_owner, snapshot)
            if call_owner
            else guessed_owner is not None,
            state_owner=next(filter(None, map(owners.get, state_keys)), None),
            degraded=snapshot.degraded,
        )
        return self.recall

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

    def _is_doubtful(self, call: Owner, snapshot: Snapshot) -> bool:
        """Some servers number their calls afresh in each reply, so a record may be of another."""
        depth = self._request.history.depths()[0]
        if call.depth < depth:
            return True  # An earlier call's: the record of this one was lost.
        if call.depth > depth and call.after_guess:
            return True  # A later call's, from a first try at this turn, which was a guess.
        # A broken reply's: the request may have been resent to another pool, and that record lost.
        return bool(call.unfinished_at) and (
            snapshot.degraded or call.unfinished_at < snapshot.intact_since
        )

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

    @property
    def has_open_claim(self) -> bool:
        return self._claimed is not None

    async def release(self) -> None:
        self._claimed = None
        await self._memory.release(self._turn.session_key, self._turn_id)

    def foreign_reasoning(self, choice: Choice) -> str:
        """The digest of the last block of reasoning that the chosen pool must not get."""
        last, owner = self._request.last_reasoning, self._reasoning_owner
        if last is None:
            return ""
        if owner:
            return owner.foreign_until if owner.pool == choice.pool.name else last
        # With no record, it is foreign if the session has ever been elsewhere.
        session = self.recall.session
        has_moved = session is not None and (session.switches or session.pool != choice.pool.name)
        return last if has_moved and not choice.locked else ""

    async def write(self, choice: Choice, passage: Passage) -> None:
        await self._memory.write(self._session(choice, passage), self._owners(choice, passage))

    def write_behind(self, choice: Choice, passage: Passage) -> None:
        self._memory.write_behind(self._session(choice, passage), self._owners(choice, passage))

    def _now(self) -> float:
        return self.recall.now + time.monotonic() - self._read_at

    def _session(self, choice: Choice, passage: Passage) -> SessionWrite | None:
        self._claimed = None
        session, reply = choice.session, passage.reply
        if not self._turn.session_key or session is None:
            return None
        now = self._now()
        if choice.beside_session:
            return SessionWrite(self._turn.session_key, self._version, session)
        finished = reply.ended and not reply.error
        if reply.called_tool or finished:
            usage = passage.usage or Usage(self._request.context_tokens)
            session = remember_reply(
                self.recall.session,
                session,
                now=now,
                replay_id=self._turn_id,
                called_tool=reply.called_tool,
                prompt_tokens=usage.prompt_tokens,
                cached_tokens=usage.cached_tokens,
            )
            if session.unfinished or not finished:
                session = self._count_resend_once(session, finished)
        else:
            # The turn will be resent, and Escalation's judge asked about it again.
            streak = min(session.streak, self.recall.session.streak if self.recall.session else 0)
            session = replace(session, last_used=now, streak=streak)
        return SessionWrite(self._turn.session_key, self._version, session)

    def _count_resend_once(self, session: Session, finished: bool) -> Session:
        """After a stream breaks behind a call, some clients answer the call and others resend."""
        place = digest(self._request.history.depths()[0], *self._request.state_ids)
        turns = session.turns - (session.unfinished == place)
        return replace(session, turns=turns, unfinished="" if finished else place)

    def _owners(self, choice: Choice, passage: Passage) -> dict[str, Owner]:
        request, caller, route = self._request, self._turn.caller, choice.route
        issued, passage.reply.unrecorded = passage.reply.unrecorded, []
        if issued and request.conversation_id:
            issued.append((Issued.STORED_ID, request.conversation_id))
        owner = Owner(choice.pool.name, choice.replica.id, route.name if route else "")
        finished = passage.reply.ended and not passage.reply.error
        owners = dict(self._unfinished_calls) if finished else {}
        for kind, name in issued:
            if kind is Issued.TOOL_CALL:
                history = request.history
                scope = self._turn.session_key or keys.place_scope(caller, history.place_of_reply())
                binding = route is None or route.rules.tool_loop_hard_lock
                depth, guessed = history.depths()[1], choice.reason in _GUESSES
                record = replace(owner, binding=binding, depth=depth, after_guess=guessed)
                owners[key := keys.call_key(scope, name)] = record
                if not self._turn.session_key:
                    owners |= dict.fromkeys(keys.unplaced_call_keys(caller, [name]), record)
                if not finished and (guessed or not choice.locked):
                    self._unfinished_calls[key] = record
                    owners[key] = replace(record, unfinished_at=self._now())
            elif kind is Issued.REASONING:
                record = replace(owner, foreign_until=self.foreign_reasoning(choice))
                owners[keys.issued_key(caller, kind, name)] = record
            else:
                binding = route is None or route.rules.context_portability_hard_lock
                owners[keys.issued_key(caller, kind, name)] = replace(owner, binding=binding)
                if caller and kind is Issued.STORED_ID:
                    owners[keys.anyones_key(kind, name)] = owner
        return owners
