"""`saar check`, on scripted providers and on real servers."""

import json
import os
import pty
import re
import subprocess
from contextlib import closing

import pytest
import yaml
from typer.testing import CliRunner

from demo.processes import free_port, running
from saar_router.cli.main import app
from tests.support.backend import Raw, failure
from tests.support.conda import conda_bin
from tests.support.manifests import decision, pool
from tests.support.providers import KEY, RULES, Providers
from tests.support.replies import Answer
from tests.support.router import SAAR

SLOW = ("--timeout", "600")


@pytest.fixture
def providers(monkeypatch):
    monkeypatch.setenv("SCRIPTED_KEY", KEY)
    with closing(Providers()) as providers:
        yield providers


@pytest.fixture
def check(tmp_path):
    def run(manifests, *flags):
        file = tmp_path / "pools.yaml"
        file.write_text(yaml.safe_dump_all(manifests))
        return CliRunner().invoke(app, ["check", "-f", str(file), *flags])

    return run


def verdicts(result):
    rows = re.findall(r"^  (\w+) +(.{1,15})", result.output, re.MULTILINE)
    return {subject.strip(): verdict for verdict, subject in rows}


def test_every_provider_passes_within_the_stated_number_of_requests(providers, check):
    result = check(list(map(providers.pool, RULES)))

    assert (result.exit_code, providers.refusals) == (0, [])
    assert result.output.index("cost money") < result.output.index("ModelPool")
    assert "warning" not in result.output
    subjects = {"key", "model name", "streaming", "tools", "usage", "cache reports"}
    assert subjects | {"context length"} <= verdicts(result).keys()
    for name in RULES:
        calls = [s for s in providers.seen if s.method == "POST" and s.path.startswith(f"/{name}/")]
        assert len(calls) <= 8


@pytest.mark.parametrize(
    ("name", "spec", "subject", "remedy"),
    [
        ("openai", {"external": {"apiKey": None}}, "key", "Set spec.external.apiKey"),
        ("openai", {"external": {"apiKey": {"env": "WRONG"}}}, "key", "Check spec.external.apiKey"),
        ("openai", {"external": {"apiKey": {"env": "NOT_SET"}}}, "key", "NOT_SET is not set"),
        ("bedrock-claude", {"external": {"provider": None}}, "endpoint", "spec.external.apis"),
        (
            "bedrock-claude",
            {"external": {"provider": None, "apis": ["messages"]}},
            "key",
            "set spec.external.provider",
        ),
        ("openai", {"model": "the-modle"}, "model name", "spec.model; did you mean the-model?"),
        ("azure-dated", {"external": {"query": None}}, "endpoint", "spec.external.query"),
        ("sglang", {"external": {"apis": ["chat", "messages"]}}, "messages API", "external.apis"),
        ("mistral", {"external": {"provider": None}}, "streaming", "spec.external.omitFields"),
        ("openai", {"contextLength": 10**6}, "context length", "spec.contextLength to 100000"),
    ],
)
def test_a_failure_names_the_field_to_change(
    providers, check, monkeypatch, name, spec, subject, remedy
):
    monkeypatch.setenv("WRONG", "sk-hush")

    result = check([providers.pool(name, **spec), providers.pool("vllm", named="sound")])

    assert result.exit_code == 1
    assert re.search(rf"FAILED +{subject}", result.output)
    assert remedy in result.output
    assert f"1 of 2 pools failed: {name}" in result.output
    assert "hush" not in result.output


@pytest.mark.parametrize(
    ("message", "subject"), [("No such thing as 'p-model'.", "model name"), ("No.", "endpoint")]
)
def test_a_404_in_unknown_words_blames_the_model_if_it_names_it(
    new_backend, check, message, subject
):
    backend = new_backend()
    backend.default = failure(404, message)

    assert verdicts(check([pool("p", backend)])) == {subject: "FAILED"}


def test_a_dead_endpoint_is_named_and_its_twin_is_still_examined(new_backend, check):
    stopped = new_backend()
    stopped.stop()
    result = check([pool("p", stopped, new_backend())])
    stopped.start()

    assert result.exit_code == 1
    assert re.search(f"FAILED +endpoint +{stopped.url}", result.output)
    assert verdicts(result)["streaming"] == "ok"


