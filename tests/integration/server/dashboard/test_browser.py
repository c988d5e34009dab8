"""The dashboard in headless Chromium, on traffic that went through the router."""

import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.integration.server.dashboard.browsing import (
    after_refresh,
    audit,
    row,
    section,
    sign_in,
    tab_to,
)
from tests.integration.server.dashboard.showcase import KEYS, MARKUP, bearer
from tests.support.agent import Agent
from tests.support.manifests import decision, pool


def test_the_overview_shows_what_the_router_counted(page, site):
    sign_in(page, site, address="/")
    stats = site.router.http.get("/v1/stats", headers=bearer("platform")).json()

    for title in ("Pools", "Decisions", "Callers"):
        assert len(stats[title.lower()]) > 1
        for name, counts in stats[title.lower()].items():
            cells = row(page, title, name)
            assert cells["Turns"] == str(counts["calls"])
            assert cells["Failed"] == str(counts["errors"])
            assert cells["Cache hits"] == f"{counts['cached_tokens'] / counts['prompt_tokens']:.0%}"
            assert float(cells["Spend"]) == pytest.approx(counts["cost"], abs=1e-4)
    assert row(page, "Pools", "qwen3-32b")["Health"].split()[:3:2] == ["up", "down"]
    assert row(page, "Pools", "reserved")["Turns"] == "–"
    assert row(page, "Recent sessions", "fix-checkout-race")["Switches"] == "2"

    agentic = stats["decisions"]["agentic"]
    saving = f"{1 - agentic['cost'] / agentic['baseline_cost']:.0%} against frontier"
    assert row(page, "Decisions", "agentic")["Estimated saving"].split() == saving.split()
    short = row(page, "Decisions", "agentic")["Fell short"]
    assert short == f"{agentic['short_share']:.0%}" != "0%"
    expect(page.locator(".tiles")).to_contain_text("(frontier, qwen3-8b), with the cache counted")
    shadow, cells = agentic["shadow"], row(page, "Shadow policies", "agentic")
    assert cells["Turns sent elsewhere"] == f"{shadow['different_turns']} of {shadow['turns']}"
    change = f"{shadow['cost'] / shadow['served_cost'] - 1:+.0%}".replace("-", "−")
    assert cells["Spend"].startswith(f"{shadow['cost']:.4f} ({change})")


def test_the_keyboard_alone_finds_out_why_a_turn_went_to_the_expensive_pool(page, site):
    sign_in(page, site)
    costliest = section(page, "Costliest turns").get_by_role("row")
    locked = costliest.filter(has_text="fix-checkout-race").filter(has_text="tool call").first
    tab_to(page, locked.get_by_role("link"))
    page.keyboard.press("Enter")

    answer = section(page, "Why did turn 5 go to frontier?")
    expect(answer).to_contain_text("It answers a tool call that frontier made.")
    expect(answer).to_contain_text("Turn 3 chose frontier. Stated demand 0.92 reaches the 0.78")
    turns = page.locator("details")
    marks = [" ".join(turn.locator(".mark").all_text_contents()) for turn in turns.all()]
    assert marks == ["", "", "switch", "lock", "lock", "", "reset switch"]
    for turn, response in zip(turns.all(), site.checkout, strict=True):
        trace = site.router.trace(response, headers=bearer("platform"))
        expect(turn.locator(".where .chip")).to_have_text(trace["pool"])
        expect(turn.locator("code")).to_have_text(trace["reason"])
        if price := trace["switch_price"]:
            weighed = f"gain{price['gain']:.3f}price{price['price']:.3f}".replace("-", "−")
            expect(turn.locator(".scale")).to_have_text(weighed)
    expect(turns.nth(5)).to_contain_text("PerRequest would use qwen3-8b.")

    tab_to(page, turns.nth(2).locator("summary"))
    page.keyboard.press("Enter")
    expect(turns.nth(2)).to_contain_text("warmth 0.76 × tier 2.60")

    page.keyboard.type("/migrate-orders\n")
    expect(turns.first).to_contain_text("frontier is unavailable")
    page.go_back()
    expect(answer).to_be_visible()


def test_markup_in_a_session_id_stays_text(page, site):
    sign_in(page, site)
    section(page, "Recent sessions").get_by_role("link", name=MARKUP, exact=True).click()

    expect(page.get_by_role("heading", level=1)).to_have_text(f"Session {MARKUP}")
    expect(page.locator("main img")).to_have_count(0)
    expect(page).to_have_title("Session · SAAR")


