"""A bound on how much a body can make the router build, checked before anything is built."""

import re

from saar_router.protocols.errors import invalid_request

MAX_VALUES = 500_000
"""Three bytes of a body can be a part, which costs a hundred in memory."""

# Every value but the outermost follows a mark. An empty array or object counts twice.
_ALL_BUT_MARKS = bytes(set(range(256)) - set(b",[{"))
_STEP = 1000
"""Between two steps, the event loop can run."""
_NEXT_VALUES = re.compile(
    rb'(?:(?:[^",\[{]++|"(?:[^"\\]++|\\.)*+")*+[,\[{]){%d}+' % _STEP, re.DOTALL
)


def check_value_count(body: bytes) -> None:
    """Bounds messages, items, parts, tools and whatever else is decoded, all in one."""
    if len(body) < 2 * MAX_VALUES or len(body.translate(None, _ALL_BUT_MARKS)) < MAX_VALUES:
        return
    # Count again, without the marks that are text.
    position = 0
    for _ in range(MAX_VALUES // _STEP):
        values = _NEXT_VALUES.match(body, position)
        if values is None:
            return
        position = values.end()
    raise invalid_request(
        "The request has too many messages, parts, tools or other JSON values: "
        f"the limit is {MAX_VALUES:,} in all."
    )
