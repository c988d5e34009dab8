"""API keys: who gets in, and what each caller can see and affect."""

from contextlib import closing
from hashlib import sha256
from types import SimpleNamespace

import pytest

from tests.support.agent import Agent
from tests.support.backend import Backend
from tests.support.manifests import decision, pool
from tests.support.metrics import Scrape
from tests.support.replies import Answer
from tests.support.router import Router, eventually, route_of

KEYS = f"red:sk-red\nblue:sha256={sha256(b'sk-blue').hexdigest()}\nops:sk-ops:admin\n"
RED, BLUE, OPS = ({"authorization": f"Bearer sk-{name}"} for name in ("red", "blue", "ops"))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("access")
    keys, log = folder / "keys", folder / "routing.jsonl"
    keys.write_text(KEYS)
    with closing(Backend()) as backend:
        manifests = [
            pool("open", backend, quality=0.1, price={"input": 1}),
            pool("closed", backend, quality=0.9, allowedCallers=["red"]),
            decision("general", "open", "closed"),
            decision("for-ops", "open", priority=1, matches=[{"callers": ["ops"]}]),
        ]
        flags = ("--api-keys-file", keys, "--routing-log-file", log)
        with closing(Router(folder, manifests, *flags)) as router:
            yield SimpleNamespace(router=router, backend=backend, keys=keys, log=log)


def test_everything_but_probes_and_metrics_needs_a_key(site):
    http = site.router.http
    posted = ("chat/completions", "responses", "messages", "messages/count_tokens", "decision")
    fetched = ("models", "stats", "router_replay", "routing/session-stats", "responses/r", "absent")

    for wrong in ({}, {"authorization": "Bearer sk-re"}, {"x-api-key": "red"}):
        assert {http.post(f"/v1/{path}", headers=wrong).status_code for path in posted} == {401}
        assert {http.get(f"/v1/{path}", headers=wrong).status_code for path in fetched} == {401}
    assert {http.get(path).status_code for path in ("/health", "/ready", "/metrics")} == {200}
    assert http.post("/v1/messages").json()["error"]["type"] == "authentication_error"
    assert http.get("/v1/models", headers={"x-api-key": "sk-blue"}).status_code == 200


def test_callers_with_one_session_id_share_nothing(site):
    router = site.router
    red = Agent(router, headers=RED)
    blue = Agent(router, session=red.session, headers=BLUE)
    reds = red.say("hi", 0.9)

    assert route_of(blue.say("hi", 0.1)) == ("open", "new_session")
    assert route_of(red.say("hi", 0.9)) == ("closed", "preferred_is_current")
    replay = f"/v1/router_replay/{reds.headers['x-vsr-replay-id']}"
    for key, calls, status in ((RED, 2, 200), (BLUE, 1, 404), (OPS, 3, 200)):
        options = {"params": {"session_id": red.session}, "headers": key}
        assert (
            router.http.get("/v1/routing/session-stats", **options).json()["total_calls"] == calls
        )
        assert len(router.http.get("/v1/router_replay", **options).json()["data"]) == calls
        assert router.http.get(replay, headers=key).status_code == status
    listed = router.http.get("/v1/router_replay", headers=BLUE).json()["data"]
    assert {trace["caller"] for trace in listed} == {"blue"}
    assert list(router.http.get("/v1/stats", headers=BLUE).json()["callers"]) == ["blue"]
    assert router.http.get("/v1/stats", headers=OPS).json()["callers"]["blue"]["cost"] > 0


def test_a_response_id_is_its_callers_alone(site):
    site.backend.will(Answer(id="resp_of_red"))
    Agent(site.router, "responses", headers=RED).say("hi", 0.1)
    blue = Agent(site.router, "responses", headers=BLUE)
    blue.say("hi", 0.1)
    calls = len(site.backend.seen)

    for model in ("auto", "open"):
        assert blue.say("hi", previous_response_id="resp_of_red", model=model).status_code == 400
    assert site.router.http.delete("/v1/responses/resp_of_red", headers=BLUE).status_code == 404
    assert len(site.backend.seen) == calls
    for key in (RED, OPS):
        assert site.router.http.get("/v1/responses/resp_of_red", headers=key).status_code == 200


def test_every_item_reference_must_be_the_callers_own(site):
    def reference(key):
        item = Agent(site.router, "responses", headers=key).say("hi", 0.1).json()["output"][0]
        return {"type": "item_reference", "id": item["id"]}

    def status(*references):
        return Agent(site.router, "responses", headers=BLUE).send(references).status_code

    reds, blues, more = reference(RED), reference(BLUE), reference(BLUE)
    assert (status(more, blues), status(reds, blues), status(*[blues] * 2001)) == (200, 400, 400)


def test_allowed_callers_holds_on_every_path_and_callers_match(site):
    blue = Agent(site.router, headers=BLUE)
    models = site.router.http.get("/v1/models", headers=BLUE).json()["data"]

    assert route_of(blue.say("hi", 0.9))[0] == "open"
    assert blue.say("hi", model="closed").status_code == 403
    assert [model["id"] for model in models] == ["auto", "open"]
    assert Agent(site.router, headers=OPS).say("hi").headers["x-vsr-selected-decision"] == "for-ops"


def test_a_rotated_key_keeps_its_sessions(site):
    router, rotated = site.router, {"authorization": "Bearer sk-red-2"}
    agent = Agent(router, headers=RED)
    agent.say("a private word", 0.9)

    site.keys.write_text(KEYS.replace("sk-red", "sk-red-2"))
    eventually(lambda: router.http.get("/v1/models", headers=RED).status_code == 401)
    agent.headers |= rotated
    assert route_of(agent.say("hi", 0.9)) == ("closed", "preferred_is_current")

    written = router.log + site.log.read_text() + router.http.get("/metrics").text
    assert "sk-" not in written
    assert "private" not in written
    site.keys.write_text(KEYS)
    eventually(lambda: router.http.get("/v1/models", headers=RED).status_code == 200)


def test_a_bad_edit_still_removes_keys_and_shows_in_the_metrics(site):
    router = site.router

    def statuses():
        return [router.http.get("/v1/models", headers=key).status_code for key in (RED, BLUE)]

    def becomes(failures, failing):
        names = ("reload_failures_total", "reload_failing")
        eventually(
            lambda: [Scrape(router)(n, source="api_keys") for n in names] == [failures, failing]
        )

    becomes(0, 0)
    site.keys.write_text(KEYS.replace("red:sk-red", "sk-stray-secret"))
    becomes(1, 1)
    assert statuses() == [401, 200]
    eventually(lambda: "keys: line 1: must be caller:key" in router.log)
    assert "sk-" not in router.log

    site.keys.unlink()
    becomes(2, 1)
    assert statuses() == [401, 200]
    site.keys.write_text(KEYS)
    becomes(2, 0)
    assert statuses() == [200, 200]


def test_listening_beyond_loopback_without_keys_warns(new_backend, new_router):
    manifests = [pool("p", new_backend()), decision("d", "p")]
    assert "without --api-keys-file" in new_router(manifests, "--host", "0.0.0.0").log
    assert "without --api-keys-file" not in new_router(manifests).log
