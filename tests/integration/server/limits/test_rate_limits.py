from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from saar_router.memory.redis.scripts import _SETTLE, _TAKE
from tests.support.backend import Raw
from tests.support.budgets import Site, slowly
from tests.support.metrics import Scrape
from tests.support.replies import Answer
from tests.support.router import eventually

CALLERS = {
    "hasty": {"limits": {"requestsPerMinute": 3}},
    "wordy": {"limits": {"tokensPerMinute": 200}},
    "single": {"limits": {"concurrentRequests": 1}},
    "urgent": {"priority": 5},
    "plain": {},
    "counted": {"budget": {"amount": 10**6}, "limits": {"requestsPerMinute": 10**6}},
}


def test_requests_are_counted_over_all_routers(site):
    replies = [site.ask("hasty", api="messages", router=turn % 2) for turn in range(4)]

    assert [reply.headers["x-ratelimit-remaining-requests"] for reply in replies] == [*"2100"]
    assert [reply.status_code for reply in replies] == [200, 200, 200, 429]
    error, headers = replies[-1].json()["error"], replies[-1].headers
    assert (error["type"], error["code"]) == ("rate_limit_error", "rate_limit_exceeded")
    assert "Caller hasty is at its limit of 3 requests a minute" in error["message"]
    assert 30 < int(headers["retry-after"]) <= 60 and "x-should-retry" not in headers
    assert Scrape(site.routers[1])("rate_limited_total", caller="hasty", limit="requests") == 1
    assert site.ask("plain").is_success


def test_tokens_count_as_the_pool_reports_them(site):
    assert site.ask("wordy").is_success and site.ask("wordy").is_success
    assert "limit of 200 tokens a minute" in site.ask("wordy").text


def test_a_stream_is_open_until_it_ends_or_its_client_leaves(site):
    site.dear.will(Raw([*Answer().events("chat", "model")[:2], site.gate]))
    agent = site.agent("single", stream=True)
    request = agent.request([{"role": "user", "content": "Hello"}])
    with closing(agent.router.http.send(request, stream=True)):
        refusal = site.ask("single", router=1)
        assert (refusal.status_code, refusal.headers["retry-after"]) == (429, "1")

    eventually(lambda: site.ask("single", router=1).is_success)
    assert all(site.ask("single", router=turn % 2).is_success for turn in range(10))


def test_a_higher_priority_passes_in_a_pools_queue(site):
    site.cheap.will(slowly(site.gate))
    with ThreadPoolExecutor(4) as threads:
        for waiting, name in enumerate(["plain", "plain", "plain", "urgent"]):
            threads.submit(site.agent(name, model="narrow").say, name)
            eventually(
                lambda n=waiting: (
                    site.cheap.seen
                    and Scrape(site.routers[0])("pool_waiting_turns", pool="narrow") == n
                )
            )
        site.gate.set()
    order = [seen.body["messages"][0]["content"] for seen in site.cheap.seen]
    assert order == ["plain", "urgent", "plain", "plain"]


def test_limits_cost_one_command_before_a_call_and_one_behind_it(site):
    def commands_for(name):
        site.ask(name), site.spent("counted")
        redis.slowlog_reset()
        site.ask(name), site.spent("counted")
        words = [entry["command"].split() for entry in redis.slowlog_get(10_000)]
        scripts = [each[1].decode() for each in reversed(words) if each[0] == b"EVALSHA"]
        return [script for script in scripts if script in (_TAKE, _SETTLE)]

    redis = site.redis.client
    redis.config_set("slowlog-log-slower-than", 0), redis.config_set("slowlog-max-len", 10_000)
    assert commands_for("plain") == []
    assert commands_for("counted") == [_TAKE, _SETTLE]


def test_one_process_needs_no_redis_and_warns_of_what_it_lacks(tmp_path, new_backend):
    callers = {"team": {"budget": {"amount": 3}, "limits": {"requestsPerMinute": 2}}}
    with closing(Site(tmp_path, new_backend(), new_backend(), callers, database=False)) as site:
        router = site.start()
        codes = [site.ask("team").json().get("error", {}).get("code") for _ in range(3)]
        assert codes == [None, None, "rate_limit_exceeded"]
        site.change("team", budget={"amount": 3})
        assert [site.ask("team").status_code for _ in range(2)] == [200, 429]
        assert router.log.count("A Caller has a budget, but there is no database") == 1

        site.change("teem")
        assert "Caller teem applies to no one: no API key has this name; did you mean team?" in (
            router.log
        )
