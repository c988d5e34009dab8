"""Files and images as what they are. Providers take only PDFs as files, and check image types."""

import base64
import codecs
import mimetypes
import re
from contextlib import suppress
from urllib.parse import unquote_to_bytes

from saar_router.protocols.translation.form import Content, File, Image, Text

PDF = "application/pdf"
# How each kind of image begins, in base64.
IMAGE_STARTS = {
    "iVBOR": "image/png",
    "/9j/": "image/jpeg",
    "R0lGOD": "image/gif",
    "UklGR": "image/webp",
}
_PDF_START = "JVBER"
_CHARSET = re.compile(r";charset=([\w-]+)")
_TEXT_ENCODINGS = re.compile(r"utf|iso|cp|ascii|gb|big5|shift|euc|koi")


def attachment(data: str, name: str | None) -> list[Content]:
    """For a data URL, or for bare base64, whose type is then told from the name."""
    if not data.startswith("data:"):
        kind = mimetypes.guess_type(f"file.{name.rpartition('.')[2]}")[0] if name else PDF
        data = f"data:{kind or 'application/octet-stream'};base64,{data}"
    header, _, payload = data.partition(",")
    header = header.lower()
    if header.startswith(f"data:{PDF}"):
        return [File(data, name or "document.pdf")]
    if payload.startswith(_PDF_START):
        return [File(f"data:{PDF};base64,{payload}", name or "document.pdf")]
    if header.startswith("data:image/") and "svg" not in header:
        return [Image(data)]
    text = _text(header, payload)
    if text is None:
        return [File(data, name or "document")]
    return [Text(f"The file {name}:"), Text(text)] if name else [Text(text)]


def _text(header: str, payload: str) -> str | None:
    try:
        raw = base64.b64decode(payload) if header.endswith(";base64") else unquote_to_bytes(payload)
    except ValueError:
        return None
    encodings = ["utf-8-sig"]
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encodings = ["utf-16"]
    elif (stated := _CHARSET.search(header)) and _TEXT_ENCODINGS.match(stated[1]):
        encodings.insert(0, stated[1])
    if header.startswith("data:text/"):
        encodings.append("cp1252")  # As Excel saves a CSV file.
    for encoding in encodings:
        with suppress(ValueError, LookupError):
            text = raw.decode(encoding).removeprefix("\ufeff")
            text.encode()  # UTF-7 can hold halves of characters, which JSON cannot.
            return None if "\0" in text else text
    return None


def image_type(stated: str, data: str) -> str:
    """Clients often call every image a PNG, or a JPEG `image/jpg`."""
    known = (kind for start, kind in IMAGE_STARTS.items() if data.startswith(start))
    return next(known, stated.replace("/jpg", "/jpeg"))
