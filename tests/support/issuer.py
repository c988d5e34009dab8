"""An OpenID provider on a real socket: discovery, signing keys that rotate, and tokens."""

import json
import time
from functools import cache

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from tests.support.backend import Backend, Raw

AUDIENCE = "saar"
DISCOVERY, KEYS = "/realm/.well-known/openid-configuration", "/realm/keys"


@cache
def private_key(name, algorithm):
    if algorithm == "EdDSA":
        return ed25519.Ed25519PrivateKey.generate()
    if algorithm.startswith("ES"):
        return ec.generate_private_key({"ES256": ec.SECP256R1, "ES384": ec.SECP384R1}[algorithm]())
    return rsa.generate_private_key(65537, 2048)


def public_key(name, algorithm="RS256", **fields):
    public = private_key(name, algorithm).public_key()
    return jwt.get_algorithm_by_name(algorithm).to_jwk(public, True) | {"kid": name, **fields}


def document(content):
    return Raw([json.dumps(content).encode()], headers={"content-type": "application/json"})


class Provider(Backend):
    def __init__(self):
        super().__init__()
        self.reset()

    def reset(self):
        super().reset()
        self.keys = [public_key("first")]
        self.default = self._answer

    @property
    def issuer(self):
        return self.address("/realm")

    @property
    def flags(self):
        return "--jwt-issuer", self.issuer, "--jwt-audience", AUDIENCE

    @property
    def key_fetches(self):
        return sum(seen.path == KEYS for seen in self.seen)

    def address(self, path):
        return f"http://127.0.0.1:{self.port}{path}"

    def token(self, key="first", algorithm="RS256", header=None, **claims):
        """A claim that is None is left out."""
        usual = {"iss": self.issuer, "aud": AUDIENCE, "sub": "ada", "exp": int(time.time()) + 600}
        payload = {name: value for name, value in (usual | claims).items() if value is not None}
        headers = {"kid": key} if header is None else header
        return jwt.encode(payload, private_key(key, algorithm), algorithm, headers)

    def _answer(self, seen):
        if seen.path == DISCOVERY:
            return document({"issuer": self.issuer, "jwks_uri": self.address(KEYS)})
        return document({"keys": self.keys}) if seen.path == KEYS else Raw([], 404)
