"""`saar check`."""

import logging
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from saar_router.cli.options import Files, MoreFiles, fail

if TYPE_CHECKING:
    from saar_router.resources.configuration import Configuration

_NOTICE = (
    "Each pool gets up to 8 requests, with about 3,000 prompt tokens and 400 output tokens in all."
    "\nCalls to a hosted provider cost money."
)


def check(
    files: Files = None,
    more_files: MoreFiles = None,
    pools: Annotated[
        list[str] | None, typer.Option("--pool", help="Check only this pool. May be repeated.")
    ] = None,
    timeout: Annotated[float, typer.Option(min=0.1, help="Seconds to wait for each reply.")] = 60,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="In a terminal, do not ask before paid calls.")
    ] = False,
) -> None:
    """Call each pool, and say what works and what to change. Hosted calls cost money.

    The status is 1 if a check failed, and 2 if nothing could be checked.
    """
    import asyncio

    from saar_router.resources.files import FileLoad
    from saar_router.resources.parsing import suggest

    paths = [*(files or ()), *(more_files or ())]
    if not paths:
        fail("name the manifests with -f PATH", status=2)
    load = FileLoad(paths)
    if load.faults:
        fail(*load.faults, status=2)
    known = load.configuration.pools
    names = list(dict.fromkeys(pools or known))
    for name in names:
        if name not in known:
            fail(f"no ModelPool is named {name}{suggest(name, list(known))}", status=2)
    called = [external for name in names if (external := known[name].spec.external)]
    if not called:
        fail("no pool here has external endpoints; in a cluster, read the pools' status", status=2)

    typer.echo(_NOTICE)
    may_cost = any(each.profile.hosted or each.secrets for each in called)
    can_ask = sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()
    if may_cost and can_ask and not yes and not typer.confirm("Go on?", default=True):
        raise typer.Exit(2)
    # The results say all that the dispatcher would log.
    logging.getLogger("saar_router.upstream").setLevel(logging.CRITICAL)
    if failed := asyncio.run(_report(load.configuration, names, timeout)):
        typer.echo(f"\n{len(failed)} of {len(called)} pools failed: {', '.join(failed)}")
        raise typer.Exit(1)
    typer.echo("\nNo check failed.")


async def _report(configuration: "Configuration", names: list[str], seconds: float) -> list[str]:
    """Returns the pools that failed."""
    from saar_router._check.findings import Verdict
    from saar_router._check.run import check_pools

    failed = []
    async for name, results in check_pools(configuration, names, seconds):
        typer.echo(f"\nModelPool {name}")
        for verdict, subject, detail, remedy in results:
            typer.echo(f"  {verdict:<8} {subject:<15} {detail}".rstrip())
            if remedy:
                typer.echo(f"{'':<27}{remedy}")
        if any(result.verdict is Verdict.FAILED for result in results):
            failed.append(name)
    return failed
