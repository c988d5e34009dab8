"""The bound on the request bodies that one process holds."""

from saar_router.protocols.errors import ApiError

_DEFAULT_BYTES = 512 * 2**20
_LARGEST_BODIES = 8


class BodyRoom:
    def __init__(self, bound: int | None, largest_body: int) -> None:
        self._bound = bound or max(_DEFAULT_BYTES, _LARGEST_BODIES * largest_body)
        self.held = 0

    def check(self, size: int, held_of_it: int) -> None:
        """A body must fit twice, so that large ones never take the last room from small ones."""
        others = self.held - held_of_it
        if others and others + 2 * size > self._bound:
            message = f"The router is at its limit of {self._bound:,} bytes of requests in flight."
            raise ApiError(503, "too_many_in_flight", message)
