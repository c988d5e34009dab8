"""The saar-operator command."""

import asyncio
import logging
import os
from http import HTTPStatus
from typing import Annotated

import aiohttp
import typer
from kubernetes.client import Configuration as Credentials

from saar_operator.plan._workloads.vllm_pod import DEFAULT_IMAGE
from saar_operator.reconciler import Reconciler
from saar_operator.routers import Routers
from saar_operator.watches import watch
from saar_router.cluster._contract.names import TOKEN_VARIABLE
from saar_router.cluster._kube.api import Api, ApiError, connect, find_credentials
from saar_router.cluster._kube.kinds import OPTIONAL_KINDS, RESOURCE_KINDS
from saar_router.resources.configuration import ConfigurationError

log = logging.getLogger("saar_operator")

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"auto_envvar_prefix": "SAAR"},
)


@app.command()
def operate(
    namespace: Annotated[str, typer.Option(help="The one namespace to look after.")],
    vllm_image: Annotated[
        str, typer.Option(help="The image of vllm pools that name none.")
    ] = DEFAULT_IMAGE,
    traffic_interval: Annotated[
        float, typer.Option(min=1, help="Seconds between updates of status.traffic.")
    ] = 15,
    watch_timeout: Annotated[
        int, typer.Option(min=1, help="Seconds after which a watch is renewed, stalled or not.")
    ] = 60,
    health_port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Serve /healthz on this port.")
    ] = None,
    ipv6: Annotated[
        bool,
        typer.Option("--ipv6", help="Pods have IPv6 addresses, so vLLM and /healthz use those."),
    ] = False,
) -> None:
    """Run the operator, in a pod or against the cluster that KUBECONFIG names."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    for noisy in ("kopf", "aiohttp.access"):
        logging.getLogger(noisy).setLevel(logging.WARNING)

    async def run(credentials: Credentials) -> None:
        async with connect(credentials, namespace) as api, aiohttp.ClientSession() as session:
            await _wait_for_crds(api)
            routers = Routers(session, os.environ.get(TOKEN_VARIABLE, "").strip())
            reconciler = Reconciler(api, routers, vllm_image, traffic_interval, ipv6=ipv6)
            log.info("Looking after the namespace %s at %s", namespace, credentials.host)
            async with asyncio.TaskGroup() as tasks:
                rounds = [
                    tasks.create_task(each.run())
                    for each in (reconciler.publishing, reconciler.tending, reconciler.scaling)
                ]
                await watch(reconciler, credentials, namespace, watch_timeout, health_port, ipv6)
                for task in rounds:
                    task.cancel()

    try:
        asyncio.run(run(find_credentials()))
    except ConfigurationError as error:
        typer.echo(error, err=True)
        raise typer.Exit(1) from None


async def _wait_for_crds(api: Api) -> None:
    """kopf looks for the kinds only once. An optional kind that comes later is seen by tending."""
    while True:
        try:
            for kind in RESOURCE_KINDS:
                if kind not in OPTIONAL_KINDS:
                    await api.list(kind, limit="1")
            return
        except ApiError as error:
            missing = error.status == HTTPStatus.NOT_FOUND
            log.warning("Waiting: %s", "run kubectl apply -f crds/" if missing else error)
            await asyncio.sleep(2)
