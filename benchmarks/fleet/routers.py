"""Starts each router before the replicas, with its times and sizes scaled as theirs are.

Timeouts that only fail a request stay as they are, for every router, so none of them fires.
"""

import json
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import httpx
import yaml

from benchmarks.fleet.bodies import MODEL
from benchmarks.fleet.cases import Case
from benchmarks.fleet.engine import Hardware
from benchmarks.fleet.scale import TOKEN_DIVISOR, scaled_tokens
from benchmarks.performance.programs import VLLM_ROUTER, pypi_bin
from demo.processes import free_port, running
from tests.support.redis import RedisServer

SGLANG_ROUTER = "sglang-router==0.3.2"
_SAAR = Path(sys.executable).with_name("saar")


@dataclass(frozen=True)
class Site:
    stack: ExitStack
    folder: Path
    replicas: Sequence[str]
    case: Case
    hardware: Hardware
    speed: float

    @property
    def first_replicas(self) -> Sequence[str]:
        return self.replicas[: self.case.first_replicas]

    def start(self, command: Sequence[object], ready_path: str, **env: str) -> str:
        port = free_port()
        url, log = f"http://127.0.0.1:{port}", self.folder / f"router-{port}.log"
        arguments = [*map(str, command), "--host", "127.0.0.1", "--port", str(port)]
        # No proxy setting or SAAR_ variable of the user's reaches a router.
        env |= {"PATH": os.environ["PATH"], "HOME": str(self.folder)}
        self.stack.enter_context(running(arguments, url + ready_path, log, env=env))
        return url


@dataclass(frozen=True)
class Router:
    urls: Sequence[str]
    add_late_replicas: Callable[[], None]


def saar(site: Site, *, queue: bool = False, copies: int = 1, program: Path = _SAAR) -> Router:
    file = site.folder / "saar.yaml"

    def write_manifests(replicas: Sequence[str]) -> None:
        pool = {"model": MODEL, "external": {"endpoints": [f"{url}/v1" for url in replicas]}}
        if queue:
            pool["queue"] = {"maxWaitSeconds": site.case.max_wait / site.speed}
        decision = {
            "modelRefs": [{"name": "own"}],
            "session": {"idleTimeoutSeconds": 300 / site.speed},
        }
        manifests = [
            {"apiVersion": "saar.dev/v1alpha1", "kind": kind, "metadata": {"name": name}}
            | {"spec": spec}
            for kind, name, spec in [
                ("ModelPool", "own", pool),
                ("RoutingDecision", "all", decision),
            ]
        ]
        draft = file.with_suffix(".draft")
        draft.write_text(yaml.safe_dump_all(manifests))
        draft.replace(file)

    write_manifests(site.first_replicas)
    command = [program, "serve", "-f", file, "--shutdown-timeout", 0]
    command += ["--header-hold", max(15 / site.speed, 0.01)]
    if copies > 1:
        command += ["--redis-url", site.stack.enter_context(RedisServer(site.folder)).url]
    # Another installation must not import this one's code.
    env = {"PYTHONPATH": os.environ.get("PYTHONPATH", "")} if program == _SAAR else {}
    urls = [site.start(command, "/ready", **env) for _ in range(copies)]
    return Router(urls, partial(write_manifests, site.replicas))


def _peer(site: Site, command: Sequence[object]) -> Router:
    """vllm-router is a fork of sglang-router, and they still share these flags and routes."""
    options = [
        *("--worker-urls", *site.first_replicas),
        *("--worker-startup-check-interval", 1),
        *("--prometheus-host", "127.0.0.1", "--prometheus-port", free_port()),
    ]
    url = site.start([*command, *options], "/readiness", RUST_LOG="warn")

    def add_late_replicas() -> None:
        for replica in site.replicas[site.case.first_replicas :]:
            httpx.post(f"{url}/workers", json={"url": replica}, trust_env=False).raise_for_status()

    return Router([url], add_late_replicas)


def vllm_router(site: Site, *, scheduler: bool = False) -> Router:
    command = [pypi_bin(VLLM_ROUTER) / "vllm-router", "--policy", "consistent_hash"]
    command += ["--log-level", "warning"]
    if scheduler:
        settings = json.dumps(_scheduler_settings(site))
        command += ["--enable-program-scheduling", "--program-scheduling-config-json", settings]
    return _peer(site, command)


def _scheduler_settings(site: Site) -> dict[str, object]:
    """It is told the true capacity and costs, and is tuned for the case on the tuning traces."""
    hardware, speed, thousand = site.hardware, site.speed, 1000 * TOKEN_DIVISOR
    steps = TOKEN_DIVISOR / speed
    return {
        "program_scheduling_enable_key": "auto",
        "global_queue": True,
        "binding_strategy": "least_program_count",
        "low_watermark_ratio": 0.8,
        "stats_window_size": 10,
        "max_segment_rounds": 40,
        "enable_batch_gain_admission": False,
        "max_acting_ttl_seconds": site.case.acting_ttl / speed,
        "force_resume_timeout_seconds": site.case.max_wait / speed,
        "token_capacity_per_dp_rank": scaled_tokens(hardware.kv_tokens),
        # The default is 1 s, but a pass costs real CPU time, which the fast clock magnifies.
        "metrics_interval_seconds": 4 / speed,
        # Its defaults, scaled.
        "paused_retention_ttl_seconds": 1800 / speed,
        "shared_prefix_freshness_warmup_seconds": 100 / speed,
        "decode_buffer_tokens": scaled_tokens(100),
        "prefill_cost_model": {
            "intercept_seconds": hardware.step / speed,
            "linear_seconds_per_1k_tokens": hardware.prefill_per_token * thousand / speed,
            "quadratic_seconds_per_1k_tokens_squared": (
                hardware.prefill_per_token_and_position * thousand**2 / 2 / speed
            ),
            "decode_throughput_alpha": 0.15,
        },
        "decode_throughput_model": {
            "fixed_step_seconds": hardware.step * steps,
            "batch_step_seconds_per_request": hardware.step_per_sequence * steps,
            "context_step_seconds_per_token": (
                hardware.step_per_context_token * TOKEN_DIVISOR * steps
            ),
        },
    }


def sglang_router(site: Site) -> Router:
    command = [pypi_bin(SGLANG_ROUTER) / "python", "-m", "sglang_router.launch_router"]
    return _peer(site, [*command, "--policy", "cache_aware", "--log-level", "warn"])


ROUTERS: dict[str, Callable[[Site], Router]] = {
    "saar": saar,
    "saar-queue": partial(saar, queue=True),
    "saar-queue-x2": partial(saar, queue=True, copies=2),
    "vllm-hash": vllm_router,
    "vllm-scheduler": partial(vllm_router, scheduler=True),
    "sglang": sglang_router,
}
HOLDING = ("saar-queue", "saar-queue-x2", "vllm-scheduler")
