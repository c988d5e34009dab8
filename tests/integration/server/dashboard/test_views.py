"""Fleet, Spend and Outcomes in headless Chromium, over two routers with Redis and a database."""

import csv
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from router.chart_library.fetch import fetch
from tests.integration.server.dashboard.browsing import (
    after_refresh,
    audit,
    figure,
    row,
    section,
    sign_in,
    tab_to,
)
from tests.integration.server.dashboard.showcase import KEYS, MARKUP, bearer
from tests.support.agent import Agent
from tests.support.backend import Backend, Raw, failure
from tests.support.engine_metrics import MeteredBackend, vllm_page
from tests.support.issuer import Provider
from tests.support.manifests import caller, decision, pool
from tests.support.redis import RedisServer
from tests.support.replies import Answer
from tests.support.router import Router, eventually

VIEWS = {"fleet": "Why is it slow now?", "spend": "By user", "outcomes": "By decision and pool"}
SESSIONS = 40


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The page is served by `router`, and the traffic goes through `other`."""
    fetch()
    folder = tmp_path_factory.mktemp("views")
    (folder / "keys").write_text(f"platform:{KEYS['platform']}:admin\nsupport:{KEYS['support']}\n")
    with ExitStack() as stack:

        def started(part):
            return stack.enter_context(closing(part))

        gpu = started(MeteredBackend(vllm_page(100_000, usage=0.25, waiting=2)))
        hosted, provider = started(Backend()), started(Provider())
        redis = stack.enter_context(RedisServer(folder))
        # A prompt has 100 tokens, so a turn costs 1 on hosted and 0.25 on trial.
        manifests = [
            pool("gpu", gpu, queue={}, maxConcurrentRequests=1),
            pool("hosted", hosted, price={"input": 10_000}),
            pool("trial", hosted, price={"input": 2500}),
            pool("secret", hosted, allowedCallers=["platform"]),
            decision("usual", "hosted"),
            decision("canary", "trial", priority=1, matches=[{"sessionShare": 0.5}]),
            caller("platform", budget={"amount": 10**6}),
            caller("support", budget={"amount": 4.00001, "perUser": 3}, claims={"team": "support"}),
        ]
        flags = "--api-keys-file", folder / "keys", "--redis-url", redis.url, *provider.flags
        flags += "--database-url", f"sqlite:///{folder}/saar.db"
        router, other = (started(Router(folder / name, manifests, *flags)) for name in "ab")
        site = SimpleNamespace(router=router, other=other, gpu=gpu, hosted=hosted, redis=redis)
        site.provider, site.database = provider, folder / "saar.db"
        play(site)
        yield site


def play(site):
    for number in range(SESSIONS):
        agent = Agent(site.other, session=f"task-{number}", headers=bearer("platform"))
        is_canary = agent.say("hi").headers["x-vsr-selected-decision"] == "canary"
        rating = {"session_id": agent.session, "success": not is_canary or number % 4 == 0}
        site.other.http.post("/v1/feedback", json=rating, headers=bearer("platform"))
    for user in (MARKUP.encode(), "ada", "ada", "ada"):
        headers = bearer("support") | {"x-saar-user": user}
        Agent(site.other, model="hosted", headers=headers).say("hi").raise_for_status()
    eventually(lambda: asked(site, "/v1/spend")["total"]["calls"] == SESSIONS + 4)
    eventually(
        lambda: sum(r["sessions"] for r in asked(site, "/v1/outcomes")["data"]) == SESSIONS + 4
    )


def asked(site, path):
    return site.router.http.get(path, headers=bearer("platform")).raise_for_status().json()


@contextmanager
def crowd(site, sessions):
    """The first takes the pool's one slot, and the others wait."""
    release = threading.Event()
    events = Answer().events("chat", "gpu-model", usage=True)
    site.gpu.will(Raw([release, *events]))
    options = {"model": "gpu", "stream": True, "headers": bearer("platform")}
    with ThreadPoolExecutor() as threads:
        for session in sessions:
            threads.submit(Agent(site.other, session=session, **options).say, "hi")
        try:
            yield
        finally:
            release.set()


