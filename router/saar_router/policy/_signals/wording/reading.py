"""One message by itself: how much it demands, and what part it plays in a conversation."""

from importlib.resources import files
from itertools import pairwise

import msgspec

from saar_router.policy._signals.difficulty import difficulty
from saar_router.policy._signals.wording.labels import Role
from saar_router.policy._signals.wording.terms import Terms
from saar_router.policy._signals.wording.weights import Classifier, Weights

# The expected tier, from 0 to 1, and its demand. Doubt pulls the former to the middle, so these
# put the borders that served unseen prompts best at the default thresholds of three pools.
_SCALE = ((0.0, 0.02), (0.38, 1 / 3), (0.57, 2 / 3), (1.0, 0.98))
_SURELY_SOFTWARE, _SURELY_GENERAL = 0.1, 0.25


def _load(name: str) -> Classifier:
    data = files(__package__).joinpath(name).read_bytes()
    return Classifier(msgspec.json.decode(data, type=Weights))


# Read on import, so that no decision waits for a file.
_TIERS, _ROLES = _load("tiers.json"), _load("roles.json")


def message_demand(text: str, terms: Terms, tiers: Classifier = _TIERS) -> float:
    easy, medium, hard, general = tiers.odds(terms)
    software = easy + medium + hard
    demand = _scaled((medium / 2 + hard) / software)
    general /= general + software
    if general <= _SURELY_SOFTWARE:
        return demand
    # The weights know nothing of what makes law or algebra hard. The form of the text tells more.
    share = min(1, (general - _SURELY_SOFTWARE) / (_SURELY_GENERAL - _SURELY_SOFTWARE))
    return demand + share * (difficulty(text) - demand)


def _scaled(tier: float) -> float:
    for (start, low), (end, high) in pairwise(_SCALE):
        if tier < end:
            return low + (high - low) * (tier - start) / (end - start)
    return _SCALE[-1][1]


def role_of(terms: Terms) -> Role:
    odds = _ROLES.odds(terms)
    total = sum(odds)
    return Role._make([each / total for each in odds])
