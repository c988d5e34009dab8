"""A linear model of a message's terms, and the file that holds it."""

from math import exp, sqrt
from struct import Struct

import msgspec

from saar_router.policy._signals.wording.terms import Terms

UNIT = 0.25
"""The log-odds that a stored weight of 1 stands for."""


class Weights(msgspec.Struct, frozen=True):
    """Every row has one number for each of `labels`. No weight of a term is negative."""

    labels: tuple[str, ...]
    offset: tuple[float, ...]
    length: tuple[float, ...]
    terms: dict[str, tuple[int, ...]]


def term_value(terms: Terms) -> float:
    """What each term counts for, so that a long message is not sure merely by its length."""
    return 1 / sqrt(len(terms.present) + 4)


class Classifier:
    def __init__(self, weights: Weights) -> None:
        self._biases = list(zip(weights.offset, weights.length, strict=True))
        # A term's weights lie side by side in one integer, so that one sum adds up every label.
        self._row = row = Struct(f"<{len(weights.labels)}I")
        self._packed = {
            term: int.from_bytes(row.pack(*each), "little") for term, each in weights.terms.items()
        }

    def odds(self, terms: Terms) -> list[float]:
        """In proportion to how likely each label is."""
        total = sum(filter(None, map(self._packed.get, terms.present)))
        sums = self._row.unpack(total.to_bytes(self._row.size, "little"))
        value, length, most = UNIT * term_value(terms), terms.length, max(sums)
        return [
            exp(offset + slope * length + value * (each - most))
            for (offset, slope), each in zip(self._biases, sums, strict=True)
        ]
