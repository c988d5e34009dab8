"""What a turn uses of the process that serves it."""

from collections.abc import Iterator
from typing import Protocol

from saar_router._embeddings.embedder import Embedder
from saar_router._outcomes.outcomes import Outcomes
from saar_router.memory._sessions.contract import Memory
from saar_router.server._limits.limits import Limits
from saar_router.server._loaded import Loaded
from saar_router.server._observers.habits import SharedHabits
from saar_router.server._observers.result import Observer
from saar_router.server.settings import Settings
from saar_router.upstream._calls.dispatcher import Dispatcher


class TurnHost(Protocol):
    settings: Settings
    memory: Memory
    embedder: Embedder
    habits: SharedHabits
    outcomes: Outcomes
    dispatcher: Dispatcher
    limits: Limits
    observers: list[Observer]

    @property
    def loaded(self) -> Loaded: ...

    @property
    def sequence(self) -> Iterator[int]: ...
