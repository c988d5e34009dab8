"""A conversation, seen the same way in all three APIs. It decodes from the end, as asked."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

import msgspec
from msgspec import Raw

from saar_router.policy.turn import (
    READ_STEPS,
    RECENT_STEPS,
    RECENT_USER_TEXTS,
    STEP_CHARACTERS,
    TEXT_CHARACTERS,
    Activity,
    ToolStep,
)
from saar_router.protocols.boilerplate import unwrapped, user_words
from saar_router.protocols.digest import digest
from saar_router.protocols.errors import ApiError
from saar_router.protocols.requests.fields import loose_text

MATCHED_CHARACTERS = 2**20
_ACTIVITY_ENTRIES = 400
_UNREAD_STEP = ToolStep("", "", "")


class Call(msgspec.Struct, gc=False):
    id: str
    name: str
    arguments: Raw


class Result(msgspec.Struct, gc=False):
    call_id: str
    output: Raw
    flagged_error: bool = False


class Entry(msgspec.Struct, gc=False):
    """A message or an item."""

    role: str | None = None

    def by_model(self) -> bool:
        return self.role == "assistant"

    def size(self) -> int:
        raise NotImplementedError

    def texts(self) -> list[str]:
        raise NotImplementedError

    def calls(self) -> list[Call]:
        raise NotImplementedError

    def results(self) -> list[Result]:
        raise NotImplementedError


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length // 2]}\n{text[-length // 2 :]}"


class History:
    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = entries
        # A closing assistant message is a prefill, and belongs to the reply that is asked for.
        self._end = self._run_start(len(entries), by_model=True)
        self._tail_start = self._run_start(self._end, by_model=False)
        self.tail = entries[self._tail_start : self._end]
        """What follows the last assistant turn."""
        self._last_turn_start = self._run_start(self._tail_start, by_model=True)
        self._by_user = [index for index, entry in enumerate(entries) if entry.role == "user"]
        self._texts: dict[int, list[str]] = {}
        self._words: dict[int, str] = {}
        self._places: dict[int, str] = {}
        self._earlier_turns: int | None = None
        self._first_words: str | None = None
        self._activity: Activity | None = None
        self.result_ids: list[str] = []
        self._tail_texts: list[str] = []
        for index, entry in enumerate(self.tail, self._tail_start):
            for result in entry.results():
                self.result_ids.append(result.call_id)
            if entry.role == "user":
                self._tail_texts += self._texts_at(index)

    def read_ahead(self) -> None:
        """Decodes now what may be asked for later. A fault is raised only then."""
        with suppress(ApiError):
            self.activity()
            self.place_of_last_turn()
            self.place_of_reply()

    def release(self, *, keep_place: bool) -> None:
        """Leaves `depths`, and with `keep_place` also `place_of_reply` and `first_words`."""
        if keep_place and self.entries:
            self._first_words = self.first_words
            self.place_of_reply()
        self.entries, self.tail, self._by_user = (), (), []
        self._texts, self._words, self._tail_texts, self._activity = {}, {}, [], None

    def _run_start(self, end: int, *, by_model: bool) -> int:
        while end and self.entries[end - 1].by_model() == by_model:
            end -= 1
        return end

    def _user_words(self, indexes: range) -> Iterator[str]:
        for index in self._by_user[:: indexes.step]:
            if index in indexes and (words := self._words_at(index)):
                yield words

    def _texts_at(self, index: int) -> list[str]:
        if index not in self._texts:
            self._texts[index] = list(map(unwrapped, self.entries[index].texts()))
        return self._texts[index]

    def _words_at(self, index: int) -> str:
        if index not in self._words:
            self._words[index] = clip(user_words(self._texts_at(index)), MATCHED_CHARACTERS)
        return self._words[index]

    def _latest_words(self, end: int) -> str:
        return next(self._user_words(range(end - 1, -1, -1)), "")

    @property
    def first_words(self) -> str:
        if self._first_words is None:
            self._first_words = next(self._user_words(range(self._end)), "")
        return self._first_words

    @property
    def latest_words(self) -> str:
        return self._latest_words(self._end)

    def tail_starts_with(self, openings: str | tuple[str, ...]) -> bool:
        """Whether any user text after the last assistant turn has such an opening."""
        return any(text.startswith(openings) for text in self._tail_texts)

    @property
    def ends_in_reminder(self) -> bool:
        """Whether an assistant turn is followed by nothing but text that the client wrapped."""
        return bool(self._tail_start and self._tail_texts) and not any(self._tail_texts)

    def answered_call_ids(self) -> list[str]:
        """Ids that lead to the issuer of the calls that are answered, the surest first.

        A reply's first call is recorded before the client sees it; later ones just after.
        """
        turn = self.entries[self._last_turn_start : self._tail_start]
        first_call = [call.id for entry in turn for call in entry.calls()][:1]
        return list(dict.fromkeys(first_call + self.result_ids[:2] + self.result_ids[-1:]))

    def depths(self) -> tuple[int, int]:
        """How many entries precede the last assistant turn, and the reply."""
        return self._last_turn_start, self._end

    def place_of_reply(self) -> str:
        """Names the place in this conversation at which the reply will stand."""
        return self._place(self._end)

    def place_of_last_turn(self) -> str:
        """What `place_of_reply` was in the request that the last assistant turn answered."""
        return self._place(self._last_turn_start)

    def _place(self, end: int) -> str:
        if end not in self._places:
            if self._earlier_turns is None:
                by_model = bytes([e.by_model() for e in self.entries[: self._last_turn_start]])
                # A user's entry precedes the last turn, so each earlier turn has one behind it.
                self._earlier_turns = by_model.count(b"\1\0")
            turns = self._earlier_turns + (self._last_turn_start < self._tail_start <= end)
            latest = self._latest_words(end)
            self._places[end] = digest(self.first_words if latest else "", latest, turns)
        return self._places[end]

    def activity(self) -> Activity:
        if self._activity is None:
            self._activity = self._read_activity()
        return self._activity

    def _read_activity(self) -> Activity:
        indexes = range(self._end - 1, max(-1, self._end - 1 - _ACTIVITY_ENTRIES), -1)
        texts = list(islice(self._user_words(indexes), RECENT_USER_TEXTS)) or [self.latest_words]
        results: dict[str, Result] = {}
        steps: list[ToolStep] = []
        seen_results, since_text = 0, None
        for index in indexes:
            entry = self.entries[index]
            if since_text is None and entry.role == "user" and self._words_at(index):
                since_text = seen_results
            for result in entry.results():
                results[result.call_id] = result
                seen_results += 1
            for call in entry.calls()[: -RECENT_STEPS - 1 : -1]:
                if answer := results.pop(call.id, None):
                    steps.append(_step(call, answer) if len(steps) < READ_STEPS else _UNREAD_STEP)
            if len(steps) >= RECENT_STEPS:
                break
        # Provider state holds the calls that these results answer.
        unpaired = [_step(None, result) for result in results.values()] if not steps else []
        recent = (unpaired or steps[::-1])[-RECENT_STEPS:]
        last_turn = self.entries[self._last_turn_start : self._tail_start]
        return Activity(
            user_texts=tuple(clip(text, TEXT_CHARACTERS) for text in reversed(texts) if text),
            steps=tuple(recent),
            last_reply=clip("\n".join(t for e in last_turn for t in e.texts()), TEXT_CHARACTERS),
            steps_since_text=len(recent) if since_text is None else min(since_text, len(recent)),
        )


def _step(call: Call | None, result: Result) -> ToolStep:
    arguments = clip(loose_text(call.arguments), STEP_CHARACTERS) if call else ""
    output = clip(loose_text(result.output), STEP_CHARACTERS)
    return ToolStep(call.name if call else "", arguments, output, result.flagged_error)
