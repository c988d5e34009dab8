"""Stop sequences that the pool does not take, which the router applies to the reply's text."""

import re

from saar_router.protocols.translation.wire import untranslatable

_MOST_SEQUENCES = 64
_LONGEST_SEQUENCE = 256


class TextCutter:
    def __init__(self, sequences: list[str]) -> None:
        if len(sequences) > _MOST_SEQUENCES or max(map(len, sequences)) > _LONGEST_SEQUENCE:
            limits = f"more than {_MOST_SEQUENCES}, or longer than {_LONGEST_SEQUENCE} characters"
            raise untranslatable(f"stop sequences that are {limits},")
        self._sequences = sequences
        self._beginnings = {whole[:end] for whole in sequences for end in range(1, len(whole))}
        self._first_character = re.compile("|".join(re.escape(whole[0]) for whole in sequences))
        self._held = ""
        self.found: str | None = None

    def cut(self, fragment: str) -> str:
        """The text that is sure to precede any sequence. What may begin one is held back."""
        text, self._held = self._held + fragment, ""
        # The sequence that ends first is the one at which a model would have stopped.
        ends = [(at + len(s), at, s) for s in self._sequences if (at := text.find(s)) >= 0]
        if ends:
            _, start, self.found = min(ends)
            return text[:start]
        for first in self._first_character.finditer(text, max(0, len(text) - _LONGEST_SEQUENCE)):
            if text[first.start() :] in self._beginnings:
                text, self._held = text[: first.start()], text[first.start() :]
                break
        return text

    def release(self) -> str:
        held, self._held = self._held, ""
        return held
