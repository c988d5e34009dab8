"""The settings of a pool that runs elsewhere."""

import re
from contextlib import suppress
from functools import cached_property
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    Field,
    SerializerFunctionWrapHandler,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
    field_validator,
    model_serializer,
    model_validator,
)

from saar_router.resources._api import Api
from saar_router.resources._providers import NO_PROFILE, PROFILES, Profile, Provider
from saar_router.resources.base import FromText, KeyRef, Schema, Text, _DefaultOnRead

_HEADER_NAME = re.compile(r"[-\w!#$%&'*+.^`|~]{1,128}", re.ASCII)
_HEADER_VALUE = re.compile(r"[ -~]{1,4096}")
_FRAMING_HEADERS = frozenset(
    {"host", "connection", "content-length", "content-encoding", "content-type", "expect"}
    | {"transfer-encoding", "accept", "accept-encoding", "upgrade"}
)


def _check_base_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be a URL such as http://127.0.0.1:8000/v1")
    if parts.username or parts.password or parts.query or parts.fragment:
        raise ValueError(
            "must hold no credentials, query or fragment; a key goes in apiKey, a query in query"
        )
    if any(character.isspace() for character in url):
        raise ValueError("must hold no white space")
    return url.rstrip("/")


class ApiKey(Schema):
    env: Text | None = None
    """The router's environment variable that holds the key. Not allowed in a cluster."""

    secret_key_ref: KeyRef | None = None
    """The Secret that holds the key. Works only in a cluster."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.env is None) == (self.secret_key_ref is None):
            raise ValueError("needs exactly one of env and secretKeyRef")
        return self


def is_header_value(text: str) -> bool:
    return _HEADER_VALUE.fullmatch(text) is not None


def _check_header_value(value: Any, read: ValidatorFunctionWrapHandler) -> Any:
    """One message for the whole union, and none that quotes what may be a secret."""
    if isinstance(value, str) and not is_header_value(value):
        raise ValueError("must be 1 to 4096 printable ASCII characters")
    try:
        return read(value)
    except ValidationError:
        raise ValueError(
            "must be text in quotes, {env: NAME} or {secretKeyRef: {name: NAME, key: KEY}}"
        ) from None


# A structural schema has no unions, so in a cluster it is the operator that checks these.
HeaderValue = Annotated[
    str | ApiKey,
    WrapValidator(_check_header_value),
    WithJsonSchema({"x-kubernetes-preserve-unknown-fields": True}),
]


class External(Schema):
    provider: Annotated[Provider, FromText] | None = None
    """Who serves the model. It fills in endpoints and apis, and says what a request may hold."""

    endpoints: Annotated[
        list[Annotated[Text, AfterValidator(_check_base_url)]],
        Field(min_length=1, max_length=64),
        _DefaultOnRead,
    ] = []
    """One base URL for each replica, such as http://127.0.0.1:8000/v1. Left out, the provider's."""

    apis: Annotated[
        list[Annotated[Api, FromText]],
        Field(min_length=1, max_length=3),
        _DefaultOnRead,
    ] = [Api.CHAT]
    """The APIs spoken. Others are translated to the first. Left out, the provider's, else chat."""

    api_key: ApiKey | None = None
    """The key sent to the endpoints. Left out, none is sent."""

    headers: Annotated[dict[str, HeaderValue], Field(max_length=32), _DefaultOnRead] = {}
    """Headers for every call. A value is text, or has env or secretKeyRef as apiKey has."""

    query: Annotated[dict[str, Text], Field(max_length=32), _DefaultOnRead] = {}
    """Query parameters for every call, such as api-version."""

    system_first_only: bool = False
    """In translated requests, send later system text as user text, for templates that refuse it."""

    omit_fields: Annotated[list[Text], Field(max_length=32)] = []
    """Top-level fields that the router must not write, such as stream_options."""

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, fields: Any) -> Any:
        # What is wrong with the fields is reported when they are read.
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            profile = PROFILES[Provider(fields["provider"])]
            stated = {name: value for name, value in fields.items() if value is not None}
            endpoints = stated.get("endpoints", [profile.endpoint])
            filled = {"endpoints": endpoints} if profile.has_endpoint else {}
            return fields | filled | {"apis": list(profile.at(endpoints[0]).apis)} | stated
        return fields

    @field_validator("headers")
    @classmethod
    def _check_header_names(cls, headers: dict[str, str | ApiKey]) -> dict[str, str | ApiKey]:
        for name in headers:
            if not _HEADER_NAME.fullmatch(name):
                raise ValueError(f"{name[:128]!r} is no header name")
            if name.lower() in _FRAMING_HEADERS:
                raise ValueError(f"the router sets {name} itself")
        lowered = {name.lower(): value for name, value in headers.items()}
        if len(lowered) < len(headers):
            raise ValueError("names a header twice, in different letter case")
        return lowered

    @model_validator(mode="after")
    def _has_endpoints(self) -> Self:
        if self.endpoints:
            return self
        if self.provider is None:
            raise ValueError("needs endpoints or a provider")
        form = PROFILES[self.provider].endpoint
        raise ValueError(f"{self.provider} needs endpoints, such as [{form}]")

    @model_serializer(mode="wrap")
    def _keep_apis(self, write: SerializerFunctionWrapHandler) -> Any:
        """Beside a provider, a stated [chat] is no default that may be left out."""
        return write(self) | ({"apis": list(self.apis)} if self.provider else {})

    @cached_property
    def profile(self) -> Profile:
        return PROFILES[self.provider].at(self.endpoints[0]) if self.provider else NO_PROFILE

    @property
    def secrets(self) -> dict[str, ApiKey]:
        """Where each secret value comes from, by its header's name. The key's name is empty."""
        sources = {"": self.api_key, **self.headers}
        return {name: source for name, source in sources.items() if isinstance(source, ApiKey)}


def secret_name(pool: str, header: str) -> str:
    """The name of one of a pool's secrets in Configuration.pool_keys."""
    return f"{pool}/{header}" if header else pool
