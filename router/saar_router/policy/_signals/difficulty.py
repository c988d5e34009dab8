"""How hard one message looks by its form. Calibration files rely on these exact values."""

import string
from math import exp, log, log1p

from saar_router.policy._signals.vocabulary import (
    CJK_CUES_BY_INITIAL,
    CJK_NEGATIONS,
    CUES,
    ENGLISH_CUES,
    NEGATIONS,
)

# A task is stated at the start or the end of a long message; between them is what was pasted.
_EDGE_CHARACTERS = 500
_CJK_EDGE_CHARACTERS = 120
_CJK_SHARE = 0.1  # From here on, the task is taken to be stated in Chinese or Japanese.
_TYPICAL_WORDS = 45
_MOST_WORDS = 1200
_WORDS_PER_CJK_CHARACTER = 0.55

_ASCII = bytes(range(128))
_SEPARATORS = string.punctuation.encode()
_TO_WORDS = bytes.maketrans(
    string.ascii_uppercase.encode() + _SEPARATORS,
    string.ascii_lowercase.encode() + b" " * len(_SEPARATORS),
)
_CLAUSE, _ASIDE, _NOTATION, _DIGIT, _CJK = b",", b"(", b"=", b"0", b"c"
_KINDS = {
    _CLAUSE: b",;",
    _ASIDE: b"(",
    _NOTATION: b"{}[]`=^<>\\",
    _DIGIT: string.digits.encode(),
    _CJK: bytes(range(0xE3, 0xEA)),  # The first bytes of kana and ideographs in UTF-8.
}
_MARKS = b"".join(_KINDS.values())
_TO_KINDS = bytes.maketrans(_MARKS, b"".join(kind * len(of) for kind, of in _KINDS.items()))
_UNMARKED = bytes(byte for byte in range(256) if byte not in _MARKS)


def words_of(text: str) -> list[bytes]:
    return text.replace("\xa0", " ").encode(errors="replace").translate(_TO_WORDS).split()


def edges(text: str, length: int) -> str:
    return text if len(text) <= 2 * length else f"{text[:length]}\n{text[-length:]}"


def _marks_of(text: str) -> bytes:
    return text.encode(errors="replace").translate(_TO_KINDS, _UNMARKED)


def difficulty(text: str) -> float:
    """From 0 to 1. Bytes methods do the counting: a pattern per feature would cost too much."""
    sample = edges(text, _EDGE_CHARACTERS)
    marks = _marks_of(sample)
    if marks.count(_CJK) > _CJK_SHARE * len(sample) and len(text) > 2 * _CJK_EDGE_CHARACTERS:
        sample = edges(text, _CJK_EDGE_CHARACTERS)
        marks = _marks_of(sample)
    words = words_of(sample)
    if not words:
        return 0.0
    distinct = set(words)
    cues = [ENGLISH_CUES[word] for word in distinct & ENGLISH_CUES.keys()]
    clauses, asides = marks.count(_CLAUSE), marks.count(_ASIDE)
    negations = sum(map(words.count, distinct.intersection(NEGATIONS)))
    # A text that keeps returning to the same things has more relations to keep track of.
    recurrence = 1 - len(distinct) / len(words)
    if cjk_characters := marks.count(_CJK):
        wide = sample.encode(errors="replace").translate(None, _ASCII).decode()
        characters = set(wide)
        if 2 * cjk_characters > len(sample):
            recurrence = 1 - len(characters) / len(wide)
        for initial in characters & CJK_CUES_BY_INITIAL.keys():
            cues += [place for word, place in CJK_CUES_BY_INITIAL[initial] if word in sample]
        clauses += sample.count("，") + sample.count("、")
        asides += sample.count("（")
        negations += sum(map(sample.count, CJK_NEGATIONS))

    size = (len(words) + cjk_characters * _WORDS_PER_CJK_CHARACTER) * len(text) / len(sample)
    odds = (
        -1.45
        + 0.25 * log(min(size, _MOST_WORDS) / _TYPICAL_WORDS)
        + 1.8 * min(recurrence, 0.5)
        + 0.2 * log1p(min(clauses, 12))
        + 0.45 * log1p(min(asides, 6))
        + 0.45 * log1p(min(negations, 6))
        + 0.1 * log1p(min(marks.count(_NOTATION), 60))
        + 0.15 * (_DIGIT in marks)
    )
    for place in sorted(set(cues)):
        odds += CUES[place].weight * (1 + log(cues.count(place)))
    return 1 / (1 + exp(-odds))
