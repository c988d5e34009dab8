"""What a pool needs back with its reasoning, packed into the one string that clients resend."""

import base64
import secrets

import msgspec

SEAL_PREFIX = "saar1."


class Seal(msgspec.Struct, omit_defaults=True):
    issuer: str
    """The API and the model that wrote the reasoning. No other gets it back."""
    field: str
    """Where the pool keeps the reasoning, such as `reasoning_content` or `thinking`."""
    secret: str = ""
    """The pool's signature or ciphertext."""
    item_id: str = ""
    # Ownership is recorded by the packed string, so no two may be equal.
    nonce: str = msgspec.field(default_factory=lambda: secrets.token_hex(8))

    def pack(self) -> str:
        return SEAL_PREFIX + base64.urlsafe_b64encode(msgspec.json.encode(self)).decode()


def unpack(packed: str | None) -> Seal | None:
    if not packed or not packed.startswith(SEAL_PREFIX):
        return None
    try:
        return msgspec.json.decode(base64.urlsafe_b64decode(packed[len(SEAL_PREFIX) :]), type=Seal)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None
