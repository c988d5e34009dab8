"""Real agent clients whose budget runs out in mid-task. `make test-clients` runs this."""

import json
import os
import subprocess
from contextlib import ExitStack
from decimal import Decimal

import pytest

from tests.clients import programs
from tests.clients.programs import ClaudeCode, Codex
from tests.support.manifests import caller, decision, pool
from tests.support.router import SAAR, eventually
from tests.support.solver.server import solving

FILES = {"a": "b", "b": "c", "c": "d", "d": "48", "x": "y", "y": "21"}
PRICES = {
    "dear": {"input": 5, "cachedInput": 0.5, "output": 25},
    "cheap": {"input": 0.05, "cachedInput": 0.01, "output": 0.1},
}


class Team:
    def __init__(self, stack, new_router, folder, kind):
        apis = {"dear": "messages", "cheap": "chat"}
        self.solvers = [stack.enter_context(solving(name, api)) for name, api in apis.items()]
        self.manifests = [
            *(pool(s.name, s, apis=[s.api], price=PRICES[s.name]) for s in self.solvers),
            decision("coding", "dear", "cheap", selector={"type": "Static"}),
        ]
        (keys := folder / "keys").write_text(f"payments:{programs.KEY}\n")
        self._log = folder / "routing.jsonl"
        flags = ["--api-keys-file", keys, "--routing-log-file", self._log]
        self.router = new_router(self.manifests, *flags, "--database-url", f"sqlite:///{folder}/db")
        self.router.http.headers["x-api-key"] = programs.KEY
        self.client = kind(self.router.url, folder)
        for name, value in FILES.items():
            (self.client.project / name).write_text(f'ANSWER("{value}")\n')

    def give(self, **budget):
        self.router.reload([*self.manifests, caller("payments", budget=budget)])

    def task(self, name, steps):
        work = repr(name)
        for _ in range(steps):
            work = self.client.read(work)
        return f"Work out: {work}"

    def turns(self):
        traced = len(self.router.http.get("/v1/router_replay").json()["data"])
        eventually(lambda: self._log.read_text().count("\n") == traced)
        return [
            json.loads(line, parse_float=Decimal) for line in self._log.read_text().splitlines()
        ]

    def spend(self):
        command = [SAAR, "spend", "--json", "--url", self.router.url]
        printed = subprocess.check_output(command, env=os.environ | {"SAAR_API_KEY": programs.KEY})
        return json.loads(printed, parse_float=Decimal)["total"]


@pytest.fixture(params=[ClaudeCode, Codex])
def team(request, new_router, tmp_path):
    with ExitStack() as stack:
        yield Team(stack, new_router, tmp_path, request.param)


def test_a_loop_finishes_and_the_session_goes_on_with_the_cheaper_pool(team):
    team.client.run("Work out: 1")
    one_turn = float(team.spend()["cost"])
    team.give(amount=2.5 * one_turn, graceAmount=10 * one_turn, downgradeTo=["cheap"])
    before = len(team.turns())

    assert 'ANSWER("48")' in team.client.run(team.task("a", 4))
    assert 'ANSWER("21")' in team.client.run(team.task("x", 2), resume=True)

    turns = team.turns()
    main = [turn for turn in turns[before:] if not turn["side_request"]]
    assert [(turn["pool"], turn["reason"]) for turn in main] == [
        ("dear", "new_session"),
        *[("dear", "tool_loop_lock")] * 4,
        ("cheap", "budget_downgrade"),
        *[("cheap", "tool_loop_lock")] * 2,
    ]
    assert not main[0]["spent_budget"] and main[4]["spent_budget"]["in_grace"]
    assert [refusal for solver in team.solvers for refusal in solver.refusals] == []
    logged, spend = sum(round(turn["cost"], 9) for turn in turns), team.spend()
    assert (spend["cost"], spend["calls"]) == (logged, len(turns))
    assert team.router.http.get("/v1/budgets").json()["data"][0]["spent"] == float(logged)
    print(f"saar spend {spend['cost']}, routing log {logged}, {len(turns)} turns")


def test_a_refused_client_stops_at_once(team):
    team.give(amount=0)

    told = team.client.run("Work out: 1", may_fail=True)

    print(told)
    assert "budget of caller payments is spent" in told or "Quota exceeded" in told
    assert [turn["error"] for turn in team.turns() if not turn["side_request"]] == [
        "insufficient_quota"
    ]
