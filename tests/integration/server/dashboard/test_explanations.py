"""The words for each way in which a turn gets its pool, and the baseline of a saving."""

import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from demo.processes import free_port
from saar_router.memory._ledger.contract import INDEX_LENGTH
from saar_router.memory._ledger.trace import Trace
from saar_router.policy.outcome import Reason
from saar_router.server._dashboard.explanation import why
from tests.support.agent import Agent
from tests.support.backend import Backend, failure
from tests.support.manifests import decision, pool
from tests.support.replies import Answer
from tests.support.router import Router, eventually

PRICE = {"input": 10, "cachedInput": 1}


def named(name, first="small", **spec):
    return decision(name, first, "large", models=[name], **spec)


@pytest.fixture(scope="module")
def _varied(tmp_path_factory):
    with closing(Backend()) as backend:
        manifests = [
            pool("small", backend, quality=0.1, price=PRICE),
            pool("large", backend, quality=0.9, price=PRICE),
            pool("tiny", backend, quality=0.1, contextLength=1),
            pool("closed", backend, quality=0.1, cordoned=True),
            pool("private", backend, quality=0.1, allowedCallers=["other"]),
            pool("dead", f"http://127.0.0.1:{free_port()}/v1", quality=0.1),
            *(named(f"or-{name}", name) for name in ("tiny", "closed", "private", "dead")),
            named("auto"),
            decision("review", "small", priority=1, matches=[{"keywords": ["proofread"]}]),
            named("hasty", session={"idleTimeoutSeconds": 0.01}),
            named("static", selector={"type": "Static"}),
            named("judged", selector={"type": "Classifier", "judge": {"pool": "dead"}}),
            named("sticky", session={"policy": "Sticky"}),
            named("planned", session={"policy": "Lookahead"}),
        ]
        with closing(Router(tmp_path_factory.mktemp("varied"), manifests)) as router:
            yield SimpleNamespace(router=router, backend=backend)


@pytest.fixture
def varied(_varied):
    _varied.backend.reset()
    return _varied


def timeline(agent, response=None):
    wanted = response.headers["x-vsr-replay-id"] if response else agent.session
    found = agent.router.http.get("/v1/routing/timeline", params={"id": wanted})
    return found.raise_for_status().json()["turns"]


@pytest.mark.parametrize(
    ("name", "obstacle"),
    [
        ("tiny", "has too small a context window"),
        ("closed", "is cordoned"),
        ("private", "does not admit this caller"),
        ("dead", "is unavailable"),
    ],
)
def test_an_easy_turn_on_the_strong_pool_names_what_kept_the_other_out(varied, name, obstacle):
    agent = Agent(varied.router, model=f"or-{name}")
    agent.say("a few easy words", 0.1)

    (turn,) = timeline(agent)

    assert turn["why"] == f"New session. {name} {obstacle}. large is the only candidate."


@pytest.mark.parametrize(
    ("model", "demand", "words", "marks"),
    [
        ("auto", 0.499, "0.499 prefers small, as large needs 0.500. The session is already", []),
        ("hasty", 0.9, "over the 0.01 s limit: a switch is free", ["reset", "switch"]),
        ("static", 0.9, "small is the first candidate", []),
        ("judged", 0.9, "The judge failed. With no verdict to follow, small is preferred", []),
        ("sticky", 0.9, "Sticky keeps the session on small", []),
        ("auto", 0.9, "The gain of 0.80 exceeds the switch price", ["switch"]),
        ("large", 0.1, "The client asked for large by name", []),
    ],
)
def test_a_second_turn_is_put_into_words(varied, model, demand, words, marks):
    agent = Agent(varied.router, model=model)
    agent.say("hi", 0.1)
    time.sleep(0.02)
    agent.say("and now", demand)

    turn = timeline(agent)[1]

    assert words in turn["why"]
    assert turn["marks"] == marks


def test_a_sub_agents_lock_is_traced_to_its_own_choice(varied):
    parent = Agent(varied.router)
    child = Agent(varied.router, session=parent.session, headers={"x-switchyard-agent-id": "a"})
    varied.backend.will(Answer(calls=["call"]))
    child.say("hi", 0.9)
    parent.say("hi", 0.9)
    varied.backend.will(failure(429, retry_after="30"))
    child.answer_tools()

    turn = timeline(parent)[2]
    child.answer_tools()  # Ends the pool's rest, for the tests that follow.

    assert (turn["chosen_at"], turn["marks"]) == (1, ["lock", "failed"])
    assert turn["why"].endswith("It failed with 503 owner_unavailable.")


def test_a_turn_without_a_session_is_found_by_its_replay_id(varied):
    agent = Agent(varied.router, session=False)

    (turn,) = timeline(agent, agent.say("hi", 0.9))

    assert turn["why"].startswith("No session id")


@pytest.fixture(scope="module")
def long_session(_varied):
    """One turn more than a page holds, which is also enough for Lookahead to learn from."""
    agent = Agent(_varied.router, model="planned")
    responses = [agent.branch().say("hi", number % 2) for number in range(INDEX_LENGTH + 1)]
    return agent.session, responses[0].headers["x-vsr-replay-id"]


def test_a_long_session_is_shown_whole(varied, long_session):
    latest, oldest = (
        varied.router.http.get("/v1/routing/timeline", params={"id": wanted}).json()
        for wanted in long_session
    )

    assert (len(latest["turns"]), latest["complete"]) == (INDEX_LENGTH + 1, True)
    assert oldest == latest


def test_a_plan_is_told_by_its_scores(varied, long_session):
    def planned():
        body = {"model": "planned", "messages": [{"role": "user", "content": "hi"}]}
        headers = {"x-session-id": "new"}
        response = varied.router.http.post("/v1/decision?explain=true", json=body, headers=headers)
        turn = response.json()
        return not turn["lookahead"]["learning"] and turn

    turn = eventually(planned)

    assert f"Lookahead expects {turn['pool']} to do best" in turn["why"]
    assert turn["details"]["Lookahead"][0].startswith(f"{turn['pool']}: score")


def test_the_baseline_is_warm_unless_it_had_to_move_too(varied):
    varied.backend.default = Answer(prompt=1000, cached=0)
    agent = Agent(varied.router)
    agent.say("hi", 0.1)
    agent.say("harder", 0.9)
    agent.say("by name", model="small")
    agent.say("proofread", 0.1)

    shares = [turn["baseline_cost"] / turn["cost"] for turn in timeline(agent)]

    assert shares == pytest.approx([1, 0.1, 1, 1])


def test_every_reason_has_words_or_is_told_by_its_numbers():
    silent = {reason for reason in Reason if not why(Trace(id="", time="", reason=reason))}

    assert silent == {
        Reason.GAIN_EXCEEDS_PRICE,
        Reason.PRICE_EXCEEDS_GAIN,
        Reason.LOOKAHEAD_STAY,
        Reason.LOOKAHEAD_SWITCH,
    }
