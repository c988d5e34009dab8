"""How long a pool asks to be left alone, in each of the ways that providers say so."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime

_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_PART = r"(\d{1,12}(?:\.\d{1,12})?)(ms|s|m|h)"


def asked_seconds(headers: Mapping[str, str], status: int, now: float) -> float | None:
    """`now` is the Unix time."""
    if (milliseconds := seconds_in(headers.get("retry-after-ms", ""), now)) is not None:
        return milliseconds / 1000
    if "retry-after" in headers or status != 429:
        return seconds_in(headers.get("retry-after", ""), now)
    # OpenAI and Anthropic name each limit twice, with what remains of it and with its reset.
    resets = (
        seconds_in(headers.get(name.replace("remaining", "reset"), ""), now)
        for name, value in headers.items()
        if value == "0" and "ratelimit" in name and "remaining" in name
    )
    return max(filter(None, resets), default=None)


def seconds_in(text: str, now: float) -> float | None:
    """Of a number, a duration such as 6m0s, an HTTP date or an RFC 3339 time."""
    if re.fullmatch(f"(?:{_PART}){{1,4}}", text):
        return sum(float(number) * _SECONDS_IN[unit] for number, unit in re.findall(_PART, text))
    with suppress(ValueError):
        seconds = float(text)
        # OpenRouter states a reset as a Unix time in milliseconds, and others in seconds.
        if seconds > now / 2 > 0:
            seconds = (seconds / 1000 if seconds > now * 500 else seconds) - now
        return max(0, seconds) if math.isfinite(seconds) else None
    for parse in (parsedate_to_datetime, datetime.fromisoformat):
        with suppress(ValueError, OverflowError):
            return max(0, parse(text).timestamp() - now)
    return None
