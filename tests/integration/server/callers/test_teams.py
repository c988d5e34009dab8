"""Two teams with decisions of their own at one real router."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from random import Random

import pytest

from saar_operator.plan._publish.team_limits import LARGEST_NUMBER
from tests.support.backend import Backend
from tests.support.manifests import caller, decision, pool
from tests.support.router import Router, eventually
from tests.support.teams import inside

JUDGED = {"type": "Classifier", "judge": {"pool": "secret"}}
# RE2 runs out of room for the states, and then takes a thousand steps for each letter.
SLOW = [{"regex": rf"(?s)a.{{{1000 - number}}}!"} for number in range(3)]
NUMBERS = ("idleTimeoutSeconds", "prefixCacheWeight", "expectedTurns", "costWeight")


def extreme(selector, policy):
    refs = [{"name": name, "weight": LARGEST_NUMBER} for name in ("small", "large")]
    session = dict.fromkeys(NUMBERS, LARGEST_NUMBER) | {"policy": policy}
    return decision(policy.lower(), *refs, models=[policy], selector=selector, session=session)


@pytest.fixture(scope="module")
def secret():
    with closing(Backend()) as backend:
        yield backend


@pytest.fixture(scope="module")
def router(secret, tmp_path_factory):
    folder = tmp_path_factory.mktemp("teams")
    (folder / "keys").write_text("payments:payments\nsearch:search\nops:ops:admin\n")
    own = [
        decision("general", "large"),
        decision("judged", "small", "secret", models=["fees"], selector=JUDGED),
        decision("slow", "large", models=["slow"], matches=SLOW),
        extreme({"type": "Hybrid"}, "Lookahead"),
        extreme({"type": "Random"}, "SessionAware"),
        extreme({"type": "Learned", "successValue": LARGEST_NUMBER}, "Sticky"),
    ]
    with closing(Backend()) as backend:
        manifests = [
            pool("small", backend, quality=0.2, price={"input": 1}),
            pool("large", backend, quality=0.8, price={"input": 9}),
            pool("secret", secret, allowedCallers=["search"]),
            decision("general", "small"),
            caller("payments", namespaces=["pay"]),
            *(inside("pay", each) for each in own),
        ]
        with closing(Router(folder, manifests, "--api-keys-file", folder / "keys")) as router:
            yield router


def ask(router, key, model="auto", text="Hi", path="/v1/chat/completions"):
    body = {"model": model, "messages": [{"role": "user", "content": text}]}
    return router.http.post(path, json=body, headers={"x-api-key": key, "x-session-id": model})


def test_only_the_team_is_steered_by_its_decisions_or_sees_them(router):
    def shown(key):
        paths = ("models", "routing/status", "stats", "outcomes")
        pages = [router.http.get(f"/v1/{path}", headers={"x-api-key": key}) for path in paths]
        return "".join(page.raise_for_status().text for page in pages)

    chosen = [ask(router, key).headers["x-vsr-selected-decision"] for key in ("payments", "search")]

    assert chosen == ["pay/general", "general"]
    assert ask(router, "payments", path="/v1/decision").json()["decision"] == "pay/general"
    assert ask(router, "search", "fees").status_code == 404
    assert "fees" in shown("payments") and "pay/judged" in shown("ops")
    for word in ("fees", "pay/"):
        assert word not in shown("search") + ask(router, "search", "absent").text


def test_a_pool_that_leaves_the_team_out_is_neither_its_judge_nor_its_choice(router, secret):
    reply = ask(router, "payments", "fees")

    assert (reply.headers["x-vsr-selected-model"], secret.seen) == ("small", [])


def test_others_are_served_while_a_team_waits_for_its_slow_patterns(router):
    text = "".join(Random(0).choices("ab", k=15_000))
    with ThreadPoolExecutor() as threads:
        slow = threads.submit(ask, router, "payments", "slow", text)
        served = 0
        while not slow.done():
            served += ask(router, "search").is_success

    assert slow.result().status_code == 400
    assert served > 5


def test_the_largest_numbers_that_a_team_may_write_break_no_shared_task(router):
    for model in ("Lookahead", "SessionAware", "Sticky") * 3:
        assert ask(router, "payments", model).is_success

    def has_plan():
        reply = ask(router, "payments", "Lookahead")
        return router.trace(reply, headers={"x-api-key": "ops"})["lookahead"]

    eventually(has_plan)
    assert router.http.get("/health").is_success and "Traceback" not in router.log
