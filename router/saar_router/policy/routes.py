"""A configuration prepared for deciding: patterns compiled, thresholds and checkouts worked out."""

from collections.abc import Mapping
from dataclasses import dataclass

import re2

from saar_router.policy._signals.calibration import DemandModel
from saar_router.policy._signals.matching import Matcher, _Screen
from saar_router.policy.state import Pool
from saar_router.resources._findings import Finding
from saar_router.resources._kinds import Key
from saar_router.resources._teams import callers_by_namespace, conditions_of, is_of_team
from saar_router.resources.configuration import Configuration, ConfigurationError
from saar_router.resources.decision import ModelRef, RoutingDecision
from saar_router.resources.match import compile_regex


@dataclass(frozen=True, slots=True, eq=False)
class Ref:
    """A pool as one decision sees it."""

    name: str
    pool: Pool
    spec: ModelRef
    quality: float
    min_demand: float
    checkout: float
    """What a cold cache costs here, as a share of the most it costs among the decision's pools."""


# Among equal qualities, modelRefs lists the weak pool first.
def weakest(refs: list[Ref]) -> Ref:
    return min(refs, key=lambda ref: ref.quality)


def strongest(refs: list[Ref]) -> Ref:
    return max(reversed(refs), key=lambda ref: ref.quality)


def _thresholds(stated: list[float | None]) -> list[float]:
    """Spreads the missing thresholds evenly between the stated ones, from 0 toward 1."""
    known = {0: 0.0, **{i: value for i, value in enumerate(stated) if value is not None}}
    known[len(stated)] = 1.0
    thresholds = []
    for index in range(len(stated)):
        below = max(i for i in known if i <= index)
        above = min(i for i in known if i > index)
        step = (known[above] - known[below]) * (index - below) / (above - below)
        thresholds.append(known[below] + step)
    return thresholds


def _refs(decision: RoutingDecision, pools: Mapping[str, Pool]) -> list[Ref]:
    present = [(ref, pools[ref.name]) for ref in decision.spec.model_refs if ref.name in pools]
    tiers = sorted(
        dict.fromkeys((pool.spec.quality, ref.min_demand) for ref, pool in present),
        key=lambda tier: (tier[0], tier[1] or 0),
    )
    thresholds = dict(zip(tiers, _thresholds([stated for _, stated in tiers]), strict=True))
    checkouts = [
        max(0, pool.spec.price.input - pool.spec.price.cached_input) for _, pool in present
    ]
    return [
        Ref(
            name=ref.name,
            pool=pool,
            spec=ref,
            quality=pool.spec.quality,
            min_demand=thresholds[pool.spec.quality, ref.min_demand],
            checkout=checkout and checkout / max(checkouts),
        )
        for (ref, pool), checkout in zip(present, checkouts, strict=True)
    ]


class Route:
    def __init__(
        self, decision: RoutingDecision, pools: Mapping[str, Pool], calibration: bytes | None
    ) -> None:
        self.name = decision.name
        self.spec = decision.spec
        self.rules = decision.spec.session
        self.selector = decision.spec.selector
        self.refs = _refs(decision, pools)
        self.strongest_pool = strongest(self.refs).pool if self.refs else None
        self.matcher = Matcher(decision.spec.matches, self.name)
        try:
            self.calibration = None if calibration is None else DemandModel.from_bytes(calibration)
        except ValueError as error:
            subject, field = Key(decision.kind, self.name), "spec.selector.calibration"
            fault = Finding(subject=subject, field=field, message=str(error))
            raise ConfigurationError(fault) from None

    def strongest_for(self, caller: str) -> Pool | None:
        """Among the pools that admit the caller."""
        if self.strongest_pool is None or self.strongest_pool.spec.admits(caller):
            return self.strongest_pool
        admitting = [ref for ref in self.refs if ref.pool.spec.admits(caller)]
        return strongest(admitting).pool if admitting else None


class _Menu:
    """Some routes, by the model names that they serve."""

    def __init__(self, ranked: list[Route]) -> None:
        self.routes = ranked
        self.examples = [text for route in ranked for text in route.matcher.examples]
        names = dict.fromkeys(name for route in ranked for name in route.spec.models)
        self._patterns = {
            name: compile_regex(".*".join(map(re2.escape, name.split("*"))))
            for name in names
            if "*" in name
        }
        self.models = {name: self._find(name) for name in names if "*" not in name}

    def routes_for(self, model: str) -> list[Route]:
        return self.models.get(model) or self._find(model)

    def _find(self, model: str) -> list[Route]:
        names = {model} | {
            name for name, pattern in self._patterns.items() if pattern.fullmatch(model.encode())
        }
        return [route for route in self.routes if not names.isdisjoint(route.spec.models)]


class RoutingTable:
    def __init__(self, configuration: Configuration, pools: Mapping[str, Pool]) -> None:
        self.pools = pools
        ranked = sorted(configuration.decisions.values(), key=lambda d: (-d.spec.priority, d.name))
        self.routes = {
            decision.name: Route(decision, pools, configuration.calibrations.get(decision.name))
            for decision in ranked
        }
        """Everyone's, the teams' included."""
        self._shared = _Menu([self.routes[d.name] for d in ranked if not is_of_team(d)])
        self._screen = _Screen([route.matcher for route in self._shared.routes])
        self.examples = self._shared.examples
        self.models = self._shared.models
        """The routes for each model name that a decision of the platform spells out."""

        owners = callers_by_namespace(configuration.callers.values())
        own: dict[str, list[Route]] = {}
        self._searching: set[str] = set()
        for decision in filter(is_of_team, ranked):
            route = self.routes[decision.name]
            for caller in owners.get(decision.metadata.namespace, ()):
                if any(ref.pool.spec.admits(caller) for ref in route.refs):
                    own.setdefault(caller, []).append(route)
                    if any(c.regex or c.keywords for c in conditions_of(decision)):
                        self._searching.add(caller)
        self._own = {caller: _Menu(routes) for caller, routes in own.items()}

    def routes_for(self, model: str, caller: str = "") -> list[Route]:
        """The decisions that serve this name, highest priority first. A tie goes to the team."""
        shared, own = self._shared.routes_for(model), self._own.get(caller)
        if own is None:
            return shared
        return sorted(own.routes_for(model) + shared, key=lambda route: -route.spec.priority)

    def _menus(self, caller: str) -> list[_Menu]:
        return [self._shared, self._own[caller]] if caller in self._own else [self._shared]

    def routes_of(self, caller: str) -> list[Route]:
        return [route for menu in self._menus(caller) for route in menu.routes]

    def models_of(self, caller: str) -> list[str]:
        return list(dict.fromkeys(name for menu in self._menus(caller) for name in menu.models))

    def examples_of(self, caller: str) -> list[str]:
        return self.examples + self._own[caller].examples if caller in self._own else self.examples

    def has_own_patterns(self, caller: str) -> bool:
        return caller in self._searching
