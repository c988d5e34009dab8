"""Hosts the decision function for one request: gathers its inputs and answers its questions."""

import random
from collections.abc import Mapping
from functools import partial
from itertools import count

from saar_router.memory._ledger.trace import JudgeCall
from saar_router.memory._sessions import keys
from saar_router.policy.decide import decide, match_route
from saar_router.policy.outcome import Choice, NeedSimilarities, NeedVerdict, Question, Refusal
from saar_router.policy.routes import Route
from saar_router.policy.situation import Situation
from saar_router.policy.state import Pool, Recall
from saar_router.protocols.facts import read_turn
from saar_router.protocols.identity import family_of, identify
from saar_router.protocols.passage import Passage
from saar_router.protocols.requests import Request
from saar_router.protocols.usage import Usage
from saar_router.resources.decision import SelectorType
from saar_router.server._inference.host import TurnHost
from saar_router.server._inference.offload import (
    LARGE_BODY_BYTES,
    LONG_TEXT_BYTES,
    in_thread,
    in_thread_of,
)
from saar_router.server._inference.recollection import Recollection
from saar_router.server._inference.tracing import new_trace, note_outcome, replay_id
from saar_router.server._limits.turns import reserve_for
from saar_router.server.settings import OnMemoryLoss
from saar_router.upstream._calls.dispatcher import Purpose
from saar_router.upstream._calls.judge import Judgement, ask_judge

_CLAIM_TRIES = 8


