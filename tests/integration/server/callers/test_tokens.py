"""The verifier against an issuer on a real socket, with a clock that the tests move."""

import asyncio
import base64
import json
import time
from contextlib import closing

import jwt
import pytest

from saar_router.protocols.errors import ApiError
from saar_router.resources.parsing import parse_resource
from saar_router.server._callers import issuer as issuers
from saar_router.server._callers.issuer import BURST, RETRY_SECONDS, TRUSTED_SECONDS, Issuer
from saar_router.server._callers.tokens import Tokens
from tests.support.backend import Raw, failure
from tests.support.issuer import AUDIENCE, KEYS, Provider, document, private_key, public_key
from tests.support.manifests import caller

CALLERS = {"team": parse_resource(caller("team", claims={"aud": AUDIENCE}))}
SECRET = "a-shared-secret-of-more-than-32-bytes"


@pytest.fixture(scope="module")
def running_provider():
    with closing(Provider()) as provider:
        yield provider


@pytest.fixture
def provider(running_provider):
    running_provider.reset()
    return running_provider


class Door:
    def __init__(self, provider, jwks_url=None):
        self.skipped, self.failures = 0, []
        self.issuer = Issuer(provider.issuer, jwks_url, self.failures.append, lambda: self.skipped)
        self.tokens = Tokens(self.issuer, AUDIENCE, lambda: time.time() + self.skipped)

    async def ask(self, token, callers=CALLERS):
        """The user, or the refusal."""
        try:
            return (await self.tokens.caller(token, callers)).user
        except ApiError as error:
            return f"{error.status} {error.message}"


@pytest.fixture
async def door(provider):
    door = Door(provider)
    await door.issuer.refresh()
    return door


def encoded(content):
    return base64.urlsafe_b64encode(content.encode()).decode().rstrip("=")


@pytest.mark.parametrize("algorithm", ["RS256", "PS384", "ES256", "ES384", "EdDSA"])
async def test_each_kind_of_key_signs_with_or_without_its_id(provider, door, algorithm):
    provider.keys += [public_key("other", "ES256"), public_key("new", algorithm)]

    assert await door.ask(provider.token("new", algorithm)) == "ada"
    assert await door.ask(provider.token("new", algorithm, header={})) == "ada"


@pytest.mark.parametrize(
    ("claims", "cause"),
    [
        ({"iss": "https://elsewhere.example"}, "another issuer"),
        ({"aud": "other"}, "another audience"),
        ({"aud": None}, "lacks the claim aud"),
        ({"exp": None}, "lacks the claim exp"),
        ({"exp": int(time.time()) - 1}, "expired"),
        ({"exp": 1}, "expired"),
        ({"exp": float("inf")}, "malformed"),
        ({"nbf": int(time.time()) + 36_000}, "not valid yet"),
        ({"sub": None}, "lacks the claim sub"),
        ({"sub": ""}, "needs a sub"),
        ({"sub": "a\nb"}, "needs a sub"),
        ({"sub": 7}, "malformed"),
        ({"groups": "g" * 30_000}, "longer than"),
    ],
)
async def test_a_refusal_names_its_cause(provider, door, claims, cause):
    refusal = await door.ask(provider.token(**claims))

    assert refusal.startswith("401") and cause in refusal
    assert provider.key_fetches == 1


async def test_the_issuers_clock_may_run_ahead_and_the_audience_be_one_of_several(provider, door):
    soon = int(time.time()) + 30

    assert await door.ask(provider.token(iat=soon, nbf=soon, aud=["other", AUDIENCE])) == "ada"


async def test_only_a_published_public_signing_key_counts(provider, door):
    leaked = jwt.get_algorithm_by_name("ES256").to_jwk(private_key("leaked", "ES256"), True)
    provider.keys += [
        {"kty": "oct", "kid": "shared", "k": encoded(SECRET)},
        public_key("wrapping", "ES256", use="enc"),
        public_key("pinned", alg="PS256"),
        leaked | {"kid": "leaked"},
        *(None, "text", {}, {"kty": ["RSA"]}, {"kty": "RSA"}, {"kty": "EC", "x": 1, "y": 2}),
    ]
    await door.issuer.refresh()
    head, payload, signature = provider.token().split(".")
    claims = jwt.decode(provider.token(), options={"verify_signature": False})
    headers = [{"alg": "none"}, {"alg": ["RS256"]}, {"alg": "RS256", "kid": {}}, {}, []]
    tokens = [
        jwt.encode(claims, SECRET, "HS256", {"kid": "shared"}),
        *(provider.token(name, "ES256") for name in ("wrapping", "leaked")),
        provider.token("pinned"),
        provider.token("pinned", header={"kid": "first"}),
        f"{head}.{encoded(json.dumps(claims | {'sub': 'eve'}))}.{signature}",
        *(f"{encoded(json.dumps(header))}.{payload}." for header in headers),
        f"{encoded('[' * 20_000)}.{payload}.",
        *("..", "a.b.c", "é.é.é"),
    ]

    assert {(await door.ask(token))[:3] for token in tokens} == {"401"}
    assert await door.ask(provider.token()) == "ada"


