"""A real PostgreSQL for tests and benchmarks, and the URL of an empty database of either kind."""

import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from demo.processes import free_port
from tests.support.conda import conda_bin
from tests.support.router import eventually

PASSWORD = "hunter2-of-the-database"


class PostgresServer:
    """It keeps its port and its data across restarts. `settings` are such as `fsync=off`."""

    def __init__(self, *settings):
        self.port = free_port()
        self._settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", *settings]
        # Only their owner can enter pytest's folders, and PostgreSQL refuses to run as root.
        self._folder = Path(tempfile.mkdtemp(prefix="saar-postgres-"))
        self._account = {"cwd": self._folder}
        self._bin = conda_bin("postgresql", "postgresql ==18.6")
        if os.geteuid() == 0:
            self._run_as(pwd.getpwnam("nobody"))

    def _run_as(self, account):
        os.chown(self._folder, account.pw_uid, account.pw_gid)
        self._account |= {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
        if subprocess.run(["test", "-x", self._bin / "postgres"], **self._account).returncode:
            # The checkout is in a private folder, such as root's home.
            copy = shutil.copytree(self._bin.parent, self._folder / "programs", symlinks=True)
            self._bin = copy / "bin"

    def __enter__(self):
        (self._folder / "password").write_text(PASSWORD)
        (self._folder / "password").chmod(0o644)
        options = "-D data -U saar -A scram-sha-256 --pwfile password -E UTF8 --locale C --no-sync"
        command = [self._bin / "initdb", *options.split()]
        made = subprocess.run(command, capture_output=True, text=True, **self._account)
        assert made.returncode == 0, made.stderr
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        command = [self._bin / "postgres", "-D", "data", "-p", str(self.port)]
        command += [f"--{setting}" for setting in self._settings]
        log = self._folder / "postgres.log"
        with log.open("ab") as output:
            self._process = subprocess.Popen(command, stdout=output, stderr=output, **self._account)
        eventually(lambda: self._process.poll() is not None or self._answers(), seconds=120)
        assert self._process.poll() is None, log.read_text()

    def stop(self):
        """As in a crash: connections are cut, and the next start recovers from the log."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        """Connections stay open and new ones are accepted, but nothing answers."""
        self._process.send_signal(signal.SIGSTOP)
        _signal_each(pids := self.pids(), signal.SIGSTOP)
        try:
            yield
        finally:
            _signal_each(pids, signal.SIGCONT)

    def pids(self):
        """Each child has a process group of its own, so no one signal reaches them all."""
        children = []
        for status in Path("/proc").glob("[0-9]*/status"):
            with suppress(OSError):
                if f"\nPPid:\t{self._process.pid}\n" in status.read_text(errors="replace"):
                    children.append(int(status.parent.name))
        return [*children, self._process.pid]

    def url(self, database="postgres"):
        return f"postgresql://saar:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of an empty database."""
        name = f"test_{secrets.token_hex(6)}"
        with self._connect() as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def _connect(self):
        import psycopg  # Slow, and most runs of pytest do without it.

        return psycopg.connect(self.url(), autocommit=True)

    def _answers(self):
        probe = [self._bin / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(self.port)]
        return subprocess.run([*probe, "-U", "saar", "-d", "postgres"]).returncode == 0


def _signal_each(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


@pytest.fixture(scope="session")
def postgres():
    """A test may use `stopped` and `frozen`, after which the server is as it was."""
    with PostgresServer("fsync=off") as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """An empty database of each kind in turn."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/saar.db"
    return request.getfixturevalue("postgres").new_database()
