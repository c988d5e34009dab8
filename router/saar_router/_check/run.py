"""Checks several pools at once."""

import asyncio
from collections.abc import AsyncIterator, Sequence

from saar_router._check.findings import Result, Verdict
from saar_router._check.pool_check import PoolCheck
from saar_router.policy.state import Pool
from saar_router.resources._external import secret_name
from saar_router.resources.configuration import Configuration
from saar_router.upstream._calls.dispatcher import Dispatcher
from saar_router.upstream._fleet.fleet import Fleet
from saar_router.upstream._http.client import PoolClient

_CONNECT_SECONDS = 10
_SHOWN_CHARACTERS = 400


async def check_pools(
    configuration: Configuration, names: Sequence[str], seconds: float
) -> AsyncIterator[tuple[str, list[Result]]]:
    """In the order of `names`. The results are safe to print."""
    fleet, client = Fleet(), PoolClient(min(seconds, _CONNECT_SECONDS))
    fleet.configure(configuration, {n: Pool(n, p.spec) for n, p in configuration.pools.items()})
    dispatcher = Dispatcher(client, fleet)
    routed = {name for each in configuration.decisions.values() for name in each.spec.pool_names}

    async def check(pool: Pool) -> list[Result]:
        if pool.spec.external is None:
            detail = "it has no endpoints of its own; in a cluster, read its status"
            return [Result(Verdict.SKIPPED, "endpoint", detail)]
        return _missing_secrets(pool, configuration) or (
            await PoolCheck(dispatcher, pool, seconds, pool.name in routed).run()
        )

    checks = {name: asyncio.create_task(check(fleet.pools[name])) for name in names}
    try:
        for name, running in checks.items():
            yield name, [_printable(result, configuration) for result in await running]
    finally:
        for running in checks.values():
            running.cancel()
        await client.close()


def _missing_secrets(pool: Pool, configuration: Configuration) -> list[Result]:
    assert pool.spec.external
    missing = []
    for header, source in pool.spec.external.secrets.items():
        if secret_name(pool.name, header) not in configuration.pool_keys:
            field = f"spec.external.headers.{header}" if header else "spec.external.apiKey"
            detail, remedy = "secretKeyRef works only in a cluster", f"Here, give {field} an env."
            if source.env:
                detail = f"the variable {source.env} is not set"
                detail += ", or is not printable ASCII" if header else ""
                remedy = f"Export it, or change {field}."
            missing.append(Result(Verdict.FAILED, "key", detail, remedy))
    return missing


def _printable(result: Result, configuration: Configuration) -> Result:
    """A pool's words may quote a secret, or hold what a terminal would act on."""

    def clean(text: str) -> str:
        for secret in configuration.pool_keys.values():
            text = text.replace(secret, "[secret]")
        plain = "".join(character if character.isprintable() else " " for character in text)
        return " ".join(plain.split())[:_SHOWN_CHARACTERS]

    return result._replace(detail=clean(result.detail), remedy=clean(result.remedy))
