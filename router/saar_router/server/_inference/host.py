"""What a turn uses of the process that serves it."""

from collections.abc import Iterator
from typing import Protocol

from saar_router._embeddings.embedder import Embedder
from saar_router.memory._ledger.recorder import Recorder
from saar_router.memory._ledger.trace import Trace
from saar_router.memory._sessions.contract import Memory
from saar_router.server._loaded import Loaded
from saar_router.server._observers.habits import SharedHabits
from saar_router.server.settings import Settings
from saar_router.upstream._fleet.fleet import Fleet
from saar_router.upstream._http.client import PoolClient


class TurnHost(Protocol):
    settings: Settings
    memory: Memory
    embedder: Embedder
    habits: SharedHabits
    fleet: Fleet
    client: PoolClient
    recorder: Recorder

    @property
    def loaded(self) -> Loaded: ...

    @property
    def sequence(self) -> Iterator[int]: ...

    def record(self, trace: Trace) -> None: ...
