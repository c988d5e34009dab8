"""A configuration prepared for deciding: patterns compiled, thresholds and checkouts worked out."""

from collections.abc import Mapping
from dataclasses import dataclass

import re2

from saar_router.policy._signals.calibration import DemandModel
from saar_router.policy._signals.matching import Matcher
from saar_router.policy.state import Pool
from saar_router.resources._findings import Finding
from saar_router.resources._kinds import Key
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


class RoutingTable:
    def __init__(self, configuration: Configuration, pools: Mapping[str, Pool]) -> None:
        self.pools = pools
        ranked = sorted(configuration.decisions.values(), key=lambda d: (-d.spec.priority, d.name))
        self.routes = {
            decision.name: Route(decision, pools, configuration.calibrations.get(decision.name))
            for decision in ranked
        }
        self.examples = [text for route in self.routes.values() for text in route.matcher.examples]
        names = dict.fromkeys(name for decision in ranked for name in decision.spec.models)
        self._patterns = {
            name: compile_regex(".*".join(map(re2.escape, name.split("*"))))
            for name in names
            if "*" in name
        }
        self.models = {name: self._find(name) for name in names if "*" not in name}
        """The routes for each model name that a decision spells out."""

    def routes_for(self, model: str) -> list[Route]:
        """The decisions that serve this name, highest priority first."""
        return self.models.get(model) or self._find(model)

    def _find(self, model: str) -> list[Route]:
        names = {model} | {
            name for name, pattern in self._patterns.items() if pattern.fullmatch(model.encode())
        }
        return [route for route in self.routes.values() if not names.isdisjoint(route.spec.models)]