class Routing:
    def __init__(
        self,
        service: TurnHost,
        request: Request,
        headers: Mapping[str, str],
        caller: str,
        *,
        user: str = "",
        dry_run: bool = False,
    ) -> None:
        self._service = service
        self._dry_run = dry_run
        self._has_new_patterns = False
        self.request = request
        self.pool_keys = service.loaded.configuration.pool_keys
        self.identity = identify(headers)
        turn = read_turn(request, self.identity, headers, caller)
        turn.user, turn.priority = user, service.limits.priority_of(caller)
        turn.draw = random.random()
        turn.sequence = 0 if dry_run else next(service.sequence)
        guessing = service.settings.on_memory_loss is OnMemoryLoss.SERVE
        self.situation = Situation(
            turn, service.loaded.table, Recall(), guessing, service.habits.outlooks
        )
        self.situation.experience = service.outcomes.lessons.experience
        self.trace = new_trace(request, self.identity, turn, headers)
        self.memory = Recollection(service.memory, request, turn, self.trace.id)
        self.reservation = None if dry_run else service.limits.open(caller, user)

    async def recall(self) -> None:
        turn = self.situation.turn
        if self._dry_run and (unused := self._service.limits.open(turn.caller, turn.user)):
            self.situation.spent = await unused.look()
        if self._may_match_slowly:
            await self._match()
        if self.identity.session_id:
            turn.session_key = keys.session_key(turn.caller, self.identity)
        elif await self._keys_on_opening():
            self._name_by_opening()
        self.situation.recall = await self.memory.read()
        if turn.subagent and turn.family and self._may_draw():
            parent = await self._service.memory.read(
                keys.parent_key(turn.caller, self.identity), ()
            )
            self.situation.parent = parent.session

    def _name_by_opening(self) -> None:
        turn, trace = self.situation.turn, self.trace
        turn.session_key = keys.opening_key(turn.caller, self.request.history)
        trace.session_id = f"opening-{turn.session_key[1:17]}"
        turn.family = turn.family or family_of(turn.caller, trace.session_id)
        trace.id = replay_id(turn)
        self.memory = Recollection(self._service.memory, self.request, turn, trace.id)

    def _may_draw(self) -> bool:
        return self.situation.recall.session is None and any(
            route.selector.type is SelectorType.LEARNED for route in self._routes
        )

    @property
    def _routes(self) -> list[Route]:
        return self.situation.table.routes_for(self.request.model, self.situation.turn.caller)

    @property
    def _may_match_slowly(self) -> bool:
        turn, table = self.situation.turn, self.situation.table
        return len(turn.user_bytes) >= LONG_TEXT_BYTES or table.has_own_patterns(turn.caller)

    async def decide_without_memory(self) -> Choice | Refusal:
        if self._may_match_slowly:
            await self._match()
        return await self._decide()

    async def _keys_on_opening(self) -> bool:
        if not any(route.rules.message_hash_fallback for route in self._routes):
            return False
        route = await self._match()
        return bool(
            route and route.rules.message_hash_fallback and self.request.history.first_words
        )

    async def _match(self) -> Route | None:
        """The turn keeps the results of its searches, so the decision does not repeat them."""
        situation, caller = self.situation, self.situation.turn.caller
        match = partial(match_route, situation, self._routes)
        while True:
            if situation.table.has_own_patterns(caller):
                route = await in_thread_of(caller, match)
            else:
                route = await in_thread(match) if self._may_match_slowly else match()
            if not isinstance(route, NeedSimilarities):
                return route
            await self._measure_similarities(route)

    async def passage_to(self, choice: Choice) -> Passage:
        build = partial(
            Passage,
            self.request,
            choice.pool,
            foreign_until=self.memory.foreign_reasoning(choice),
            echo_model=self.identity.is_claude_code,
            takes_odd_ids=self.memory.wrote_odd_ids(choice),
        )
        return build() if self.request.body_bytes < LARGE_BODY_BYTES else await in_thread(build)

    def release_request(self) -> None:
        """For when no attempt can follow. A stream may run on for minutes."""
        turn = self.situation.turn
        self.request.release(keep_place=True)
        turn.user_text, turn.user_bytes = "", b""

    @property
    def is_outdated(self) -> bool:
        return self.situation.table is not self._service.loaded.table

    def follow_reload(self) -> None:
        loaded, situation = self._service.loaded, self.situation
        self.pool_keys, situation.table = loaded.configuration.pool_keys, loaded.table
        situation.similarities, situation.verdicts = None, {}
        self._has_new_patterns = True

    async def choose(self) -> Choice | Refusal:
        """The choice, with its claim on the session where it moves one."""
        if self._has_new_patterns and self._may_match_slowly:
            self._has_new_patterns = False
            await self._match()
        for tried in count(1):
            outcome = await self._decide()
            if self._dry_run or isinstance(outcome, Refusal) or await self.memory.claim(outcome):
                break
            self.situation.recall = await self.memory.read()
            self.situation.contended = tried >= _CLAIM_TRIES
        note_outcome(self.trace, self.situation, outcome)
        return outcome

    async def _decide(self) -> Choice | Refusal:
        while True:
            outcome = self._ask_policy()
            if isinstance(outcome, NeedSimilarities):
                await self._measure_similarities(outcome)
            elif self.reservation and await reserve_for(
                self.reservation, self.request, self.situation, outcome
            ):
                continue
            elif isinstance(outcome, NeedVerdict):
                self.situation.verdicts[outcome.route.name] = await self._verdict(outcome)
            else:
                return outcome

    def _ask_policy(self) -> Choice | Refusal | Question:
        return decide(self.situation)

    async def _measure_similarities(self, need: NeedSimilarities) -> None:
        text = self.situation.turn.user_text
        self.situation.similarities = await self._service.embedder.similarities(text, need.examples)

    async def _verdict(self, need: NeedVerdict) -> str | None:
        route = need.route
        assert route.selector.judge, "the schema requires a judge for these selectors"
        name, seconds = route.selector.judge.pool, route.selector.judge.timeout_seconds
        pool = self.situation.table.pools.get(name)
        note = partial(self._note_judgement, name, pool)
        if self._dry_run:
            judgement = Judgement(error="dry_run")
        elif pool is None or not pool.spec.admits(self.situation.turn.caller):
            judgement = Judgement(error="not_allowed" if pool else "no_pool")
        else:
            errand = self._service.dispatcher.errand(Purpose.JUDGE, self.pool_keys, {})
            judgement = await ask_judge(errand, pool, need.prompt, seconds, note)
        note(judgement)
        return judgement.verdict

    def _note_judgement(self, name: str, pool: Pool | None, judgement: Judgement) -> None:
        usage = judgement.usage or Usage()
        prompt, output = usage.prompt_tokens, usage.completion_tokens
        cached, written = usage.cached_tokens or 0, usage.cache_creation_tokens
        call = JudgeCall(
            pool=name,
            verdict=judgement.verdict,
            error=judgement.error,
            prompt_tokens=prompt,
            completion_tokens=output,
            cost=pool.spec.price.cost(prompt, cached, output, written) if pool else 0,
            latency_ms=round(judgement.seconds * 1000, 2),
            usage_estimated=judgement.usage_estimated,
        )
        self.trace.judge_calls.append(call)
        self.trace.cost += call.cost
