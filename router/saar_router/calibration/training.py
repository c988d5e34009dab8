"""Training a demand model, and measuring it on prompts that it has not seen."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from saar_router.calibration.outcomes import Outcome
from saar_router.calibration.regression import fit
from saar_router.policy._signals.calibration import DemandModel, features_of
from saar_router.policy._signals.difficulty import difficulty

FOLDS = 5
MIN_PROMPTS = 10


class Training(NamedTuple):
    model: DemandModel
    calibrated: float
    """The share of the gap recovered, cross-validated."""
    default: float
    """The same for `difficulty`, which the default uses for subjects other than software."""


def gap_recovered(demands: ArrayLike, gains: ArrayLike) -> float:
    """Send the prompts above a cut to the strong model: the mean share of its lead that is won.

    The mean is over every cut. Equal demands count as if in random order, which gives 0.5.
    """
    _, tie, sizes = np.unique(-np.asarray(demands), return_inverse=True, return_counts=True)
    won = np.cumsum(np.repeat(np.bincount(tie, np.asarray(gains)) / sizes, sizes))
    return float(won.sum() / (len(won) + 1) / won[-1])


def train(outcomes: Sequence[Outcome], track: Callable[[range], Iterable[int]] = iter) -> Training:
    """`track` wraps the loop over the folds, to show progress."""
    prompts = sorted({outcome.prompt for outcome in outcomes})
    if len(prompts) < MIN_PROMPTS:
        raise ValueError(f"calibration needs {MIN_PROMPTS} different prompts; found {len(prompts)}")
    gains = np.array([outcome.strong - outcome.weak for outcome in outcomes])
    if gains.sum() <= 0:
        raise ValueError(
            "strong does no better than weak overall, so there is no gap to recover; "
            "higher must mean better, and the columns must not be swapped"
        )
    gains = gains / np.abs(gains).max()
    # Repeats of a prompt share a fold, or the measure would reward memorising them.
    fold_of = dict(zip(prompts, np.random.default_rng(0).permutation(len(prompts)), strict=True))
    folds = np.array([fold_of[outcome.prompt] % FOLDS for outcome in outcomes])
    features = [features_of(outcome.prompt) for outcome in outcomes]

    model = fit(features, gains)
    unseen = np.zeros(len(outcomes))
    for fold in track(range(FOLDS)):
        seen = folds != fold
        partial = fit([features[row] for row in np.flatnonzero(seen)], gains[seen])
        unseen[~seen] = [partial.score(features[row]) for row in np.flatnonzero(~seen)]
    quantiles = np.quantile(unseen, np.linspace(0, 1, 101))
    return Training(
        replace(model, quantiles=quantiles.tolist()),
        gap_recovered(unseen, gains),
        gap_recovered([difficulty(outcome.prompt) for outcome in outcomes], gains),
    )
