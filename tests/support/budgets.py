"""Routers over a dear and a cheap pool, for callers with budgets and limits."""

import json
import threading
from uuid import uuid4

from tests.support.agent import Agent
from tests.support.backend import Raw
from tests.support.manifests import caller, decision, pool
from tests.support.replies import Answer
from tests.support.router import Router

# A scripted answer has 100 prompt and 10 output tokens: 1 on `dear`, and 0.01 on `cheap`.
DEAR = {"input": 5000, "output": 50_000}
CHEAP = {"input": 50, "output": 500}


def tool_call(_=None):
    return Answer(calls=[f"call_{uuid4().hex}"])


def slowly(*pause, answer=None):
    """A whole chat reply after a pause, in seconds or until an Event."""
    body = json.dumps((answer or Answer()).body("chat", "model")).encode()
    return Raw([*pause, body], headers={"content-type": "application/json"})


class Site:
    def __init__(self, folder, dear, cheap, callers, redis=None, *, database=True):
        """`callers` has each one's spec. Its key is its name, and `admin` has a key too."""
        self.dear, self.cheap, self.callers, self.redis = dear, cheap, dict(callers), redis
        self.routers = []
        self.more_manifests = []
        self.gate = threading.Event()
        self._folder = folder
        keys = folder / "keys"
        keys.write_text("".join(f"{name}:{name}\n" for name in callers) + "admin:admin:admin\n")
        self._flags = ["--api-keys-file", keys, "--shutdown-delay", 0]
        self._flags += ["--redis-url", redis.url] if redis else []
        self._flags += ["--database-url", f"sqlite:///{folder}/spend.db"] if database else []

    def manifests(self):
        judged = {"type": "Classifier", "judge": {"pool": "dear"}}
        return [
            pool("dear", self.dear, quality=0.95, price=DEAR),
            pool("cheap", self.cheap, quality=0.3, price=CHEAP),
            pool("narrow", self.cheap, maxConcurrentRequests=1),
            decision("general", "dear", "cheap", selector={"type": "Static"}),
            decision("thrifty", "cheap", "dear", models=["thrifty"], selector={"type": "Static"}),
            decision("judged", "dear", "cheap", models=["judged"], selector=judged),
            *self.more_manifests,
            *(caller(name, **spec) for name, spec in self.callers.items()),
        ]

    def start(self, **options):
        folder = self._folder / f"router-{len(self.routers)}"
        self.routers.append(Router(folder, self.manifests(), *self._flags, **options))
        return self.routers[-1]

    def change(self, name, **spec):
        self.callers[name] = spec
        for router in self.routers:
            router.reload(self.manifests())

    def agent(self, name, api="chat", *, router=0, user=None, **fields):
        headers = {"authorization": f"Bearer {name}"} | ({"x-saar-user": user} if user else {})
        return Agent(self.routers[router], api, headers=headers, **fields)

    def ask(self, name, **options):
        """One turn of a new session."""
        return self.agent(name, **options).say("Hello")

    def get(self, name, path, *, router=0):
        headers = {"authorization": f"Bearer {name}"}
        return self.routers[router].http.get(path, headers=headers).raise_for_status().json()

    def spent(self, name, *, router=0):
        return self.get(name, "/v1/budgets", router=router)["data"][0]["spent"]

    def recorded(self, name, *, router=0):
        return sum(row["cost"] for row in self.get(name, "/v1/spend", router=router)["data"])

    def reset(self):
        self.gate.set()
        self.gate = threading.Event()
        self.dear.reset()
        self.cheap.reset()

    def close(self):
        self.gate.set()
        for router in self.routers:
            router.close()
