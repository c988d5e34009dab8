"""Regularised logistic regression from a text's terms to its label."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import log

import numpy as np

from saar_router.policy._signals.wording.terms import terms_of
from saar_router.policy._signals.wording.weights import UNIT, Weights, term_value
from training.demand.examples import Example

_PENALTY = 0.05
_GROUP_SCALE = 0.8
_LENGTH_SCALE = 0.03
_OFFSET_SCALE = 0.2
_STEPS = 200

Groups = Mapping[str, Mapping[str, float]]


def fit(
    examples: Sequence[Example], labels: tuple[str, ...], groups: Groups, least_spread: int
) -> Weights:
    """A term whose weights differ by less than `least_spread` is not worth its line."""
    texts = [terms_of(example.text) for example in examples]
    uses = Counter(term for text in texts for term in text.present)
    # A term is made of itself, unless one text alone has it, and of its groups.
    parts = {term: {term: log(len(texts) / count) / 5} for term, count in uses.items() if count > 1}
    for term, shares in groups.items():
        for group, share in shares.items():
            parts.setdefault(term, {})[f"<{group}>"] = _GROUP_SCALE * share

    column_of = {"<offset>": 0, "<length>": 1}
    cells = []
    for row, text in enumerate(texts):
        cells += [(row, 0, _OFFSET_SCALE), (row, 1, _LENGTH_SCALE * text.length)]
        value = term_value(text)
        for term in sorted(text.present & parts.keys()):
            for part, scale in parts[term].items():
                cells.append((row, column_of.setdefault(part, len(column_of)), scale * value))
    wanted = np.array([[example.label == label for example in examples] for label in labels])
    solved = _solve(cells, wanted, np.array([example.weight for example in examples]))

    terms = {}
    for term in sorted(parts):
        known = [
            (column_of[part], scale) for part, scale in parts[term].items() if part in column_of
        ]
        weights = sum((scale * solved[:, column] for column, scale in known), np.zeros(len(labels)))
        rounded = np.rint((weights - weights.min()) / UNIT).astype(int).tolist()
        if max(rounded) >= least_spread:
            terms[term] = tuple(rounded)
    return Weights(
        labels,
        tuple((_OFFSET_SCALE * solved[:, 0]).round(2).tolist()),
        tuple((_LENGTH_SCALE * solved[:, 1]).round(2).tolist()),
        terms,
    )


def _solve(
    cells: list[tuple[int, int, float]], wanted: np.ndarray, importance: np.ndarray
) -> np.ndarray:
    """Weights by label and column, by Nesterov's method on a sparse matrix."""
    rows, columns, values = map(np.array, zip(*cells, strict=True))

    def times(vector: np.ndarray) -> np.ndarray:
        return np.bincount(rows, values * vector[columns])

    def transposed_times(vector: np.ndarray) -> np.ndarray:
        return np.bincount(columns, values * vector[rows])

    steepest = np.ones(columns.max() + 1)
    for _ in range(10):
        steepest = transposed_times(importance * times(steepest / np.linalg.norm(steepest)))
    rate = 2 / np.linalg.norm(steepest)

    weights = ahead = np.zeros((len(wanted), len(steepest)))
    for step in range(_STEPS):
        odds = np.exp([times(vector) for vector in ahead])
        errors = importance * (odds / odds.sum(axis=0) - wanted)
        slope = np.array([transposed_times(error) for error in errors]) + _PENALTY * ahead
        before, weights = weights, ahead - rate * slope
        ahead = weights + step / (step + 3) * (weights - before)
    return weights
