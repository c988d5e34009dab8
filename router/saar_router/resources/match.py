"""The conditions under which a decision takes a request."""

from typing import Annotated, Any, Self

import re2
from pydantic import AfterValidator, Field, model_validator

from saar_router.resources.base import Count, FromText, Keyword, Schema, Share, Text

NOT_BLANK_PATTERN = r"[^\s\p{Z}\x1c-\x1f\x85]"

KEYWORD_CHARACTERS = 16_384
"""A list becomes one expression, and RE2 refuses to compile one that is a few times this size."""

Texts = Annotated[
    list[Annotated[Text, Field(pattern=NOT_BLANK_PATTERN)]], Field(min_length=1, max_length=256)
]


class ReasoningEffort(Keyword):
    NONE = "none"
    MINIMAL = "minimal"
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    XHIGH = "xhigh"
    MAX = "max"


_Efforts = Annotated[list[Annotated[ReasoningEffort, FromText]], Field(min_length=1, max_length=7)]


def compile_regex(pattern: str) -> Any:
    """RE2 runs in linear time, so no pattern can stall the router."""
    options = re2.Options()
    options.log_errors = False
    return re2.compile(pattern.encode(), options)


def _check_regex(pattern: str) -> str:
    try:
        compile_regex(pattern)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise ValueError(
            f"is no RE2 expression ({cause}); RE2 has no look-around or back-references"
        ) from None
    return pattern


def _check_keywords(keywords: list[str]) -> list[str]:
    if sum(map(len, keywords)) > KEYWORD_CHARACTERS:
        raise ValueError(
            f"must hold at most {KEYWORD_CHARACTERS} characters in all; "
            "spread them over several entries of matches"
        )
    return keywords


class Conditions(Schema):
    keywords: Annotated[Texts, AfterValidator(_check_keywords)] | None = None
    """The user's latest message holds one of these words or phrases, in any letter case."""

    regex: Annotated[Text, AfterValidator(_check_regex)] | None = None
    """The user's latest message matches this RE2 expression. Start with (?i) to ignore case."""

    similar_to: Texts | None = None
    """The user's latest message is close in meaning to one of these example sentences."""

    min_similarity: Share = 0.5
    """The cosine similarity from which similarTo holds."""

    headers: Annotated[dict[str, Text], Field(max_length=32)] | None = None
    """The request has all these headers, with exactly these values."""

    callers: Texts | None = None
    """The request's API key has one of these names."""

    min_context_tokens: Count | None = None
    """The prompt is estimated at this many tokens or more."""

    max_context_tokens: Count | None = None
    """The prompt is estimated at this many tokens or fewer."""

    has_tools: bool | None = None
    """Whether the request offers tools."""

    has_images: bool | None = None
    """Whether the conversation holds an image."""

    subagent: bool | None = None
    """Whether a sub-agent sent the request."""

    reasoning_effort: _Efforts | None = None
    """The request's reasoning_effort, reasoning.effort or output_config.effort is one of these."""

    session_share: Share | None = None
    """The session is in this stable share of all sessions, from 0 to 1: a canary or a holdout."""

    @model_validator(mode="after")
    def _ordered_bounds(self) -> Self:
        least, most = self.min_context_tokens, self.max_context_tokens
        if least is not None and most is not None and least > most:
            raise ValueError("minContextTokens exceeds maxContextTokens")
        return self


class Clause(Conditions):
    not_: Conditions | None = Field(default=None, alias="not")
    """Fails when all these conditions hold."""


class Match(Clause):
    all_of: Annotated[list[Clause], Field(max_length=32)] = []
    """Further conditions that must hold too, for using one kind of condition twice."""
