"""What the three reply formats share."""

from enum import StrEnum

from saar_router.protocols._reported import OpenAiUsage, ReportedUsage
from saar_router.protocols.usage import Usage

__all__ = ["Issued", "OpenAiUsage", "Reply"]


class Issued(StrEnum):
    """What a client may send back, and so needs an owner. The letters appear in stored keys."""

    STORED_ID = "i"
    TOOL_CALL = "c"
    SEALED_STATE = "x"
    REASONING = "r"


class Reply:
    """Both readers raise msgspec.DecodeError for data that is not of their API."""

    def __init__(self) -> None:
        self.usage: Usage | None = None
        self.reported = ReportedUsage()
        self.response_id = ""
        self.called_tool = False
        self.ended = False
        """The stream's last event has come."""
        self.may_end = False
        """The reply is whole, should the stream close now."""
        self.error: bytes | None = None
        """The data of the event with which the pool gave up."""
        self._mended: bytes | None = None
        """What the client gets in the place of the data that was read last."""
        self.unrecorded: list[tuple[Issued, str]] = []
        self._issued: set[tuple[Issued, str]] = set()

    @property
    def call_ids(self) -> list[str]:
        return [name for kind, name in self._issued if kind is Issued.TOOL_CALL]

    def read_body(self, body: bytes) -> None:
        raise NotImplementedError

    def read_event(self, data: bytes) -> bool:
        """Whether the event only reports usage."""
        raise NotImplementedError

    def is_routine(self, chunk: bytes) -> bool:
        """Whether a piece of a begun stream is whole events that `read_event` would not act on.

        Nearly every piece is, and then needs no decoding. When in doubt, the answer is no.
        """
        raise NotImplementedError

    def _issue(self, kind: Issued, name: str | None) -> None:
        if name is not None and (kind, name) not in self._issued:
            self._issued.add((kind, name))
            self.unrecorded.append((kind, name))
            self.called_tool |= kind is Issued.TOOL_CALL

    def _identify(self, response_id: str | None) -> None:
        if response_id and not self.response_id:
            self.response_id = response_id
            self._issue(Issued.STORED_ID, response_id)
