"""The CPU time that finding a request's caller takes, by API key and by JWT."""

import asyncio
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

from saar_router.resources.parsing import parse_resource
from saar_router.server._callers.access import ApiKeys
from saar_router.server._callers.issuer import Issuer, SigningKey
from saar_router.server._callers.sign_in import sign_in
from saar_router.server._callers.tokens import Tokens

CALLERS, REQUESTS = 100, 1000


def caller(name):
    head = {"apiVersion": "saar.dev/v1alpha1", "kind": "Caller", "metadata": {"name": name}}
    return parse_resource(head | {"spec": {"claims": {"groups": name}}})


async def main():
    callers = {f"team-{number}": caller(f"team-{number}") for number in range(CALLERS)}
    key, issuer = rsa.generate_private_key(65537, 2048), Issuer("https://id.invalid", None, print)
    issuer.keys = [SigningKey(None, ("RS256",), key.public_key())]
    tokens = Tokens(issuer, "saar")
    claims = {"iss": issuer.url, "aud": "saar", "exp": time.time() + 600, "groups": ["team-7"]}
    signed = [jwt.encode(claims | {"sub": str(user)}, key, "RS256") for user in range(REQUESTS)]
    with TemporaryDirectory() as folder:
        Path(folder, "keys").write_text("team-7:a-key")
        api_keys = ApiKeys(Path(folder, "keys"))

    runs = {"API key": ["a-key"] * REQUESTS, "new token": signed, "known token": signed}
    for name, credentials in runs.items():
        began = time.process_time()
        for each in credentials:
            await sign_in({"authorization": f"Bearer {each}"}, api_keys, tokens, callers)
        print(f"{name}: {(time.process_time() - began) / REQUESTS * 1e6:.0f} µs")


if __name__ == "__main__":
    asyncio.run(main())
