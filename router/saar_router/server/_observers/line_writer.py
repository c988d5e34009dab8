"""Writes a log's lines from a thread, so that a full pipe or a stalled disk stops no request."""

import atexit
import os
import select
import stat
import threading
import time
from collections import deque
from collections.abc import Callable

MAX_QUEUED_BYTES = 8 * 2**20
_FLUSH_SECONDS = 4
# A line is usually out before its turn's reply is. Waiting for that may take this share of the
# time, and this long at once.
_WAITING_SHARE = 0.01
_LONGEST_WAIT_SECONDS = 0.05
_SHORTEST_WAIT_SECONDS = 0.001

dropped_lines = {"router": 0, "routing": 0}
"""By log."""
_started: list["LineWriter"] = []


class LineWriter:
    def __init__(
        self,
        log: str,
        descriptor: Callable[[], int],
        on_error: Callable[[OSError], None] | None = None,
    ) -> None:
        """The thread asks for the `descriptor` before each write."""
        self._log = log
        self._descriptor = descriptor
        self._on_error = on_error
        self._changed = threading.Condition()
        self._lines = deque[bytes]()
        self._unwritten_bytes = 0
        self._patience = self._patience_at = 0.0
        self._flush_by: float | None = None
        self._thread: threading.Thread | None = None

    def write(self, line: bytes) -> None:
        with self._changed:
            ahead = self._unwritten_bytes
            if ahead + len(line) > MAX_QUEUED_BYTES:
                dropped_lines[self._log] += 1
                return
            self._lines.append(line)
            self._unwritten_bytes += len(line)
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, daemon=True)
                self._thread.start()
                _started.append(self)
            if not ahead:
                self._changed.notify_all()
                self._wait_briefly()

    def _wait_briefly(self) -> None:
        now = time.monotonic()
        earned, self._patience_at = (now - self._patience_at) * _WAITING_SHARE, now
        self._patience = min(_LONGEST_WAIT_SECONDS, self._patience + earned)
        if self._patience > _SHORTEST_WAIT_SECONDS:
            self._changed.wait_for(lambda: not self._unwritten_bytes, self._patience)
            self._patience -= time.monotonic() - now

    def flush(self) -> None:
        """For a process that ends. However often it is asked, it waits only once in vain."""
        with self._changed:
            now = time.monotonic()
            self._flush_by = self._flush_by or now + _FLUSH_SECONDS
            if self._changed.wait_for(lambda: not self._unwritten_bytes, self._flush_by - now):
                self._flush_by = None

    def _run(self) -> None:
        # Workers share the output, and only this much goes into a pipe in one piece.
        most_bytes: int = select.PIPE_BUF
        while True:
            batch, lost = self._take(most_bytes), 0
            data = b"".join(batch)
            try:
                descriptor = self._descriptor()
                _write_all(descriptor, data)
                is_file = stat.S_ISREG(os.fstat(descriptor).st_mode)
                most_bytes = MAX_QUEUED_BYTES if is_file else select.PIPE_BUF
            except OSError as error:
                lost = len(batch)
                if self._on_error:
                    self._on_error(error)
            with self._changed:
                dropped_lines[self._log] += lost
                self._unwritten_bytes -= len(data)
                self._changed.notify_all()

    def _take(self, most_bytes: int) -> list[bytes]:
        with self._changed:
            self._changed.wait_for(lambda: self._lines)
            batch = [self._lines.popleft()]
            room = most_bytes - len(batch[0])
            while self._lines and (room := room - len(self._lines[0])) >= 0:
                batch.append(self._lines.popleft())
            return batch


def _write_all(descriptor: int, data: bytes) -> None:
    while data:
        try:
            data = data[os.write(descriptor, data) :]
        except BlockingIOError:
            select.select([], [descriptor], [])


@atexit.register
def flush_logs() -> None:
    for writer in _started:
        writer.flush()
