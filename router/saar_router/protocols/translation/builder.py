"""Turns the fragments of a reply, in the order that they come, into one block after another."""

from collections import deque

import msgspec

from saar_router.protocols._reported import ReportedUsage
from saar_router.protocols.translation._call_state import CALL_STATE, wrapped_id
from saar_router.protocols.translation._stop_sequences import TextCutter
from saar_router.protocols.translation.form import (
    Block,
    Closed,
    Delta,
    Event,
    Opened,
    Reasoning,
    Refusal,
    Reply,
    Stop,
    Text,
    ToolCall,
)
from saar_router.protocols.translation.seal import Seal
from saar_router.protocols.translation.tools import PORTABLE_NAME, is_object
from saar_router.protocols.translation.wire import Json, bad_reply, new_id

_MAX_WHOLENESS_CHECKS = 32
"""Each reads all of a call's arguments. After them, later blocks wait for the call's end."""
_MOST_DISCARDED_CHARACTERS = 2000
"""After a stop sequence, the pool's usage is worth waiting for only if the reply ends soon."""


class Draft(msgspec.Struct, eq=False):
    block: Block
    fragments: list[str] = []
    sent: int = 0
    opened: bool = False
    ended: bool = False
    _checks: int = 0
    _checked_fragments: int = 0
    _state: Json = {}
    """What the pool needs back with this call, and the client has not been given yet."""

    def can_give_way(self) -> bool:
        """Parallel calls may interleave, so a call stays open until its arguments are whole."""
        if not isinstance(self.block, ToolCall):
            return True
        news = "".join(self.fragments[self._checked_fragments :]).rstrip()
        self._checked_fragments = len(self.fragments)
        if not news.endswith("}") or self._checks == _MAX_WHOLENESS_CHECKS:
            return False
        self._checks += 1
        return is_object("".join(self.fragments).rstrip())


