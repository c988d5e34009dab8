"""Lets a handled error go at once."""


def drop_frames(error: BaseException | None) -> None:
    """They hold requests and batches in reference cycles, and the collector seldom runs."""
    while error:
        error.__traceback__ = None
        error = error.__cause__ or error.__context__
