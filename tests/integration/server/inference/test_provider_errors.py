"""What the router does about each kind of error, for every client API, streamed or not."""

import json
import threading
from contextlib import closing

import pytest

from tests.support.agent import Agent
from tests.support.backend import Backend, Raw, failure
from tests.support.manifests import decision, pool
from tests.support.replies import Answer, event
from tests.support.router import PATHS, Router, eventually, route_of
from tests.support.site import EASY

JSON = {"content-type": "application/json"}
every_api = pytest.mark.parametrize("api", PATHS)
streamed_or_not = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def refusal(status, document):
    return Raw([json.dumps(document).encode()], status, JSON)


def manifests(small, large, model="small-model"):
    return [
        pool("small", small, quality=0.1, model=model),
        pool("large", large, quality=0.9),
        pool("chat", small, apis=["chat"]),
        pool("claude", small, apis=["messages"], contextLength=8000),
        pool("mistral", small, apis=["chat"], external={"provider": "Mistral"}),
        decision("d", "small", "large", session={"policy": "PerRequest"}),
    ]


@pytest.fixture(scope="module")
def _running(tmp_path_factory):
    with closing(Backend()) as small, closing(Backend()) as large:
        folder = tmp_path_factory.mktemp("errors")
        with closing(Router(folder, manifests(small, large))) as router:
            router.small, router.large = small, large
            yield router


@pytest.fixture
def router(_running):
    for name, backend in (("small", _running.small), ("large", _running.large)):
        backend.reset()
        Agent(_running, model=name).say("A served call ends a rest.")
        backend.reset()
    yield _running
    assert "Ejected" not in _running.log


def resting(router):
    [replica] = router.http.get("/v1/routing/status").json()["pools"]["small"]["replicas"]
    return replica.get("resting")


@every_api
@streamed_or_not
def test_an_overflow_in_sglangs_words_moves_the_turn_and_then_makes_the_client_compact(
    router, api, stream
):
    message = "The input (5000 tokens) is longer than the model's context length (4096 tokens)."
    router.small.default = refusal(400, {"object": "error", "message": message, "code": 400})
    assert route_of(Agent(router, api, stream=stream).say("hi", EASY))[0] == "large"

    router.large.default = router.small.default
    error = Agent(router, api, stream=stream).say("hi", EASY).json()["error"]
    assert error["code"] == "context_length_exceeded"
    assert error["message"] == "prompt is too long: 5000 tokens > 4096 maximum"


RESTS = {
    "key": refusal(400, [{"error": {"message": "API key not valid: hush"}}]),
    "quota": failure(400, "Your credit balance is too low, hush."),
    "model": failure(404, "The model `small-model` does not exist."),
    "rate_limit": failure(429, retry_after="60"),
    "overload": failure(503, "The engine is currently busy.", retry_after="60"),
}


@every_api
@pytest.mark.parametrize("cause", RESTS)
def test_a_refusing_pool_rests_and_the_administrator_learns_why(router, api, cause):
    router.small.default = RESTS[cause]

    replies = [Agent(router, api, stream=each).say("hi", EASY) for each in (True, False, True)]

    assert {(reply.status_code, route_of(reply)[0]) for reply in replies} == {(200, "large")}
    assert len(router.small.seen) == 1
    assert resting(router) == cause
    metrics = router.http.get("/metrics").text
    assert f'saar_pool_resting_replicas{{cause="{cause}",pool="small"}} 1' in metrics
    assert 'saar_pool_healthy_replicas{pool="small"} 1' in metrics
    eventually(lambda: f"s after a {RESTS[cause].status}: " in router.log)
    assert "hush" not in router.log


@every_api
def test_with_nowhere_to_go_a_spent_account_stops_the_client_at_once(router, api):
    router.small.default = router.large.default = RESTS["quota"]

    response = Agent(router, api).say("hi", EASY)

    assert (response.status_code, response.headers["x-should-retry"]) == (429, "false")
    assert response.json()["error"]["code"] == "insufficient_quota"
    assert "hush" not in response.text
    assert (len(router.small.seen), len(router.large.seen)) == (1, 1)


def test_a_spent_account_does_not_hide_that_another_pool_is_worth_retrying(router):
    router.small.default, router.large.default = failure(429, retry_after="7"), RESTS["quota"]

    response = Agent(router).say("hi", EASY)

    assert (response.headers["retry-after"], "x-should-retry" in response.headers) == ("7", False)


def test_a_locked_turn_still_tries_its_resting_pool_and_its_success_ends_the_rest(router):
    agent = Agent(router)
    router.small.will(Answer(calls=["c"]), RESTS["quota"])
    agent.say("hi", EASY)

    assert agent.answer_tools().json()["error"]["code"] == "owner_unavailable"
    assert resting(router) == "quota"
    assert route_of(agent.answer_tools()) == ("small", "tool_loop_lock")
    assert (resting(router), router.large.seen) == (None, [])