class ReplyBuilder:
    def __init__(self, issuer: str, used_ids: set[str], stops: list[str] | None = None) -> None:
        """`stops` are the stop sequences that the pool was not sent."""
        self.reply = Reply()
        self.reported = ReportedUsage()
        self.complete = False
        """The pool has sent its last event."""
        self._issuer = issuer
        self._used_ids = used_ids
        self._events: list[Event] = []
        self._queue: deque[Draft] = deque()
        self._blank: list[str] = []
        self._calls: list[Draft] = []
        self._issued_ids: set[str] = set()
        self._cutter = TextCutter(stops) if stops else None
        self._is_cut = False
        self._discarded = 0

    def take_events(self) -> list[Event]:
        events, self._events = self._events, []
        return events

    def _openai_usage(self, stated: msgspec.Raw, *, final: bool) -> None:
        self.reply.usage = self.reported.read_openai(stated, final=final)
        self.reply.reasoning_tokens = self.reported.reasoning

    def _messages_usage(self, stated: msgspec.Raw, *, final: bool) -> None:
        self.reply.usage = self.reported.read_messages(stated, final=final)
        self.reply.reasoning_tokens = self.reported.reasoning

    def text(self, fragment: str) -> None:
        if self._is_cut:
            self._discard(fragment)
        elif self._cutter:
            self._add_text(self._cutter.cut(fragment))
            self._is_cut = self._cutter.found is not None
        else:
            self._add_text(fragment)

    def _discard(self, fragment: str) -> None:
        self._discarded += len(fragment)
        if self._discarded > _MOST_DISCARDED_CHARACTERS:
            self.stop(Stop.END)
            self.complete = True

    def _release_text(self) -> None:
        if self._cutter:
            self._add_text(self._cutter.release())

    def _add_text(self, fragment: str) -> None:
        # Tool parsers leave line breaks around calls, and Messages refuses a blank text block.
        if fragment.isspace() and not self._last(Text):
            self._blank.append(fragment)
        elif fragment:
            if self._blank:
                fragment, self._blank = "".join(self._blank) + fragment, []
            self.append(self._last(Text) or self._begin(Text()), fragment)

    def refusal(self, fragment: str) -> None:
        if fragment:
            self._release_text()
            self.append(self._last(Refusal) or self._begin(Refusal()), fragment)

    def reasoning(self, field: str, secret: str = "", item_id: str = "") -> Draft:
        self._release_text()
        return self._begin(Reasoning(seal=Seal(self._issuer, field, secret, item_id)))

    def call(self, call_id: str | None, name: str) -> Draft:
        self._release_text()
        self._calls.append(self._begin(ToolCall(call_id or "", name)))
        return self._calls[-1]

    def append(self, draft: Draft, fragment: str) -> None:
        if self._is_cut and draft not in self._queue:
            self._discard(fragment)
        elif draft.ended:
            if fragment.strip():
                raise bad_reply("a block went on after its end.")
        elif fragment:
            draft.fragments.append(fragment)
            self._advance()

    def end(self, draft: Draft) -> None:
        draft.ended = True
        self._advance()

    def stop(self, reason: Stop) -> None:
        self._release_text()
        if self._blank and not self._queue and not self.reply.blocks:
            self.append(self._begin(Text()), "".join(self._blank))
        for draft in self._queue:
            draft.ended = True
        self._advance()
        for call in self._calls:
            if call.opened:
                self._hand_over_state(call)
        if self._cutter and self._is_cut:
            reason, self.reply.stop_sequence = Stop.END, self._cutter.found
        if reason in (Stop.END, Stop.TOOLS):
            # vLLM ends a named call with `stop`, and some parsers say `tool_calls` without one.
            calls = [block for block in self.reply.blocks if isinstance(block, ToolCall)]
            cut_off = calls and self.reply.stop_sequence and not is_object(calls[-1].arguments)
            reason = Stop.TOOLS if calls and not cut_off else Stop.END
        self.reply.stop = reason

    def _last(self, kind: type[Block]) -> Draft | None:
        return self._queue[-1] if self._queue and isinstance(self._queue[-1].block, kind) else None

    def _begin(self, block: Block) -> Draft:
        draft = Draft(block)
        if not self._is_cut:
            self._queue.append(draft)
        return draft

    def _advance(self) -> None:
        while self._queue:
            draft = self._queue[0]
            ends = draft.ended or (len(self._queue) > 1 and draft.can_give_way())
            if not draft.opened:
                is_nameless = isinstance(draft.block, ToolCall) and not draft.block.name
                if not (draft.ended or ((ends or draft.fragments) and not is_nameless)):
                    return
                self._open(draft)
            if draft.sent < len(draft.fragments):
                self._events.append(Delta(draft.block, "".join(draft.fragments[draft.sent :])))
                draft.sent = len(draft.fragments)
            if not ends:
                return
            self._close(self._queue.popleft())

    def _open(self, draft: Draft) -> None:
        block = draft.block
        if isinstance(block, ToolCall):
            if not block.name:
                raise bad_reply("a tool call has no name.")
            # Claude Code drops a call whose id it has seen, and the next pool may be stricter.
            if block.id in self._used_ids or not PORTABLE_NAME.fullmatch(block.id):
                block.id = self._id_for_the_client(draft, block)
            else:
                self._issued_ids.add(block.id)
            self._used_ids.add(block.id)
            self._hand_over_state(draft)
            draft.fragments = draft.fragments or ["{}"]
        draft.opened = True
        self.reply.blocks.append(block)
        self._events.append(Opened(block))

    def _id_for_the_client(self, draft: Draft, call: ToolCall) -> str:
        # An id that does not tell this reply's calls apart is of no use to the pool either.
        if not call.id or call.id in self._issued_ids:
            return new_id("call_")
        self._issued_ids.add(call.id)
        if wrapped := wrapped_id(call.id, call.name, self._issuer):
            return wrapped
        draft._state["id"] = call.id
        return new_id("call_")

    def _hand_over_state(self, draft: Draft) -> None:
        """It goes before its call where it is known by then, and else at the reply's end."""
        if draft._state and isinstance(draft.block, ToolCall):
            secret, draft._state = msgspec.json.encode(draft._state).decode(), {}
            block = Reasoning(seal=Seal(self._issuer, CALL_STATE, secret, draft.block.id))
            self.reply.blocks.append(block)
            self._events += [Opened(block), Closed(block)]

    def _close(self, draft: Draft) -> None:
        draft.ended = True
        if isinstance(draft.block, ToolCall):
            draft.block.arguments = "".join(draft.fragments)
        else:
            draft.block.text = "".join(draft.fragments)
        self._events.append(Closed(draft.block))
