"""A demand estimate learned from outcomes, and the file that holds it."""

import math
import re
import statistics
import struct
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, NamedTuple, Self

import msgspec

from saar_router.policy._signals.difficulty import difficulty, edges

# Stored weights belong to `features_of` as it is: a change there needs a new version.
_FORMAT = "saar-demand"
_VERSION = 1
_TERM = struct.Struct("<Ib")

_EDGE_CHARACTERS = 1000
# Chinese and Japanese have no spaces, so each character is a token and pairs stand for words.
_TOKEN = re.compile(r"[^\W\d\u3040-\u9fff]+|\d+|\S")


class Features(NamedTuple):
    terms: set[int]
    """The hashes of the tokens and of the pairs of neighbouring tokens."""
    shape: tuple[float, float, float, float]
    """Length, usual line length, repetition and `difficulty`."""


def features_of(text: str) -> Features:
    sample = edges(text.replace("\r\n", "\n").strip(), _EDGE_CHARACTERS)
    tokens = _TOKEN.findall(sample.lower())
    distinct = set(tokens)
    terms = distinct.union(map(" ".join, pairwise(tokens)))
    return Features(
        {zlib.crc32(term.encode(errors="replace")) for term in terms},
        (
            math.log1p(len(tokens)),
            math.log1p(statistics.median_high(map(len, sample.split("\n")))),
            1 - len(distinct) / len(tokens) if tokens else 0.0,
            difficulty(sample),
        ),
    )


class _Header(msgspec.Struct):
    format: str
    version: int


_Number = Annotated[float, msgspec.Meta(ge=-1e12, le=1e12)]


class _File(_Header):
    offset: _Number
    shape: tuple[_Number, _Number, _Number, _Number]
    unit: _Number
    quantiles: Annotated[list[_Number], msgspec.Meta(min_length=2)]
    terms: bytes


@dataclass(frozen=True, kw_only=True)
class DemandModel:
    term_weights: Mapping[int, int]
    term_unit: float
    """What a term's weight of 1 is worth. Whole weights take one byte each in the file."""
    shape_weights: tuple[float, float, float, float]
    offset: float
    quantiles: Sequence[float] = ()
    """The scores of prompts not trained on, at evenly spaced ranks."""

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            text = data.decode("utf-8-sig")
            header = msgspec.json.decode(text, type=_Header)
            if header.format != _FORMAT:
                raise ValueError(f"its format is {header.format!r}")
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise ValueError(f"not a file from `saar calibrate`: {error}") from None
        if header.version != _VERSION:
            raise ValueError(
                f"the calibration file has version {header.version}, and this router reads "
                f"version {_VERSION}: run `saar calibrate` again"
            )
        try:
            file = msgspec.json.decode(text, type=_File)
            weights = dict(_TERM.iter_unpack(file.terms))
            if file.quantiles != sorted(file.quantiles):
                raise ValueError("its quantiles are out of order")
        except (ValueError, msgspec.DecodeError, struct.error) as error:
            raise ValueError(f"the calibration file is damaged: {error}") from None
        return cls(
            term_weights=weights,
            term_unit=file.unit,
            shape_weights=file.shape,
            offset=file.offset,
            quantiles=file.quantiles,
        )

    def to_bytes(self) -> bytes:
        terms = b"".join(_TERM.pack(*term) for term in sorted(self.term_weights.items()))
        file = _File(
            _FORMAT,
            _VERSION,
            self.offset,
            self.shape_weights,
            self.term_unit,
            list(self.quantiles),
            terms,
        )
        return msgspec.json.encode(file) + b"\n"

    def score(self, features: Features) -> float:
        """What the strong model is expected to gain."""
        terms = sum(filter(None, map(self.term_weights.get, features.terms)))
        shape = sum(w * value for w, value in zip(self.shape_weights, features.shape, strict=True))
        return self.offset + self.term_unit * terms / math.sqrt(len(features.terms) or 1) + shape

    def demand(self, text: str) -> float:
        """The share of prompts that gain less from the strong model than this one."""
        score, marks = self.score(features_of(text)), self.quantiles
        below, through = bisect_left(marks, score), bisect_right(marks, score)
        if below < through:
            place = (below + through - 1) / 2
        elif 0 < below < len(marks):
            place = below - (marks[below] - score) / (marks[below] - marks[below - 1])
        else:
            return float(below > 0)
        return place / (len(marks) - 1)
