"""Whether a turn meets a decision's `matches`."""

from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from typing import Any

import re2

from saar_router.policy._signals.chance import point
from saar_router.policy.turn import Turn
from saar_router.resources.match import Conditions, Match, compile_regex

Similarities = Mapping[str, float]
"""How close the user's text is to each `similarTo` example."""

_Check = Callable[[Turn], bool]

_MOST_SCREEN_STEPS = 8_000_000
"""Instructions times bytes. The hardest patterns take some 60 ms for these."""

# Chinese, Japanese, Korean and Thai do not set words off by spaces.
_FIRST_UNSPACED_LETTER = "\u2e80"
_THAI = range(0x0E00, 0x0E80)
_NO_LETTER = r"[^\p{Latin}\p{Cyrillic}\p{Greek}\p{Arabic}\p{Hebrew}\p{Devanagari}0-9_]"


def _needs_boundary(edge: str) -> bool:
    return edge.isalnum() and edge < _FIRST_UNSPACED_LETTER and ord(edge) not in _THAI


def _keyword_pattern(keywords: list[str]) -> Any:
    """Whole words only, so that `api` does not match `capital`, while `c++` still matches."""
    groups: dict[tuple[bool, bool], list[str]] = {}
    for words in filter(None, map(str.split, keywords)):
        edges = _needs_boundary(words[0][0]), _needs_boundary(words[-1][-1])
        groups.setdefault(edges, []).append(r"[\s\p{Z}]+".join(map(re2.escape, words)))
    alternatives = [
        f"{f'(?:^|{_NO_LETTER})' * left}(?:{'|'.join(phrases)}){f'(?:$|{_NO_LETTER})' * right}"
        for (left, right), phrases in groups.items()
    ]
    return compile_regex(f"(?i){'|'.join(alternatives)}")


def _text_check(pattern: Any) -> _Check:
    def check(turn: Turn) -> bool:
        found = turn.searches.get(pattern)
        if found is None:
            found = turn.searches[pattern] = pattern.search(turn.user_bytes) is not None
        return found

    return check


def _is_in_share(turn: Turn, decision: str, share: float) -> bool:
    session = turn.family or turn.session_key
    return bool(session) and point("share", decision, session) < share


def _checks(conditions: Conditions, decision: str) -> list[_Check]:
    """The cheapest come first."""
    checks: list[_Check] = []
    if conditions.has_tools is not None:
        checks.append(lambda turn: turn.has_tools == conditions.has_tools)
    if conditions.has_images is not None:
        checks.append(lambda turn: turn.has_images == conditions.has_images)
    if conditions.subagent is not None:
        checks.append(lambda turn: turn.subagent == conditions.subagent)
    if (least := conditions.min_context_tokens) is not None:
        checks.append(lambda turn: turn.context_tokens >= least)
    if (most := conditions.max_context_tokens) is not None:
        checks.append(lambda turn: turn.context_tokens <= most)
    if callers := conditions.callers:
        checks.append(lambda turn: turn.caller in callers)
    if conditions.headers:
        wanted = {name.lower(): value for name, value in conditions.headers.items()}.items()
        checks.append(lambda turn: all(turn.headers.get(name) == value for name, value in wanted))
    if (share := conditions.session_share) is not None:
        checks.append(lambda turn: _is_in_share(turn, decision, share))
    if efforts := conditions.reasoning_effort:
        checks.append(lambda turn: turn.reasoning_effort() in efforts)
    return checks


class _AllOf:
    def __init__(self, conditions: Conditions, decision: str) -> None:
        patterns = [_keyword_pattern(conditions.keywords)] if conditions.keywords else []
        patterns += [compile_regex(conditions.regex)] if conditions.regex else []
        cheaper = _checks(conditions, decision)
        self._checks = [*cheaper, *map(_text_check, patterns)]
        self.first_pattern: Any = patterns[0] if patterns and not cheaper else None
        self._min_similarity = conditions.min_similarity
        self.examples = conditions.similar_to or []

    def holds(self, turn: Turn, similarities: Similarities | None) -> bool | None:
        for check in self._checks:
            if not check(turn):
                return False
        if not self.examples:
            return True
        if similarities is None:
            return None
        return any(similarities.get(text, -1) >= self._min_similarity for text in self.examples)


class Matcher:
    def __init__(self, matches: list[Match], decision: str = "") -> None:
        self._entries = [
            [
                (_AllOf(conditions, decision), wanted)
                for clause in (match, *match.all_of)
                for conditions, wanted in ((clause, True), (clause.not_, False))
                if conditions is not None
            ]
            for match in matches
        ]
        self.examples = [text for e in self._entries for part, _ in e for text in part.examples]
        self._decision, self._shares = decision, [match.session_share for match in matches]

    def _needed_patterns(self) -> list[bytes]:
        """The pattern that each entry begins with. Empty if any begins with a cheaper check."""
        needed = [entry[0][0].first_pattern for entry in self._entries]
        return [pattern.pattern for pattern in needed] if all(needed) else []

    def leaves_out_of_share(self, turn: Turn) -> bool:
        """Whether no request of this session can match, whatever it says."""
        return bool(self._shares) and not any(
            share is None or _is_in_share(turn, self._decision, share) for share in self._shares
        )

    def holds(self, turn: Turn, similarities: Similarities | None) -> bool | None:
        """None when the answer turns on similarities that have not been measured."""
        answer: bool | None = not self._entries
        for entry in self._entries:
            certain = True
            for part, wanted in entry:
                met = part.holds(turn, similarities)
                if met is None:
                    certain = False
                elif met is not wanted:
                    break
            else:
                if certain:
                    return True
                answer = None
        return answer


class _Screen:
    """Rules out many matchers with one search, since a search's overhead exceeds its work."""

    def __init__(self, matchers: list[Matcher]) -> None:
        self._matchers: set[Matcher] = set()
        patterns = []
        for matcher in matchers:
            needed = matcher._needed_patterns()
            # An unclosed \Q would quote the patterns after it.
            if needed and not any(rb"\Q" in pattern for pattern in needed):
                self._matchers.add(matcher)
                patterns += [f"(?:{pattern.decode()})" for pattern in needed]
        self._finds_any: _Check | None = None
        self._most_bytes = 0
        if len(self._matchers) > 1:
            with suppress(re2.error):  # Together they may be too large, or repeat a group's name.
                union = compile_regex("|".join(patterns))
                self._finds_any = _text_check(union)
                self._most_bytes = _MOST_SCREEN_STEPS // union.programsize

    def rules_out(self, turn: Turn) -> Container[Matcher]:
        finds_any = self._finds_any
        if finds_any and len(turn.user_bytes) <= self._most_bytes and not finds_any(turn):
            return self._matchers
        return ()
