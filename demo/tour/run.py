"""Starts the tour's parts, and keeps them running."""

import asyncio
import secrets
from collections.abc import Mapping
from contextlib import AsyncExitStack
from pathlib import Path
from string import Template

from aiohttp import web

from demo import report, router
from demo.processes import free_port
from demo.tour.agents import work
from demo.tour.cast import ADMIN, TEAMS
from demo.tour.engine import Engine
from demo.tour.history import write_history

_KV_TOKENS = {
    "small_1": 150_000,
    "small_2": 150_000,
    "large_1": 30_000,
    "large_2": 30_000,
    "hosted": 10_000_000,
}
_USERS_SHARE = 0.6


def run_tour(folder: Path, port: int) -> None:
    """Ends only by an interrupt."""
    database = f"sqlite:///{folder}/saar.db"
    budgets = write_history(database)
    budgets["payments_user"] = round(_USERS_SHARE * budgets["payments"], 2)
    keys = {name: f"{name}-{secrets.token_hex(4)}" for name in (ADMIN, *TEAMS)}
    lines = (f"{name}:{key}{':admin' * (name == ADMIN)}\n" for name, key in keys.items())
    (folder / "keys").write_text("".join(lines))
    flags = ("--api-keys-file", str(folder / "keys"), "--database-url", database)
    asyncio.run(_serve(folder, port, budgets, keys, flags))


async def _serve(
    folder: Path,
    port: int,
    budgets: Mapping[str, float],
    keys: Mapping[str, str],
    flags: tuple[str, ...],
) -> None:
    async with AsyncExitStack() as stack:
        ports = {name: free_port() for name in (*_KV_TOKENS, "stopped")}
        for name, capacity in _KV_TOKENS.items():
            runner = web.AppRunner(Engine(capacity).app, shutdown_timeout=0.1)
            await runner.setup()
            stack.push_async_callback(runner.cleanup)
            await web.TCPSite(runner, "127.0.0.1", ports[name]).start()
        urls = {name: f"http://127.0.0.1:{number}/v1" for name, number in ports.items()}
        template = Template(Path(__file__).with_name("manifests.yaml").read_text())
        manifests = folder / "manifests.yaml"
        manifests.write_text(template.substitute({**urls, **budgets}))
        # In threads, so that the engines answer the router while it starts and stops.
        serving = router.serving(manifests, port, folder / "router.log", *flags)
        url = await asyncio.to_thread(serving.__enter__)
        stack.push_async_callback(asyncio.to_thread, serving.__exit__, None, None, None)
        report.tour_running(url, keys[ADMIN], keys["payments"])
        await work(url, keys)
