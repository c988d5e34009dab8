"""What the dispatcher has already found out when a FastAPI route runs."""

from typing import Annotated, NamedTuple

from fastapi import Depends, Request

from saar_router.server._callers.access import Caller
from saar_router.server._transport.connection import Connection

SCOPE_KEY = "saar"


class Admitted(NamedTuple):
    caller: Caller
    connection: Connection


async def _admitted(request: Request) -> Admitted:
    admitted: Admitted = request.scope[SCOPE_KEY]
    return admitted


Context = Annotated[Admitted, Depends(_admitted)]
