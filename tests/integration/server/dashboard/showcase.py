"""A router with API keys over three scripted pools, after a few sessions of every kind."""

from contextlib import ExitStack, closing, contextmanager
from types import SimpleNamespace

from demo.processes import free_port
from tests.support.agent import Agent
from tests.support.backend import Backend, failure
from tests.support.manifests import decision, pool
from tests.support.replies import Answer
from tests.support.router import Router

KEYS = {"platform": "admin-key", "support": "support-key"}
MARKUP = '<img src=x onerror="document.title=1"> & [red]ü/?#%20'
POOLS = {
    "qwen3-8b": (0.64, {"input": 0.05, "cachedInput": 0.01, "output": 0.1}),
    "qwen3-32b": (0.78, {"input": 0.3, "cachedInput": 0.06, "output": 0.6}),
    "frontier": (0.94, {"input": 8, "cachedInput": 1.2, "output": 24}),
}
TOOL_RESULT = object()

# Each step: what is sent, its stated demand, and whether the reply calls a tool.
CHECKOUT_SESSION = [
    ("What does the checkout module do?", 0.2, False),
    ("List its tests.", 0.6, False),
    ("Find the race that double-charges a card.", 0.92, True),
    (TOOL_RESULT, None, True),
    (TOOL_RESULT, None, False),
    ("Thanks. Rename that variable.", 0.15, False),
    ("Proofread the changelog entry.", 0.1, False),
]


def bearer(caller):
    return {"authorization": f"Bearer {KEYS[caller]}"}


class Scene:
    """Plays sessions against pools whose caches hold each session's last prompt."""

    def __init__(self, router, backends):
        self._router = router
        self._backends = backends

    def play(self, session, steps, caller="platform", **fields):
        agent = Agent(self._router, session=session, headers=bearer(caller), **fields)
        cached, responses = {}, []
        for number, (text, demand, calls_tool) in enumerate(steps):
            prompt, calls = 4200 + 1300 * number, [f"call-{number}"] * calls_tool
            for name, backend in self._backends.items():
                hit = cached.get(name, 0)
                backend.default = Answer(calls=calls, prompt=prompt, cached=hit, completion=320)
            is_result = text is TOOL_RESULT
            responses.append(agent.answer_tools(demand) if is_result else agent.say(text, demand))
            cached[responses[-1].headers["x-vsr-selected-model"]] = prompt
        return responses


def _manifests(backends):
    spare = {"qwen3-32b": [f"http://127.0.0.1:{free_port()}/v1"]}
    return [
        *(
            pool(name, backends[name], *spare.get(name, ()), quality=quality, price=price)
            for name, (quality, price) in POOLS.items()
        ),
        pool("reserved", backends["qwen3-8b"], quality=0.7, allowedCallers=["platform"]),
        decision(
            "agentic",
            "qwen3-8b",
            {"name": "qwen3-32b", "minDemand": 0.55},
            {"name": "frontier", "minDemand": 0.78},
            session={"shadowPolicy": "PerRequest", "prefixCacheWeight": 0.1, "expectedTurns": 12},
        ),
        decision("editing", "qwen3-8b", priority=1, matches=[{"keywords": ["proofread"]}]),
    ]


@contextmanager
def showcase(folder):
    keys = folder / "keys"
    keys.write_text(f"platform:{KEYS['platform']}:admin\nsupport:{KEYS['support']}\n")
    with ExitStack() as stack:
        backends = {name: stack.enter_context(closing(Backend())) for name in POOLS}
        router = Router(folder, _manifests(backends), "--api-keys-file", keys)
        stack.callback(router.close)
        scene = Scene(router, backends)
        scene.play(MARKUP.encode(), [("Hello", None, False)])
        scene.play(False, [("Translate this word.", 0.1, False)], "support")
        backends["frontier"].will(failure(429))
        scene.play("migrate-orders", [("Plan it.", 0.85, True), (TOOL_RESULT, None, False)] * 3)
        backends["qwen3-8b"].will(failure(400))
        scene.play("ticket-4812", [("Where is my order?", 0.1, False)] * 9, "support", stream=True)
        checkout = scene.play("fix-checkout-race", CHECKOUT_SESSION)
        yield SimpleNamespace(router=router, scene=scene, checkout=checkout)
