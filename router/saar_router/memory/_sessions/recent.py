"""A table of what was used lately."""

from collections import OrderedDict
from typing import Generic, TypeVar

V = TypeVar("V")


class Recent(Generic[V]):
    """Bounded in count and age, where reading renews an entry as writing does.

    That makes the order of use the order of expiry, so an operation costs a fraction of what it
    does in cachetools' TTLCache. A turn makes about six.
    """

    def __init__(self, limit: int, ttl_seconds: float) -> None:
        self._limit = limit
        self._ttl = ttl_seconds
        self._entries = OrderedDict[str, tuple[float, V]]()

    def __len__(self) -> int:
        return len(self._entries)

    def get(self, key: str, now: float) -> V | None:
        entry = self._entries.pop(key, None)
        if entry is None or entry[0] <= now:
            return None
        self._entries[key] = (now + self._ttl, entry[1])
        return entry[1]

    def put(self, key: str, value: V, now: float) -> None:
        entries = self._entries
        entries[key] = (now + self._ttl, value)
        entries.move_to_end(key)
        # Dropping two for each one added shrinks the table after a peak, without a long pause.
        for _ in range(2):
            if len(entries) <= self._limit and next(iter(entries.values()))[0] > now:
                break
            entries.popitem(last=False)

    def discard(self, key: str) -> None:
        self._entries.pop(key, None)

    def clear(self) -> None:
        self._entries.clear()
