"""The condition that an object has only while there is a warning about it."""

from collections.abc import Iterable

from saar_operator.plan._publish.routing import Routing
from saar_operator.plan._verdicts import Verdict
from saar_router._warnings.review import model_key
from saar_router.resources._kinds import Key

WARNING = "Warning"


def warning_about(key: Key, routing: Routing, models: Iterable[str] = ()) -> dict[str, Verdict]:
    if key in routing.refusals:
        return {}  # The warnings are about the generation in force, which is an earlier one.
    texts = [each.detail for each in routing.warnings.get(key, ())]
    texts += (str(each) for name in models for each in routing.warnings.get(model_key(name), ()))
    return {WARNING: Verdict(True, "DoubtfulSettings", "\n".join(texts))} if texts else {}