def test_the_fleet_says_why_it_is_slow_on_another_router(page, site):
    sign_in(page, site, address="/ui#fleet")
    answer, gpu = section(page, VIEWS["fleet"]), section(page, "gpu")

    with crowd(site, ["held-1", "held-2", "held-3"]):
        after_refresh(page, answer.get_by_text("2 turns wait in its queue. Every slot is taken"))
        after_refresh(page, answer.get_by_text("2 turns wait inside the engines"))
        expect(figure(gpu, "Waiting")).to_have_text("2")
        cells = row(page, "gpu", f"127.0.0.1:{site.gpu.port}")
        assert (cells["State"], cells["In flight"], cells["Resident sessions"]) == ("up", "1", "1")
        assert cells["KV cache"].endswith("25% running")

        page.get_by_label("Session or replay id").fill("held-3")
        page.keyboard.press("Enter")
        after_refresh(page, page.get_by_text("This turn is still running"))

    page.go_back()
    after_refresh(page, figure(gpu, "Last minute").filter(has_text="3 turns"))
    expect(section(page, "Turns waiting").locator("canvas")).to_be_visible()


def test_a_failure_that_only_another_router_met_shows_until_any_router_is_served(page, site):
    sign_in(page, site, address="/ui#fleet")
    secret = section(page, "secret").get_by_role("heading")

    site.hosted.default = failure(429)
    Agent(site.other, model="secret", headers=bearer("platform")).say("hi")
    site.hosted.reset()
    after_refresh(page, secret.filter(has_text="failing"))
    expect(section(page, VIEWS["fleet"])).to_contain_text("its rate limit is reached (status 429)")

    Agent(site.router, model="secret", headers=bearer("platform")).say("hi")
    after_refresh(page, secret.filter(has_text="up"))


def test_spend_says_who_spent_it_and_who_runs_out(page, site):
    sign_in(page, site, address="/ui#spend")

    answer = section(page, "Who runs out?")
    expect(answer.get_by_role("listitem")).to_contain_text(["support runs out today"])
    expect(answer).not_to_contain_text("platform")
    assert row(page, "Budgets of users", "ada")["Outlook"] == "spent"
    for name in ("caller", "pool"):
        for each in asked(site, f"/v1/spend?by={name}")["data"]:
            cells = row(page, f"By {name}", each[name])
            assert (float(cells["Spend"]), int(cells["Calls"])) == (each["cost"], each["calls"])
    assert float(row(page, "By user", MARKUP)["Spend"]) == 1
    expect(page.locator("main img")).to_have_count(0)

    tab_to(page, page.get_by_role("button", name="CSV by user"))
    with page.expect_download() as saved:
        page.keyboard.press("Enter")
    rows = csv.DictReader(saved.value.path().read_text().splitlines())
    assert {r["user"]: float(r["cost"]) for r in rows if r["user"]} == {MARKUP: 1, "ada": 3}

    last_month = page.get_by_role("link", name="Last month")
    last_month.press("Enter")
    expect(section(page, "No spend")).to_be_visible()
    expect(last_month).to_be_focused()


@pytest.mark.parametrize(
    ("spent", "days", "runs_out", "projected"),
    [
        # 4 a day over the last week, whatever was spent before it.
        (60, {"03-01": 30, **{f"03-{day}": 4 for day in range(14, 21)}, "03-21": 2}, "03-31", 102),
        (30, {"03-20": 18, "03-21": 12}, "03-25", 240),
        (30, {"03-02": 30}, None, 30),
        # The first hours of spending count as a day.
        (5, {"03-21": 5}, None, 57.5),
        # While the record cannot be read, the month so far is the measure.
        (82, {}, "03-26", 124),
    ],
)
def test_a_projection_follows_the_recent_pace(page, site, spent, days, runs_out, projected):
    page.goto(f"{site.router.url}/ui")
    budget = {"amount": 100, "spent": spent, "period": "Month", "resets_at": "2026-04-01T00:00:00Z"}
    rows = [{"day": f"2026-{day}", "cost": cost} for day, cost in days.items()]
    script = """async ([budget, rows]) => {
        const [{ project }, { dayOf, isoDay }] = await Promise.all(
            ["projection", "days"].map((name) => import(`/ui/${name}.js`)));
        const { runsOut, projected } = project(budget, rows, dayOf("2026-03-21T12:00:00Z"));
        return [runsOut && isoDay(runsOut).slice(5), projected];
    }"""

    assert page.evaluate(script, [budget, rows]) == [runs_out, pytest.approx(projected)]


