"""Keywords in another letter case, which a file may hold and the CRDs refuse."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from saar_router.resources._findings import Finding
from saar_router.resources._kinds import AnyResource, key_of
from saar_router.resources.base import Keyword


def misspellings(manifest: dict[Any, Any], resource: AnyResource) -> Iterator[Finding]:
    for field, written, keyword in _keywords("spec", manifest["spec"], resource.spec):
        if written != keyword:
            yield Finding(
                subject=key_of(resource),
                field=field,
                message=f"a cluster refuses {written}; write {keyword}",
            )


def _keywords(path: str, written: Any, read: object) -> Iterator[tuple[str, str, Keyword]]:
    if isinstance(read, Keyword):
        yield path, written, read
    elif isinstance(read, list):
        for index, pair in enumerate(zip(written, read, strict=True)):
            yield from _keywords(f"{path}[{index}]", *pair)
    elif isinstance(read, BaseModel):
        for name, field in type(read).model_fields.items():
            if (value := written.get(field.alias)) is not None:
                yield from _keywords(f"{path}.{field.alias}", value, getattr(read, name))
