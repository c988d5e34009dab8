"""Servers that run for the length of a `with` block."""

import socket
import subprocess
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import choice

import httpx

STOP_SECONDS = 10
LOG_LINES_SHOWN = 15


_PORTS = range(20_000, 30_000)
_MOST_MARKERS = 200
_markers = deque[socket.socket]()


class StartError(Exception):
    pass


def free_port(wanted: int = 0) -> int:
    """Any free port, or `wanted`, raising OSError if that is taken."""
    if not wanted:
        return _reserved_port()
    with socket.create_server(("127.0.0.1", wanted)):
        return wanted


def _reserved_port() -> int:
    """One that nothing else is given before its server has started, or while that restarts.

    It lies below the ports that the system hands out. Holding the UDP port of the same number
    keeps other callers of this function off it.
    """
    while True:
        address, marker = ("127.0.0.1", choice(_PORTS)), socket.socket(type=socket.SOCK_DGRAM)
        _markers.append(marker)
        if len(_markers) > _MOST_MARKERS:
            _markers.popleft().close()
        with suppress(OSError), socket.socket() as probe:
            marker.bind(address)
            probe.bind(address)
            return address[1]


@contextmanager
def running(
    command: Sequence[str | Path],
    ready_url: str,
    log: Path,
    *,
    env: Mapping[str, str] | None = None,
    start_seconds: float = 120,
) -> Iterator[subprocess.Popen[bytes]]:
    """Starts `command` and enters the block once `ready_url` answers 200."""
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.STDOUT, env=env
        )
    try:
        deadline = time.monotonic() + start_seconds
        with httpx.Client(trust_env=False) as client:
            while not _answers(client, ready_url):
                if process.poll() is not None:
                    raise _failure(log, f"exited with status {process.returncode}")
                if time.monotonic() > deadline:
                    raise _failure(log, f"was not ready after {start_seconds:.0f} s")
                time.sleep(0.2)
        yield process
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(STOP_SECONDS)
        process.kill()
        process.wait()


def _answers(client: httpx.Client, url: str) -> bool:
    try:
        return client.get(url).is_success
    except httpx.TransportError:
        return False


def _failure(log: Path, what: str) -> StartError:
    tail = log.read_text(errors="replace").splitlines()[-LOG_LINES_SHOWN:]
    return StartError("\n".join([f"The {log.stem} server {what}. Its last output:", *tail]))
