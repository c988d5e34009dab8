"""Puts the tool calls of an untranslated chat reply into the shape that OpenAI's have.

A client joins fragments by their index, and invents an id where there is none. The lock then has no
record of the call, if the client survives the reply at all.
"""

import msgspec
from msgspec import Raw

from saar_router.protocols._call_stream import CallSorter, Function, Placed
from saar_router.protocols.requests.fields import ARRAY, OBJECT
from saar_router.protocols.translation.wire import Json, new_id

_NO_FUNCTION = Function()
_OBJECT_START = ord("{")


class StatedCall(msgspec.Struct, gc=False):
    index: int | None = None
    id: str | int | None = None
    function: Function | None = None


class CallMender:
    """For the calls of one choice."""

    def __init__(self) -> None:
        self.sorter = CallSorter()
        self._names: list[str] = []
        """As the client has them."""

    def read(self, stated: StatedCall, position: int, *, is_whole: bool) -> tuple[str, Json]:
        """The id of a call that begins here, and the fields to change. None removes a field."""
        function = stated.function or _NO_FUNCTION
        fragment = str(stated.id or ""), function.name or "", function.text()
        if is_whole or (position and function.name and stated.index is None):
            placed = self.sorter.begin(*fragment)
        elif self._names or any(fragment):
            placed = self.sorter.place(stated.index, *fragment)
        else:
            return "", {}
        changes: Json = {}
        if not is_whole and stated.index != placed.call.number:
            changes["index"] = placed.call.number
        call_id = ""
        if placed.is_new:
            self._names.append("")
            call_id = fragment[0] or new_id("call_")
        if call_id != (stated.id or ""):
            changes["id"] = call_id or None
        if stated.function and (mended := self._function(placed, function, fragment[2])):
            changes["function"] = mended
        return call_id, changes

    def _function(self, placed: Placed, stated: Function, arguments: str) -> Json | None:
        call = placed.call
        name, self._names[call.number] = call.name[len(self._names[call.number]) :], call.name
        is_object = memoryview(stated.arguments)[0] == _OBJECT_START
        if name == (stated.name or "") and placed.arguments == arguments and not is_object:
            return None
        return ({"name": name} if name else {}) | {"arguments": placed.arguments}


def mended(data: bytes, changes: dict[tuple[int, int], Json]) -> bytes:
    """The changes are by the place of the choice and of the call in this chunk or body."""
    document: Json = dict(OBJECT.decode(data))
    choices = document["choices"] = list[Raw | Json](ARRAY.decode(document["choices"]))
    for place in {place for place, _ in changes}:
        choice: Json = msgspec.json.decode(msgspec.json.encode(choices[place]))
        for position, call in enumerate((choice.get("delta") or choice["message"])["tool_calls"]):
            for name, value in changes.get((place, position), {}).items():
                call[name] = value
                if value is None:
                    del call[name]
            if call.get("id") and "function" in call:
                call["type"] = call.get("type") or "function"
        choices[place] = choice
    return msgspec.json.encode(document)
