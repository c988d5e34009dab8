"""Teams on a real control plane, where the operator has the chart's rights."""

import json
from contextlib import ExitStack, closing
from dataclasses import replace
from types import SimpleNamespace

import pytest
import yaml

from tests.e2e.control_plane.api_proxy import api_proxy
from tests.e2e.control_plane.processes import operator, router
from tests.e2e.harness.cluster import CHART, eventually, program, run
from tests.e2e.harness.objects import await_reason, condition, decision, external_pool, resource
from tests.support.backend import Backend
from tests.support.issuer import Provider
from tests.support.replies import Answer

HOME = "teams-home"
BODY = {"model": "auto", "max_tokens": 1, "messages": [{"role": "user", "content": "Hi"}]}


def grant(cluster, *namespaces):
    """Applies the operator's rights, as the chart has them."""
    parts = [f"--show-only=templates/operator/{name}.yaml" for name in ("rbac", "team-rbac")]
    command = [program("helm"), "template", "saar", CHART, "-n", HOME, "-f", "-", *parts]
    rights = run(*command, stdin=json.dumps({"teamNamespaces": namespaces}))
    replace(cluster, namespace="").apply(rights)


def as_the_operator(cluster, folder):
    config = json.loads(cluster.kubeconfig.read_text())
    config["users"][0]["user"]["token"] = cluster.kubectl(
        "create", "token", "saar-operator"
    ).strip()
    (folder / "kubeconfig").write_text(json.dumps(config))
    return replace(cluster, kubeconfig=folder / "kubeconfig")


def team(name, **spec):
    return resource("Caller", name, {"claims": {"groups": name}, "namespaces": [name], **spec})


@pytest.fixture(scope="module")
def site(control_plane, tmp_path_factory):
    folder, home = tmp_path_factory.mktemp("teams"), control_plane.new_namespace(HOME)
    places = {name: control_plane.new_namespace(name) for name in ("payments", "search")}
    grant(home, *places)
    with ExitStack() as stack:
        backend, provider = (stack.enter_context(closing(kind())) for kind in (Backend, Provider))
        backend.default = lambda seen: Answer(prompt=1000, cached=0, completion=0)
        home.apply(
            *(external_pool(name, backend.url) for name in ("small", "medium", "large")),
            external_pool("paid", backend.url, price={"input": 1000}),
            external_pool("secret", backend.url, allowedCallers=["search"]),
            decision("general", "small"),
            *map(team, places),
        )
        proxy = stack.enter_context(api_proxy(as_the_operator(home, folder), folder))
        stack.enter_context(operator(proxy.cluster, "--traffic-interval=1"))
        http = stack.enter_context(router(home, folder / "router.log", *provider.flags)).http

        def ask(caller, **fields):
            headers = {"x-api-key": provider.token(groups=caller)}
            reply = http.post("/v1/chat/completions", json=BODY | fields, headers=headers)
            return reply.headers.get("x-vsr-selected-model") if reply.is_success else None

        yield SimpleNamespace(home=home, proxy=proxy, ask=ask, **places)


def steer(place, *pools, **spec):
    place.apply(decision("general", *pools, **spec))
    await_reason(place, "rd/general", "Programmed", "Programmed")


def row(cluster, name):
    return cluster.kubectl("get", name, "--no-headers").split()


def test_each_team_steers_itself_and_reads_the_status_in_its_own_namespace(site):
    steer(site.payments, "secret", "large", selector={"type": "Static"}, priority=2**31 - 1)
    assert (site.ask("payments"), site.ask("search")) == ("large", "small")
    assert condition(site.payments, "rd/general", "ResolvedRefs")["reason"] == "PoolNotAllowed"

    steer(site.search, "secret", matches=[{"regex": "^H"}])
    assert (site.ask("payments"), site.ask("search")) == ("large", "secret")

    def share(place):
        return place.get("rd/general")["status"]["traffic"]["share"]

    shares = ["large 100%", "secret 100%", "small 100%"]
    eventually(lambda: [share(each) for each in (site.payments, site.search, site.home)] == shares)
    assert "Programmed" in site.search.kubectl("get", "events")

    site.payments.kubectl("delete", "rd/general")
    eventually(lambda: site.ask("payments") == "small")


