"""`GET /v1/spend` and `saar spend` on a real router."""

import csv
import json
from collections import Counter
from contextlib import closing
from decimal import Decimal
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from saar_router.cli.main import app
from tests.support.agent import Agent
from tests.support.backend import CUT, Backend, Raw, failure
from tests.support.manifests import decision, pool
from tests.support.replies import Answer
from tests.support.router import Router, eventually

ALWAYS = {"from": "2020-01"}
FORMULA = '=HYPERLINK("x"),[bold]'


def key(name, user=None):
    return {"authorization": f"Bearer sk-{name}"} | ({"x-saar-user": user} if user else {})


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Red has had four calls and a judge's, and blue one."""
    folder = tmp_path_factory.mktemp("spend")
    keys, log = folder / "keys", folder / "routing.jsonl"
    keys.write_text("red:sk-red\nblue:sk-blue\nidle:sk-idle\nops:sk-ops:admin\n")
    flags = ["--api-keys-file", keys, "--routing-log-file", log]
    env = {"SAAR_DATABASE_URL": f"sqlite:///{folder}/saar.db"}
    with closing(Backend()) as models, closing(Backend()) as judge:
        judge.default = Answer("large", prompt=300, completion=5)
        selector = {"type": "Classifier", "judge": {"pool": "judge", "timeoutSeconds": 30}}
        manifests = [
            pool("small", models, quality=0.1, price={"input": 0.0375, "output": 0.1}),
            pool(
                "large", models, quality=0.9, price={"input": 3, "cachedInput": 0.3, "output": 15}
            ),
            pool("judge", judge, price={"input": 1, "output": 2}),
            decision("judged", "small", "large", selector=selector),
        ]
        with closing(Router(folder, manifests, *flags, env=env)) as router:
            cut = Raw([*Answer("some words").events("chat", "small-model")[:2], 0.05, CUT])
            models.will(Answer(prompt=1000, cached=800), Answer(prompt=101), cut, failure(400))
            Agent(router, "messages", headers=key("red", "ann")).say("hi")
            Agent(router, "responses", headers=key("red", "ann"), model="small").say("hi")
            cut_off = Agent(router, headers=key("red", FORMULA), model="small", stream=True)
            router.http.send(cut_off.request([{"role": "user", "content": "hi"}]))
            for caller in ("blue", "blue", "red"):
                Agent(router, headers=key(caller), model="large").say("hi")
            yield SimpleNamespace(router=router, log=log)


def report(site, caller, **params):
    return site.router.http.get("/v1/spend", params=ALWAYS | params, headers=key(caller))


def saar_spend(site, *arguments, caller="ops"):
    options = ["--url", site.router.url, "--api-key", f"sk-{caller}", "--from", "2020-01"]
    return CliRunner().invoke(app, ["spend", *options, *arguments])


def test_each_call_is_under_its_own_pool_and_an_estimate_is_marked(site):
    rows = report(site, "red", by="user,pool,decision").json()["data"]

    assert [(*row.values(),)[:4] for row in rows] == [
        ("", "large", "", 1),
        (FORMULA, "small", "", 1),
        ("ann", "judge", "judged", 1),
        ("ann", "large", "judged", 1),
        ("ann", "small", "", 1),
    ]
    assert [row["estimated_calls"] for row in rows] == [0, 1, 0, 0, 0]
    assert rows[1]["estimated_cost"] == rows[1]["cost"] > 0
    assert (rows[2]["cost"], rows[3]["cost"], rows[3]["cached_tokens"]) == (0.00031, 0.00099, 800)


def test_a_caller_sees_its_own_and_an_admin_sees_all(site):
    def calls(caller):
        return {row["caller"]: row["calls"] for row in report(site, caller).json()["data"]}

    assert (calls("blue"), calls("idle"), calls("ops")) == ({"blue": 1}, {}, {"blue": 1, "red": 5})
    assert "ann" not in report(site, "blue", by="user", format="csv").text
    assert report(site, "nobody").status_code == 401


@pytest.mark.parametrize("wrong", [{"by": "team"}, {"to": "soon"}, {"format": "xml"}], ids=str)
def test_a_bad_parameter_is_named(site, wrong):
    response = report(site, "ops", **wrong)
    assert (response.status_code, [response.json()["error"]["param"]]) == (400, list(wrong))


def test_the_command_equals_the_sum_of_the_routing_log(site):
    eventually(lambda: site.log.read_text().count("\n") == 6)
    logged = Counter()
    for turn in map(json.loads, site.log.read_text().splitlines()):
        logged[turn["time"][:10], turn["caller"]] += Decimal(round(turn["cost"] * 1e9)) / 10**9

    rows = csv.DictReader(saar_spend(site, "--by", "day", "--by", "caller", "--csv").output.split())

    assert {(row["day"], row["caller"]): Decimal(row["cost"]) for row in rows} == logged


def test_the_table_shows_names_as_they_are_and_the_csv_disarms_them(site):
    table = saar_spend(site, "--by", "user", caller="red").output.splitlines()
    sheet = list(csv.reader(saar_spend(site, "--by", "user", "--csv").output.splitlines()))

    assert [line.split()[:2] for line in table[2:7]] == [
        ["user", "calls"],
        ["-", "1"],
        [FORMULA, "1"],
        ["ann", "3"],
        ["total", "5"],
    ]
    assert "is an estimate" in table[-1]
    assert [row[0] for row in sheet] == ["user", "", f"'{FORMULA}", "ann"]


def test_the_command_says_what_is_wrong_or_that_nothing_was_spent(site):
    refused = saar_spend(site, "--by", "team")
    assert (refused.exit_code, refused.output[:25]) == (1, "error: by: 'team' is none")
    assert saar_spend(site, "--to", "2020-01").output == (
        "Nothing was spent from 2020-01-01 to 2020-01-31, in UTC.\n"
    )
