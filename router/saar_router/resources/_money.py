"""Money is added up in whole billionths of the prices' currency, so that every sum is exact."""

BILLION = 10**9


def billionths(amount: float) -> int:
    """A turn's cost is rounded once, here, for its budget and for the record of spend alike."""
    return round(amount * BILLION)