def test_a_pools_words_reach_the_terminal_without_secrets_or_escapes(
    new_backend, check, monkeypatch
):
    monkeypatch.setenv("KEY", "sk-hush")
    backend = new_backend()
    backend.default = failure(402, "No credit on sk-hush.\x1b[2J\nok")

    result = check([pool("p", backend, external={"apiKey": {"env": "KEY"}})])

    assert verdicts(result) == {"account": "FAILED"}
    assert "No credit on [secret]. [2J ok" in result.output


def test_what_only_costs_accuracy_is_a_warning(new_backend, check):
    backend = new_backend()
    backend.default = Answer(prompt=0)

    result = check([pool("p", backend), pool("gpu", vllm={})])

    assert result.exit_code == 0
    warned = {subject for subject, verdict in verdicts(result).items() if verdict == "warning"}
    assert warned == {"usage", "tools", "cache reports", "context length"}
    assert "skipped" in result.output


def test_a_pool_may_serve_only_embeddings_unless_a_decision_names_it(new_backend, check):
    backend = new_backend()
    vectors = Raw([json.dumps({"data": []}).encode()], headers={"content-type": "application/json"})
    backend.default = lambda seen: failure(404) if seen.api else vectors

    assert verdicts(check([pool("p", backend)])) == {"embeddings": "ok"}
    assert check([pool("p", backend), decision("d", "p")]).exit_code == 1


def test_nothing_to_check_is_status_2_and_calls_nobody(providers, check):
    assert check([pool("gpu", vllm={})]).exit_code == 2
    assert check([providers.pool("openai", quality=7)]).exit_code == 2
    assert "did you mean openai?" in check([providers.pool("openai")], "--pool", "opnai").output
    assert not providers.seen


@pytest.mark.parametrize(("answer", "status"), [(b"n\n", 2), (b"y\n", 0)])
def test_in_a_terminal_it_asks_before_paid_calls(providers, tmp_path, answer, status):
    file = tmp_path / "pools.yaml"
    file.write_text(yaml.safe_dump(providers.pool("anthropic")))
    ours, theirs = pty.openpty()
    with (
        os.fdopen(ours, "wb", buffering=0) as keyboard,
        os.fdopen(theirs, "r+b", buffering=0) as terminal,
    ):
        keyboard.write(answer)
        ended = subprocess.run([SAAR, "check", file], stdin=terminal, stdout=terminal, timeout=100)

    assert (ended.returncode, bool(providers.seen)) == (status, status == 0)


@pytest.mark.timeout(900)
def test_real_llama_cpp(real_model, check):
    external = {"provider": "llama.cpp", "apis": None}
    # The small window keeps the repeated prompt short.
    spec = {"model": real_model.name, "contextLength": 256}
    result = check([pool("p", real_model, external=external, **spec)], *SLOW)

    assert result.exit_code == 0, result.output
    assert re.search(r"1\d\d of 1\d\d repeated tokens cached", result.output)
    # This model's template shows it no tools.
    assert [name for name, verdict in verdicts(result).items() if verdict != "ok"] == ["tools"]


@pytest.mark.timeout(900)
def test_real_ollama(check, tmp_path):
    from demo import llama

    ollama, host = (
        conda_bin("ollama", "ollama ==0.24.0 cpu*") / "ollama",
        f"127.0.0.1:{free_port()}",
    )
    env = os.environ | {"OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1", "HOME": str(tmp_path)}
    recipe = tmp_path / "Modelfile"
    recipe.write_text(f"FROM {llama.gguf_file(llama.SMALL)}\nPARAMETER num_thread 1\n")
    external, url = {"provider": "Ollama", "apis": None}, f"http://{host}/v1"
    pools = [
        pool("right", url, model="smol", contextLength=256, external=external),
        pool("typo", url, model="smoll", external=external),
    ]
    with running([ollama, "serve"], f"http://{host}", tmp_path / "ollama.log", env=env):
        subprocess.run([ollama, "create", "smol", "-f", recipe], env=env, check=True)
        result = check(pools, *SLOW)

    found = verdicts(result)
    assert {found[name] for name in ("messages API", "streaming", "usage")} == {"ok"}
    assert "does not support tools" in result.output
    assert "did you mean smol:latest?" in result.output