def test_one_teams_mistakes_stay_its_own(site):
    steer(site.payments, "large")
    bulk = [{"headers": {str(number): "h" * 1000 for number in range(30)}}] * 7
    site.payments.apply(
        decision("general", "medium", matches=[{"regex": "(?<=a)b"}]),
        decision("costly", "medium", matches=[{"regex": r"\pL{900}"}]),
        decision("huge", "medium", matches=bulk),
    )
    many = [decision(f"many-{number}", "medium", priority=-1) for number in range(64)]
    site.payments.kubectl("create", "--validate=false", "-f", "-", stdin=yaml.safe_dump_all(many))

    steer(site.search, "medium")
    await_reason(site.home, "caller/payments", "NamespacesWatched", "TooManyDecisions")
    for name, reason in {"general": "Invalid", "costly": "OverQuota", "huge": "OverQuota"}.items():
        await_reason(site.payments, f"rd/{name}", "Accepted", reason)
    assert (site.ask("payments"), site.ask("search")) == ("large", "medium")
    assert site.home.get("caller/payments")["status"]["decisions"] == 32

    everything = "/apis/saar.dev/v1alpha1/namespaces/payments/routingdecisions"
    site.payments.kubectl("delete", "--raw", everything)
    await_reason(site.home, "caller/payments", "NamespacesWatched", "Watched")


def test_missing_rights_show_in_the_callers_status_until_they_are_granted(site):
    late = site.home.new_namespace("late")
    late.apply(decision("general", "large"))
    site.home.apply(team("late"))
    refusal = await_reason(site.home, "caller/late", "NamespacesWatched", "Forbidden")
    assert "list routingdecisions in the namespace late" in refusal["message"]
    steer(site.search, "large")
    assert site.ask("late") == "small"

    late.kubectl("create", "role", "read", "--verb=list,watch", "--resource=routingdecisions")
    account = f"--serviceaccount={HOME}:saar-operator"
    late.kubectl("create", "rolebinding", "read", "--role=read", account)
    eventually(lambda: site.ask("late") == "large")
    eventually(
        lambda: (
            "may not patch" in condition(site.home, "caller/late", "NamespacesWatched")["message"]
        )
    )

    grant(site.home, "late")
    await_reason(late, "rd/general", "Programmed", "Programmed")
    await_reason(site.home, "caller/late", "NamespacesWatched", "Watched")

    site.home.patch("caller", "late", {"spec": {"namespaces": []}})
    eventually(lambda: site.ask("late") == "small")
    await_reason(late, "rd/general", "Accepted", "NotListed")


def test_kubectl_shows_spend_against_budget(site):
    site.home.apply(team("search", budget={"amount": 4, "period": "Month"}))
    await_reason(site.home, "caller/search", "Programmed", "Programmed")

    assert site.ask("search", model="paid") == "paid"
    shown = ["search", "0", "True", "1", "4", "25", "Month", "Watched"]
    eventually(lambda: row(site.home, "caller/search")[:-1] == shown)

    while site.ask("search", model="paid"):
        pass
    assert await_reason(site.home, "caller/search", "WithinBudget", "BudgetSpent")
    eventually(lambda: "BudgetSpent" in site.home.kubectl("get", "events"))


def test_nothing_is_written_at_rest(site):
    steer(site.payments, "large")

    def writes_after_rounds(count):
        target = site.proxy.count("GET", f"{HOME}/routingdecisions") + count
        eventually(lambda: site.proxy.count("GET", f"{HOME}/routingdecisions") >= target)
        return site.proxy.writes

    assert writes_after_rounds(4) == writes_after_rounds(3)
