"""The format in which the operator hands resources and pool keys to the routers.

The ConfigMap holds one manifest on each line, as `--- JSON`. That is also YAML, so it can be fed
to `saar validate`. Defaults are left out: it saves room, and a router one release behind the
operator can read every object that uses no new field. Callers and teams' decisions lie under keys
of their own, which a router from before them does not read: it would apply a team's decision to
everyone. Only a team's decision states its namespace.
"""

import base64
import hashlib
import json
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from saar_router.cluster._kube.kinds import Object
from saar_router.policy._signals.calibration import DemandModel
from saar_router.resources._kinds import AnyResource, Key
from saar_router.resources._teams import is_team_name, namespace_of, of_team, team_name
from saar_router.resources.base import KeyRef
from saar_router.resources.configuration import ConfigurationError
from saar_router.resources.decision import RoutingDecision
from saar_router.resources.parsing import parse_resource
from saar_router.resources.pool import ModelPool

FORMAT_ANNOTATION = "saar.dev/format-version"
FORMAT_VERSION = "1"
RESOURCES_KEY = "resources.yaml"
CALLERS_KEY = "callers.yaml"
TEAMS_KEY = "teams.yaml"
CAPACITY_BYTES = 1 << 20

_NOT_PLAIN_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufffe\uffff]")


class Entry(NamedTuple):
    line: str

    def manifest(self) -> Object:
        return _manifest(self.line)

    def resource(self) -> AnyResource:
        manifest = self.manifest()
        resource, namespace = parse_resource(manifest), namespace_of(manifest)
        if namespace and isinstance(resource, RoutingDecision):
            return of_team(resource, namespace)
        return resource


def entry_for(resource: AnyResource) -> Entry:
    manifest = resource.model_dump(mode="json", exclude_defaults=True)
    text = json.dumps(manifest, ensure_ascii=False, separators=(",", ":"))
    text = _NOT_PLAIN_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
    return Entry(f"--- {text}\n")


def map_data(entries: Mapping[Key, Entry]) -> dict[str, str]:
    lines: dict[str, list[str]] = {RESOURCES_KEY: []}
    for key, entry in sorted(entries.items()):
        lines.setdefault(_place_of(key), []).append(entry.line)
    return {place: "".join(each) for place, each in lines.items()}


def _place_of(key: Key) -> str:
    if key.kind == "Caller":
        return CALLERS_KEY
    return TEAMS_KEY if is_team_name(key.name) else RESOURCES_KEY


def read_entries(config_map: Object) -> dict[Key, Entry]:
    require_format(config_map)
    entries = {}
    try:
        data = config_map["data"]
        text = "\n".join((data[RESOURCES_KEY], data.get(CALLERS_KEY, ""), data.get(TEAMS_KEY, "")))
        # Not splitlines: a JSON string may hold other line breaks.
        for line in filter(None, text.split("\n")):
            manifest = _manifest(line)
            name, namespace = manifest["metadata"]["name"], namespace_of(manifest)
            key = Key(manifest["kind"], team_name(namespace, name) if namespace else name)
            entries[key] = Entry(f"{line}\n")
    except (ValueError, LookupError, TypeError) as error:
        raise ConfigurationError(f"{RESOURCES_KEY} is damaged: {error!r}") from None
    return entries


def require_format(item: Object) -> None:
    found = item["metadata"].get("annotations", {}).get(FORMAT_ANNOTATION)
    if found != FORMAT_VERSION:
        raise ConfigurationError(
            f"{item['metadata']['name']} has format {found}; this release reads {FORMAT_VERSION}"
        )


def secret_refs(resource: AnyResource) -> dict[str, KeyRef]:
    """The Secrets that a pool's calls need, by header. The API key's has an empty name."""
    external = resource.spec.external if isinstance(resource, ModelPool) else None
    sources = external.secrets if external else {}
    return {name: each.secret_key_ref for name, each in sources.items() if each.secret_key_ref}


def key_slot(ref: KeyRef) -> str:
    """Where the copy of a key lies in the routers' Secret.

    It depends on the reference and not on the pool. The Secret and the ConfigMap arrive apart,
    and a pool that changes provider must never send one provider the other's key.
    """
    return hashlib.sha256(f"{ref.name}/{ref.key}".encode()).hexdigest()[:32]


def calibration_of(resource: AnyResource, config_maps: Mapping[str, Object]) -> bytes | None:
    if not isinstance(resource, RoutingDecision):
        return None
    calibration = resource.spec.selector.calibration
    ref = calibration.config_map_key_ref if calibration else None
    if ref is None:
        return None
    config_map = config_maps.get(ref.name, {})
    if ref.key in config_map.get("binaryData", ()):
        content = base64.b64decode(config_map["binaryData"][ref.key])
    elif ref.key in config_map.get("data", ()):
        content = config_map["data"][ref.key].encode()
    else:
        raise ConfigurationError(f"there is no ConfigMap {ref.name} with the key {ref.key}")
    try:
        _check_calibration(content)
    except ValueError as error:
        raise ConfigurationError(f"{ref.key} in ConfigMap {ref.name}: {error}") from None
    return content


@lru_cache(maxsize=16)
def _check_calibration(content: bytes) -> None:
    """Many decisions may share a file, and each change to any of them checks them all."""
    DemandModel.from_bytes(content)


def _manifest(line: str) -> Object:
    manifest: Object = json.loads(line.removeprefix("--- "))
    return manifest
