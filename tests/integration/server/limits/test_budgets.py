import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import anthropic
import openai
import pytest

from tests.support.backend import Raw, failure
from tests.support.budgets import DEAR, slowly, tool_call
from tests.support.metrics import Scrape
from tests.support.replies import Answer
from tests.support.router import eventually, route_of

CALLERS = {
    "strict": {"budget": {"amount": 2, "graceAmount": 0}},
    "broke": {"budget": {"amount": 0, "period": "Day"}},
    "looper": {"budget": {"amount": 1, "graceAmount": 2, "downgradeTo": ["cheap"]}},
    "runaway": {"budget": {"amount": 1, "graceAmount": 1, "downgradeTo": ["cheap"]}},
    "namer": {"budget": {"amount": 1, "graceAmount": 1, "downgradeTo": ["cheap"]}},
    "team": {"budget": {"amount": 3, "perUser": 1}},
    "crowd": {"budget": {"amount": 100}},
    "newcomer": {"budget": {"amount": 3}},
    "terse": {"budget": {"amount": 3}},
    "chooser": {"budget": {"amount": 3 * 100.05}},
    "faller": {"budget": {"amount": 3}},
    "judged": {"budget": {"amount": 2, "downgradeTo": ["cheap"]}},
    "quitter": {"budget": {"amount": 0.01}},
    "impatient": {"budget": {"amount": 0.01}},
    "hasty": {"budget": {"amount": 0.01}},
    "unlucky": {"budget": {"amount": 1}},
    "latecomer": {},
    "watched": {"budget": {"amount": 10, "perUser": 5, "period": "Week"}},
}


def code_of(response):
    return response.status_code, response.json()["error"]["code"]


def at_once(count, work):
    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(work, range(count)))


def test_a_budget_is_shared_by_routers_and_says_what_is_left(site):
    replies = [site.ask("strict", router=turn % 2) for turn in range(3)]

    assert [reply.headers["x-saar-budget-remaining"] for reply in replies] == ["2", "1", "0"]
    assert [reply.status_code for reply in replies] == [200, 200, 429]
    resets_at = replies[0].headers["x-saar-budget-reset"]
    assert resets_at.endswith("-01T00:00:00Z")
    message = replies[2].json()["error"]["message"]
    assert message == f"The budget of caller strict is spent. It resets at {resets_at}."
    assert len(site.dear.seen) == 2


def test_the_sdks_take_a_spent_budget_as_final(site):
    url, hello = site.routers[0].url, [{"role": "user", "content": "Hello"}]
    before = Scrape(site.routers[0])("errors_total", code="insufficient_quota") or 0

    with openai.OpenAI(base_url=f"{url}/v1", api_key="broke") as client:
        with pytest.raises(openai.RateLimitError) as chat:
            client.chat.completions.create(model="auto", messages=hello)
        with pytest.raises(openai.RateLimitError) as responses:
            client.responses.create(model="dear", input="Hello", stream=True)
    with (
        anthropic.Anthropic(base_url=url, api_key="broke") as client,
        pytest.raises(anthropic.RateLimitError, match="caller broke is spent"),
    ):
        client.messages.create(model="auto", max_tokens=9, messages=hello)

    for refusal in (chat.value, responses.value):
        assert (refusal.type, refusal.code) == ("insufficient_quota", "insufficient_quota")
        assert int(refusal.response.headers["retry-after"]) <= 86_400
    assert Scrape(site.routers[0])("errors_total", code="insufficient_quota") == before + 3


