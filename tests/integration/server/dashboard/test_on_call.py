"""What an on-call engineer does with the overview and with a session, in headless Chromium."""

import re
import threading
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.integration.server.dashboard.browsing import (
    REFRESH_MS,
    after_refresh,
    figure,
    row,
    section,
    sign_in,
    tab_to,
)
from tests.integration.server.dashboard.showcase import KEYS, bearer
from tests.support.agent import Agent
from tests.support.backend import CUT, Backend, Raw, failure
from tests.support.manifests import decision, pool
from tests.support.replies import Answer
from tests.support.router import Router

KEPT_TRACES = 1010
BACKENDS = ("small", "mid", "large", "first", "second", "hosted")


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("desk")
    (folder / "keys").write_text(f"platform:{KEYS['platform']}:admin\nsupport:{KEYS['support']}\n")
    with ExitStack() as stack:
        desk = SimpleNamespace(
            **{name: stack.enter_context(closing(Backend())) for name in BACKENDS}
        )
        manifests = [
            pool("small", desk.small, quality=0.1, price={"input": 1}),
            pool("mid", desk.mid, quality=0.5, price={"input": 4}),
            pool(
                "large", desk.large, quality=0.95, price={"input": 100}, allowedCallers=["platform"]
            ),
            pool("pair", desk.first, desk.second),
            pool("hosted", desk.hosted),
            decision("general", "small", "mid", "large"),
            decision("eager", "small", "large", models=["eager"], session={"policy": "PerRequest"}),
        ]
        flags = "--api-keys-file", folder / "keys", "--max-traces", KEPT_TRACES
        desk.router = stack.enter_context(closing(Router(folder, manifests, *flags)))
        yield desk


def agent(desk, caller="platform", **options):
    return Agent(desk.router, headers=bearer(caller), **options)


def turn(page, number):
    return page.locator(f'details[data-key="{number}"]')


def scrolled(page):
    return page.evaluate("scrollY")


def test_a_stopped_replica_says_why_and_since_when(page, desk):
    began = datetime.now(UTC).replace(microsecond=0)
    desk.second.stop()
    sign_in(page, desk)
    pools = section(page, "Pools")
    after_refresh(page, pools.locator(".state.down"))

    fleet = desk.router.http.get("/v1/fleet", headers=bearer("platform")).json()
    since = datetime.fromisoformat(fleet["pools"]["pair"]["replicas"][1]["since"])
    assert began <= since <= datetime.now(UTC)
    down = f"down 127.0.0.1:{desk.second.port}"
    why = f"{since.astimezone():%H:%M:%S}: it cannot be reached (connection refused)"
    expect(pools).to_contain_text(re.compile(f"{down}Since .*{re.escape(why)}"))

    desk.second.start()
    after_refresh(page, pools.filter(has_not_text="Since"))


def test_a_pool_that_refuses_every_request_is_failing_until_it_serves_one(page, desk):
    sign_in(page, desk)
    hosted = section(page, "Pools").get_by_role("row").filter(has_text="hosted-model")

    for status, cause in ((429, "its rate limit is reached"), (401, "it refuses the router's key")):
        desk.hosted.default = failure(status, "hush")
        agent(desk, model="hosted").say("hi")
        after_refresh(page, hosted.filter(has_text=f"{cause} (status {status})"))
        expect(hosted.locator(".state")).to_have_text("failing")
    expect(page.locator("main")).not_to_contain_text("hush")

    desk.hosted.reset()
    assert agent(desk, model="hosted").say("hi").is_success
    after_refresh(page, hosted.locator(".state.up"))


def test_figures_change_in_place_around_the_keyboard(page, desk):
    agents = [agent(desk, session=f"busy-{number}") for number in range(20)]
    for each in agents:
        each.say("hi", 0.1)
    sign_in(page, desk)
    sessions = section(page, "Recent sessions")
    link = sessions.get_by_role("link", name="busy-3", exact=True)
    link.focus()
    link.evaluate("link => { window.kept = link; link.closest('table').scrollIntoView(); }")
    top = sessions.bounding_box()["y"]

    # First its row moves to the top, and then it drops off the list.
    agents[3].say("again", 0.1)
    after_refresh(page, sessions.locator("tbody tr").first.filter(has_text="busy-3"))
    for number in range(20):
        agent(desk, session=f"newer-{number}").say("hi", 0.9)
    after_refresh(page, sessions.get_by_role("link", name="newer-19"))

    assert page.evaluate("document.activeElement === window.kept")
    assert sessions.bounding_box()["y"] == pytest.approx(top, abs=1) != 0 < scrolled(page)


