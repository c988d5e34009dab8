"""What counts against a pool, and what is only one request's trouble."""

import json
import socketserver
import threading
from contextlib import closing

import pytest

from demo.processes import free_port
from tests.support.agent import Agent
from tests.support.backend import CUT, Backend, Raw, failure
from tests.support.manifests import decision, pool
from tests.support.replies import Answer, event
from tests.support.router import PATHS, Router, eventually, route_of
from tests.support.site import EASY, HARD

HELLO = [{"role": "user", "content": "hi"}]
OVERFLOW = {"code": "context_length_exceeded", "message": "Your input exceeds the context window."}
JSON_MODE = {"response_format": {"type": "json_object"}}


@pytest.fixture(scope="module")
def _running(tmp_path_factory):
    with closing(Backend()) as weak, closing(Backend()) as strong, closing(Backend()) as judge:
        judged = {"type": "Escalation", "judge": {"pool": "judge"}}
        manifests = [
            pool("chat", weak, apis=["chat"], quality=0.1),
            pool("responses", weak, apis=["responses"], quality=0.1),
            pool("messages", strong, apis=["messages"], quality=0.9),
            pool("short", weak, apis=["messages"], contextLength=6000),
            pool("judge", judge),
            decision("mixed", "chat", "messages"),
            decision("other", "responses", "messages", models=["other"]),
            decision("only", "messages", models=["only"]),
            decision("judged", "chat", "messages", models=["judged"], selector=judged),
        ]
        with closing(Router(tmp_path_factory.mktemp("blame"), manifests)) as router:
            router.weak, router.strong, router.judge = weak, strong, judge
            yield router


@pytest.fixture
def router(_running):
    for backend in (_running.weak, _running.strong, _running.judge):
        backend.reset()
    for name in ("chat", "responses", "messages"):
        Agent(_running, model=name).say("A served call clears the count of failed ones.")
    for backend in (_running.weak, _running.strong):
        backend.reset()
    yield _running
    assert "Ejected" not in _running.log


def failed_after(count, error):
    failed = {"type": "response.failed", "response": {"status": "failed", "error": error}}
    return Raw([*Answer().events("responses", "m")[:count], 0.02, event(failed, "response.failed")])


def stream(router, api, model, demand=EASY, **fields):
    agent = Agent(router, api, stream=True, model=model, **fields)
    return router.http.send(agent.request(HELLO, demand))


@pytest.mark.parametrize("api", PATHS)
def test_an_overflow_after_the_opening_event_keeps_its_status_and_fallback(router, api):
    router.weak.default = failed_after(1, OVERFLOW)

    refused, moved = stream(router, api, "responses"), stream(router, api, "other")

    assert (refused.status_code, refused.json()["error"]["code"]) == (400, OVERFLOW["code"])
    assert (moved.status_code, route_of(moved)[0]) == (200, "messages")


@pytest.mark.parametrize("api", ["responses", "messages"])
def test_the_opening_event_of_a_thinking_model_is_not_held_for_its_content(router, api):
    thought, (opening, *rest) = threading.Event(), Answer().events(api, "m")
    backend = router.weak if api == "responses" else router.strong
    backend.will(Raw([opening, thought, *rest]))

    request = Agent(router, api, stream=True, model=api).request(HELLO)
    with closing(router.http.send(request, stream=True)) as response:
        chunks = response.iter_bytes()
        assert next(chunks) == opening
        thought.set()
        assert b"".join(chunks) == b"".join(rest)


def test_an_overload_after_message_start_falls_back(router):
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    router.strong.will(Raw([Answer().events("messages", "m")[0], 0.02, event(error, "error")]))

    assert route_of(stream(router, "messages", "auto", HARD))[0] == "chat"


@pytest.mark.parametrize("api", ["responses", "chat"])
@pytest.mark.parametrize(
    ("error", "traced"),
    [
        (OVERFLOW, (400, "context_length_exceeded")),
        ({"code": "invalid_prompt", "message": "No."}, (400, "pool_error")),
        ({"code": "rate_limit_exceeded", "message": "Wait."}, (200, "bad_upstream_reply")),
    ],
)
def test_a_4xx_in_a_begun_stream_ejects_nothing(router, api, error, traced):
    router.weak.default = failed_after(4, error)

    for _ in range(3):
        response = stream(router, api, "responses")

    assert error["message"] in response.text
    trace = router.trace(response)
    assert (trace["status"], trace["error"]) == traced


def test_one_requests_attempts_eject_nothing(router):
    router.weak.will(*[failure(500)] * 3)

    assert Agent(router, model="chat").say("hi").status_code == 500
    assert route_of(Agent(router).say("hi", EASY))[0] == "chat"


def test_a_hang_up_in_mid_stream_is_no_failed_200(router):
    router.weak.will(Raw([*Answer().events("chat", "m")[:2], threading.Event()]))
    agent = Agent(router, stream=True)
    with closing(router.http.send(agent.request(HELLO, EASY), stream=True)) as response:
        next(response.iter_bytes())

    replay = f"/v1/router_replay?session_id={agent.session}"
    [trace] = eventually(lambda: router.http.get(replay).json()["data"])
    assert (trace["status"], trace["error"]) == (499, "client_closed")


