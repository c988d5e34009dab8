"""How far a caller's priority carries, so that it starves no one."""

MOST_OVERTAKES = 8
"""After this many calls in a row have passed a lower priority, the next call is of a lower one."""

OVERDUE_SHARE = 0.5
"""Of the longest wait. A call that has waited this long is passed by only one call in a row."""

Rank = tuple[float, float]


def rank(since: float, priority: int, overdue_before: float) -> Rank:
    """The order among routers, which must all agree on it: overdue calls, then by priority."""
    return float("-inf") if since < overdue_before else -priority, since
