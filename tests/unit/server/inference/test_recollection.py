import json

import pytest

from saar_router.memory._sessions import keys
from saar_router.memory._sessions.contract import Snapshot
from saar_router.memory._sessions.local import LocalMemory
from saar_router.policy.state import Owner
from saar_router.policy.turn import Turn
from saar_router.protocols.errors import ApiError
from saar_router.protocols.passage import Passage
from saar_router.protocols.replies.base import Issued
from saar_router.protocols.requests import parse_request
from saar_router.resources.pool import Api
from saar_router.server._inference.recollection import Recollection
from tests.support.deciding import decided, tiers_table

TASK = {"role": "user", "content": "Task"}
CALL = {
    "role": "assistant",
    "tool_calls": [{"id": "call_0", "function": {"name": "run", "arguments": "{}"}}],
}
RESULT = {"role": "tool", "tool_call_id": "call_0", "content": "ok"}


async def test_a_whole_reply_whose_client_hung_up_is_no_rival_of_the_resent_one():
    memory = LocalMemory(60, 100)

    def turn_with(*messages):
        body = json.dumps({"model": "auto", "messages": messages}).encode()
        request = parse_request(Api.CHAT, body)
        return request, Recollection(memory, request, Turn(model="auto", session_key="{s}s"), "id")

    async def serve(demand):
        request, recollection = turn_with(TASK)
        await recollection.read()
        choice = decided(tiers_table(), stated_demand=demand)
        passage = Passage(request, choice.pool)
        passage.whole(json.dumps({"id": "reply", "choices": [{"message": CALL}]}).encode())
        await recollection.write(choice, passage)
        return recollection, choice, passage

    abandoned, choice, passage = await serve(0)
    abandoned.write_behind(choice, passage, is_last=True)
    assert (await turn_with(TASK, CALL, RESULT)[1].read()).call_owner.broken

    await serve(1)
    recall = await turn_with(TASK, CALL, RESULT)[1].read()
    assert (recall.call_owner.pool, recall.call_owner_doubtful) == ("large", False)


@pytest.mark.parametrize(("degraded", "status"), [(False, 400), (True, 503)])
async def test_an_id_is_not_taken_for_another_callers_while_records_may_be_late(degraded, status):
    class HalfWritten:
        async def read(self, session_key, owner_keys):
            owners = {keys.anyones_key(Issued.STORED_ID, "resp_1"): Owner("small", "a", "")}
            return Snapshot(now=0, owners=owners, degraded=degraded)

    body = json.dumps({"model": "auto", "input": "Go on", "previous_response_id": "resp_1"})
    request, turn = parse_request(Api.RESPONSES, body.encode()), Turn(model="auto", caller="team")
    with pytest.raises(ApiError) as raised:
        await Recollection(HalfWritten(), request, turn, "id").read()
    assert raised.value.status == status
