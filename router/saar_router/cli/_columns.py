"""Plain columns that are never cut or wrapped, so that a pipe gets whole names and figures."""

from collections.abc import Sequence


def columns(rows: Sequence[Sequence[str]], names: int) -> list[str]:
    """The first `names` columns are aligned to the left, and the figures to the right."""
    from rich.cells import cell_len

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(place: int, cell: str) -> str:
        gap = " " * (widths[place] - cell_len(cell))
        return cell + gap if place < names else gap + cell

    return ["  ".join(padded(*cell) for cell in enumerate(row)) for row in rows]
