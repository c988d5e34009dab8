"""Starts the backend, Redis and the routers on loopback, and reads their CPU time and memory.

Every router gets the same one core. The load, the backend and Redis share another.
"""

import os
import resource
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Self

from benchmarks._process_memory import memory_bytes
from benchmarks.performance import programs
from benchmarks.performance.backend import MODEL
from benchmarks.performance.load import API_KEY, key_of
from demo.processes import free_port, running
from tests.support.postgres import PostgresServer
from tests.support.redis import Cluster, RedisServer

CALLERS = 60
_SAAR = Path(sys.executable).with_name("saar")
_CONFIGS = Path(__file__).with_name("configs")
_SWITCHYARD_MAIN = """
import signal, sys
from switchyard_rust.server import Server
server = Server(sys.argv[1], port=int(sys.argv[2]))
signal.pause()
"""
_LITELLM_OFFLINE = {
    "LITELLM_TELEMETRY_DISABLED": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
}


@dataclass(frozen=True)
class Server:
    """Each of them is one process."""

    port: int
    pid: int
    redis: RedisServer | None = None
    postgres: PostgresServer | None = None

    def cpu_seconds(self) -> float:
        # The id of a process's CPU clock, as clock_getcpuclockid(3) makes it on Linux.
        return time.clock_gettime(~self.pid << 3 | 2)

    def redis_cpu_seconds(self) -> float:
        used = self.redis.client.info("cpu") if self.redis else {}
        return used.get("used_cpu_sys", 0) + used.get("used_cpu_user", 0)

    def megabytes(self, *, peak: bool = False) -> float:
        return memory_bytes(self.pid, "VmHWM" if peak else "VmRSS") / 1e6


class Bench(ExitStack):
    """Leaving it stops whatever it has started."""

    def __enter__(self) -> Self:
        cores = sorted(os.sched_getaffinity(0))
        self._router_core = cores[0]
        os.sched_setaffinity(0, cores[-1:])
        self.callback(os.sched_setaffinity, 0, cores)
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        port = free_port()
        command = [sys.executable, "-m", "benchmarks.performance.backend", port]
        with ExitStack() as on_failure:
            on_failure.push(self)
            self.backend = self._start("backend", command, port, "/v1/models", core=cores[-1])
            on_failure.pop_all()
        return self

    def saar(
        self,
        *,
        with_redis: bool = True,
        cluster: Cluster | None = None,
        everything: bool = False,
        with_database: bool = True,
        more_manifests: Sequence[str] = (),
        program: Path = _SAAR,
    ) -> Server:
        """`everything` adds keys, a Caller's budget and limits, PostgreSQL and queues."""
        port = free_port()
        command = [program, "serve", "--port", port]
        queue = "queue: {maxWaitSeconds: 120}" if everything else ""
        for name in ("saar.yaml", *more_manifests):
            command += ["-f", self._config(name, port, queue=queue)]
        if everything:
            command += self._callers(port, CALLERS if cluster else 1)
        postgres = self.enter_context(PostgresServer()) if everything and with_database else None
        if postgres:
            command += ["--database-url", postgres.url()]
        redis = self.enter_context(RedisServer(self.folder)) if with_redis and not cluster else None
        if store := cluster or redis:
            command += ["--redis-url", store.url]
        return Server(port, self._start("saar", command, port, "/ready").pid, redis, postgres)

    def _callers(self, port: int, count: int) -> list[object]:
        keys, manifests = self.folder / "keys", self.folder / f"{port}-callers.yaml"
        numbers, caller = range(count), Template((_CONFIGS / "caller.yaml").read_text())
        keys.write_text("".join(f"team-{number}:{key_of(number)}\n" for number in numbers))
        manifests.write_text("---\n".join(caller.substitute(number=number) for number in numbers))
        return ["-f", manifests, "--api-keys-file", keys]

    def module(self, name: str, *arguments: str) -> Server:
        """A server of the benchmark's own, which takes its port first."""
        port = free_port()
        command = [sys.executable, "-m", name, port, *arguments]
        same_code = {"PYTHONPATH": os.pathsep.join(sys.path)}
        return self._start("module", command, port, "/", env=same_code)

    def switchyard(self) -> Server:
        port, python = free_port(), programs.pypi_bin(programs.SWITCHYARD) / "python"
        command = [python, "-c", _SWITCHYARD_MAIN, self._config("switchyard.toml", port), port]
        quiet = {"RUST_LOG": "warn", "OTEL_SDK_DISABLED": "true"}
        return self._start("switchyard", command, port, "/health", env=quiet)

    def vllm_router(self) -> Server:
        program = programs.pypi_bin(programs.VLLM_ROUTER) / "vllm-router"
        flags = ("--policy", "consistent_hash", "--log-level", "warning")
        return self._balancer("vllm-router", program, *flags)

    def sglang_router(self) -> Server:
        program = programs.pypi_bin(programs.SGLANG_ROUTER) / "sglang-router"
        flags = ("--policy", "round_robin", "--log-level", "warn")
        return self._balancer("sglang-router", program, "launch", *flags, ready_path="/readiness")

    def _balancer(self, name: str, *start: object, ready_path: str = "/health") -> Server:
        port = free_port()
        command = [
            *start,
            *("--host", "127.0.0.1", "--port", port),
            *("--prometheus-host", "127.0.0.1", "--prometheus-port", free_port()),
            *("--worker-urls", f"http://127.0.0.1:{self.backend.port}"),
        ]
        return self._start(name, command, port, ready_path)

    def litellm(self) -> Server:
        port, program = free_port(), programs.pypi_bin(programs.LITELLM) / "litellm"
        config = self._config("litellm.yaml", port)
        command = [program, "--config", config, "--host", "127.0.0.1", "--port", port]
        return self._start("litellm", command, port, "/health/liveliness", env=_LITELLM_OFFLINE)

    def nginx(self) -> Server:
        port = free_port()
        config = self._config("nginx.conf", port)
        command = [programs.nginx_program(), "-p", self.folder, "-c", config, "-e", "stderr"]
        return self._start("nginx", command, port, "/v1/models")

    def _config(self, name: str, port: int, **more: str) -> Path:
        template, file = Template((_CONFIGS / name).read_text()), self.folder / f"{port}-{name}"
        text = template.substitute(
            more,
            backend=f"127.0.0.1:{self.backend.port}",
            port=port,
            model=MODEL,
            key=API_KEY,
            user=self.folder.owner(),
            group=self.folder.group(),
        )
        file.write_text(text)
        return file

    def _start(
        self,
        name: str,
        command: Sequence[object],
        port: int,
        ready_path: str,
        *,
        env: Mapping[str, str] | None = None,
        core: int | None = None,
    ) -> Server:
        pinned = ["taskset", "-c", self._router_core if core is None else core, *command]
        # No proxy setting, provider key or SAAR_ variable of the user's reaches a server.
        bare = {"PATH": os.environ["PATH"], "HOME": str(self.folder), **(env or {})}
        url, log = f"http://127.0.0.1:{port}{ready_path}", self.folder / f"{name}-{port}.log"
        process = self.enter_context(running(list(map(str, pinned)), url, log, env=bare))
        return Server(port, process.pid)
