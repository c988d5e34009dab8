"""The terms of a message. The stored weights belong to these: retrain after a change here."""

import re
from itertools import pairwise
from math import log
from typing import NamedTuple

from saar_router.policy._signals.difficulty import edges
from saar_router.policy._signals.wording.pastes import own_words

STEM_LETTERS = 6
_SHORT_STEM_LETTERS = 4
_EDGE_CHARACTERS = 220
_EDGE_SYLLABLES = 50
_EDGE_WORDS = 36
_USUAL_CHARACTERS = 60
_MOST_CHARACTERS = 80  # Beyond this, length tells more about the writer than about the task.

# Chinese, Japanese, Korean and Thai are read by the character, so that pairs stand for words.
_SYLLABLES = "\u0e00-\u0e7f\u3040-\u9fff\uac00-\ud7af"
_SYLLABLE = re.compile(f"[{_SYLLABLES}]")
_LETTERS = "a-z\u00c0-\u0dff\u1e00-\u1fff"
_WORD = re.compile(f"[{_LETTERS}]+|[{_SYLLABLES}?？]")


class Terms(NamedTuple):
    present: set[str]
    """Words, their stems ("refact-"), pairs of words, and marks of form ("<paste>")."""
    length: float
    """The logarithm of how much longer than usual the user's own words are."""


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.lower().replace("'", "").replace("’", ""))


def terms_of(text: str) -> Terms:
    text = text.strip()
    written = own_words(text)
    read = written or text
    sample = edges(read, _EDGE_CHARACTERS)
    if not sample.isascii() and _SYLLABLE.search(sample, 0, _EDGE_SYLLABLES):
        sample = edges(sample, _EDGE_SYLLABLES)
    words = words_of(sample)
    if len(words) > 2 * _EDGE_WORDS:
        del words[_EDGE_WORDS:-_EDGE_WORDS]
    present = set(words)
    long_words = [word for word in present if len(word) > _SHORT_STEM_LETTERS]
    present.update([word[:_SHORT_STEM_LETTERS] + "-" for word in long_words])
    present.update([word[:STEM_LETTERS] + "-" for word in long_words if len(word) >= STEM_LETTERS])
    present.update(map(" ".join, pairwise(["^", *words, "$"])))
    if len(written) < len(text) - 20:
        present.add("<paste>" if written else "<paste alone>")
    return Terms(present, log(min(len(read) + 1, _MOST_CHARACTERS) / _USUAL_CHARACTERS))