def test_a_key_is_needed_and_shows_only_its_callers_traffic(page, site):
    sign_in(page, site, "wrong")
    expect(page.get_by_role("alert")).to_have_text("The router does not accept that key.")
    page.keyboard.type(f" {KEYS['support']} \n")

    expect(section(page, "Recent sessions").get_by_role("link")).to_have_text(["ticket-4812"])
    expect(section(page, "Callers").get_by_role("rowheader")).to_have_text(["support"])
    assert not {"fix-checkout-race", "reserved"} & set(page.locator("main").inner_text().split())
    for other in ("fix-checkout-race", site.checkout[0].headers["x-vsr-replay-id"]):
        page.goto(f"{site.router.url}/ui#{urlencode({'id': other})}")
        page.reload()
        expect(page.get_by_role("alert")).to_contain_text("No session or turn has this id")

    page.get_by_role("button", name="Sign out").click()
    page.reload()
    expect(page.get_by_label("API key")).to_be_visible()


def test_a_prompt_can_be_tried_without_calling_a_model(page, site):
    before = site.router.http.get("/v1/stats", headers=bearer("platform")).json()
    sign_in(page, site, address="/ui/#try")
    result = page.locator("#trial-result")

    tab_to(page, page.get_by_label("Prompt"))
    page.keyboard.type("Proofread this")
    page.keyboard.press("Control+Enter")
    expect(result.get_by_role("heading")).to_have_text("It would go to qwen3-8b")
    expect(result).to_contain_text("editing: Hybrid selector")

    page.get_by_label("Prompt").fill("Go deeper")
    page.get_by_label("sessions to continue").fill(MARKUP)
    page.get_by_label("Stated demand").fill("0.95")
    page.get_by_role("button", name="Route it").click()
    expect(result).to_contain_text(re.compile("Stated demand 0.95 .* switch price"))

    page.get_by_label("Model").fill("<b>missing</b>")
    page.keyboard.press("Enter")
    expect(result).to_contain_text("The model '<b>missing</b>' does not exist.")
    assert site.router.http.get("/v1/stats", headers=bearer("platform")).json() == before


def test_from_no_traffic_through_outages(page, new_backend, new_router, redis_server):
    # Every object in JavaScript already has a property of this name.
    manifests = [pool("constructor", new_backend()), decision("d", "constructor")]
    router = new_router(manifests, "--redis-url", redis_server.url)
    page.goto(f"{router.url}/ui")
    expect(section(page, "No traffic yet")).to_contain_text(f"{router.url}/v1/chat/completions")
    assert row(page, "Pools", "constructor")["Health"].startswith("up")

    def views_say(*answers):
        for view, answer in zip(("Fleet", "Spend", "Outcomes"), answers, strict=True):
            page.get_by_role("link", name=view).click()
            after_refresh(page, page.get_by_text(answer))
        page.get_by_role("link", name="Overview").click()

    views_say("No turn was served", "No call was made", "No sessions in this period")
    agent = Agent(router, session="first")
    agent.say("hi")
    views_say("take longest to begin on constructor", "Spend a day, by pool", "No ratings yet")
    link = section(page, "Recent sessions").get_by_role("link", name="first")
    after_refresh(page, link)
    expect(page.locator(".tiles")).to_contain_text("No token had a price")

    link.click()
    summary = page.locator("summary").first
    summary.press("Enter")
    agent.say("again")
    after_refresh(page, page.locator("details").nth(1))
    expect(summary).to_be_focused()
    expect(page.locator("details").first.get_by_text("Replay id")).to_be_visible()

    redis_server.stop()
    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_role("alert")).to_contain_text("memory is unreachable")
    assert row(page, "Pools", "constructor")["Health"].startswith("up")

    redis_server.start()
    agent.say("once more")
    after_refresh(page, link)
    expect(page.get_by_role("alert")).to_be_hidden()

    router.close()
    after_refresh(page, page.get_by_text("The router does not answer. This page is as of"))
    expect(link).to_be_visible()


@pytest.mark.parametrize(("scheme", "width"), [("light", 1000), ("dark", 1280), ("dark", 320)])
def test_every_page_is_accessible_and_fits(page, site, scheme, width):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})

    def check(text):
        expect(page.get_by_text(text).first).to_be_visible()
        audit(page, width)

    page.goto(f"{site.router.url}/ui")
    check("needs an API key")
    sign_in(page, site)
    check("Recent sessions")
    section(page, "Costliest turns").get_by_role("link").first.click()
    page.locator("summary").nth(2).click()
    check("Candidates")
    page.get_by_role("link", name="Try a prompt").click()
    page.get_by_label("Prompt").fill("Hello")
    page.get_by_role("button", name="Route it").click()
    check("It would go to")

    background = page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
    red = int(re.findall(r"\d+", background)[0])
    assert (red < 128) == (scheme == "dark")


def test_only_the_dashboards_own_files_are_served(site):
    http = site.router.http

    assert "default-src 'none'" in http.get("/ui").headers["content-security-policy"]
    for path in ("/ui/missing.js", "/ui/..%2Fdashboard.py", "/ui/%2e%2e/v1/stats"):
        assert http.get(path).status_code == 404
    for path in ("routing/recent", "routing/status", "routing/timeline?id=ticket-4812", "fleet"):
        assert http.get(f"/v1/{path}").status_code == 401
