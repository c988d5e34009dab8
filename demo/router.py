"""The real `saar serve`, as a child process."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from demo.processes import running


@contextmanager
def serving(manifests: Path, port: int, log: Path, *flags: str) -> Iterator[str]:
    """Gives the router's root URL."""
    saar = Path(sys.executable).with_name("saar")
    root = f"http://127.0.0.1:{port}"
    # Settings meant for another router, such as its Redis or its keys, stay out of the demo.
    env = {name: value for name, value in os.environ.items() if not name.startswith("SAAR_")}
    command = [str(saar), "serve", "-f", str(manifests), "--port", str(port), *flags]
    with running(command, f"{root}/ready", log, env=env):
        yield root
