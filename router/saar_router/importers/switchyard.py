"""NVIDIA Switchyard's deployment TOML: targets become pools, and routes decisions."""

from graphlib import CycleError, TopologicalSorter

from saar_router.importers._connections import headers, provider_at, version_query
from saar_router.importers.backends import _api_root, api_key, base_url
from saar_router.importers.names import Names
from saar_router.importers.result import Fields, Imported, build
from saar_router.importers.source import Node, SourceError
from saar_router.resources.decision import RoutingDecision
from saar_router.resources.pool import ModelPool

_APIS = {"openai_chat": "chat", "openai_responses": "responses", "anthropic_messages": "messages"}
_POLICIES = {"every_request": "PerRequest", "user_turn": "UserTurn", "new_session": "Sticky"}
_WEAK = "Routine tasks that a small, cheap model solves reliably."
_STRONG = "Hard, ambiguous or many-step tasks that need the most capable model."


def import_switchyard(root: Node) -> Imported:
    if not root["targets"] and not root["routes"]:
        raise SourceError("has no [targets] or [routes], so it is no Switchyard deployment")
    if root["schema_version"].integer() not in (None, 1):
        raise root["schema_version"].fault("must be 1")
    return _Deployment(root).convert()


class _Deployment:
    def __init__(self, root: Node) -> None:
        self.root = root
        self.imported = Imported()
        self.clients = root["llm_clients"].fields()
        self.targets = root["targets"].fields()
        self.routes = root["routes"].fields()
        self.route_ids = [route["id"].text() for route in self.routes.values()]
        pool_names = Names(self.targets, forbidden=self.route_ids)
        self.pool_of = {target: pool_names.claim(target) for target in self.targets}
        self.decision_names = Names(self.routes)
        self.weaker_pools: dict[str, set[str]] = {}

    def convert(self) -> Imported:
        for name, route in self.routes.items():
            self._add_route(name, route)
        qualities = self._qualities()
        for name, target in self.targets.items():
            pool = self.pool_of[name]
            spec = {
                "model": target["model"].text(target["id"].text()),
                "quality": qualities.get(pool),
                "external": self._external(target["llm_client"], pool)
                | self._omitted(target["omit_body_fields"]),
            }
            self.imported.pools.append(build(ModelPool, pool, spec, target))
        return self.imported

    def _external(self, client_name: Node, pool: str) -> Fields:
        client = self.clients.get(client_name.text())
        if client is None:
            raise client_name.fault(f"names {client_name.text()}, which [llm_clients] lacks")
        api = _APIS.get(client["format"].word())
        if api is None:
            raise client["format"].fault(f"must be one of {', '.join(_APIS)}")
        url = base_url(client["base_url"].text(), client["base_url"], self.imported)
        url = _api_root(url, adds_version=api == "messages")
        if client["forward_auth"].flag():
            self.imported.note(
                client["forward_auth"], "a client's key never goes upstream; give the pool apiKey"
            )
        key = api_key(client["api_key_env"], pool, self.imported, names_variable=True)
        return {
            "provider": provider_at(url),
            "endpoints": [url],
            "apis": [api],
            "apiKey": key,
            "headers": headers(client["extra_headers"], self.imported, expands_variables=False),
            "query": version_query(client["base_url"].text()),
        }

    def _omitted(self, fields: Node) -> Fields:
        if not fields:
            return {}
        self.imported.note(fields, "became omitFields, which leaves untranslated requests alone")
        return {"omitFields": fields.texts()}

    def _qualities(self) -> dict[str, float]:
        """Switchyard knows only which target is the stronger; SAAR's selectors read `quality`."""
        levels: dict[str, int] = {}
        try:
            for pool in TopologicalSorter(self.weaker_pools).static_order():
                weaker = self.weaker_pools.get(pool, ())
                levels[pool] = max((levels[other] + 1 for other in weaker), default=0)
        except CycleError as error:
            pools = " and ".join(sorted(set(error.args[1])))
            raise self.root["routes"].fault(
                f"disagree on which of {pools} is stronger; give each role its own target"
            ) from None
        if levels:
            self.imported.note(
                self.root["targets"], "each quality only ranks weak below strong; set real values"
            )
        top = max(levels.values(), default=1)
        return {pool: round(0.6 + 0.3 * level / top, 3) for pool, level in levels.items()}

    def _add_route(self, name: str, route: Node) -> None:
        model = route["id"].text()
        if self.route_ids.count(model) > 1:
            raise route["id"].fault("is the id of another route too")
        if "*" in model:
            self.imported.leave_out(route, "the * in its id would match other names too")
        elif self._add_decision(name, route, {"models": [model]}) and route["subagents"]:
            scope = {"models": [model], "priority": 1, "matches": [{"subagent": True}]}
            self._add_decision(f"{name}-subagents", route["subagents"], scope)

    def _add_decision(self, name: str, route: Node, scope: Fields) -> bool:
        spec = self._routing(route)
        if spec is None:
            self.imported.leave_out(route, f"SAAR has nothing like {route['type'].word()}")
            return False
        spec = {"session": {"policy": "PerRequest"}} | scope | spec
        decision = build(RoutingDecision, self.decision_names.claim(name), spec, route)
        self.imported.decisions.append(decision)
        if len(decision.spec.model_refs) > 1:
            self.imported.note(
                self.root["routes"],
                "tool results stay with the pool that issued the call, unless a selector escalates;"
                " session.toolLoopHardLock: false lifts this",
            )
        return True

    def _routing(self, route: Node) -> Fields | None:
        match route["type"].word():
            case "passthrough":
                return self._static(route["target"])
            case "random":
                return self._random(route)
            case "llm_classifier":
                return self._llm_classifier(route)
            case "stage_router" | "auto":
                return self._stage(route)
            case "composite":
                self.imported.note(route, "became a Classifier; tool signals no longer overrule it")
                classifier, stage = route["classifier"], route["stage"]
                refs = self._described_tiers(stage["efficient_target"], stage["capable_target"])
                return self._classifier(classifier, classifier["target"], refs)
            case "advisor":
                self.imported.note(route, "the executor serves every turn; nothing reviews it")
                return self._static(route["executor_target"])
        return None

    def _static(self, target: Node) -> Fields:
        return {"modelRefs": [{"name": self._pool(target)}], "selector": {"type": "Static"}}

    def _random(self, route: Node) -> Fields:
        refs: list[Fields] = [{"name": self._pool(t)} for t in route["targets"].entries()]
        if weights := route["weights"].entries():
            if len(weights) != len(refs):
                raise route["weights"].fault("must have one weight for each target")
            for ref, weight in zip(refs, weights, strict=True):
                ref["weight"] = weight.number()
        return {"modelRefs": refs, "selector": {"type": "Random", "seed": route["seed"].integer()}}

    def _stage(self, route: Node) -> Fields:
        if route["picker"].word("efficient_first") != "efficient_first":
            self.imported.note(route["picker"], "not carried over: Stage starts on the weak pool")
        return {
            "modelRefs": self._tiers(route["efficient_target"], route["capable_target"]),
            "selector": {"type": "Stage", "escalateMidLoop": True},
        }

    def _llm_classifier(self, route: Node) -> Fields:
        escalation = route["escalation"]
        match route["mode"].word("capability" if escalation.value is None else "escalation"):
            case "capability":
                refs = self._described_tiers(route["weak_target"], route["strong_target"])
                # When its judge fails, Switchyard takes the strong target and SAAR the first ref.
                return self._classifier(route, route["classifier_target"], refs[::-1])
            case "custom":
                return self._custom_classifier(route)
            case "escalation":
                selector = {
                    "type": "Escalation",
                    "judge": {"pool": self._pool(route["classifier_target"])},
                    "confirmations": escalation["confirmations"].integer(),
                    "escalateMidLoop": True,
                }
                refs = self._tiers(route["weak_target"], route["strong_target"])
                return {"modelRefs": refs, "selector": selector}
        raise route["mode"].fault("must be capability, escalation or custom")

    def _custom_classifier(self, route: Node) -> Fields:
        groups = {name: group.entries() for name, group in route["models"].fields().items()}
        judge, *spare_judges = groups.pop("judge", None) or [route["classifier_target"]]
        if spare_judges:
            self.imported.note(route["models"], "not carried over: all judges but the first")
        targets = groups.pop("any", None) or route["targets"].entries()
        default = route["default_target"]
        targets = [*groups.get(default.text(""), [default] if default else []), *targets]
        labels: dict[str, list[str]] = {self._pool(target): [] for target in targets}
        for name, group in groups.items():
            for target in group:
                labels.setdefault(self._pool(target), []).append(name)
        self.imported.note(route, "the judge reads each ref's description; write them from prompt")
        refs = [
            {"name": pool, "description": ", ".join(names) or pool}
            for pool, names in labels.items()
        ]
        return self._classifier(route, judge, refs)

    def _classifier(self, settings: Node, judge: Node, refs: list[Fields]) -> Fields:
        earlier_default = "new_session" if settings["session_affinity"].flag() else "every_request"
        policy = _POLICIES.get(settings["classify_trigger"].word(earlier_default))
        if policy is None:
            raise settings["classify_trigger"].fault(f"must be one of {', '.join(_POLICIES)}")
        return {
            "modelRefs": refs,
            "selector": {"type": "Classifier", "judge": {"pool": self._pool(judge)}},
            "session": {
                "policy": policy,
                "messageHashFallback": settings["message_hash_fallback"].flag(),
            },
        }

    def _described_tiers(self, weak: Node, strong: Node) -> list[Fields]:
        refs = zip(self._tiers(weak, strong), (_WEAK, _STRONG), strict=False)
        return [ref | {"description": description} for ref, description in refs]

    def _tiers(self, weak: Node, strong: Node) -> list[Fields]:
        weak_pool, strong_pool = self._pool(weak), self._pool(strong)
        if weak_pool == strong_pool:
            return [{"name": weak_pool}]
        self.weaker_pools.setdefault(strong_pool, set()).add(weak_pool)
        return [{"name": weak_pool}, {"name": strong_pool}]

    def _pool(self, target: Node) -> str:
        if target.text() not in self.pool_of:
            raise target.fault(f"names {target.text()}, which [targets] lacks")
        return self.pool_of[target.text()]
