"""What the other routes use of the process, beyond what a turn does."""

from typing import Protocol

from saar_router._spend.spend import Spend
from saar_router.memory._ledger.contract import Ledger
from saar_router.memory._ledger.recorder import Recorder
from saar_router.memory._ledger.reports import Reports
from saar_router.server._dashboard.fleet.watch import Watch
from saar_router.server._inference.host import TurnHost
from saar_router.server._observers.metrics import Metrics
from saar_router.upstream._fleet.fleet import Fleet
from saar_router.upstream._queue.needs import Needs


class _Tasks(Protocol):
    broken: bool


class ApiHost(TurnHost, Protocol):
    draining: bool
    fleet: Fleet
    metrics: Metrics
    needs: Needs
    ledger: Ledger
    recorder: Recorder
    reports: Reports
    spend: Spend
    watch: Watch

    @property
    def tasks(self) -> _Tasks: ...
