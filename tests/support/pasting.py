"""The manual's pages, and the lines that they tell users to paste."""

import re
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

REPO = Path(__file__).parents[2]
DOCS = REPO / "docs"
PAGE = DOCS / "clients.md"
PAGES = sorted([*REPO.glob("*.md"), *DOCS.rglob("*.md"), *REPO.glob("training/*/README.md")])

_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    before: str
    """The prose since the last block."""
    language: str
    body: str


def blocks(text):
    parts = _BLOCK.split(text)
    return [Block(*parts[at : at + 2], dedent(parts[at + 2])) for at in range(0, len(parts) - 1, 3)]


def prose(text):
    return _BLOCK.sub("", text)


def section(page, heading):
    return page.read_text(encoding="utf-8").split(f"\n## {heading}\n")[1].split("\n## ")[0]


def commands_in(block):
    """Each command on one line, without a console's prompt and output."""
    lines = block.body.replace("\\\n", " ").replace("|\n", "| ").splitlines()
    if block.language == "console":
        return [line.removeprefix("$ ") for line in lines if line.startswith("$ ")]
    return [line for line in lines if line] if block.language == "sh" else []


def pasted(heading, root, page=PAGE):
    """The code blocks under a heading, with the address of the router at `root`."""
    found = blocks(section(page, heading))
    return [block.body.replace("http://127.0.0.1:8080", root) for block in found]
