"""What the API server checks beyond types and bounds, in CEL.

Each of the schema's cross-field validators has its twin here. The rest hold only in a cluster.
"""

from typing import NamedTuple

from pydantic import BaseModel
from pydantic.alias_generators import to_camel

from saar_router.resources._adapter import SETTINGS_OF_THE_BASE, Adapter
from saar_router.resources._autoscaling import Autoscaling
from saar_router.resources._caller import Budget
from saar_router.resources._disruption import Rollout
from saar_router.resources._providers import PROFILES
from saar_router.resources.decision import Calibration, DecisionSpec, Selector
from saar_router.resources.match import Conditions
from saar_router.resources.pool import ApiKey, External, PoolSpec
from saar_router.resources.vllm import _OWN_ACCOUNTS, RESERVED_FLAGS, EnvVar, Vllm


class Rule(NamedTuple):
    rule: str
    message: str


def _one_of(first: str, second: str) -> Rule:
    return Rule(
        f"has(self.{first}) != has(self.{second})", f"needs exactly one of {first} and {second}"
    )


def _only_reference(local: str, reference: str) -> Rule:
    return Rule(
        f"has(self.{reference}) && !has(self.{local})",
        f"needs {reference}; {local} is not allowed in a cluster",
    )


def _is_zero(count: str) -> str:
    return f"(type(self.{count}) == int ? self.{count} == 0 : self.{count} == '0%')"


def _reserved(flag: str, remedy: str) -> Rule:
    pattern = "--" + flag.removeprefix("--").replace("-", "[-_]")
    return Rule(
        f"self.args.all(a, !a.matches('^{pattern}(=|$)'))", f"args must not hold {flag}: {remedy}"
    )


_UPGRADE = "since sessions are locked to the pool; add a new pool and cordon this one"
_WITHOUT_ENDPOINT = [str(name) for name, profile in PROFILES.items() if not profile.has_endpoint]

RULES: dict[type[BaseModel], list[Rule]] = {
    PoolSpec: [
        Rule(
            "[has(self.vllm), has(self.external), has(self.adapter)].exists_one(given, given)",
            "needs exactly one of vllm and external, or else adapter",
        ),
        *(
            Rule(
                f"!has(self.adapter) || !has(self.{field})",
                f"an adapter shares its base's {field}; set it there",
            )
            for field in map(to_camel, SETTINGS_OF_THE_BASE)
        ),
        Rule(
            "!has(self.disruption) || has(self.vllm)",
            "disruption needs vllm, since only the operator's pods are evicted",
        ),
        Rule("!has(self.autoscaling) || has(self.vllm)", "autoscaling needs vllm"),
        Rule("self.model == oldSelf.model", f"model is immutable, {_UPGRADE}"),
        Rule(
            "!has(self.vllm) || !self.model.startsWith('-')",
            "model must not start with -, which vLLM would read as a flag",
        ),
    ],
    Autoscaling: [Rule("self.minReplicas <= self.maxReplicas", "minReplicas exceeds maxReplicas")],
    Vllm: [
        Rule(
            "has(self.revision) ? has(oldSelf.revision) && self.revision == oldSelf.revision"
            " : !has(oldSelf.revision)",
            f"revision is immutable, {_UPGRADE}",
        ),
        *(_reserved(flag, remedy) for flag, remedy in RESERVED_FLAGS.items()),
        Rule(
            f"!has(self.serviceAccountName) || !(self.serviceAccountName in {list(_OWN_ACCOUNTS)})",
            "serviceAccountName must not be one of SAAR's own accounts, which may read Secrets",
        ),
    ],
    Adapter: [Rule("self.pool == oldSelf.pool", f"adapter.pool is immutable, {_UPGRADE}")],
    Rollout: [
        Rule(
            f"!has(self.maxUnavailable) || !{_is_zero('maxUnavailable')}"
            f" || has(self.maxSurge) && !{_is_zero('maxSurge')}",
            "a maxUnavailable of 0 needs a maxSurge above 0",
        )
    ],
    EnvVar: [_one_of("value", "valueFrom")],
    External: [
        Rule(
            "!has(self.endpoints) || "
            r"self.endpoints.all(e, e.matches(r'^(?i:https?)://[^/?#@\s]+(/[^?#\s]*)?$'))",
            "endpoints must be URLs such as http://host:8000/v1, without credentials or a query",
        ),
        Rule(
            f"has(self.endpoints) || has(self.provider) && !(self.provider in {_WITHOUT_ENDPOINT})",
            f"needs endpoints or a provider; {', '.join(_WITHOUT_ENDPOINT)} need endpoints too",
        ),
    ],
    ApiKey: [_only_reference("env", "secretKeyRef")],
    Calibration: [_only_reference("file", "configMapKeyRef")],
    Conditions: [
        Rule(
            "!has(self.minContextTokens) || !has(self.maxContextTokens)"
            " || self.minContextTokens <= self.maxContextTokens",
            "minContextTokens exceeds maxContextTokens",
        )
    ],
    Selector: [
        Rule(
            "!(self.type in ['Classifier', 'Escalation']) || has(self.judge)",
            "Classifier and Escalation need judge.pool",
        ),
        Rule(
            "!self.escalateMidLoop || self.type in ['Escalation', 'Stage']",
            "escalateMidLoop needs the type Escalation or Stage",
        ),
    ],
    Budget: [
        Rule(
            "self.downgradeTo.all(a, self.downgradeTo.exists_one(b, a == b))",
            "downgradeTo lists a pool twice",
        )
    ],
    DecisionSpec: [
        Rule(
            "self.modelRefs.all(a, self.modelRefs.exists_one(b, a.name == b.name))",
            "modelRefs lists a pool twice",
        ),
        Rule(
            "!has(self.session.latchOnly)"
            " || self.session.latchOnly.all(name, self.modelRefs.exists(r, r.name == name))",
            "session.latchOnly names a pool that modelRefs lacks",
        ),
        Rule(
            "self.selector.type != 'Random' || self.modelRefs.exists(r, r.weight > 0.0)",
            "Random needs a modelRef with a weight above 0",
        ),
    ],
}