def test_the_page_says_when_it_is_paused(page, desk):
    agent(desk).say("hi", 0.1)
    sign_in(page, desk)
    page.get_by_role("heading", name="Pools").dblclick(position={"x": 10, "y": 10})
    notice = page.get_by_role("status")
    expect(notice).to_have_text("Updates are paused while text is selected.")
    expect(notice).to_be_in_viewport()

    agent(desk, session="meanwhile").say("hi", 0.1)
    page.clock.fast_forward(2 * REFRESH_MS)
    assert page.evaluate("getSelection().toString()") == "Pools"
    page.evaluate("getSelection().empty()")
    after_refresh(page, section(page, "Recent sessions").get_by_role("link", name="meanwhile"))
    expect(notice).to_be_hidden()

    page.get_by_label("Live").uncheck()
    expect(notice).to_contain_text("Updates are paused")


def test_every_table_adds_up_to_the_total(page, desk):
    agent(desk).say("hi", 0.1)
    agent(desk, model="mid").say("hi")
    agent(desk).say("hi", previous_response_id="resp_unknown")
    sign_in(page, desk)

    assert int(row(page, "Decisions", "No decision")["Turns"]) > 0
    for title in ("Pools", "Decisions", "Callers"):
        for column in ("Turns", "Failed"):
            cells = section(page, title).locator(f'td[data-label="{column}"]').all_inner_texts()
            total = figure(page.locator(".tiles"), column).inner_text()
            assert sum(int(cell) for cell in cells if cell != "–") == int(total), (title, column)


def test_a_saving_is_against_a_pool_that_the_caller_may_use(page, desk):
    response = agent(desk, "support", session="modest").say("hi", 0.1)
    sign_in(page, desk, KEYS["support"])

    assert row(page, "Decisions", "general")["Estimated saving"].split() == [
        "75%",
        "against",
        "mid",
    ]
    assert "large" not in page.locator(".tiles").inner_text()
    assert desk.router.trace(response, headers=bearer("support"))["baseline_pool"] == "mid"


def test_an_unfolded_turn_survives_a_reload_going_back_and_a_link(page, desk):
    talker = agent(desk, session="bookmarked")
    for _ in range(40):
        talker.say("hi", 0.1)
    sign_in(page, desk, address="/ui#id=bookmarked")
    turn(page, 30).locator("summary").click()
    page.mouse.wheel(0, 100)
    page.wait_for_function("() => document.querySelector('details[open]') && scrollY > 1000")
    details = turn(page, 30).get_by_text("Replay id")

    talker.say("hi", 0.1)
    after_refresh(page, turn(page, 41))
    address, left_at = page.url, scrolled(page)
    page.reload()
    expect(details).to_be_in_viewport()
    assert scrolled(page) == left_at

    page.get_by_role("link", name="Overview").evaluate("link => link.click()")
    expect(section(page, "Pools")).to_be_in_viewport()
    page.go_back()
    expect(details).to_be_in_viewport()
    assert scrolled(page) == left_at

    page.goto("about:blank")
    page.goto(address)
    expect(details).to_be_in_viewport()


def test_an_unknown_session_is_pointed_out_in_a_trial(page, desk):
    agent(desk, session="known").say("hi", 0.1)
    sign_in(page, desk, address="/ui#try")
    result = page.locator("#trial-result")
    page.get_by_label("Prompt").fill("Hello")

    page.get_by_label("sessions to continue").fill("knwon")
    page.keyboard.press("Enter")
    expect(result).to_contain_text("The session knwon is unknown")

    page.get_by_label("sessions to continue").fill("known")
    page.keyboard.press("Enter")
    expect(result).to_contain_text("The session is already there")
    expect(result).not_to_contain_text("unknown")


