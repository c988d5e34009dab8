"""One router for each module, with a decision for each case, named as its clients' model."""

from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from tests.support.backend import Backend
from tests.support.manifests import decision, pool
from tests.support.router import Router

REFS = (
    {"name": "weak", "description": "Small talk"},
    {"name": "strong", "description": "Hard problems"},
)


def judged(kind, judge="judge", seconds=60, **settings):
    return {"type": kind, "judge": {"pool": judge, "timeoutSeconds": seconds}, **settings}


def case(name, selector=None, refs=REFS, **session):
    return decision(name, *refs, models=[name], selector=selector, session=session)


def manifests(models, judge):
    weighted = ({"name": "weak", "weight": 3}, "strong", {"name": "secret", "weight": 0})
    return [
        pool("weak", models, quality=0.6),
        pool("strong", models, quality=0.9),
        pool("secret", models, quality=1.0),
        pool("plain-a", models),
        pool("plain-b", models),
        pool("judge", judge, price={"input": 1000, "output": 2000}),
        pool("messages-judge", judge, apis=["messages"]),
        case("hybrid", policy="PerRequest"),
        case("latching", policy="Sticky", latchOnly=["strong"]),
        case("hashed", policy="Sticky", messageHashFallback=True),
        case("random", {"type": "Random", "seed": 7}, weighted, policy="PerRequest"),
        case("each-request", judged("Classifier"), policy="PerRequest", toolLoopHardLock=False),
        case("each-user-turn", judged("Classifier"), policy="UserTurn"),
        case("once", judged("Classifier"), policy="Sticky"),
        case("translated", judged("Classifier", "messages-judge")),
        case("impatient", judged("Classifier", seconds=0.2)),
        case("escalation", judged("Escalation")),
        case("escalation-mid-loop", judged("Escalation", escalateMidLoop=True)),
        case("stage", {"type": "Stage"}, policy="UserTurn"),
        case("stage-mid-loop", {"type": "Stage", "escalateMidLoop": True}),
        case("stage-unrated", {"type": "Stage", "escalateMidLoop": True}, ["plain-a", "plain-b"]),
    ]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with ExitStack() as stack:
        models, judge = (stack.enter_context(closing(Backend())) for _ in range(2))
        resources = manifests(models, judge)
        router = stack.enter_context(closing(Router(tmp_path_factory.mktemp("router"), resources)))
        yield SimpleNamespace(router=router, models=models, judge=judge, manifests=resources)


@pytest.fixture
def site(running):
    running.models.reset()
    running.judge.reset()
    return running
