"""Regularised linear regression from a prompt's features to the strong model's gain."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from saar_router.policy._signals.calibration import DemandModel, Features

Floats = NDArray[np.float64]

_MAX_TERMS = 20_000  # Keeps the file well below the 256 KiB that `kubectl apply` can annotate.
_RARITY_POWER = 1.5
_SHAPE_SCALE = 0.04
_PENALTY = 4.0
_STEEPNESS = 3.0
_LANCZOS_STEPS = 40


def fit(prompts: Sequence[Features], gains: Floats) -> DemandModel:
    """A model that can score; it has no quantiles yet."""
    counts = np.array([len(prompt.terms) for prompt in prompts])
    hashes = np.fromiter((term for prompt in prompts for term in prompt.terms), np.uint32)
    terms, columns, frequency = np.unique(hashes, return_inverse=True, return_counts=True)
    # A term of a single prompt could only memorise that prompt.
    rarity = (1 + np.log(len(prompts) / frequency)) ** _RARITY_POWER * (frequency > 1)
    shared = frequency[columns] > 1
    rows, columns = np.repeat(np.arange(len(prompts)), counts)[shared], columns[shared]
    values = rarity[columns] / np.sqrt(counts[rows])
    unit = np.sqrt(values @ values / len(prompts)) or 1.0
    values /= unit

    shapes = np.array([prompt.shape for prompt in prompts])
    spread = np.maximum(shapes.std(axis=0), 0.05) / _SHAPE_SCALE
    centre = shapes.mean(axis=0)
    shapes = (shapes - centre) / spread

    def per_term(vector: Floats) -> Floats:
        return np.bincount(columns, values * vector[rows], len(terms)).astype(float, copy=False)

    def kernel(vector: Floats) -> Floats:
        by_terms = np.bincount(rows, values * per_term(vector)[columns], len(prompts))
        product: Floats = by_terms + shapes @ (vector @ shapes)
        return product - float(product.mean())

    dual = _solve(kernel, gains - gains.mean())
    weights = per_term(dual) * rarity / unit
    kept = np.argsort(-np.abs(weights) * np.sqrt(frequency), kind="stable")[:_MAX_TERMS]
    step = np.abs(weights[kept]).max(initial=0) / 127 or 1.0
    rounded = np.rint(weights[kept] / step).astype(int)
    shape_weights = dual @ shapes / spread
    presence = np.bincount(columns, 1 / np.sqrt(counts[rows]), len(terms)) / len(prompts)
    return DemandModel(
        term_weights={int(t): int(w) for t, w in zip(terms[kept], rounded, strict=True) if w},
        term_unit=float(step),
        shape_weights=tuple(shape_weights.tolist()),
        offset=float(gains.mean() - weights[kept] @ presence[kept] - shape_weights @ centre),
    )


def _solve(kernel: Callable[[Floats], Floats], target: Floats) -> Floats:
    """Dual coefficients, by the Lanczos method, which needs only products with the kernel.

    Ridge regression keeps e / (e + penalty) of the direction with eigenvalue e. Raising both
    to a power trusts the broad directions, which are topics, more, and rare phrases less.
    """
    basis: list[Floats] = []
    images: list[Floats] = []
    vector = target
    while len(basis) < _LANCZOS_STEPS and (length := np.linalg.norm(vector)) > 1e-8:
        basis.append(vector / length)
        images.append(vector := kernel(basis[-1]))
        known = np.array(basis)
        for _ in range(2):  # Once leaves rounding errors that grow.
            vector = vector - (known @ vector) @ known
    if not basis:
        return np.zeros_like(target)
    eigenvalues, rotation = np.linalg.eigh(np.array(basis) @ np.array(images).T)
    eigenvalues = np.maximum(eigenvalues, 0)
    inverse = eigenvalues ** (_STEEPNESS - 1) / (eigenvalues**_STEEPNESS + _PENALTY**_STEEPNESS)
    directions = rotation.T @ np.array(basis)
    dual: Floats = (inverse * (directions @ target)) @ directions
    return dual
