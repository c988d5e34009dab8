"""The share of turns that got less than they preferred, which stands beside every saving."""

import msgspec
import pytest
from typer.testing import CliRunner

from saar_operator.plan._status.traffic import decision_traffic
from saar_router.cli.main import app
from saar_router.cluster._contract.report import DecisionFigures, Traffic
from saar_router.memory._ledger.reports import Total, summary
from saar_router.memory._ledger.trace import Trace
from saar_router.server._dashboard.timeline import timeline_of
from tests.support.agent import Agent
from tests.support.backend import failure
from tests.support.manifests import decision, pool
from tests.support.metrics import Scrape
from tests.support.replies import Answer


def test_a_session_that_is_kept_on_a_weak_pool_shows_wherever_its_saving_does(
    new_backend, new_router
):
    backend = new_backend()
    pools = [pool("small", backend, quality=0.3), pool("large", backend, quality=0.9)]
    router = new_router([*pools, decision("d", "small", "large", session={"policy": "Sticky"})])
    agent = Agent(router, session="s")
    backend.will(Answer(), Answer(calls=["c"]), Answer(), Answer(), failure(400))
    agent.say("hi", 0.1), agent.say("prove it", 0.9), agent.answer_tools(), agent.say("bye", 0.1)
    assert agent.say("refused", 0.9).status_code == 400
    by_name = {"model": "small", "messages": [{"role": "user", "content": "hi"}]}
    router.http.post("/v1/chat/completions", json=by_name, headers={"x-session-id": "s"})

    stats = router.http.get("/v1/stats").json()
    for counts in (stats["total"], stats["decisions"]["d"], stats["pools"]["small"]):
        assert (counts["short_turns"], counts["assessed_turns"]) == (2, 4)
        assert counts["short_share"] == 0.5
    read = Scrape(router)
    assert (read("short_turns_total", decision="d"), read("assessed_turns_total")) == (2, 4)
    told = CliRunner().invoke(app, ["explain", "s", "--url", router.url]).stdout
    assert "2 of 4 turns (50%) got less quality than they preferred." in told


def test_totals_from_before_the_count_do_not_dilute_it():
    def share(**counts):
        return summary(Total(name, "p", "d", "", n) for name, n in counts.items())["short_share"]

    assert share(calls=1000) is None
    assert share(calls=1004, assessed_turns=4, short_turns=1) == 0.25


def test_traces_from_before_the_count_do_not_dilute_it():
    new = msgspec.to_builtins(Trace(id="2", time="", decision="d", fell_short=True))
    old = {name: value for name, value in new.items() if name != "fell_short"}

    timeline = timeline_of([old, new])

    assert (timeline.short_turns, timeline.assessed_turns) == (1, 1)


@pytest.mark.parametrize(("short", "assessed", "percent"), [(0, 0, None), (1, 4, 25)])
def test_a_decisions_status_has_it_once_a_turn_was_assessed(short, assessed, percent):
    figures = DecisionFigures(requests=1000, short_turns=short, assessed_turns=assessed)

    assert decision_traffic(Traffic(decisions={"d": figures}), "d").short_percent == percent
