"""Every SDK's stream accumulator on every kind of pool."""

import itertools
import json
from contextlib import closing

import anthropic
import openai
import pytest
from openai.types.responses import ResponseErrorEvent

from tests.support.accumulators import SDKS, Heard
from tests.support.backend import Raw
from tests.support.manifests import pool
from tests.support.router import PATHS, Router
from tests.support.solver.replies import Call, Said, events, sse
from tests.support.translating import APIS, CROSSINGS, HISTORY, parsed, resent

PAIRINGS = list(itertools.product(APIS, APIS))
QUESTION = [{"role": "user", "content": "What is the capital of France?"}]
CALLS = tuple(Call("read", {"path": f'é "{n}"\n'}, f"call_{n}") for n in range(3))


@pytest.mark.parametrize(("client", "served"), PAIRINGS)
@pytest.mark.parametrize(
    "said",
    [
        Said("Three files 😀", CALLS, "Which ones?"),
        Said(calls=CALLS[:1]),
        Said("Par", cut_short=True),
    ],
    ids=["reasoning, text and calls", "a call alone", "cut short"],
)
def test_a_stream_rebuilds_the_unstreamed_message(
    mixed_router, solvers, monkeypatch, client, served, said
):
    monkeypatch.setattr(solvers[served], "respond", lambda _: said)
    calls = [(call.id, call.name, call.arguments) for call in said.calls]
    expected = Heard(said.thought, said.text, calls, said.cut_short, 500, 20)
    for stream in (False, True):
        assert SDKS[client](mixed_router.url, served, QUESTION, stream, tools=True) == expected


@pytest.fixture(scope="module")
def real_router(real_model, tmp_path_factory):
    pools = [pool(api, real_model, apis=[api], model=real_model.name) for api in APIS]
    with closing(Router(tmp_path_factory.mktemp("real"), pools)) as router:
        yield router


# llama.cpp's own Responses events lack the indexes that the SDK needs, with or without a router.
# tests/vllm has that pairing too.
@pytest.mark.parametrize(("client", "served"), [p for p in PAIRINGS if set(p) != {"responses"}])
def test_a_real_models_stream_rebuilds_its_unstreamed_message(real_router, client, served):
    history = [
        {"role": "user", "content": "Hello."},
        {"role": "assistant", "content": "Hello! What would you like to know?"},
        *QUESTION,
    ]
    whole = SDKS[client](real_router.url, served, history, False, tools=False)
    assert "Paris" in whole.text
    assert SDKS[client](real_router.url, served, history, True, tools=False) == whole


@pytest.mark.parametrize("client", ["messages", "responses"])
def test_a_real_models_prefix_cache_holds_across_translated_turns(real_router, client):
    history, earlier = [], None
    for turn in range(3):
        history.append({"role": "user", "content": f"Name {turn + 1} colours."})
        body = {"model": "chat", HISTORY[client]: history, "temperature": 0}
        if client == "messages":
            body |= {"system": f"x-anthropic-billing-header: cch={turn};\nHelp.", "max_tokens": 4}
        else:
            body |= {"instructions": "Help.", "max_output_tokens": 4}
        response = real_router.http.post(PATHS[client], json=body)
        history += resent(client, response.json())
        trace = real_router.trace(response)
        assert earlier is None or trace["cached_tokens"] >= earlier["prompt_tokens"] > 0
        earlier = trace


FAILURES = {
    "chat": {"error": {"message": "The engine died."}},
    "messages": {"type": "error", "error": {"type": "api_error", "message": "The engine died."}},
    "responses": {
        "type": "response.failed",
        "response": {"status": "failed", "error": {"message": "The engine died."}},
    },
}


def test_a_failure_in_mid_stream_is_one_error_event_with_its_cause(new_backend, new_router):
    backend = new_backend()
    router = new_router([pool(api, backend, apis=[api]) for api in APIS])
    for client, served in CROSSINGS:
        broken = Raw([*events(served, Said("Hello there, world"))[:5], sse(FAILURES[served])])
        backend.will(broken, broken)
        body = {"model": served, HISTORY[client]: QUESTION, "stream": True}
        stream = router.http.post(PATHS[client], json=body).content
        *before, last = parsed(stream.split(b"\n\n")[:-1])
        assert last["error"]["message"] == "The engine died."
        if client == "responses":
            ResponseErrorEvent.model_validate(last)
        for ending in ('error": {', "end_turn", '"stop"', "response.completed"):
            assert ending not in json.dumps(before)
        with pytest.raises((openai.APIError, anthropic.APIError), match="The engine died"):
            SDKS[client](router.url, served, QUESTION, True, tools=False)
