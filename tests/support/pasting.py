"""The lines that docs/clients.md tells users to paste."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "clients.md"


def pasted(heading, root, page=PAGE):
    """The code blocks under a heading, with the address of the router at `root`."""
    section = page.read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    blocks = re.findall(r"^```\w+\n(.*?)^```", section, re.DOTALL | re.MULTILINE)
    return [block.replace("http://127.0.0.1:8080", root) for block in blocks]
