"""What passes through unchanged, and how a bad request is refused."""

import json

import pytest

from tests.support.agent import Agent
from tests.support.backend import Raw, failure
from tests.support.manifests import decision, pool
from tests.support.replies import Answer, parse_events
from tests.support.router import PATHS

APIS = list(PATHS)


def test_only_the_model_changes_on_the_way_up(pair):
    body = (
        '{"invented":{"z": 1.50, "a":[1e400, 12345678901234567890123]},"model":"%s",'
        '"chat_template_kwargs":{"enable_thinking":false},'
        '"messages":[{"content":"h\\u00e9 ✓","role":"user","extra":null}]}'
    )
    response = pair.router.http.post(PATHS["chat"], content=body % "auto")

    assert response.status_code == 200
    assert pair.small.seen[0].raw.decode() == body % "small-model"


@pytest.mark.parametrize("api", APIS)
def test_replies_come_back_byte_for_byte(pair, api):
    answer = Answer(text="héllo ✓", calls=["c"], cached=40)
    whole = json.dumps(answer.body(api, "m"), indent=1).encode()
    events = answer.events(api, "m")
    pair.small.will(Raw([whole], headers={"content-type": "application/json"}), Raw(events))
    options = {"stream_options": {"include_usage": True}} if api == "chat" else {}

    assert Agent(pair.router, api).say("hi").content == whole
    assert Agent(pair.router, api, stream=True).say("hi", **options).content == b"".join(events)


def test_stream_usage_is_asked_for_and_not_shown_to_a_client_that_did_not_ask(pair):
    response = Agent(pair.router, stream=True).say("hi")

    assert pair.small.seen[0].body["stream_options"] == {"include_usage": True}
    assert all(chunk["choices"] for chunk in parse_events(response.content))
    assert pair.router.trace(response)["prompt_tokens"] == 100


def test_no_credential_of_the_client_goes_upstream(pair):
    names = ("authorization", "x-api-key", "api-key", "cookie", "proxy-authorization", "x-token")
    passed = {
        "anthropic-beta": "b1",
        "anthropic-version": "2026-10-21",
        "traceparent": "00-ab-cd-01",
    }
    Agent(pair.router, "messages", headers=dict.fromkeys(names, "secret") | passed).say("hi")

    upstream = pair.small.seen[0].headers
    assert "secret" not in str(upstream)
    assert passed.items() <= upstream.items()


@pytest.mark.parametrize("stream", [True, False])
def test_claude_code_gets_the_model_name_that_it_asked_for(pair, stream):
    def model_in_reply(headers):
        response = Agent(pair.router, "messages", stream=stream, headers=headers).say("hi")
        return (parse_events(response.content)[0]["message"] if stream else response.json())[
            "model"
        ]

    assert model_in_reply({"x-claude-code-session-id": "s"}) == "auto"
    assert model_in_reply({}) == "small-model"


def test_a_text_cut_inside_an_emoji_is_served(pair):
    body = rb'{"model":"auto","messages":[{"role":"user","content":"%s"}]}'
    pair.router.http.post(PATHS["chat"], content=body % rb"\ud83d\ude00 \ud83d \\ud83d \ude00")

    assert pair.small.seen[0].body["messages"][0]["content"] == "😀 \ufffd \\ud83d \ufffd"


HI = '"messages":[{"role":"user","content":"hi"}],"input":"hi"'


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 400, "not valid JSON"),
        (b'{"model":"auto",', 400, "not valid JSON"),
        (b"[]", 400, "Expected `object`"),
        (f"{{{HI}}}", 400, "needs a model"),
        (f'{{"model":7,{HI}}}', 400, "model"),
        (f'{{"model":"{"m" * 600}",{HI}}}', 400, "512"),
        (f'{{"model":"auto","stream":"yes",{HI}}}', 400, "stream"),
        (f'{{"model":"auto","previous_response_id":[],{HI}}}', 400, "previous_response_id"),
        ('{"model":"auto"}', 400, "needs"),
        ('{"model":"auto","messages":{},"input":{}}', 400, "got `object`"),
        ('{"model":"auto","messages":[1],"input":[1]}', 400, "[0]"),
        ('{"model":"auto","messages":[{}],"input":[{}]}', 400, "role"),
        (f'{{"model":"auto",{HI}}}'.replace('"hi"', "5"), 400, "got `int`"),
        (f'{{"model":"auto",{HI}}}'.encode().replace(b"hi", b"\xff"), 400, "UTF-8"),
        (f'{{"model":"auto","x":{"[" * 10**5}{"]" * 10**5},{HI}}}', 400, "nested too deeply"),
        (f'{{"model":"nope",{HI}}}', 404, "'nope' does not exist"),
        (f'{{"model":"picky",{HI}}}', 400, "No RoutingDecision"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_refused_by_name_and_changes_nothing(pair, api, body, status, cause):
    agent = Agent(pair.router, api)
    response = pair.router.http.post(PATHS[api], content=body, headers=agent.headers)

    error = response.json()["error"]
    assert response.status_code == status
    assert cause in error["message"]
    assert (response.json().get("type") == "error") == (api == "messages")
    not_found = api == "messages" and status == 404
    assert error["type"] == ("not_found_error" if not_found else "invalid_request_error")
    assert not pair.small.seen
    assert (
        pair.router.http.get(f"/v1/router_replay?session_id={agent.session}").json()["data"] == []
    )
    assert agent.say("hi").headers["x-saar-reason"] == "new_session"


@pytest.mark.parametrize("demand", ["high", "1.5", "-0.1", "nan", "0,8"])
def test_a_demand_that_is_no_share_is_refused(pair, demand):
    response = Agent(pair.router).say("hi", demand)

    assert response.status_code == 400
    assert "x-saar-demand" in response.json()["error"]["message"]


def test_a_pools_refusal_reaches_the_client_in_its_envelope_and_starts_no_session(pair):
    agent = Agent(pair.router, "messages")
    pair.large.will(failure(400, "temperature is too high"))

    refused = agent.say("hi", 0.9)

    assert refused.status_code == 400
    assert refused.json()["type"] == "error"
    assert refused.json()["error"]["message"] == "temperature is too high"
    assert refused.headers["x-vsr-selected-model"] == "large"
    assert agent.say("hi", 0.1).headers["x-saar-reason"] == "new_session"


def test_side_routes_answer_what_clients_call(pair):
    http = pair.router.http
    body = {"model": "auto", "messages": [{"role": "user", "content": "word " * 400}]}
    pair.small.will(Raw([b'{"input_tokens": 407}']), failure(404))

    counts = [http.post("/v1/messages/count_tokens?beta=true", json=body).json() for _ in range(2)]
    websocket = http.get("/v1/responses", headers={"connection": "upgrade", "upgrade": "websocket"})

    assert counts[0] == {"input_tokens": 407}
    assert 400 < counts[1]["input_tokens"] < 600
    assert websocket.status_code == 426
    assert http.get("/v1/messages").json()["type"] == "error"
    assert http.get("/v1/nothing").json()["error"]["code"] == "unknown_route"


def test_stream_usage_is_not_asked_of_a_pool_that_refuses_the_field(new_backend, new_router):
    backend = new_backend()
    strict = pool("p", backend, external={"omitFields": ["stream_options"]})
    assert Agent(new_router([strict, decision("d", "p")]), stream=True).say("hi").is_success
    assert "stream_options" not in backend.seen[0].body
