"""An OpenID provider's signing keys, kept current."""

import asyncio
import json
import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import aiohttp
import jwt
from yarl import URL

from saar_router.upstream._http.proxies import proxy_for

REFRESH_SECONDS = 60
RETRY_SECONDS = 5
"""After a failed fetch, and between those that unknown keys cause once their burst is used up."""
BURST = 3
FETCH_SECONDS = 5
TRUSTED_SECONDS = 24 * 3600
"""How long keys outlast the issuer's last answer."""
MAX_DOCUMENT_BYTES = 2**20

# With a shared secret, whoever can read the key could also sign.
ALGORITHMS = {
    "RSA": ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512"),
    "EC": ("ES256", "ES384", "ES512"),
    "OKP": ("EdDSA",),
}

log = logging.getLogger(__name__)


class SigningKey(NamedTuple):
    id: object
    algorithms: tuple[str, ...]
    public: Any


def signing_keys(key_set: dict[str, Any]) -> list[SigningKey]:
    """A set may also hold keys for encryption, and kinds that are unknown here."""
    members = key_set.get("keys")
    if not isinstance(members, list):
        raise ValueError("its answer is no JSON Web Key Set")
    keys = []
    for member in members:
        with suppress(jwt.PyJWTError, AttributeError, LookupError, TypeError, ValueError):
            algorithms = tuple(a for a in ALGORITHMS[member["kty"]] if member.get("alg", a) == a)
            # A key that was published with its private part `d` is everybody's.
            if algorithms and member.get("use", "sig") == "sig" and "d" not in member:
                keys.append(SigningKey(member.get("kid"), algorithms, jwt.PyJWK(member).key))
    return keys


class Issuer:
    def __init__(
        self,
        url: str,
        jwks_url: str | None,
        on_fetch: Callable[[bool], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`on_fetch` is told whether a fetch failed."""
        self.url = url
        self.keys: list[SigningKey] = []
        """The same list for as long as the issuer publishes the same keys."""
        self.is_down = False
        self._stated_jwks_url = self._jwks_url = jwks_url
        self._on_fetch = on_fetch
        self._clock = clock
        self._published: dict[str, Any] | None = None
        self._fetching = asyncio.Lock()
        self._fetches = 0
        self._answered = self._burst_full_at = -math.inf

    async def run(self) -> None:
        while True:
            await self.refresh()
            await asyncio.sleep(RETRY_SECONDS if self.is_down else REFRESH_SECONDS)

    async def refresh(self) -> None:
        async with self._fetching:
            await self._fetch()

    async def look_for_new_keys(self) -> None:
        """Anyone can ask for this with a made-up token, so the fetches are shared and rationed."""
        fetches = self._fetches
        async with self._fetching:
            now = self._clock()
            full_at = max(self._burst_full_at, now) + RETRY_SECONDS
            if fetches == self._fetches and full_at <= now + BURST * RETRY_SECONDS:
                self._burst_full_at = full_at
                await self._fetch()

    async def _fetch(self) -> None:
        self._fetches += 1
        try:
            async with asyncio.timeout(FETCH_SECONDS), aiohttp.ClientSession() as session:
                self._jwks_url = self._jwks_url or await self._discover(session)
                self._take(await _get(session, self._jwks_url))
        except (aiohttp.ClientError, TimeoutError, ValueError, RecursionError) as error:
            self._note_failure(str(error) or f"no answer within {FETCH_SECONDS} s")
        else:
            self.is_down, self._answered = False, self._clock()
        self._on_fetch(self.is_down)

    async def _discover(self, session: aiohttp.ClientSession) -> str:
        found = await _get(session, f"{self.url.rstrip('/')}/.well-known/openid-configuration")
        if (name := found.get("issuer")) != self.url:
            raise ValueError(f"it calls itself {name!r:.200}; give --jwt-issuer exactly that")
        jwks_url = str(found.get("jwks_uri"))
        if URL(jwks_url).scheme not in ("https", URL(self.url).scheme):
            raise ValueError("its jwks_uri is no https:// URL; give --jwt-jwks-url")
        return jwks_url

    def _take(self, key_set: dict[str, Any]) -> None:
        changed = key_set != self._published
        if changed:
            self.keys, self._published = signing_keys(key_set), key_set
        if changed or self.is_down:
            level = logging.INFO if self.keys else logging.WARNING
            log.log(level, "Signing keys of %s: %d", self.url, len(self.keys))

    def _note_failure(self, cause: str) -> None:
        if not self.is_down:
            log.error("Cannot fetch the signing keys of %s, and will retry: %s", self.url, cause)
        self.is_down = True
        self._jwks_url = self._stated_jwks_url  # The keys may have moved.
        if self.keys and self._clock() - self._answered > TRUSTED_SECONDS:
            log.error("The signing keys of %s are too old to trust: %s", self.url, cause)
            self.keys, self._published = [], None


async def _get(session: aiohttp.ClientSession, address: str) -> dict[str, Any]:
    url, body = URL(address), b""
    # A redirect could lead to plain HTTP.
    async with session.get(url, proxy=proxy_for(url), allow_redirects=False) as response:
        if response.status != 200:
            raise ValueError(f"{url.path} answers {response.status}")
        async for chunk in response.content.iter_any():
            body += chunk
            if len(body) > MAX_DOCUMENT_BYTES:
                raise ValueError(f"{url.path} is larger than 1 MiB")
    with suppress(ValueError):
        if isinstance(document := json.loads(body), dict):
            return document
    raise ValueError(f"{url.path} is no JSON object")
