"""/v1/embeddings and /v1/completions, through OpenAI's SDK."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import openai
import pytest

from tests.support.agent import Agent
from tests.support.backend import Backend, Raw, failure
from tests.support.manifests import caller, decision, pool
from tests.support.replies import event, parse_events
from tests.support.router import Router, eventually, route_of

PRICE = {"input": 1, "output": 10}
JSON = {"content-type": "application/json"}
USAGE = {"prompt_tokens": 7, "completion_tokens": 2, "total_tokens": 9}


def vectors(_):
    data = [{"object": "embedding", "index": 0, "embedding": [0.5, 0.25]}]
    body = {"object": "list", "data": data, "usage": {"prompt_tokens": 7, "total_tokens": 7}}
    return Raw([json.dumps(body).encode()], headers=JSON)


def streamed_text(seen):
    pieces = [{"text": "4", "finish_reason": None}, {"text": "2", "finish_reason": "stop"}]
    chunks = [{"id": "cmpl-1", "choices": [{"index": 0, **piece}]} for piece in pieces]
    if seen.body["stream_options"]["include_usage"]:
        chunks.append({"id": "cmpl-1", "choices": [], "usage": USAGE})
    return Raw([*map(event, chunks), b"data: [DONE]\n\n"])


@pytest.fixture(scope="module")
def _running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("single")
    with closing(Backend()) as first, closing(Backend()) as second, closing(Backend()) as other:
        keyed = {"apiKey": {"env": "POOL_KEY"}}
        manifests = [
            pool("own", first, apis=["messages"], price=PRICE, contextLength=100, external=keyed),
            pool("twin", first, second),
            pool("narrow", first, maxConcurrentRequests=1),
            pool("private", first, allowedCallers=["someone"]),
            pool("other", other),
            decision("all", "own", "other", selector={"type": "Static"}),
        ]
        with closing(Router(folder, manifests, env={"POOL_KEY": "sk-pool"})) as router:
            router.first, router.second, router.other = first, second, other
            yield router


@pytest.fixture
def router(_running):
    for backend in (_running.first, _running.second, _running.other):
        backend.reset()
    _running.first.default = _running.second.default = vectors
    yield _running
    assert not _running.other.seen


def sdk(url):
    http = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(base_url=f"{url}/v1", api_key="unused", max_retries=0, http_client=http)


def embed(router, model="own", text="hello"):
    return router.http.post("/v1/embeddings", json={"model": model, "input": text})


def test_embeddings_reach_the_named_pool_and_are_traced_counted_and_priced(router):
    with sdk(router.url) as client:
        raw = client.embeddings.with_raw_response.create(model="own", input="hi", dimensions=2)

    assert raw.parse().data[0].embedding == [0.5, 0.25]
    [seen] = router.first.seen
    assert (seen.path, seen.headers["authorization"]) == ("/v1/embeddings", "Bearer sk-pool")
    assert (seen.body["model"], seen.body["dimensions"]) == ("own-model", 2)
    trace = router.trace(raw)
    assert (trace["api"], trace["cost"], trace["usage_estimated"]) == ("embeddings", 7e-6, False)
    metrics = router.http.get("/metrics").text
    assert 'api="embeddings"' in metrics
    assert "without a session id" not in router.log


def test_a_streamed_completion_is_priced_by_usage_that_the_client_does_not_see(router):
    router.first.default = streamed_text
    body = {"model": "own", "prompt": "6 x 7 =", "stream": True}

    response = router.http.post("/v1/completions", json=body)

    assert [chunk["choices"][0]["text"] for chunk in parse_events(response.content)] == ["4", "2"]
    assert router.first.seen[0].path == "/v1/completions"
    trace = router.trace(response)
    assert (trace["api"], trace["cost"]) == ("completions", pytest.approx(27e-6))


def test_a_failure_tries_another_replica_and_never_another_model(router):
    router.first.default = failure(429)

    assert {embed(router, "twin").status_code for _ in range(3)} == {200}
    refused = embed(router)
    assert (refused.status_code, route_of(refused)[0]) == (429, "own")


@pytest.mark.parametrize(("model", "status"), [("auto", 404), ("nobody", 404), ("private", 403)])
def test_only_an_allowed_pools_name_will_do(router, model, status):
    assert embed(router, model).status_code == status
    assert not router.first.seen


@pytest.mark.parametrize("text", [None, 3, {"a": 1}])
def test_a_request_without_input_is_refused(router, text):
    error = embed(router, text=text).json()["error"]
    assert (error["code"], error["param"]) == ("invalid_request", "input")


@pytest.mark.parametrize("one", ["word " * 40, list(range(50))], ids=["text", "ids"])
def test_each_input_of_a_batch_has_the_window_to_itself(router, one):
    assert embed(router, text=[one] * 20).status_code == 200
    assert embed(router, text=one * 20).json()["error"]["code"] == "context_length_exceeded"


@pytest.mark.parametrize(
    "refusal", [failure(501), failure(404, "models/own is not found, or cannot embed")]
)
def test_a_pool_that_has_no_embeddings_goes_on_serving_turns(router, refusal):
    router.first.reset()
    router.first.will(*[refusal] * 4)

    assert {embed(router).json()["error"]["code"] for _ in range(4)} == {"route_not_served"}
    assert route_of(Agent(router).say("hi", 0))[0] == "own"


def test_they_wait_in_the_pools_queue(router):
    go_on = threading.Event()
    router.first.will(Raw([go_on, *vectors(None).pieces], headers=JSON))
    with ThreadPoolExecutor(2) as threads:
        replies = [threads.submit(embed, router, "narrow") for _ in range(2)]
        try:
            waiting = 'saar_pool_waiting_turns{pool="narrow"} 1'
            eventually(lambda: waiting in router.http.get("/metrics").text)
            assert len(router.first.seen) <= 1
        finally:
            go_on.set()
    assert [reply.result().status_code for reply in replies] == [200, 200]


def test_they_need_a_key_spend_its_budget_and_are_never_moved_down(
    new_backend, new_router, tmp_path
):
    dear, cheap, keys = new_backend(), new_backend(), tmp_path / "keys"
    dear.default = vectors
    keys.write_text("team:team-0123456789abcdef\n")
    manifests = [
        pool("dear", dear, price={"input": 1e6}),
        pool("cheap", cheap),
        decision("all", "dear", "cheap"),
        caller("team", budget={"amount": 5, "downgradeTo": ["cheap"]}),
    ]
    router = new_router(manifests, "--api-keys-file", keys)
    assert embed(router, "dear").status_code == 401
    router.http.headers["authorization"] = "Bearer team-0123456789abcdef"

    served, refused = embed(router, "dear"), embed(router, "dear")

    assert (served.status_code, refused.json()["error"]["code"]) == (200, "insufficient_quota")
    assert not cheap.seen
    assert eventually(lambda: router.http.get("/v1/spend").json()["data"])[0]["cost"] == 7
    assert router.http.get("/v1/outcomes").json()["data"] == []


@pytest.mark.timeout(900)
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_real_model_completes_text_and_embeds_it(real_model, new_router, tmp_path):
    from demo import llama

    flags = ("--embeddings", "--pooling", "mean")
    with llama.serving(llama.SMALL, tmp_path / "llama.log", *flags) as url:
        router = new_router([pool("text", real_model, price=PRICE), pool("vectors", url)])
        texts = ["A cat sleeps.", "The tide came in."]
        with sdk(router.url) as client, sdk(url.removesuffix("/v1")) as direct:
            raw = client.embeddings.with_raw_response.create(model="vectors", input=texts)
            expected = direct.embeddings.create(model="any", input=texts)
            asked = {"model": "text", "prompt": "The capital of France is", "temperature": 0}
            whole = client.completions.with_raw_response.create(**asked, max_tokens=4)
            stream = client.completions.with_raw_response.create(**asked, max_tokens=4, stream=True)
            pieces = [choice.text for chunk in stream.parse() for choice in chunk.choices]
            with pytest.raises(openai.BadRequestError, match="does not serve /v1/embeddings"):
                client.embeddings.create(model="text", input="hi")

    for got, wanted in zip(raw.parse().data, expected.data, strict=True):
        assert got.embedding == pytest.approx(wanted.embedding, abs=0.01)
    assert router.trace(raw)["prompt_tokens"] == expected.usage.prompt_tokens
    assert "Paris" in whole.parse().choices[0].text == "".join(pieces)
    for trace in map(router.trace, (whole, stream)):
        assert (trace["completion_tokens"], trace["usage_estimated"]) == (4, False)
