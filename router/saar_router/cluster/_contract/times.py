"""Reads the times in Kubernetes objects, for the plan, which may import no clock."""

from calendar import timegm


def unix_seconds(timestamp: str) -> int:
    """Of a time such as 2026-01-31T12:00:00Z. The API server always writes UTC."""
    date, _, clock = timestamp.partition("T")
    return timegm(tuple(map(int, (*date.split("-"), *clock[:8].split(":")))))
