"""The Secrets that pools refer to. One without SAAR's label counts as absent."""

import base64
import re
from collections.abc import Iterator, Mapping

from saar_operator.plan._verdicts import Fault
from saar_router.cluster._contract.names import SECRET_LABELS, selector
from saar_router.cluster._contract.routing_map import secret_refs
from saar_router.cluster._kube.kinds import Object
from saar_router.resources._external import is_header_value
from saar_router.resources._kinds import AnyResource
from saar_router.resources.base import KeyRef
from saar_router.resources.vllm import Vllm

LONGEST_KEY = 4096


def api_key(ref: KeyRef, secrets: Mapping[str, Object]) -> str:
    key = _text(ref, secrets)
    if len(key) > LONGEST_KEY or not re.fullmatch(r"[!-~]+", key):
        raise Fault(
            "InvalidSecret",
            f"{ref.key} in Secret {ref.name} must hold only the API key: "
            f"1 to {LONGEST_KEY} ASCII characters without white space",
        )
    return key


def pool_secrets(resource: AnyResource, secrets: Mapping[str, Object]) -> dict[KeyRef, str]:
    """The values of a pool's key and of its secret headers."""
    return {
        ref: (_header_value if header else api_key)(ref, secrets)
        for header, ref in secret_refs(resource).items()
    }


def _header_value(ref: KeyRef, secrets: Mapping[str, Object]) -> str:
    value = _text(ref, secrets)
    if not is_header_value(value):
        raise Fault(
            "InvalidSecret",
            f"{ref.key} in Secret {ref.name} must hold only a header's value: "
            f"1 to {LONGEST_KEY} printable ASCII characters",
        )
    return value


def _text(ref: KeyRef, secrets: Mapping[str, Object]) -> str:
    # A value taken from a file ends in a line break, and may start with a byte order mark.
    return base64.b64decode(_value(ref, secrets)).decode("utf-8-sig", errors="replace").strip()


def check_pod_secrets(vllm: Vllm, secrets: Mapping[str, Object]) -> None:
    for source in filter(None, [vllm.token, *(variable.value_from for variable in vllm.env)]):
        _value(source.secret_key_ref, secrets)
    for pull_secret in vllm.image_pull_secrets:
        _secret(pull_secret.name, secrets)
    for name in _mounted_secrets(vllm.volumes):
        _secret(name, secrets)


def _mounted_secrets(part: object, field: str = "") -> Iterator[str]:
    """Kinds of volume name one under secretName, or as the name in a secret or a ...SecretRef."""
    if isinstance(part, list):
        for each in part:
            yield from _mounted_secrets(each)
    elif isinstance(part, dict):
        for key, value in part.items():
            is_reference = field == "secret" or field.lower().endswith("secretref")
            if key == "secretName" or (key == "name" and is_reference):
                yield str(value)
            yield from _mounted_secrets(value, key)


def _secret(name: str, secrets: Mapping[str, Object]) -> Object:
    if name not in secrets:
        label = selector(SECRET_LABELS)
        raise Fault(
            "SecretNotFound",
            f"There is no Secret {name} with the label {label}. "
            f"Create it if need be, then run: kubectl label secret {name} {label}",
        )
    return secrets[name]


def _value(ref: KeyRef, secrets: Mapping[str, Object]) -> str:
    data: dict[str, str] = _secret(ref.name, secrets).get("data", {})
    if ref.key not in data:
        raise Fault("SecretNotFound", f"Secret {ref.name} has no key {ref.key}")
    return data[ref.key]
