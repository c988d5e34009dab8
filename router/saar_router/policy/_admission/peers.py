"""One view of a pool for several routers: each tells what it changed, and replays the others.

`News` is stored in Redis as it stands here, so a new field needs a default.
"""

from dataclasses import dataclass, field
from itertools import chain, repeat

import msgspec

from saar_router.policy._admission.cache import Context
from saar_router.policy._admission.occupancy import Occupancy
from saar_router.policy._admission.priority import Rank, rank


class Call(msgspec.Struct, frozen=True, array_like=True, gc=False):
    serial: int
    session: str
    replica: str
    tokens: int


class News(msgspec.Struct, omit_defaults=True):
    """Times are ages, since the routers' clocks differ."""

    router: str
    started: list[Call] = []
    ended: list[tuple[Call, float]] = []
    is_whole: bool = False
    """`started` lists all that is running, which mends whatever was lost."""
    places: list[tuple[str, float]] = []
    """Sessions that left the line unserved, with how long they had waited."""
    waiting: int = 0
    waiting_tokens: int = 0
    longest_wait: float | None = None
    """Of the calls that would take room on any replica."""
    slot_waits: list[float] = []
    """Of the first calls that would take a slot on any replica."""
    slot_priorities: list[int] = []
    """Of the same calls. Empty while all are 0."""
    top_priority: int = 0
    """Among the calls that would take room on any replica."""


@dataclass(slots=True)
class _Peer:
    heard_at: float = 0.0
    running: dict[int, tuple[Call, Context]] = field(default_factory=dict)
    waiting: int = 0
    waiting_tokens: int = 0
    oldest_since: float | None = None
    top_priority: int = 0
    for_slots: list[tuple[float, int]] = field(default_factory=list)
    """The place and the priority of each call that waits for a slot."""


class Peers:
    def __init__(self, occupancy: Occupancy) -> None:
        self._occupancy = occupancy
        self._peers: dict[str, _Peer] = {}

    def __len__(self) -> int:
        return len(self._peers)

    @property
    def waiting(self) -> int:
        return sum(peer.waiting for peer in self._peers.values())

    @property
    def waiting_tokens(self) -> int:
        return sum(peer.waiting_tokens for peer in self._peers.values())

    def wait_since_before(self, moment: float) -> bool:
        times = (peer.oldest_since for peer in self._peers.values())
        return any(since is not None and since < moment for since in times)

    def is_room_owed(self, own: Rank, overdue_before: float) -> bool:
        return any(
            rank(peer.oldest_since, peer.top_priority, overdue_before) < own
            for peer in self._peers.values()
            if peer.oldest_since is not None
        )

    def slots_owed(self, own: Rank, overdue_before: float) -> int:
        """To calls that go first."""
        waiting = (call for peer in self._peers.values() for call in peer.for_slots)
        return sum(rank(*call, overdue_before) < own for call in waiting)

    def hear(self, news: News, sent_at: float) -> None:
        peer = self._peers.setdefault(news.router, _Peer())
        peer.heard_at, peer.waiting, peer.waiting_tokens = (
            sent_at,
            news.waiting,
            news.waiting_tokens,
        )
        peer.oldest_since = None if news.longest_wait is None else sent_at - news.longest_wait
        peer.top_priority = news.top_priority
        places = (sent_at - wait for wait in news.slot_waits)
        peer.for_slots = list(zip(places, chain(news.slot_priorities, repeat(0)), strict=False))
        for call, age in news.ended:
            self._start(peer, call)
            self._end(peer, call, sent_at - age)
        for call in news.started:
            self._start(peer, call)
        if news.is_whole:
            for serial in peer.running.keys() - {call.serial for call in news.started}:
                self._end(peer, peer.running[serial][0], sent_at)

    def forget(self, silent_since: float, now: float) -> None:
        """A router that fell silent holds no slot and no place. Its sessions stay cached."""
        for name, peer in list(self._peers.items()):
            if peer.heard_at < silent_since:
                for call, _ in list(peer.running.values()):
                    self._end(peer, call, now)
                del self._peers[name]

    def _start(self, peer: _Peer, call: Call) -> None:
        occupancy = self._occupancy
        if call.serial not in peer.running and (seat := occupancy.seats.get(call.replica)):
            peer.running[call.serial] = call, occupancy.start(call.session, seat, call.tokens)

    def _end(self, peer: _Peer, call: Call, at: float) -> None:
        if running := peer.running.pop(call.serial, None):
            self._occupancy.finish(running[1], call.tokens, at)