def test_a_call_from_before_the_rest_does_not_end_it(router):
    go_on, (first, *others) = threading.Event(), Answer().events("chat", "m")
    router.small.will(Raw([first, go_on, *others]), RESTS["rate_limit"])
    request = Agent(router, stream=True).request([{"role": "user", "content": "hi"}], EASY)
    with closing(router.http.send(request, stream=True)) as earlier:
        Agent(router).say("hi", EASY)
        go_on.set()
        earlier.read()

    assert resting(router) == "rate_limit"


def test_a_rest_ends_when_its_time_is_up(router):
    router.small.will(failure(429, retry_after_ms="300"))
    assert route_of(Agent(router).say("hi", EASY))[0] == "large"
    eventually(lambda: route_of(Agent(router).say("hi", EASY))[0] == "small")


def test_an_edit_of_the_pool_ends_its_rest(router):
    router.small.will(RESTS["model"])
    Agent(router).say("hi", EASY)

    router.reload(manifests(router.small, router.large, "the-right-name"))

    assert route_of(Agent(router).say("hi", EASY))[0] == "small"


def test_an_unknown_model_is_not_taken_for_lost_state(router):
    agent = Agent(router, "responses")
    earlier = agent.say("hi", EASY).json()["id"]
    router.small.default = RESTS["model"]

    error = agent.say("more", previous_response_id=earlier).json()["error"]

    assert (error["code"], "does not exist" in error["message"]) == ("owner_unavailable", True)


OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Busy."}}


@pytest.mark.parametrize(
    "reply",
    [
        failure(503, "The backlog limit is reached."),
        failure(500, "Jinja Exception: Roles must alternate."),
        Raw([event(OVERLOADED, "error")]),
        Raw([*Answer().events("messages", "m")[:3], event(OVERLOADED, "error")]),
    ],
    ids=["status", "template", "first event", "mid-stream"],
)
def test_a_live_replica_is_never_ejected(router, reply):
    router.small.default = reply
    for _ in range(4):
        router.http.send(
            Agent(router, "messages", stream=True).request([{"role": "user", "content": "hi"}], 0)
        )
    assert len(router.small.seen) == 4


def test_a_bad_image_in_a_failed_response_is_neither_retried_nor_held_against_the_pool(router):
    error = {"code": "image_too_large", "message": "Too large."}
    router.small.default = Raw([event({"response": {"error": error}}, "response.failed")])

    response = Agent(router, "responses", stream=True).say("hi", EASY)

    assert (response.status_code, len(router.small.seen), router.large.seen) == (400, 1, [])


def verifying(good):
    def answer(seen):
        if b"stale-seal" in seen.raw:
            return failure(400, "messages.1.content.0: Invalid `signature` in `thinking` block")
        return good

    return answer


@streamed_or_not
@pytest.mark.parametrize("api", ["responses", "messages"])
@pytest.mark.parametrize("locked", [False, True], ids=["free", "locked"])
@pytest.mark.parametrize("later", [None, "fresh-seal"])
def test_reasoning_that_a_pool_cannot_verify_is_left_out_from_then_on(
    router, api, stream, locked, later
):
    agent = Agent(router, api, stream=stream)
    seal = f"stale-seal-{agent.session}"
    router.small.will(Answer(signature=seal, calls=["c"] if locked else []))
    router.small.default = verifying(Answer(signature=later and f"{later}-{agent.session}"))
    agent.say("hi", EASY)

    cured = agent.answer_tools(EASY) if locked else agent.say("more", EASY)
    agent.say("and more", EASY)

    assert (cured.status_code, router.trace(cured)["dropped_reasoning"]) == (200, True)
    assert [b"stale-seal" in seen.raw for seen in router.small.seen] == [False, True, False, False]
    assert (b"fresh-seal" in router.small.seen[-1].raw) == bool(later)
    assert not router.large.seen


def test_reasoning_is_left_out_only_once(router):
    agent = Agent(router, "responses")
    router.small.will(Answer(signature=agent.session))
    router.small.default = failure(400, "The encrypted content could not be verified.")
    agent.say("hi", EASY)

    assert agent.say("more", EASY).status_code == 400
    assert len(router.small.seen) == 3


def test_a_pool_that_misses_its_own_reasoning_yields_a_free_turn_and_no_locked_one(router):
    agent = Agent(router)
    router.small.will(Answer(calls=["c"]))
    router.small.default = failure(400, "The `reasoning_content` must be passed back to the API.")
    agent.say("hi", EASY)

    assert agent.answer_tools().status_code == 400
    assert route_of(Agent(router).say("hi", EASY))[0] == "large"
    assert resting(router) is None


