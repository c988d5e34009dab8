"""Telling what the user wrote from the logs and code that they pasted around it."""

import re
from itertools import takewhile

from saar_router.policy._signals.difficulty import edges
from saar_router.policy.turn import TEXT_CHARACTERS

_FENCES = 6
_EDGE_CHARACTERS = 1500
_EDGE_BLOCKS = 3
_EDGE_LINES = 6
_MOST_LINES = 12
_LINE_CHARACTERS = 100
_OPENING_CHARACTERS = 9
_ALIKE = 3

_PASTE_OPENING = re.compile(
    r"""\s{2}(?!\s*[-*\d]) | \t | [\[{}<$@|+/=] | \#\d | -- | \d[\d.]*[-:/\]] | [A-Z]\d{4}
      | (?:E|INFO|WARN|WARNING|DEBUG|TRACE|ERROR|FATAL|FAIL|FAILED|PASS|PASSED|GET|POST|npm|at)\s
      | (?:[\w.]{0,60}(?:Error|Exception|Warning)|[A-Z]{4,})[:\[]
      | (?:error|warning|fatal|panic|note|hint)[:\[]
      | (?:[Hh]ere|[Tt]his\ is|[Ff]ull|[Oo]utput|[Ll]og)[\w'’\ ]{0,30}:$
      | Traceback\ \( | Caused\ by: | Exception\ in | (?:def|class|import|func|const)\ \S+(?:$|[({])
    """,
    re.VERBOSE,
)
_NOTATION = b"0123456789{}[]()<>=_/\\|:;*#@$%&\"'"


def own_words(text: str) -> str:
    """The text without its pastes. A request stands at the start or the end of a paragraph."""
    text = edges(text, TEXT_CHARACTERS)
    if "\n" not in text:
        return text
    if "`" in text:  # One character is found much faster than three.
        text = "\n\n".join(text.split("```", _FENCES)[::2])
    if len(text) > 2 * _EDGE_CHARACTERS:
        head, tail = text[:_EDGE_CHARACTERS], text[-_EDGE_CHARACTERS:]
        # Half a line of a log may look like prose.
        whole_lines = head.rsplit("\n", 1)[0], tail.split("\n", 1)[-1]
        if written := _from_paragraphs("\n".join(whole_lines)):
            return written
    return _from_paragraphs(text)


def _from_paragraphs(text: str) -> str:
    text = text.replace("\r", "").rstrip()
    blocks = text.split("\n\n", 2 * _EDGE_BLOCKS)
    if len(blocks) > 2 * _EDGE_BLOCKS:
        blocks[_EDGE_BLOCKS:] = text.rsplit("\n\n", _EDGE_BLOCKS)[1:]
    written: list[str] = []
    for block in blocks:
        if len(written) < _MOST_LINES or block is blocks[-1]:
            written += _written_lines(block.strip("\n"))
    return "\n".join(written)


def _written_lines(block: str) -> list[str]:
    if "\n" not in block:
        return [block] if _is_written(block) else []
    lines = block.split("\n", 2 * _EDGE_LINES)
    if len(lines) > 2 * _EDGE_LINES:
        lines[_EDGE_LINES:] = block.rsplit("\n", _EDGE_LINES)[1:]
    openings = [line[:_OPENING_CHARACTERS] for line in lines]

    def is_written(line: str) -> bool:
        # Programs begin line after line alike, even where they print plain words.
        return openings.count(line[:_OPENING_CHARACTERS]) < _ALIKE and _is_written(line)

    first = list(takewhile(is_written, lines))
    return first + list(takewhile(is_written, reversed(lines[len(first) :])))[::-1]


def _is_written(line: str) -> bool:
    start = line[:_LINE_CHARACTERS]
    if not start or _PASTE_OPENING.match(start) or line.endswith(("{", ";")):
        return False
    data = start.encode(errors="replace")
    notation = len(data) - len(data.translate(None, _NOTATION))
    return notation <= (start.count(" ") if start.isascii() else len(data) // 5)