def test_a_loop_finishes_then_the_session_moves_down_and_later_back(site):
    agent = site.agent("looper", "messages", stream=True)
    site.dear.will(tool_call, tool_call)
    assert route_of(agent.say("Fix it")) == ("dear", "new_session")
    for router in site.routers:
        agent.router = router
        assert route_of(agent.answer_tools()) == ("dear", "tool_loop_lock")

    moved = agent.say("And the next")
    assert route_of(moved) == ("cheap", "budget_downgrade")
    assert route_of(agent.say("And more")) == ("cheap", "budget_downgrade")
    body = {"model": "auto", "messages": [{"role": "user", "content": "Hello"}]}
    dry = agent.router.http.post("/v1/decision?explain=true", json=body, headers=agent.headers)
    assert "The caller's budget of 1 is spent until" in dry.text
    assert "The turn moves down to cheap." in dry.text
    assert site.spent("looper", router=1) == 3.02

    site.change("looper", budget={"amount": 9, "downgradeTo": ["cheap"]})
    assert route_of(agent.say("With new money")) == ("dear", "fallback_return")


def test_past_the_grace_a_loop_moves_down_and_stays_there(site):
    agent = site.agent("runaway")
    site.dear.default = site.cheap.default = tool_call
    agent.say("Go on for ever")

    assert [route_of(agent.answer_tools()) for _ in range(3)] == [
        ("dear", "tool_loop_lock"),
        ("cheap", "budget_rerouted"),
        ("cheap", "tool_loop_lock"),
    ]


def test_a_pool_called_by_name_has_the_grace_but_no_stand_in(site):
    agent = site.agent("namer", model="dear")
    site.dear.default = tool_call
    agent.say("Go on for ever")

    assert code_of(site.ask("namer", model="dear")) == (429, "insufficient_quota")
    assert [agent.answer_tools().status_code for _ in range(2)] == [200, 429]
    assert route_of(site.ask("namer", model="cheap")) == ("cheap", "direct")


def test_embeddings_and_completions_have_the_budget_too(site):
    http, key = site.routers[0].http, {"authorization": "Bearer broke"}
    for path, body in (("/v1/embeddings", {"input": "Hi"}), ("/v1/completions", {"prompt": "Hi"})):
        refusal = http.post(path, json={"model": "dear", **body}, headers=key)
        assert code_of(refusal) == (429, "insufficient_quota")


def test_each_user_has_a_budget_within_the_callers(site):
    assert site.ask("team", user="ann").headers["x-saar-user-budget-remaining"] == "1"
    refused = site.ask("team", user="ann", router=1)
    assert "The budget of user ann of caller team is spent" in refused.text
    assert refused.headers["x-saar-budget-remaining"] == "2"

    assert site.ask("team", user="bob").is_success
    assert site.ask("team").is_success
    assert "The budget of caller team is spent" in site.ask("team", user="cat").text
    assert code_of(site.ask("team", user="x" * 257)) == (400, "invalid_request")


def test_forty_requests_at_once_on_two_routers_end_at_the_budget(site):
    site.dear.default = slowly(0.1)

    def work(number):
        while (reply := site.ask("crowd", router=number % 2)).is_success:
            pass
        return code_of(reply)

    assert set(at_once(40, work)) == {(429, "insufficient_quota")}
    assert 100 <= len(site.dear.seen) <= 101
    assert site.spent("crowd") == len(site.dear.seen)
    eventually(lambda: site.recorded("crowd") == len(site.dear.seen))


@pytest.mark.parametrize(
    ("caller", "answer", "fields"),
    [
        ("newcomer", Answer(prompt=10, completion=19), {"max_tokens": 19}),
        ("terse", Answer(prompt=190, completion=1), {"max_tokens": 1}),
        ("chooser", Answer(prompt=10, completion=2000), {"max_tokens": 100, "n": 20}),
    ],
)
def test_a_callers_very_first_requests_reserve_too(site, caller, answer, fields):
    site.dear.default = slowly(0.3, answer=answer)
    replies = at_once(20, lambda n: site.ask(caller, router=n % 2, **fields))
    assert sum(reply.is_success for reply in replies) == len(site.dear.seen) == 3


def test_a_fallback_to_a_dearer_pool_reserves_anew(site):
    site.cheap.default = failure(503)
    site.dear.default = slowly(0.3, answer=Answer(prompt=10, completion=19))
    at_once(12, lambda n: site.ask("faller", router=n % 2, model="thrifty", max_tokens=19))
    assert len(site.dear.seen) == 3
    site.cheap.reset()
    for router in range(2):
        eventually(lambda r=router: site.ask("admin", router=r, model="cheap").is_success)