def test_a_pool_without_a_provider_teaches_the_router_what_it_takes(router):
    def strict(seen):
        if "max_tokens" in seen.body:
            return failure(400, "Unsupported parameter: 'max_tokens' is not supported.")
        if seen.body["max_completion_tokens"] > 4096:
            return failure(400, "max_tokens is too large: 9000. This model supports at most 4096")
        return Answer()

    router.small.default = strict
    for api in ("messages", "chat"):
        assert Agent(router, api, model="chat").say("hi", max_tokens=9000).status_code == 200

    assert len(router.small.seen) == 4
    assert router.small.seen[-1].body["max_completion_tokens"] == 4096
    eventually(lambda: "max_tokens is sent as max_completion_tokens" in router.log)


def test_a_misspelt_field_teaches_nothing(router):
    refused = failure(400, "Unrecognized request argument supplied: topP")
    router.small.default = lambda seen: refused if "topP" in seen.body else Answer()
    assert Agent(router, model="chat").say("hi", topP=0.5, top_p=0.5).status_code == 400

    response = Agent(router, model="chat").say("hi", top_p=0.5)

    assert (router.small.seen[-1].body["top_p"], router.trace(response)["changes"]) == (0.5, [])


@pytest.mark.parametrize(
    ("api", "field", "refused", "taken"),
    [
        ("chat", "temperature", {"reasoning_effort": "high"}, {"reasoning_effort": "none"}),
        ("messages", "top_k", {"headers": {"anthropic-version": "2026-10-21"}}, {}),
        ("messages", "context_management", {}, {"headers": {"anthropic-beta": "context"}}),
    ],
)
def test_a_lesson_is_traced_and_holds_only_in_the_mode_that_was_refused(
    router, api, field, refused, taken
):
    router.small.will(failure(400, f"{field}: Extra inputs are not permitted"))

    replies = [
        Agent(router, api, model="small", **mode).say("hi", **{field: 1})
        for mode in (refused, taken, refused)
    ]

    assert [field in seen.body for seen in router.small.seen] == [True, False, True, False]
    left_out = [f"{field} is left out"]
    assert [router.trace(reply)["changes"] for reply in replies] == [left_out, [], left_out]


@pytest.mark.parametrize(
    ("api", "model", "fields", "changes"),
    [
        ("chat", "mistral", {"temperature": 1, "max_completion_tokens": 9, "seed": None}, []),
        ("chat", "mistral", {"seed": 1}, ["seed is left out"]),
        ("responses", "mistral", {"temperature": 2}, ["temperature is sent as 1.5"]),
        ("chat", "claude", {"temperature": 1, "seed": 1}, ["seed is left out"]),
        ("messages", "claude", {"max_tokens": 9000}, ["the output limit is lowered to 39"]),
    ],
)
def test_the_trace_names_each_setting_that_the_pool_did_not_get(
    router, api, model, fields, changes
):
    traced = router.trace(Agent(router, api, model=model, stream=True).say("hi", **fields))

    assert len(traced["changes"]) == len(changes)
    assert all(map(str.startswith, traced["changes"], changes))


@every_api
def test_a_translated_request_has_the_version_that_it_was_written_for(router, api):
    Agent(router, api, model="claude", headers={"anthropic-version": "2026-10-21"}).say("hi")

    version = router.small.seen[0].headers["anthropic-version"]
    assert version == ("2026-10-21" if api == "messages" else "2023-06-01")


@pytest.mark.parametrize(
    ("message", "left"),
    [
        ("Unexpected value(s) `new-1`, `new-2` for the `anthropic-beta` header.", "old"),
        ("invalid beta flag", None),
    ],
)
def test_betas_that_a_pool_refuses_are_left_out_of_that_request(router, message, left):
    router.small.will(failure(400, message))
    agent = Agent(router, "messages", headers={"anthropic-beta": "new-1,old, new-2"})

    changes = [router.trace(agent.say("hi", EASY))["changes"] for _ in range(2)]

    assert changes == [["refused values of anthropic-beta are left out"], []]
    first, resent, following = (seen.headers.get("anthropic-beta") for seen in router.small.seen)
    assert (resent, following) == (left, first)


def test_codex_is_held_by_ping_events_and_other_clients_by_comments(new_backend, new_router):
    backend, go_on = new_backend(), threading.Event()
    router = new_router([pool("p", backend), decision("d", "p")], "--header-hold", 0.1)
    backend.default = Raw([go_on])
    for headers, opening in (({"originator": "codex_exec"}, b"event: ping"), ({}, b": keep-alive")):
        agent = Agent(router, "responses", stream=True, headers=headers)
        request = agent.request([{"role": "user", "content": "hi"}])
        with closing(router.http.send(request, stream=True)) as response:
            assert next(response.iter_bytes()).startswith(opening)