async def test_a_new_key_works_at_once_and_unknown_ones_cause_few_fetches(provider, door):
    provider.keys.append(public_key("second"))
    together = [door.ask(provider.token("second", jti=str(number))) for number in range(20)]
    assert set(await asyncio.gather(*together)) == {"ada"}

    for number in range(100):
        unknown = provider.token("stray", "EdDSA", header={"kid": f"key-{number}"})
        assert (await door.ask(unknown)).startswith("401")
    assert provider.key_fetches == 1 + BURST

    provider.keys.append(public_key("third", "ES256"))
    door.skipped += RETRY_SECONDS
    assert await door.ask(provider.token("third", "ES256")) == "ada"


async def test_a_key_that_is_replaced_under_its_id_is_fetched_too(provider, door):
    provider.keys = [public_key("second", kid="first")]

    assert await door.ask(provider.token("second", header={"kid": "first"})) == "ada"


async def test_a_withdrawn_key_stops_at_the_next_refresh(provider, door, monkeypatch):
    token = provider.token()
    assert await door.ask(token) == "ada"
    provider.keys = []
    monkeypatch.setattr(issuers, "REFRESH_SECONDS", 0.01)

    running = asyncio.create_task(door.issuer.run())
    while len(door.failures) < 3:
        await asyncio.sleep(0.01)
    running.cancel()

    assert "none of the keys" in await door.ask(token)


async def test_a_token_is_verified_once_and_lasts_as_its_expiry_and_caller_do(
    provider, door, monkeypatch
):
    token, decode, decodings = provider.token(), jwt.decode, []
    monkeypatch.setattr(jwt, "decode", lambda *a, **k: decodings.append(1) or decode(*a, **k))
    await door.ask(token)
    await door.issuer.refresh()

    assert (await door.ask(token), len(decodings)) == ("ada", 1)
    assert (await door.ask(token, callers={})).startswith("403")
    assert await door.ask(token) == "ada"
    door.skipped += 601
    assert "expired" in await door.ask(token)


@pytest.mark.parametrize(
    "answer",
    [
        failure(500),
        Raw([b"<html>"]),
        document({"keys": "none"}),
        Raw([b" " * 2**21]),
        Raw([], 302, {"location": KEYS}),
        Raw([60]),
    ],
    ids=["error", "page", "no set", "huge", "redirect", "silence"],
)
async def test_known_keys_outlast_the_issuer_by_a_day(provider, door, answer, monkeypatch):
    working, provider.default = provider.default, lambda seen: answer
    with monkeypatch.context() as patch:
        patch.setattr(issuers, "FETCH_SECONDS", 0.1)
        assert (await door.ask(provider.token("second"))).startswith("503")
        assert await door.ask(provider.token()) == "ada"
        door.skipped += TRUSTED_SECONDS + 1
        await door.issuer.refresh()
        lasting = provider.token(exp=int(time.time()) + 2 * TRUSTED_SECONDS)
        assert (await door.ask(lasting)).startswith("503")

    provider.default = working
    assert await door.ask(lasting) == "ada"
    assert door.failures == [False, True, True, True, False]


async def test_discovery_must_name_the_same_issuer_and_a_stated_url_needs_none(provider, caplog):
    provider.will(document({"issuer": provider.issuer + "/", "jwks_uri": provider.address(KEYS)}))
    assert (await Door(provider).ask(provider.token())).startswith("503")
    assert f"calls itself '{provider.issuer}/'" in caplog.text

    provider.seen.clear()
    assert await Door(provider, provider.address(KEYS)).ask(provider.token()) == "ada"
    assert [seen.path for seen in provider.seen] == [KEYS]
