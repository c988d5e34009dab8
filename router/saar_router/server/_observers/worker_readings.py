"""Lets whichever worker gets a scrape answer for all of them, through one file for each."""

import secrets
import time
from pathlib import Path

import msgspec

Series = tuple[str, ...]
"""A metric's name, then the values of its labels."""

PUBLISH_SECONDS = 1
_DEAD_AFTER_SECONDS = 5


class Reading(msgspec.Struct):
    """Its files last only as long as one `saar serve`, so they need no version."""

    counts: dict[Series, float]
    buckets: dict[Series, list[float]]
    gauges: dict[Series, float]


class WorkerReadings:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # A process id could come round again, and the new worker would erase the old one's counts.
        self._own = folder / f"{secrets.token_hex(8)}.reading"

    def publish(self, reading: Reading) -> None:
        draft = self._own.with_suffix(".draft")
        draft.write_bytes(msgspec.msgpack.encode(reading))
        draft.replace(self._own)

    def exchange(self, own: Reading) -> list[Reading]:
        """Publishes first, so that no later scrape of another worker shows a lower count.

        A dead worker's counts stay, for the same reason. Its gauges go.
        """
        self.publish(own)
        readings = []
        for file in self._folder.glob("*.reading"):
            reading = msgspec.msgpack.decode(file.read_bytes(), type=Reading)
            if time.time() - file.stat().st_mtime > _DEAD_AFTER_SECONDS:
                reading.gauges = {}
            readings.append(reading)
        return readings
