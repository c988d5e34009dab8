"""A figure that is saved the same way every time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure


@contextmanager
def plotting(file: Path, inches: tuple[float, float]) -> Iterator[Figure]:
    # Text stays text and ids stay the same, so that the file is small and redraws identically.
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "saar"}):
        figure = Figure(figsize=inches, layout="constrained")
        yield figure
        undated = {"Date": None} if file.suffix.lower() == ".svg" else None
        figure.savefig(file, dpi=150, metadata=undated)
