"""An estimate of a prompt's tokens, without a tokenizer."""

import re

from msgspec import Raw

from saar_router.protocols.requests._images import (
    CONTENT_LEVELS,
    IMAGE_TYPES,
    members_of,
    read_node,
)
from saar_router.protocols.requests.fields import NULL

BYTES_PER_TOKEN = 4
ATTACHMENT_TOKENS = 1000

_SAMPLES, _SAMPLE_BYTES = 32, 128
_ATTACHMENTS = (*IMAGE_TYPES, "document", "file", "input_file", "input_audio", "video_url")
_FILES = ("file", "input_file")
_TEXT_FILE = re.compile(
    rb'"data:(?:text/|application/(?:[\w.]+\+|x-)?(?:json|xml|yaml|javascript|sql|sh|toml)\b)', re.I
)
_TYPE_WITHIN_BYTES = 512
_WRITTEN_SOURCES = ("text", "content")
_ARRAY_START, _OBJECT_START = b"[{"


class PromptSize:
    """Images, files and encrypted reasoning cost far fewer tokens than their bytes suggest."""

    def __init__(self, body: bytes) -> None:
        self.opaque_bytes = 0
        self._escape_bytes = _escape_bytes(body)
        self.has_images = False
        self._has_documents = False
        self._attachments = 0

    def note_part(self, kind: str, size: int) -> None:
        if kind in _ATTACHMENTS:
            self._attachments += 1
            self.opaque_bytes += size
            self.has_images |= kind in IMAGE_TYPES

    def _note_document(self, source: Raw, levels: int = CONTENT_LEVELS) -> None:
        """One that is given as text or as parts costs what they cost."""
        given, self._has_documents = read_node(source), True
        if given.type not in _WRITTEN_SOURCES:
            self.note_part("document", len(source))
        elif levels > 1:
            self._scan(given.content, levels - 1)

    def _note_file(self, kind: str, part: Raw) -> None:
        """A text file costs what its text costs, which is three quarters of its base64."""
        self._has_documents = True
        if _TEXT_FILE.search(memoryview(part)[:_TYPE_WITHIN_BYTES]):
            self.opaque_bytes += len(part) // 4
        else:
            self.note_part(kind, len(part))

    def scan(self, contents: list[Raw]) -> None:
        firsts = [memoryview(content)[0] for content in contents]
        if _ARRAY_START not in firsts and _OBJECT_START not in firsts:
            return
        for first, content in zip(firsts, contents, strict=True):
            if first in (_ARRAY_START, _OBJECT_START):
                self._scan(content, CONTENT_LEVELS)

    def _scan(self, content: Raw, levels: int) -> None:
        for raw in members_of(content):
            part = read_node(raw)
            if part.type == "document" and part.source is not NULL:
                self._note_document(part.source, levels - 1)
            elif (kind := part.kind) in _FILES:
                self._note_file(kind, raw)
            elif kind in _ATTACHMENTS:
                self.note_part(kind, len(raw))
            elif part.content is not NULL and levels > 1:
                self._has_documents |= kind == "search_result"
                self._scan(part.content, levels - 1)

    def tokens(self, prompt_bytes: int, without_bytes: int = 0) -> int:
        text_bytes = max(1, prompt_bytes - self.opaque_bytes)
        unescaped_share = max(1 / 3, 1 - self._escape_bytes / text_bytes)
        text_tokens = int(max(0, text_bytes - without_bytes) * unescaped_share) // BYTES_PER_TOKEN
        return text_tokens + self._attachments * ATTACHMENT_TOKENS


def _escape_bytes(body: bytes) -> int:
    """How much longer its \\uXXXX make the body than UTF-8. A large one is only sampled."""
    sample = body
    if (stride := len(body) // _SAMPLES) > _SAMPLE_BYTES:
        sample = b"".join([body[at : at + _SAMPLE_BYTES] for at in range(0, len(body), stride)])
    if escapes := sample.count(b"\\u"):
        return (3 * escapes + sample.count(b"\\u0")) * len(body) // len(sample)
    return 0
