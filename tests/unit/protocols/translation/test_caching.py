"""An agent's translated session, billed by a Messages pool that keeps Anthropic's rules."""

import json

import pytest

from saar_router.resources._providers import PROFILES, Provider
from tests.support.prompt_cache import PromptCache
from tests.support.solver.replies import Call, Said, whole
from tests.support.translating import answered, resent, sent
from tests.unit.protocols.translation.test_call_state import with_results

RULES = {"role": "system", "content": "Keep to the rules. " * 400}
every_client = pytest.mark.parametrize("client", ["chat", "responses"])


class Session:
    def __init__(self, client, cache, *opening):
        self.client, self.cache, self.history = client, cache, list(opening)
        self.prompts, self.reads = [], []

    def say(self, text):
        self.history.append({"role": "user", "content": text})

    def turn(self, calls=0):
        usage = self.cache.usage(sent(self.client, "messages", *self.history))
        self.prompts.append(sum(usage.values()))
        self.reads.append(usage["cache_read_input_tokens"])
        said = Said("On it.", tuple(Call("read", {"n": n}) for n in range(calls)), "Hm.")
        entries = resent(self.client, answered(self.client, "messages", whole("messages", said)))
        self.history += with_results(self.client, entries)[1] if calls else entries


@every_client
@pytest.mark.parametrize("opening", [[RULES], []], ids=["with a system prompt", "without"])
def test_each_turn_reads_all_of_the_prompt_before_it(client, opening):
    session = Session(client, PromptCache(), *opening)
    for task in ("Fix this log: " + "line " * 1000, "Now the tests.", "And the docs."):
        session.say(task)
        # Twelve calls and their results are more blocks than the pool looks back.
        for calls in (1, 12, 2, 30, 0):
            session.turn(calls)
    assert session.reads[1:] == session.prompts[:-1]


@every_client
def test_a_new_session_reads_the_system_prompt_that_another_wrote(client):
    cache = PromptCache()
    for task in ("One task.", "Another."):
        session = Session(client, cache, RULES)
        session.say(task)
        session.turn()
    assert session.reads[0] > 0.98 * session.prompts[0]


@every_client
def test_a_model_that_forgets_its_thinking_still_reads_up_to_the_last_task(client):
    session = Session(client, PromptCache(keeps_thinking=False), RULES)
    session.say("Fix this log: " + "line " * 1000)
    for calls in (9, 9, 9, 0):
        session.turn(calls)
    session.say("Thanks.")
    session.turn()
    assert session.reads[-1] == session.prompts[0]


@pytest.mark.parametrize("opening", [[RULES], []])
def test_a_pool_that_omits_cache_control_gets_no_breakpoint(opening):
    history = [*opening, {"role": "user", "content": "Hi"}]
    assert "cache_control" in json.dumps(sent("chat", "messages", *history))
    body = sent("chat", "messages", *history, settings={"omit_fields": ["cache_control"]})
    assert "cache_control" not in json.dumps(body)


@pytest.mark.parametrize(("model", "asks"), [("anthropic/claude-x", True), ("qwen/qwen3", False)])
def test_openrouter_is_asked_to_cache_for_claude(model, asks):
    settings = {"profile": PROFILES[Provider.OPENROUTER]}
    assert ("cache_control" in sent("responses", "chat", served=model, settings=settings)) == asks
