"""Which tool call each fragment of a chat stream belongs to.

OpenAI numbers the calls, and names each once. Other backends leave the index out, repeat it or
count chunks with it; leave the id out, repeat it or change it; and send whole calls twice.
"""

import re
from typing import NamedTuple

import msgspec
from msgspec import Raw

_STRUCTURE = re.compile(r'\\.?|["{}]', re.DOTALL)
_UNREADABLE = (msgspec.DecodeError, RecursionError)


class Function(msgspec.Struct, gc=False):
    name: str | None = None
    arguments: Raw = Raw(b"null")

    def text(self) -> str:
        """Some backends send the arguments as an object, not as its text."""
        try:
            return _TEXT.decode(self.arguments) or ""
        except msgspec.ValidationError:
            return msgspec.json.format(self.arguments, indent=-1).decode()


_TEXT: msgspec.json.Decoder[str | None] = msgspec.json.Decoder(str | None)


class StreamedCall:
    def __init__(self, number: int, call_id: str, name: str) -> None:
        self.number = number
        self.id = call_id
        self.name = name
        self.fragments: list[str] = []
        self._scanned = self._depth = 0
        self._in_string = self._escaped = self._closed = False

    def is_whole(self) -> bool:
        """Whether the arguments' outer braces have closed. Each fragment is read once."""
        for fragment in self.fragments[self._scanned :]:
            start, self._escaped = int(self._escaped), False
            for mark in _STRUCTURE.findall(fragment, start):
                self._escaped = mark == "\\"
                if mark == '"':
                    self._in_string = not self._in_string
                elif not self._in_string and mark in "{}":
                    self._depth += 1 if mark == "{" else -1
                    self._closed = self._depth <= 0
        self._scanned = len(self.fragments)
        return self._closed

    def has_arguments(self, text: str) -> bool:
        try:
            return bool(msgspec.json.decode(text) == msgspec.json.decode("".join(self.fragments)))
        except _UNREADABLE:
            return False


class Placed(NamedTuple):
    call: StreamedCall
    is_new: bool
    arguments: str
    """What the fragment adds to the call."""


class CallSorter:
    def __init__(self) -> None:
        self._calls: list[StreamedCall] = []
        self._by_index: dict[int | None, StreamedCall] = {}
        self._by_id: dict[str, StreamedCall] = {}

    def extend(self, index: int | None, function: Function) -> str | None:
        """The short way for nearly every fragment: more text for a call with the usual index.

        Returns that text, or None for a fragment that needs `place`.
        """
        call = self._by_index.get(index)
        if call is None or call.number != index or function.name:
            return None
        try:
            arguments = _TEXT.decode(function.arguments)
        except msgspec.ValidationError:
            return None
        if not arguments or "{" in arguments:
            return None
        call.fragments.append(arguments)
        return arguments

    def place(self, index: int | None, call_id: str, name: str, arguments: str) -> Placed:
        call = self._by_index.get(index)
        opens = arguments.lstrip().startswith("{")
        named = self._by_id.get(call_id)
        if call is None:
            call = self._under_new_index(named, call_id, name, arguments, opens)
        elif named and call.id != call_id:
            call = named
        if call and call_id and call.id not in ("", call_id):
            goes_on = name in ("", call.name) and (not name or (arguments and not opens))
            call = call if goes_on and not call.is_whole() else None
        if call and call.name and (name or opens) and call.is_whole():
            if _is_repeat(call, name, arguments, opens):
                return Placed(call, False, "")
            if call.fragments != ["{}"] or name not in ("", call.name) or (name and not call_id):
                return self._begin(index, call_id, name or call.name, arguments)
            # The empty object only held the place of the real arguments.
            call.fragments, call._scanned, call._closed = [], 0, False
        if call is None:
            return self._begin(index, call_id, name, arguments)
        if name and name != call.name and not (call.name and call.fragments):
            call.name = name if name.startswith(call.name) else call.name + name
        if call_id and not call.id:
            call.id, self._by_id[call_id] = call_id, call
        self._by_index[index] = call
        return _extended(call, arguments)

    def begin(self, call_id: str, name: str, arguments: str) -> Placed:
        """For a call that is known to be new, as is each one of an unstreamed reply."""
        return self._begin(None, call_id, name, arguments)

    def _under_new_index(
        self, named: StreamedCall | None, call_id: str, name: str, arguments: str, opens: bool
    ) -> StreamedCall | None:
        """The call that goes on, where a backend's index counts chunks or comes only at times."""
        call = named if call_id else self._calls[-1] if self._calls else None
        if call is None or name not in ("", call.name):
            return None
        if not name:
            return call if named or not arguments or not call.is_whole() else None
        return call if arguments and not opens and not call.is_whole() else None

    def _begin(self, index: int | None, call_id: str, name: str, arguments: str) -> Placed:
        call = StreamedCall(len(self._calls), call_id, name)
        self._calls.append(call)
        self._by_index[index] = self._by_index[None] = call
        if call_id:
            self._by_id[call_id] = call
        return _extended(call, arguments)._replace(is_new=True)


def _extended(call: StreamedCall, arguments: str) -> Placed:
    if arguments:
        call.fragments.append(arguments)
    return Placed(call, False, arguments)


def _is_repeat(call: StreamedCall, name: str, arguments: str, opens: bool) -> bool:
    """Whether a fragment only says again what a whole call has said."""
    if name not in ("", call.name):
        return False
    # Where no call has an id, a second one with the same name and arguments is a second call.
    return not opens or (bool(call.id or not name) and call.has_arguments(arguments))
