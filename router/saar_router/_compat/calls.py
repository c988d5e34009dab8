"""Callers of pools that took a client or a fleet before there was a dispatcher."""

from saar_router.memory._ledger.trace import Trace
from saar_router.policy._signals.judging import JudgePrompt
from saar_router.policy.outcome import Choice
from saar_router.policy.situation import Situation
from saar_router.policy.state import Pool
from saar_router.protocols.errors import ApiError
from saar_router.server._inference import retries
from saar_router.upstream._calls import judge, probes
from saar_router.upstream._calls.blame import Blame
from saar_router.upstream._calls.dispatcher import Dispatcher, Purpose
from saar_router.upstream._fleet.fleet import Fleet
from saar_router.upstream._http.client import PoolClient


class Retries(retries.Retries):
    def __init__(self, budget: int, fleet: Fleet, situation: Situation, trace: Trace) -> None:
        super().__init__(budget, Blame(fleet), situation, trace)

    def after_failure(self, choice: Choice, error: ApiError, *, may_retry: bool) -> None:
        self.blame(choice, error)
        super().after_failure(choice, error, may_retry=may_retry)

    def blame(self, choice: Choice, error: ApiError) -> None:
        self._blame.note(choice.pool, choice.replica, error)


class Prober(probes.Prober):
    def __init__(self, fleet: Fleet, client: PoolClient) -> None:
        super().__init__(Dispatcher(client, fleet))


async def ask_judge(
    client: PoolClient, pool: Pool, key: str | None, prompt: JudgePrompt, seconds: float
) -> judge.Judgement:
    errand = Dispatcher(client, Fleet()).errand(Purpose.JUDGE, {pool.name: key or ""}, {})
    return await judge.ask_judge(errand, pool, prompt, seconds, lambda _: None)
