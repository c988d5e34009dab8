"""Counts one turn toward the need of the pools that it wants, for as long as it lasts."""

import time

from saar_router.policy._scaling.meter import Meter, OpenTurn
from saar_router.policy._scaling.wishes import pools_wanted
from saar_router.policy._settling.reply import ReplyFacts
from saar_router.policy.outcome import Choice, Refusal
from saar_router.policy.situation import Situation
from saar_router.upstream._calls.dispatcher import Dispatcher


class Wanting:
    def __init__(self, dispatcher: Dispatcher, situation: Situation) -> None:
        self._dispatcher, self._situation = dispatcher, situation
        self._open: dict[Meter, tuple[str, OpenTurn]] = {}
        self._last_resort: Meter | None = None

    def note(self, outcome: Choice | Refusal) -> None:
        situation, turn = self._situation, self._situation.turn
        for pool in pools_wanted(situation, outcome):
            meter = self._dispatcher.meters.get(pool)
            if meter is None or meter in self._open:
                continue
            if isinstance(outcome, Refusal) and situation.failed:
                # One failed call that a retry mends is no reason to start a model.
                self._last_resort = meter
                continue
            tokens, session = turn.context_tokens, situation.recall.session
            if queue := self._dispatcher.queues.get(pool):
                tokens = queue.admission.occupancy.experience.tokens(tokens)
            if session and turn.has_stored_state:
                tokens += session.context_tokens
            key = "" if turn.side_request else turn.session_key
            self._open[meter] = pool, meter.open(key, self._own(pool, tokens), time.monotonic())

    def end(self, reply: ReplyFacts | None) -> None:
        """The first call counts."""
        now, opened, self._open = time.monotonic(), self._open, {}
        for meter, (pool, turn) in opened.items():
            if reply and not reply.estimated:
                turn.tokens = self._own(pool, reply.prompt_tokens + reply.output_tokens)
            meter.close(turn, now)
        if self._last_resort and reply is None:
            self._last_resort.touch(now)
        self._last_resort = None

    def _own(self, pool: str, tokens: int) -> int:
        """Less the prefix that all sessions share, where the pool's queue has learnt it."""
        queue = self._dispatcher.queues.get(pool)
        return queue.admission.occupancy.experience.own(tokens) if queue else tokens
