"""A request in one API on its way to a pool that speaks another, or the same."""

import itertools
import json

import pytest
from hypothesis import strategies as st

from saar_router.protocols.passage import Passage
from saar_router.protocols.requests import parse_request
from saar_router.resources.pool import Api
from tests.support.deciding import pool, table_of

every_pair = pytest.mark.parametrize(("client", "spoken"), list(itertools.product(Api, Api)))
LINE_ENDS = st.lists(st.sampled_from([b"\n", b"\r\n", b"\r"]), min_size=1, max_size=5)


def with_line_ends(stream, ends):
    """Uses the ends in turn."""
    changed = b""
    for line, end in zip(stream.splitlines(), itertools.cycle(ends)):
        # LF right after CR would be no line end of its own.
        changed += line + (b"\r" if not line and changed.endswith(b"\r") and end == b"\n" else end)
    return changed


def body_for(api, entries, **fields):
    name = "input" if api is Api.RESPONSES else "messages"
    return json.dumps({"model": "auto", "max_tokens": 9, name: entries, **fields}).encode()


def pool_speaking(api, external=None, **spec):
    manifest = pool("p", **spec)
    manifest["spec"]["external"] |= {"apis": [api.value], **(external or {})}
    return table_of(manifest).pools["p"]


def passage_for(client, spoken, prompt="hi", **fields):
    request = parse_request(
        client, body_for(client, [{"role": "user", "content": prompt}], **fields)
    )
    return Passage(request, pool_speaking(spoken))
