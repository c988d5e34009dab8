"""What a check found, and for a failed call the field that is most likely wrong."""

import re
from enum import StrEnum
from typing import NamedTuple

from saar_router.policy.state import Pool
from saar_router.protocols._faults import Fault
from saar_router.protocols.errors import ApiError
from saar_router.protocols.pool_errors import PoolError
from saar_router.resources.parsing import suggest
from saar_router.upstream._calls.blame import fault_in

_SHOWN_MODELS = 5


class Verdict(StrEnum):
    OK = "ok"
    SKIPPED = "skipped"
    WARNING = "warning"
    FAILED = "FAILED"


class Result(NamedTuple):
    verdict: Verdict
    subject: str
    detail: str = ""
    remedy: str = ""


def diagnose(error: ApiError, subject: str, remedy: str, pool: Pool, listed: list[str]) -> Result:
    """`remedy` is for a pool that refuses the request itself. `listed` are the pool's models."""
    fault, external = fault_in(error), pool.spec.external
    assert external
    said = f"{error.status}: {error.message}"
    if not isinstance(error, PoolError) and error.status >= 500:
        said = f"{error.message} {error.__cause__ or ''}"
        if error.code == "pool_timeout":
            remedy = "Check spec.external.endpoints, or allow a slow model more with --timeout."
        elif error.code == "pool_unreachable" or subject == "endpoint":
            subject, remedy = "endpoint", "Check spec.external.endpoints, and that the server runs."
    elif fault is Fault.KEY:
        # The pool's words may quote the key.
        subject, said = "key", f"refused with {error.status}"
        remedy = f"{'Check' if external.api_key else 'Set'} spec.external.apiKey."
        if external.provider is None:
            remedy += " If the key is right, set spec.external.provider, which says how to send it."
    elif fault is Fault.QUOTA:
        subject = "account"
        remedy = "Add credit at the provider, or put another account's key in spec.external.apiKey."
    elif fault is Fault.MODEL or (error.status == 404 and _names_the_model(error, pool)):
        subject, remedy = "model name", f"Change spec.model{_choices(pool.spec.model, listed)}"
    elif fault in (Fault.RATE_LIMIT, Fault.OVERLOAD):
        remedy = "The pool is busy. Run the check again later."
    elif "api-version" in error.message.lower().replace(" ", "-"):
        remedy = "Set api-version in spec.external.query."
    elif error.status in (404, 405) or error.status < 400:
        field = "apis" if listed else "endpoints, which mostly end in /v1, and spec.external.apis"
        remedy = f"The pool lacks this route. Check spec.external.{field}."
    return Result(Verdict.FAILED, subject, said, remedy)


def _names_the_model(error: ApiError, pool: Pool) -> bool:
    return pool.spec.model in re.findall(r"[^\s'\"`,]*\w", error.message)


def _choices(model: str, listed: list[str]) -> str:
    if not listed:
        return "."
    more = " and others" if len(listed) > _SHOWN_MODELS else ""
    return suggest(model, listed) or f". The pool lists {', '.join(listed[:_SHOWN_MODELS])}{more}."
