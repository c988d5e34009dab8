"""Turns the fragments of a reply, in the order that they come, into one block after another."""

from collections import deque

import msgspec

from saar_router.protocols._reported import ReportedUsage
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
from saar_router.protocols.translation.wire import bad_reply, new_id

_MAX_WHOLENESS_CHECKS = 32
"""Each reads all of a call's arguments. After them, later blocks wait for the call's end."""


class Draft(msgspec.Struct, eq=False):
    block: Block
    fragments: list[str] = []
    sent: int = 0
    opened: bool = False
    ended: bool = False
    _checks: int = 0
    _checked_fragments: int = 0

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
    def __init__(self, issuer: str, used_ids: set[str]) -> None:
        self.reply = Reply()
        self.reported = ReportedUsage()
        self.complete = False
        """The pool has sent its last event."""
        self._issuer = issuer
        self._used_ids = used_ids
        self._events: list[Event] = []
        self._queue: deque[Draft] = deque()
        self._blank: list[str] = []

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
        # Tool parsers leave line breaks around calls, and Messages refuses a blank text block.
        if fragment.isspace() and not self._last(Text):
            self._blank.append(fragment)
        elif fragment:
            if self._blank:
                fragment, self._blank = "".join(self._blank) + fragment, []
            self.append(self._last(Text) or self._begin(Text()), fragment)

    def refusal(self, fragment: str) -> None:
        if fragment:
            self.append(self._last(Refusal) or self._begin(Refusal()), fragment)

    def reasoning(self, field: str, secret: str = "", item_id: str = "") -> Draft:
        return self._begin(Reasoning(seal=Seal(self._issuer, field, secret, item_id)))

    def call(self, call_id: str | None, name: str) -> Draft:
        return self._begin(ToolCall(call_id or "", name))

    def append(self, draft: Draft, fragment: str) -> None:
        if draft.ended:
            if fragment.strip():
                raise bad_reply("a block went on after its end.")
        elif fragment:
            draft.fragments.append(fragment)
            self._advance()

    def end(self, draft: Draft) -> None:
        draft.ended = True
        self._advance()

    def stop(self, reason: Stop) -> None:
        if self._blank and not self._queue and not self.reply.blocks:
            self.append(self._begin(Text()), "".join(self._blank))
        for draft in self._queue:
            draft.ended = True
        self._advance()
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
        self._queue.append(draft)
        return draft

    def _advance(self) -> None:
        while self._queue:
            draft = self._queue[0]
            ends = draft.ended or (len(self._queue) > 1 and draft.can_give_way())
            if not draft.opened:
                if not (ends or draft.fragments):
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
                block.id = new_id("call_")
            self._used_ids.add(block.id)
            draft.fragments = draft.fragments or ["{}"]
        draft.opened = True
        self.reply.blocks.append(block)
        self._events.append(Opened(block))

    def _close(self, draft: Draft) -> None:
        draft.ended = True
        if isinstance(draft.block, ToolCall):
            draft.block.arguments = "".join(draft.fragments)
        else:
            draft.block.text = "".join(draft.fragments)
        self._events.append(Closed(draft.block))
