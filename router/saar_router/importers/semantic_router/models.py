"""Semantic Router's models and their backends, as pools."""

import re
import unicodedata
from typing import NamedTuple
from urllib.parse import urlsplit

from saar_router.importers._connections import headers, provider_at, version_query
from saar_router.importers.backends import PLACEHOLDER_URL, _api_root, api_key, base_url
from saar_router.importers.names import Names
from saar_router.importers.result import Fields, Imported, build
from saar_router.importers.source import Node, by_name
from saar_router.resources._providers import Provider
from saar_router.resources.pool import ModelPool

_APIS = {"openai": "chat", "responses": "responses", "anthropic": "messages"}
_PRICES = {
    "input": "prompt_per_1m",
    "cachedInput": "cached_input_per_1m",
    "output": "completion_per_1m",
    "cacheWrite": "cache_write_per_1m",
}
_CHAT_PATH = re.compile(r"(/[^?]*)?/(?:chat/completions|responses|messages)")
_RATING = "vllm-sr/operator-rating@"
_VARIABLE_WITH_DEFAULT = re.compile(r"\$\{\w+:?-([^}]*)\}")


class _Backend(NamedTuple):
    node: Node
    url: str | None
    provider: str
    key: Node
    names_variable: bool
    profile: Node

    def setting(self, name: str) -> Node:
        return self.node[name] or self.profile[name]