def test_a_pools_own_code_stays_out_of_traces_and_labels_when_translated(router):
    body = json.dumps({"error": {"code": "private words", "message": "No."}}).encode()
    router.weak.default = Raw([body], 200, {"content-type": "application/json"})

    response = Agent(router, "messages", model="chat").say("hi")

    assert (response.status_code, response.json()["error"]["message"]) == (502, "No.")
    assert "private" not in f"{router.trace(response)}{router.http.get('/metrics').text}"


def test_a_pool_that_a_request_cannot_be_translated_for_is_no_candidate(router):
    served = Agent(router).say("hi", HARD, **JSON_MODE)
    assert (served.status_code, route_of(served)[0]) == (200, "chat")
    assert router.trace(served)["left_out"] == [{"pool": "messages", "cause": "untranslatable"}]

    for model in ("only", "messages"):
        error = Agent(router, model=model).say("hi", **JSON_MODE).json()["error"]
        assert error["code"] == "untranslatable"
        assert "json_object" in error["message"]

    agent = Agent(router)
    router.strong.will(Answer(calls=["c"]))
    agent.say("hi", HARD)
    assert agent.answer_tools(**JSON_MODE).status_code == 400


def test_an_untranslatable_fallback_hides_no_failure(router):
    router.weak.will(failure(503), Answer(), failure(429, retry_after="7"))

    retried, waiting = (Agent(router).say("hi", EASY, **JSON_MODE) for _ in range(2))

    assert (retried.status_code, route_of(retried)[0]) == (200, "chat")
    assert (waiting.status_code, waiting.headers["retry-after"]) == (429, "7")
    assert route_of(waiting)[0] == "chat"


def test_the_output_limit_that_the_router_writes_is_valid(router):
    thinking = {"type": "enabled", "budget_tokens": 31_999}
    Agent(router, model="short").say("hi")
    Agent(router, "messages", model="short").say("hi", max_tokens=32_000, thinking=thinking)

    default, lowered = (seen.body for seen in router.weak.seen)
    assert 2900 < default["max_tokens"] <= 3000
    assert 1024 <= lowered["thinking"]["budget_tokens"] < lowered["max_tokens"] <= 3000


def test_a_resent_turn_counts_once_toward_escalation(router):
    agent = Agent(router, stream=True, model="judged")
    router.judge.default = Answer(text='{"choice": "stay"}')
    agent.say("hi")
    router.judge.default = Answer(text='{"choice": "escalate"}')
    router.weak.will(Raw([*Answer().events("chat", "m")[:2], 0.02, CUT]))

    agent.branch().say("That is wrong")

    assert [route_of(agent.say("That is wrong"))[0] for _ in range(2)] == ["chat", "messages"]


@pytest.mark.parametrize("model", ["chat", "messages"], ids=["native", "translated"])
def test_a_body_of_over_a_mebibyte_arrives_whole(router, model):
    text = "word " * 2**18 + "end"

    response = Agent(router, model=model).say(text)

    [seen] = router.weak.seen + router.strong.seen
    content = seen.body["messages"][0]["content"]
    assert (content if model == "chat" else content[0]["text"]) == text
    assert response.json()["choices"][0]["message"]["content"] == "ok"


def test_a_stored_responses_errors_keep_their_wait_and_hide_the_pools_key(router):
    path = f"/v1/responses/{Agent(router, 'responses', model='responses').say('hi').json()['id']}"
    router.weak.will(failure(429, retry_after="7"), failure(403, "Incorrect API key: sk-pool"))

    assert router.http.get(path).headers["retry-after"] == "7"
    assert router.http.get(path).json()["error"]["code"] == "pool_key_refused"


class _OneReplyEach(socketserver.StreamRequestHandler):
    """Promises to keep the connection, and closes it when the next request comes."""

    def handle(self):
        size = 0
        while line := self.rfile.readline().strip():
            if line.startswith(b"content-length:"):
                size = int(line.partition(b":")[2])
        self.rfile.read(size)
        body = json.dumps(Answer().body("chat", "m")).encode()
        self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%s" % (len(body), body))
        self.rfile.read(1)


def test_a_stale_connection_is_no_failure_and_a_real_one_is_logged_with_its_cause(new_router):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _OneReplyEach) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            closing_pool = pool("p", f"http://127.0.0.1:{server.server_address[1]}/v1")
            dead_pool = pool("dead", f"http://127.0.0.1:{free_port()}/v1")
            router = new_router([closing_pool, dead_pool, decision("d", "p")], "--retries", 0)
            assert [Agent(router).say("hi").status_code for _ in range(4)] == [200] * 4
        finally:
            server.shutdown()

    assert "of pool dead: its probe failed ([Errno" in router.log


def test_comments_keep_no_stalled_stream_open(new_backend, new_router):
    backend = new_backend()
    router = new_router([pool("p", backend), decision("d", "p")], "--idle-timeout", 0.3)
    backend.will(Raw([Answer().events("chat", "m")[0], *[0.05, b": ping\n\n"] * 400]))

    assert router.trace(stream(router, "chat", "auto"))["error"] == "pool_timeout"