def test_a_running_turn_says_so_and_shows_once_it_has_ended(page, desk):
    release, events = threading.Event(), Answer().events("chat", "small-model", usage=True)
    desk.small.will(Raw([*events[:2], release, *events[2:]]))
    request = agent(desk, stream=True).request([{"role": "user", "content": "hi"}], 0.1)
    with closing(desk.router.http.send(request, stream=True)) as response:
        replay_id = response.headers["x-vsr-replay-id"]
        sign_in(page, desk, address=f"/ui#id={replay_id}")
        expect(page.locator("main")).to_contain_text("This turn is still running")
        expect(page.get_by_role("alert")).to_be_hidden()
        stranger = desk.router.http.get(
            f"/v1/routing/timeline?id={replay_id}", headers=bearer("support")
        )
        assert stranger.json()["error"]["code"] == "session_not_found"
        release.set()
        response.read()

    after_refresh(page, page.get_by_text("Why did turn 1 go to small?"))


def test_the_turn_that_chose_the_pool_is_the_one_that_did(page, desk):
    main = agent(desk, session="chooser")
    main.say("hard", 0.95)
    aside = main.branch()
    desk.large.will(Answer(calls=["by-name"]))
    aside.say("by name", model="large")
    main.say("more", 0.95)
    aside.answer_tools()
    main.say("and more", 0.95)
    sign_in(page, desk, address="/ui#id=chooser")

    for number, chooser in ((3, 1), (4, 2), (5, 1)):
        expect(turn(page, number)).to_contain_text(f"pool chosen at turn {chooser}")


def test_a_failed_turn_names_the_replica_the_status_and_the_kind(page, desk):
    unlucky = agent(desk, session="unlucky")
    desk.mid.will(failure(529))
    unlucky.say("hi", model="mid")
    desk.mid.will(failure(400))
    unlucky.say("hi", model="mid")
    desk.mid.will(Raw([*Answer().events("chat", "mid-model", usage=True)[:2], 0.05, CUT]))
    desk.router.http.send(unlucky.request([], model="mid", stream=True))
    sign_in(page, desk, address="/ui#id=unlucky&open=1,2,3")

    where = f"mid at {desk.mid.url}"
    expect(turn(page, 1)).to_contain_text(f"{where}: 529 pool_error; it is overloaded")
    expect(turn(page, 2)).to_contain_text(f"{where}: 400 pool_error; it refused the request itself")
    expect(turn(page, 2)).to_contain_text("The client got 400")
    expect(turn(page, 3)).to_contain_text(f"{where} had begun; its reply broke off")


def test_a_long_session_has_true_numbers_and_ways_to_its_turns(page, desk):
    talker, total = agent(desk, session="long", model="eager"), KEPT_TRACES + 40
    for number in range(1, total + 1):
        if number == 700:
            desk.small.will(failure(400))
        talker.branch().say("hi", 0.95 if number == 300 else 0.1)
    sign_in(page, desk, address="/ui#id=long")

    numbers = page.locator(".when b")
    expect(numbers.first).to_have_text("41")
    expect(numbers.last).to_have_text(str(total))
    expect(page.get_by_text("Some turns are missing")).to_be_visible()

    tab_to(page, page.locator("button", has_text="Next switch (2)"))
    for number in (300, 301, 300):
        page.keyboard.press("Enter")
        expect(turn(page, number).locator(".details")).to_be_in_viewport()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(turn(page, 700).get_by_text("The client got 400")).to_be_in_viewport()
    page.keyboard.press("Tab")
    page.keyboard.type("1001\n")
    expect(turn(page, 1001).locator("summary")).to_be_focused()
    expect(turn(page, 1001)).to_be_in_viewport()


def test_a_stopped_router_is_noticed_from_the_foot_of_the_page(page, desk):
    agent(desk).say("hi", 0.1)
    page.set_viewport_size({"width": 360, "height": 600})
    sign_in(page, desk)
    section(page, "Callers").scroll_into_view_if_needed()
    left_at = scrolled(page)

    desk.router.close()
    notice = page.get_by_role("alert")
    after_refresh(page, notice)

    expect(notice).to_contain_text("The router does not answer. This page is as of")
    expect(notice).to_be_in_viewport(ratio=1)
    assert scrolled(page) == left_at > 600
