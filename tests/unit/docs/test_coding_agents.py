"""examples/coding-agents.yaml routes as the table in docs/guides/coding-agents.md says."""

from dataclasses import replace

import pytest

from saar_router import api
from saar_router.policy.outcome import Cause
from tests.support.examples import CODING_AGENTS

EASY, ORDINARY, HARD = 0.1, 0.5, 0.9
OPUS, SONNET, HAIKU = "claude-opus-5-6", "claude-sonnet-5-6", "claude-haiku-5-5"
CODEX = {"originator": "codex-tui"}
CONFIGURATION = api.read_manifests([CODING_AGENTS])


def outcome(model, demand=ORDINARY, effort="", down=(), **facts):
    table = api.offline_table(CONFIGURATION)
    for name in down:
        replicas = table.pools[name].replicas
        replicas[0] = replace(replicas[0], healthy=False)
    facts |= {"stated_demand": demand, "reasoning_effort": lambda: effort, "has_tools": True}
    decided = api.decide(api.Situation(api.Turn(model=model, **facts), table, api.Recall()))
    return getattr(decided, "cause", None) or decided.pool.name


@pytest.mark.parametrize(
    ("model", "effort", "headers", "pools"),
    [
        ("auto", "", CODEX, "small medium frontier"),
        ("auto", "high", {}, "small medium frontier"),
        ("gpt-6.3-astra", "low", CODEX, "small medium frontier"),
        ("gpt-5.5", "medium", CODEX, "small medium frontier"),
        ("auto", "max", {}, "frontier frontier frontier"),
        ("auto", "high", CODEX, "frontier frontier frontier"),
        ("gpt-5.5", "xhigh", CODEX, "frontier frontier frontier"),
        ("auto", "low", {}, "small small small"),
        (OPUS, "low", {}, "frontier frontier frontier"),
        ("claude-fable-5-2", "medium", {}, "frontier frontier frontier"),
        (SONNET, "medium", {}, "medium medium medium"),
        (SONNET, "max", {}, "frontier frontier frontier"),
        (SONNET, "low", {}, "small small small"),
        (HAIKU, "max", {}, "small small small"),
        ("claude-3-5-haiku-20241022", "", {}, "small small small"),
        ("gpt-5-mini", "", CODEX, "small small small"),
        ("gpt-5-mini-2025-08-07", "", CODEX, "small small small"),
        ("codex-mini-latest", "", CODEX, "small small small"),
    ],
)
def test_an_easy_an_ordinary_and_a_hard_message(model, effort, headers, pools):
    demands = (EASY, ORDINARY, HARD)
    assert [outcome(model, d, effort, headers=headers) for d in demands] == pools.split()


@pytest.mark.parametrize(
    ("model", "with_image", "overlong", "down", "instead"),
    [
        ("auto", "frontier", "frontier", "medium", "small"),
        (OPUS, "frontier", "frontier", "frontier", "medium"),
        (SONNET, "frontier", "frontier", "medium", "frontier"),
        (HAIKU, "small", Cause.TOO_LONG, "small", "medium"),
    ],
)
def test_when_the_usual_pool_cannot_serve(model, with_image, overlong, down, instead):
    assert outcome(model, has_images=True) == with_image
    assert outcome(model, context_tokens=500_000) == overlong
    assert outcome(model, down=[down]) == instead