def test_the_verdict_on_a_canary_puts_the_lost_success_beside_the_saving(page, site):
    sign_in(page, site, address="/ui#outcomes")
    rows = {each["decision"]: each for each in asked(site, "/v1/outcomes?by=decision")["data"]}

    verdict = section(page, "Did canary win against usual? No.")
    lost = 100 * (1 - rows["canary"]["success_rate"])
    expect(figure(verdict, "Cost per session")).to_contain_text("−75%")
    expect(figure(verdict, "Success of canary")).to_contain_text(f"−{round(lost, 1):g} points")
    low, high = rows["canary"]["interval"]
    assert row(page, "By decision and pool", "canary")["Success"].endswith(
        f"{low:.0%} to {high:.0%}"
    )

    chart = section(page, "Success against cost").get_by_role("group")
    tab_to(page, chart)
    page.keyboard.press("End")
    expect(chart).to_contain_text("usual on hosted 100%")


@pytest.mark.parametrize("credential", ["key", "token"])
def test_a_caller_sees_only_its_own_and_no_address(page, site, credential):
    key = KEYS["support"] if credential == "key" else site.provider.token(team="support")
    answers = []
    page.on("response", lambda each: "/v1/" in each.url and each.ok and answers.append(each))
    sign_in(page, site, key)
    section(page, "Recent sessions").get_by_role("link").first.click()
    page.locator("summary").first.click()
    expect(page.get_by_text("From replica-")).to_be_visible()

    for view, heading in VIEWS.items():
        page.get_by_role("link", name=view.title(), exact=True).click()
        expect(page.get_by_role("heading", name=heading)).to_be_visible()

    seen = " ".join(answer.text() for answer in answers)
    assert "support" in seen and "gpu" in seen
    assert not [word for word in ("127.0.0.1", "platform", "secret", "task-") if word in seen]


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 320)])
def test_every_view_is_accessible_and_fits(page, site, scheme, width):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    sign_in(page, site)

    for view in VIEWS:
        page.get_by_role("link", name=view.title(), exact=True).click()
        expect(page.get_by_role("heading", name=VIEWS[view])).to_be_visible()
        page.get_by_text("As a table").first.click()
        expect(page.locator("canvas").first).to_be_visible()
        audit(page, width)


def test_the_dates_can_be_read_on_a_phone(page, site):
    page.set_viewport_size({"width": 390, "height": 800})
    sign_in(page, site, address="/ui#spend")

    field = page.locator('input[type="date"]:visible').first
    expect(field).to_be_visible()
    assert field.bounding_box()["width"] > 120


def test_the_tables_show_without_the_chart_library(page, site):
    def kind(route):
        return "text/css" if route.request.url.endswith(".css") else "text/javascript"

    page.route("**/uPlot*", lambda route: route.fulfill(body="", content_type=kind(route)))
    sign_in(page, site, address="/ui#spend")

    daily = section(page, "Spend a day, by caller")
    daily.get_by_text("As a table").click()
    expect(daily.locator('td[data-label="support"]').last).to_have_text("4.000")
    expect(page.locator("canvas")).to_have_count(0)


def test_the_routers_own_failures_stay_visible(page, site):
    with closing(sqlite3.connect(site.database, isolation_level=None)) as database:
        database.execute("DROP TABLE saar_spend")
    sign_in(page, site, address="/ui#spend")
    expect(page.get_by_role("alert")).to_contain_text("database is unavailable")
    expect(section(page, "Who runs out?")).to_contain_text("support")

    Agent(site.other, model="hosted", headers=bearer("platform")).say("hi")
    page.get_by_role("link", name="Fleet").click()
    after_refresh(page, page.get_by_text("The database is unavailable, so spend"))

    site.redis.stop()
    for view in ("Overview", "Fleet"):
        page.get_by_role("link", name=view).click()
        expect(page.get_by_text("Redis is out of reach")).to_be_visible()
        expect(page.locator("tbody .state.up")).to_have_count(4)
