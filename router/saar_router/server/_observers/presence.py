"""Who is using each pool and replica now, which live status and draining ask about."""

from saar_router.memory._ledger.recorder import Recorder
from saar_router.policy.outcome import Choice
from saar_router.policy.situation import Situation
from saar_router.protocols.digest import digest
from saar_router.protocols.passage import Passage
from saar_router.protocols.requests import Request
from saar_router.server._observers.result import TurnResult


def decision_sessions(decision: str) -> str:
    return f"decision:{decision}"


def pool_sessions(pool: str) -> str:
    return f"pool:{pool}"


def open_loops(pool: str) -> str:
    return f"loops:{pool}"


def replica_sessions(replica_id: str) -> str:
    """A stored chain that belongs to no session counts as one."""
    return f"replica:{digest(replica_id)}"


def stored_chains(replica_id: str) -> str:
    """Conversations whose next turn may need what this replica stores."""
    return f"chains:{digest(replica_id)}"


def observe_presence(recorder: Recorder, result: TurnResult) -> None:
    if answer := result.answer:
        note_presence(recorder, result.situation, result.request, answer.choice, answer.passage)


def note_presence(
    recorder: Recorder, situation: Situation, request: Request, choice: Choice, passage: Passage
) -> None:
    turn, before = situation.turn, situation.recall.session
    reply, pool, replica = passage.reply, choice.pool, choice.replica
    if turn.side_request:
        return
    note, session = recorder.note_presence, turn.session_key and digest(turn.session_key)
    if session and choice.session:
        if before:
            note(decision_sessions(before.decision), session, False)
            note(pool_sessions(before.pool), session, False)
            note(replica_sessions(before.replica), session, False)
        note(decision_sessions(choice.session.decision), session, True)
        note(pool_sessions(pool.name), session, True)
        note(replica_sessions(replica.id), session, True)
    # Only the operator's replicas drain.
    if reply.error or not reply.ended or pool.spec.vllm is None:
        return

    # A session may have several branches, so loops and chains go by the ids that continue them.
    if reply.called_tool or turn.has_tool_results:
        scope = session or digest(turn.caller, request.history.first_words)
        if turn.has_tool_results:
            note(open_loops(pool.name), digest(scope, min(request.history.result_ids)), False)
        if reply.called_tool:
            note(open_loops(pool.name), digest(scope, min(reply.call_ids)), True)
    is_stored = (
        request.asks_to_store and passage.api is request.api and pool.spec.may_store_responses
    )
    if is_stored or request.state_ids:
        links = dict.fromkeys(map(digest, request.state_ids), not is_stored)
        if is_stored:
            links[digest(request.conversation_id or reply.response_id)] = True
        for link, is_newest in links.items():
            note(stored_chains(replica.id), link, is_newest)
            if not (session and choice.session):
                note(replica_sessions(replica.id), link, is_newest)