class Models:
    def __init__(self, root: Node, routed_names: list[str], imported: Imported) -> None:
        self._root = root
        self._imported = imported
        self._models = root["model_config"].fields() | by_name(root["providers"]["models"])
        self._cards = by_name(root["routing"]["modelCards"] or root["routing"]["models"])
        self._names = Names([*self._models, *self._cards], forbidden=routed_names)
        self._pools: dict[tuple[str, str], ModelPool] = {}
        self._currencies: set[str] = set()
        self.declared = {name: self.pool(name, model) for name, model in self._models.items()}
        if len(self._currencies) > 1:
            currencies = " and ".join(sorted(self._currencies))
            imported.note(root, f"prices are in {currencies}; convert them to one currency")

    def pool(self, name: str, mention: Node, adapter: str = "") -> ModelPool:
        """A LoRA adapter is a pool of its own, since it is asked for as a model."""
        if (name, adapter) not in self._pools:
            model = self._declaration(name, mention)
            pool_name = self._names.claim(f"{name}-{adapter}" if adapter else name)
            spec = self._spec(name, model, pool_name) | ({"model": adapter} if adapter else {})
            self._pools[name, adapter] = build(ModelPool, pool_name, spec, model)
            self._imported.pools.append(self._pools[name, adapter])
        return self._pools[name, adapter]

    def _declaration(self, name: str, mention: Node) -> Node:
        """A model that the file only mentions is left to fill in, unless it is a misspelling."""
        if name in self._models:
            return self._models[name]
        for declared in self._models:
            if _letters(declared) == _letters(name):
                raise mention.fault(f"names {name}, but the model is spelled {declared}")
        return Node(None, mention.path)

    def description(self, name: str) -> str:
        return self._detail(name, "description").text(name)

    def _detail(self, name: str, key: str) -> Node:
        """What the current layout keeps on a model card, the earlier ones kept on the model."""
        model = self._models.get(name, Node(None))
        card = self._cards.get(model["catalog"].text(name), self._cards.get(name, Node(None)))
        return card[key] or model[key]

    def _spec(self, name: str, model: Node, pool: str) -> Fields:
        backends = [self._backend(node, model) for node in self._backend_nodes(name, model)]
        provider = backends[0].provider if backends else "vllm"
        upstream_id = (
            model["external_model_ids"][provider] or model["provider_model_id"] or model["model_id"]
        )
        if model["catalog"]:
            self._imported.note(model, "the catalog is not read; check model and contextLength")
        return {
            "model": self._expanded(upstream_id) or name,
            "quality": self._quality(name, model).number(),
            "price": self._price(model["pricing"]),
            "contextLength": self._detail(name, "context_window_size").integer() or None,
            "external": self._external(model, pool, backends) | {"apis": [_api(model, provider)]},
        }

    def _quality(self, name: str, model: Node) -> Node:
        for record in self._root["evaluation"]["records"].entries():
            is_rating = record["benchmark"].text("").startswith(_RATING)
            if is_rating and record["model"].text("") in (name, model["catalog"].text(name)):
                return record["metrics"]["score"]
        return self._detail(name, "quality_score")

    def _price(self, pricing: Node) -> Fields | None:
        if not pricing:
            return None
        self._currencies.add(pricing["currency"].word("usd").upper())
        return {ours: pricing[theirs].number() for ours, theirs in _PRICES.items()}

    def _backend_nodes(self, name: str, model: Node) -> list[Node]:
        if listed := model["backend_refs"] or model["endpoints"]:
            return listed.entries()
        shared = by_name(self._root["vllm_endpoints"])
        preferred = model["preferred_endpoints"]
        if unknown := [wanted for wanted in preferred.texts() if wanted not in shared]:
            raise preferred.fault(f"names {unknown[0]}, which vllm_endpoints lacks")
        return [shared[wanted] for wanted in preferred.texts()] or [
            endpoint for endpoint in shared.values() if name in endpoint["models"].texts()
        ]

    def _backend(self, node: Node, model: Node) -> _Backend:
        profiles = self._root["provider_profiles"].fields()
        profile = profiles.get(node["provider_profile"].text(""), Node(None))
        provider = (node["provider"] or profile["type"] or node["type"]).word("vllm")
        # For these, Semantic Router's own path begins with the version.
        adds_version = provider == "minimax" or _api(model, provider) == "messages"
        url = self._url(node, profile["base_url"], adds_version=adds_version)
        if url and (path := node["chat_path"] or profile["chat_path"]):
            url = self._under_path(url, path)
        key = node["api_key"] or node["api_key_env"] or model["access_key"]
        return _Backend(node, url, provider, key, key is node["api_key_env"], profile)

    def _under_path(self, url: str, path: Node) -> str:
        """A stated path replaces the URL's own."""
        if found := _CHAT_PATH.fullmatch(path.text().strip()):
            return urlsplit(url)._replace(path=found[1] or "").geturl()
        self._imported.note(path, "not carried over: SAAR calls only the APIs' standard routes")
        return url

    def _url(self, backend: Node, profile_url: Node, *, adds_version: bool) -> str | None:
        source = backend["base_url"] or profile_url or backend["endpoint"] or backend["address"]
        address = self._expanded(source)
        scheme = backend["protocol"].word("http")
        if not address:
            return None
        if source is backend["address"]:
            address = f"[{address}]" if address.count(":") > 1 else address
            address += f":{port}" if (port := backend["port"].integer()) else ""
        address = address if "://" in address else f"{scheme}://{address}"
        url = base_url(address, source, self._imported)
        return _api_root(url, adds_version=adds_version or not urlsplit(url).path)

    def _expanded(self, setting: Node) -> str | None:
        """Semantic Router fills in environment variables when it starts. Manifests have none."""
        text, defaults = _VARIABLE_WITH_DEFAULT.subn(r"\1", setting.text(""))
        if "$" in text:
            self._imported.note(setting, "not carried over: it depends on the environment")
            return None
        if defaults:
            self._imported.note(setting, "the environment variable's default value is used")
        return text

    def _external(self, model: Node, pool: str, backends: list[_Backend]) -> Fields:
        unstated = _Backend(Node(None), None, "", model["access_key"], False, Node(None))
        first = backends[0] if backends else unstated
        # A pool sends its one key to all its endpoints.
        kept = []
        for backend in backends:
            if (backend.key.value, backend.provider) == (first.key.value, first.provider):
                kept.append(backend)
            else:
                self._imported.leave_out(backend.node, f"its key or provider is not {pool}'s")
        if len({backend.node["weight"].number() or 1 for backend in kept}) > 1:
            self._imported.note(model, "not carried over: the backends' weights; load decides")
        urls = list(dict.fromkeys(backend.url for backend in kept if backend.url))
        if not urls:
            self._imported.note(self._root, f"ModelPool {pool}: fill in external.endpoints")
        # Azure takes its key in a header of its own, also behind a proxy.
        is_azure = first.provider == "azure-openai"
        version = self._expanded(first.setting("api_version")) if is_azure else None
        return {
            "provider": Provider.AZURE_OPENAI if is_azure else provider_at(first.url or ""),
            "endpoints": urls or [PLACEHOLDER_URL],
            "apiKey": api_key(first.key, pool, self._imported, names_variable=first.names_variable),
            "headers": headers(
                first.setting("extra_headers"), self._imported, expands_variables=True
            ),
            "query": version_query(first.setting("base_url").text(""), version or ""),
        }


def _letters(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().strip(". ")


def _api(model: Node, provider: str) -> str:
    api_format = model["api_format"].word("anthropic" if provider == "anthropic" else "openai")
    if api_format not in _APIS:
        raise model["api_format"].fault(f"must be one of {', '.join(_APIS)}")
    return _APIS[api_format]
