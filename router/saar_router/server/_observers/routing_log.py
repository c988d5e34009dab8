"""The routing log: one trace per line."""

import logging
import os
from pathlib import Path

from saar_router.resources.configuration import ConfigurationError
from saar_router.server._observers.line_writer import LineWriter

_STDOUT = 1

log = logging.getLogger(__name__)


class RoutingLog:
    def __init__(self, path: str) -> None:
        """`-` is standard output. A file is opened again after it is rotated."""
        try:
            descriptor = (lambda: _STDOUT) if path == "-" else _RotatedFile(Path(path)).descriptor
        except OSError as error:
            raise ConfigurationError(f"--routing-log-file {path}: {error.strerror}") from None
        self._writer = LineWriter("routing", descriptor, self._warn)
        self._warned = False

    def write(self, trace: bytes) -> None:
        self._writer.write(trace + b"\n")

    def _warn(self, error: OSError) -> None:
        if not self._warned:
            self._warned = True
            log.error("The routing log loses lines: %s", error)


class _RotatedFile:
    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self._file = self._path.open("ab", buffering=0)

    def descriptor(self) -> int:
        try:
            rotated = not os.path.samestat(self._path.stat(), os.fstat(self._file.fileno()))
        except FileNotFoundError:
            rotated = True
        if rotated:
            before, self._file = self._file, self._path.open("ab", buffering=0)
            before.close()
        return self._file.fileno()
