"""The routing log: one trace per line."""

import logging
import sys
from logging.handlers import WatchedFileHandler

from saar_router.resources.configuration import ConfigurationError


class RoutingLog:
    def __init__(self, path: str) -> None:
        """`-` is standard output. A file is opened again after it is rotated."""
        try:
            self._handler = (
                logging.StreamHandler(sys.stdout)
                if path == "-"
                else WatchedFileHandler(path, encoding="utf-8")
            )
        except OSError as error:
            raise ConfigurationError(f"--routing-log-file {path}: {error.strerror}") from None

    def write(self, trace: bytes) -> None:
        record = logging.makeLogRecord({"msg": trace.decode()})
        try:
            self._handler.emit(record)
        except OSError:
            self._handler.handleError(record)
