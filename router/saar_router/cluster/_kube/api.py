"""The Kubernetes API of one namespace.

The official client finds the credentials. Its generated classes are left aside, since they take
far longer to build from a long list than the list takes to arrive.
"""

import os
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, NamedTuple

import aiohttp
import msgspec
from aiohttp.http import HttpProcessingError
from kubernetes.client import Configuration as Credentials
from kubernetes.config import ConfigException, load_incluster_config, load_kube_config
from yaml import YAMLError

from saar_router.cluster._contract.names import OPERATOR
from saar_router.cluster._kube.kinds import Kind, Object
from saar_router.resources.configuration import ConfigurationError

REQUEST_SECONDS = 15
LONGEST_EVENT_BYTES = 4 << 20


class ApiError(Exception):
    """The API server refused a request or, with status 0, gave no usable answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Listing(NamedTuple):
    objects: dict[str, Object]
    """By name."""
    version: str


def find_credentials() -> Credentials:
    credentials = Credentials()
    path = os.environ.get("KUBECONFIG")
    try:
        if "KUBERNETES_SERVICE_HOST" in os.environ and not path:
            load_incluster_config(credentials)  # type: ignore[no-untyped-call]
        else:
            load_kube_config(path or None, None, credentials)  # type: ignore[no-untyped-call]
    except (ConfigException, YAMLError, OSError) as error:
        raise ConfigurationError(
            f"No cluster was found. Set KUBECONFIG, or run in a pod. The cause: {error}"
        ) from None
    return credentials


def authorization(credentials: Credentials) -> str | None:
    """The header's value as of now: tokens are rotated."""
    return credentials.get_api_key_with_prefix("BearerToken", alias="authorization")


class Api:
    def __init__(
        self, session: aiohttp.ClientSession, credentials: Credentials, namespace: str
    ) -> None:
        self._session = session
        self._credentials = credentials
        self.namespace = namespace

    def within(self, namespace: str) -> "Api":
        return Api(self._session, self._credentials, namespace)

    def connect_anew(self, namespace: str) -> "AbstractAsyncContextManager[Api]":
        """For a watch, which would otherwise hold one of this session's few connections."""
        return connect(self._credentials, namespace)

    async def list(self, kind: Kind, **selectors: str) -> Listing:
        objects, version, _ = await self.page(kind, **selectors)
        return Listing(objects, version)

    async def page(self, kind: Kind, **selectors: str) -> tuple[dict[str, Object], str, str]:
        """A listing, and the `continue` that asks for the rest of it, if there is one."""
        found = await self._call("GET", kind, params=selectors)
        objects = {item["metadata"]["name"]: item for item in found["items"]}
        return objects, found["metadata"]["resourceVersion"], found["metadata"].get("continue", "")

    async def watch(
        self, kind: Kind, version: str, seconds: int, **selectors: str
    ) -> AsyncGenerator[tuple[str, Object], None]:
        """The server ends the watch after `seconds`. One that outlasts them has stalled."""
        params = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": version,
            "timeoutSeconds": str(seconds),
            **selectors,
        }
        async with self._request("GET", kind, params=params, seconds=seconds + 2) as response:
            async for line in response.content:
                event = msgspec.json.decode(line)
                if event["type"] == "ERROR":
                    raise ApiError(event["object"]["code"], event["object"]["message"])
                yield event["type"], event["object"]

    async def apply(self, manifest: Object) -> Object:
        return await self._call(
            "PATCH",
            Kind(manifest["apiVersion"], manifest["kind"]),
            path=f"/{manifest['metadata']['name']}",
            params={"fieldManager": OPERATOR, "force": "true"},
            body=manifest,
            content_type="application/apply-patch+yaml",
        )

    async def annotate(self, kind: Kind, name: str, annotations: Mapping[str, str]) -> None:
        await self._call(
            "PATCH",
            kind,
            path=f"/{name}",
            params={"fieldManager": OPERATOR},
            body={"metadata": {"annotations": annotations}},
            content_type="application/merge-patch+json",
        )

    async def set_status(self, kind: Kind, metadata: Object, status: Object) -> None:
        await self._call(
            "PATCH",
            kind,
            path=f"/{metadata['name']}/status",
            params={"fieldManager": OPERATOR},
            body=[
                {"op": "test", "path": "/metadata/uid", "value": metadata["uid"]},
                {"op": "add", "path": "/status", "value": status},
            ],
            content_type="application/json-patch+json",
        )

    async def create(self, kind: Kind, manifest: Object) -> None:
        await self._call("POST", kind, body=manifest)

    async def delete(self, kind: Kind, metadata: Object) -> None:
        only_this = {"preconditions": {"uid": metadata["uid"]}}
        await self._call("DELETE", kind, path=f"/{metadata['name']}", body=only_this)

    async def _call(self, method: str, kind: Kind, **options: Any) -> Object:
        async with self._request(method, kind, **options) as response:
            return msgspec.json.decode(await response.read(), type=Object)

    @asynccontextmanager
    async def _request(
        self,
        method: str,
        kind: Kind,
        *,
        path: str = "",
        params: Mapping[str, str] | None = None,
        body: object = None,
        content_type: str = "application/json",
        seconds: float = REQUEST_SECONDS,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        root = "api" if kind.api_version == "v1" else "apis"
        collection = f"{root}/{kind.api_version}/namespaces/{self.namespace}/{kind.plural}"
        headers = {"content-type": content_type}
        if token := authorization(self._credentials):
            headers["authorization"] = token
        try:
            async with self._session.request(
                method,
                f"{self._credentials.host}/{collection}{path}",
                params=params,
                headers=headers,
                json=body,
                timeout=aiohttp.ClientTimeout(total=seconds),
            ) as response:
                if not response.ok:
                    raise ApiError(response.status, await _refusal(response))
                yield response
        except (aiohttp.ClientError, TimeoutError) as error:
            cause = str(error) or type(error).__name__
            raise ApiError(0, f"no answer about {kind.plural}: {cause}") from error
        except (ValueError, HttpProcessingError) as error:
            raise ApiError(0, f"an unreadable answer about {kind.plural}: {error}") from error


async def _refusal(response: aiohttp.ClientResponse) -> str:
    if response.content_type == "application/json":
        return str((await response.json()).get("message"))
    return f"{response.status} {response.reason} for {response.url.path}"


def open_session(
    credentials: Credentials, *middlewares: aiohttp.ClientMiddlewareType
) -> aiohttp.ClientSession:
    tls = ssl.create_default_context(cafile=credentials.ssl_ca_cert)
    if credentials.cert_file:
        tls.load_cert_chain(credentials.cert_file, credentials.key_file)
    if not credentials.verify_ssl:
        tls.check_hostname = False
        tls.verify_mode = ssl.CERT_NONE
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=tls),
        read_bufsize=LONGEST_EVENT_BYTES,
        middlewares=middlewares,
    )


@asynccontextmanager
async def connect(credentials: Credentials, namespace: str) -> AsyncIterator[Api]:
    async with open_session(credentials) as session:
        yield Api(session, credentials, namespace)
