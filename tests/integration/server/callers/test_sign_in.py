"""JWTs at a real router, beside API keys and without them."""

import subprocess
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.support.backend import Backend
from tests.support.issuer import Provider, public_key
from tests.support.manifests import caller, decision, pool
from tests.support.router import PATHS, SAAR, Router, eventually, route_of

BODY = {"model": "auto", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}


def bearer(token):
    return {"authorization": f"Bearer {token}"}


def manifests(backend, group="payments"):
    return [
        pool("open", backend),
        pool("closed", backend, allowedCallers=["payments"]),
        decision("general", "closed", "open", selector={"type": "Static"}),
        caller("payments", claims={"groups": group}),
        caller("search", claims={"groups": "search"}),
    ]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sign-in")
    keys, log = folder / "keys", folder / "routing.jsonl"
    keys.write_text("ops:looks.like.one:admin\n")
    with closing(Backend()) as backend, closing(Provider()) as provider:
        flags = ("--api-keys-file", keys, "--routing-log-file", log, *provider.flags)
        with closing(Router(folder, manifests(backend), *flags)) as router:
            yield SimpleNamespace(router=router, backend=backend, provider=provider, log=log)


@pytest.mark.parametrize("header", ["authorization", "x-api-key"])
def test_a_token_is_its_caller_and_its_subject_is_the_user(site, header):
    token = site.provider.token(groups=["staff", "payments"])
    headers = bearer("unused") | {"x-saar-user": "somebody-else"}
    headers[header] = f"Bearer {token}" if header == "authorization" else token

    reply = site.router.http.post(PATHS["messages"], json=BODY, headers=headers)

    assert route_of(reply)[0] == "closed"
    trace = site.router.trace(reply, headers=headers)
    assert (trace["caller"], trace["user"]) == ("payments", "ada")
    eventually(lambda: trace["id"] in site.log.read_text())
    written = [site.router.log, site.log.read_text(), site.router.http.get("/metrics").text]
    for part in token.split(".")[1:]:
        assert part not in repr(site.backend.seen) + "".join(written)


def test_a_token_sees_its_own_caller_and_an_admin_key_sees_all(site):
    http, payments = site.router.http, bearer(site.provider.token(groups="payments"))
    reply = http.post(
        PATHS["chat"], json=BODY, headers=bearer(site.provider.token(groups="search"))
    )
    path = f"/v1/router_replay/{reply.headers['x-vsr-replay-id']}"

    assert route_of(reply)[0] == "open"
    assert http.get(path, headers=payments).status_code == 404
    assert http.get(path, headers=bearer("looks.like.one")).status_code == 200


def test_refusals_come_in_the_apis_envelope(site):
    def refusal(token):
        reply = site.router.http.post(PATHS["messages"], json=BODY, headers=bearer(token))
        assert token not in reply.text + site.router.log
        return reply.status_code, reply.json()["error"]["type"], reply.json()["error"]["code"]

    stale, stranger = site.provider.token(groups="search", exp=1), site.provider.token(groups="hr")
    assert refusal("sk-wrong") == (401, "authentication_error", "invalid_api_key")
    assert refusal(stale) == (401, "authentication_error", "invalid_token")
    assert refusal(stranger) == (403, "permission_error", "no_matching_caller")


def test_without_keys_a_router_starts_while_the_issuer_is_down_and_admits_tokens_alone(
    new_router, new_backend
):
    backend = new_backend()
    with closing(Provider()) as provider:
        provider.stop()
        router = new_router(manifests(backend), *provider.flags)

        def ask(token):
            return router.http.post(PATHS["chat"], json=BODY, headers=bearer(token)).status_code

        def is_failing():
            lines = router.http.get("/metrics").text.splitlines()
            return 'saar_reload_failing{source="jwt_keys"} 1.0' in lines

        token = provider.token(groups="payments")
        assert (ask(token), ask("any-key"), is_failing()) == (503, 401, True)
        assert router.http.get("/v1/stats").status_code == 401

        provider.start()
        eventually(lambda: ask(token) == 200)
        assert not is_failing()
        provider.keys.append(public_key("second"))
        eventually(lambda: ask(provider.token("second", groups="payments")) == 200)

        router.reload(manifests(backend, group="renamed"))
        assert ask(token) == 403


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ("--jwt-issuer https://id.example", "--jwt-audience"),
        ("--jwt-audience saar", "--jwt-issuer"),
        ("--jwt-issuer id.example --jwt-audience saar", "must be an https:// URL"),
    ],
)
def test_a_router_does_not_start_with_half_of_the_settings(flags, advice):
    command = [SAAR, "serve", "-f", "unread.yaml", *flags.split()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)

    assert done.returncode == 2 and advice in done.stderr
