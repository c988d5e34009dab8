"""Real Claude Code and Codex fetch their tokens by the lines in docs/reference/access.md."""

import os
import re
from contextlib import closing

import pytest

from tests.clients.programs import ClaudeCode, Codex
from tests.support.issuer import Provider, public_key
from tests.support.manifests import caller, decision, pool
from tests.support.pasting import PAGE
from tests.support.solver import model
from tests.support.solver.server import solving


def pasted(language):
    page = (PAGE.parent / "reference" / "access.md").read_text()
    return re.search(rf"^```{language}\n(.*?)^```", page, re.DOTALL | re.MULTILINE)[1]


def use_tokens(client):
    client.setup = re.sub(r"(?m)^(export ANTHROPIC_AUTH_TOKEN|env_key).*\n", "", client.setup)
    if isinstance(client, Codex):
        client.setup += pasted("toml")
    else:
        (client.home / ".claude").mkdir()
        (client.home / ".claude" / "settings.json").write_text(pasted("json"))


@pytest.mark.parametrize(("kind", "api"), [(ClaudeCode, "messages"), (Codex, "responses")])
def test_a_tool_loop_outlives_its_token(kind, api, new_router, tmp_path, monkeypatch):
    token, command = tmp_path / "token", tmp_path / "saar-token"
    command.write_text(f"#!/bin/sh\ncat {token}\n")
    command.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)

    def withdraw_the_token_and_answer(conversation):
        provider.keys = [public_key("second")]
        token.write_text(provider.token("second", groups=["payments"]))
        router.http.get("/v1/models", headers={"x-api-key": token.read_text()}).raise_for_status()
        conversation.texts.append(f"Work out: {client.read(repr('note'))}")
        return model.respond(conversation)

    with (
        closing(Provider()) as provider,
        solving("only", api, respond=withdraw_the_token_and_answer) as backend,
    ):
        token.write_text(provider.token(groups=["payments"]))
        team = caller("payments", claims={"groups": "payments"})
        manifests = [pool("only", backend, apis=[api]), decision("all", "only"), team]
        router = new_router(manifests, *provider.flags)
        client = kind(router.url, tmp_path)
        use_tokens(client)
        (client.project / "note").write_text('ANSWER("marmalade")\n')

        assert "marmalade" in client.run("Read the note.")

    listing = router.http.get("/v1/router_replay", headers={"x-api-key": token.read_text()})
    turns = listing.json()["data"]
    assert {(turn["caller"], turn["user"]) for turn in turns} == {("payments", "ada")}
    assert "tool_loop_lock" in [turn["reason"] for turn in turns]
    assert re.search(r'code="invalid_token"\} [1-9]', router.http.get("/metrics").text)