def test_a_judge_is_charged_and_not_asked_once_the_budget_is_spent(site):
    site.dear.will(Answer(json.dumps({"choice": "dear"})))
    assert route_of(site.ask("judged", model="judged"))[0] == "dear"
    assert site.spent("judged") == 2

    assert route_of(site.ask("judged", model="judged")) == ("cheap", "budget_downgrade")
    assert len(site.dear.seen) == 2


def test_a_stream_that_is_dropped_before_its_usage_is_charged_by_estimate(site):
    events = Answer("many words " * 50).events("chat", "model")
    site.dear.will(Raw([*events[:-2], site.gate]))
    agent = site.agent("quitter", stream=True)
    request = agent.request([{"role": "user", "content": "Hello"}])
    with closing(agent.router.http.send(request, stream=True)) as reply:
        next(line for line in reply.iter_lines() if "many words" in line)

    spent = eventually(lambda: site.spent("quitter"))
    trace = agent.router.trace(reply, headers=agent.headers)
    assert trace["usage_estimated"] and trace["completion_tokens"] >= 100
    assert spent == pytest.approx(trace["cost"])
    assert code_of(site.ask("quitter", router=1)) == (429, "insufficient_quota")


@pytest.mark.parametrize(("caller", "model"), [("impatient", "auto"), ("hasty", "judged")])
def test_a_prompt_is_charged_when_its_client_does_not_wait_for_the_answer(site, caller, model):
    site.dear.will(slowly(site.gate))
    agent = site.agent(caller, model=model)
    request = agent.request([{"role": "user", "content": "word " * 100}])
    head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    with socket.create_connection((request.url.host, request.url.port)) as client:
        client.sendall(f"POST {request.url.path} HTTP/1.1\r\n{head}\r\n".encode() + request.content)
        eventually(lambda: site.dear.seen)

    spent = eventually(lambda: site.spent(caller))
    [row] = site.get(caller, "/v1/spend")["data"]
    assert 0.4 < spent == row["estimated_cost"] == row["cost"]
    assert spent == pytest.approx(len(site.dear.seen[0].raw) / 4 * DEAR["input"] / 1e6, rel=0.5)
    assert Scrape(agent.router)("cost_total") >= spent


def test_a_failed_request_frees_its_reservation(site):
    site.dear.will(failure(400), failure(400))
    assert [site.ask("unlucky").status_code for _ in range(3)] == [400, 400, 200]
    assert site.spent("unlucky") == 1


def test_a_budget_added_in_mid_period_counts_what_was_spent(site):
    site.ask("latecomer", user="ann"), site.ask("latecomer", user="bob", router=1)
    eventually(lambda: site.recorded("latecomer") == site.recorded("latecomer", router=1) == 2)

    site.change("latecomer", budget={"amount": 5, "perUser": 1})

    refused = site.ask("latecomer", user="ann", router=1)
    assert code_of(refused) == (429, "insufficient_quota")
    assert refused.headers["x-saar-budget-remaining"] == "3"


def test_a_caller_sees_its_own_balance_and_an_admin_all(site):
    agent = site.agent("watched", user="ann")
    resets_at = agent.say("Hello").headers["x-saar-budget-reset"]

    common = {"caller": "watched", "spent": 1, "period": "Week", "resets_at": resets_at}
    assert agent.router.http.get("/v1/budgets", headers=agent.headers).json()["data"] == [
        common | {"user": None, "amount": 10, "remaining": 9},
        common | {"user": "ann", "amount": 5, "remaining": 4},
    ]
    assert {"watched", "strict"} < {
        row["caller"] for row in site.get("admin", "/v1/budgets")["data"]
    }
    assert Scrape(site.routers[1])("budget_amount", caller="watched") == 10
    eventually(lambda: Scrape(site.routers[1])("budget_spent", caller="watched") == 1)
    assert "no database" not in agent.router.log
