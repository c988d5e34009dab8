"""Decoding that turns a client's mistake into a 400 which names it."""

import re
from codecs import BOM_UTF8
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Raw
from msgspec.json import Decoder

from saar_router.protocols.errors import ApiError, invalid_request
from saar_router.protocols.requests._value_limit import check_value_count

T = TypeVar("T")

MAX_IDENTIFIER_LENGTH = 512
NULL = Raw(b"null")

Identifier = Annotated[str, msgspec.Meta(max_length=MAX_IDENTIFIER_LENGTH)]

OBJECT = Decoder(dict[str, Raw])
ARRAY = Decoder(list[Raw])
FLAG: Decoder[bool | None] = Decoder(bool | None)
NAME: Decoder[str | None] = Decoder(Identifier | None)
LIMIT: Decoder[int | None] = Decoder(int | None, strict=False)
TEXT: Decoder[str | None] = Decoder(str | None)


class Part(msgspec.Struct, gc=False):
    """A piece of content, in any of the APIs."""

    type: str = "text"
    text: Raw = NULL


CONTENT: Decoder[str | list[Part] | None] = Decoder(str | list[Part] | None)
_ANY: Decoder[Any] = Decoder()
_LONE_SURROGATE = re.compile(
    rb"\\u(?:d[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..\\u)d[c-f]..)", re.IGNORECASE
)


def decode(decoder: Decoder[T], data: bytes | Raw, field: str | None = None) -> T:
    try:
        return decoder.decode(data)
    except msgspec.ValidationError as error:
        cause = str(error).replace("`$", f"`{field or ''}")
        raise invalid_request(f"Invalid {field or 'request body'}: {cause}", field) from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise _not_json(error) from None


def _not_json(error: Exception) -> ApiError:
    if isinstance(error, RecursionError):
        return invalid_request("The request body's JSON is nested too deeply.")
    return invalid_request(f"The request body is not valid JSON: {error}")


def decode_body(body: bytes) -> dict[str, Raw]:
    check_value_count(body)
    body = body.removeprefix(BOM_UTF8)
    try:
        return decode(OBJECT, body)
    except ApiError:
        # JavaScript clients cut long tool output even inside an emoji, and resend it for good.
        mended, count = _LONE_SURROGATE.subn(_mend, body)
        if not count:
            raise
        return decode(OBJECT, mended)


def _mend(escape: re.Match[bytes]) -> bytes:
    """After an odd number of backslashes, this is a backslash and letters, not an escape."""
    start = escape.start()
    before = escape.string[max(0, start - 64) : start]
    return escape[0] if (len(before) - len(before.rstrip(b"\\"))) % 2 else rb"\ufffd"


def texts_of(content: Raw, field: str = "content") -> list[str]:
    parts = decode(CONTENT, content, field)
    if isinstance(parts, list):
        raws = [part.text for part in parts if part.text is not NULL]
        return [text for raw in raws if (text := decode(TEXT, raw, field))]
    return [parts] if parts else []


def loose_text(value: Raw) -> str:
    """Tool arguments and output may be any JSON, so nothing in them is a mistake."""
    decoded = decode(_ANY, value)
    if isinstance(decoded, str):
        return decoded
    try:
        if isinstance(decoded, list) and all(isinstance(p, dict) and "type" in p for p in decoded):
            return "\n".join(str(part.get("text", "")) for part in decoded)
        return "" if decoded is None else msgspec.json.encode(decoded).decode()
    except RecursionError as error:
        raise _not_json(error) from None


def is_filled(array: Raw | None) -> bool:
    return array is not None and b"".join(bytes(memoryview(array)[:64]).split()) not in (
        b"null",
        b"[]",
    )
