"""Numbers that look random, and that every router works out alike."""

from hashlib import blake2b


def point(*names: object) -> float:
    """Above 0 and below 1. Changing how it is made would move sessions in and out of canaries."""
    digest = blake2b("\n".join(map(str, names)).encode(), digest_size=6).digest()
    return (int.from_bytes(digest) + 0.5) / 2**48
