"""The two models of the default estimate, and their files."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from saar_router.policy._signals.wording.labels import TIERS, Role
from saar_router.policy._signals.wording.weights import Weights
from training.demand import examples
from training.demand.regression import fit

FOLDER = Path(__file__).parents[2] / "router/saar_router/policy/_signals/wording"


def train_tiers(prompts: Iterable[Path] = examples.PROMPTS) -> Weights:
    return fit(examples.for_tiers(prompts), TIERS, examples.word_groups("tiers"), least_spread=4)


def train_roles() -> Weights:
    return fit(examples.for_roles(), Role._fields, examples.word_groups("roles"), least_spread=6)


def encode(weights: Weights) -> bytes:
    """JSON with a term on each line, so that a change can be reviewed."""
    return msgspec.json.encode(weights).replace(b'],"', b'],\n"').replace(b':{"', b':{\n"') + b"\n"
