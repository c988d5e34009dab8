"""Routes embeddings and text completions. They go to the pool that they name, and to no other.

Another model's vectors would look like this one's, and spoil an index without any error.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from saar_router.policy.decide import decide
from saar_router.policy.outcome import Cause, Choice, Refusal
from saar_router.protocols._single_calls import SINGLE_CALLS, SingleCall, SinglePassage
from saar_router.protocols.errors import ApiError
from saar_router.protocols.passage import Passage
from saar_router.server._inference.host import TurnHost
from saar_router.server._inference.offload import LARGE_BODY_BYTES, in_thread
from saar_router.server._inference.routing import Routing


class ByName(Routing):
    request: SingleCall

    def __init__(
        self,
        service: TurnHost,
        request: SingleCall,
        headers: Mapping[str, str],
        caller: str,
        *,
        user: str = "",
    ) -> None:
        super().__init__(service, request, headers, caller, user=user)
        self.trace.api = request.name

    async def recall(self) -> None:
        """Memory holds nothing for it, so it is served whether or not Redis is."""

    def _ask_policy(self) -> Choice | Refusal:
        situation, request = self.situation, self.request
        turn, pools = situation.turn, situation.table.pools
        if request.model not in pools:
            known = ", ".join(name for name, pool in pools.items() if pool.spec.admits(turn.caller))
            message = f"/v1/{request.name} takes a pool's name, and none is named {turn.model!r}."
            message += f" The pools are {known[:200]}." if known else ""
            raise ApiError(404, Cause.UNKNOWN_MODEL, message, param="model")
        one_prompt = replace(turn, context_tokens=request.longest_tokens)
        outcome = decide(replace(situation, turn=one_prompt))
        assert isinstance(outcome, Choice | Refusal), "only a decision asks questions"
        return outcome

    async def passage_to(self, choice: Choice) -> Passage:
        build = partial(SinglePassage, self.request, choice.pool)
        return build() if self.request.body_bytes < LARGE_BODY_BYTES else await in_thread(build)


async def read_single_call(path: str, body: bytes) -> SingleCall:
    read = partial(SINGLE_CALLS[path], body)
    return read() if len(body) < LARGE_BODY_BYTES else await in_thread(read)
