"""Follows a page of the manual as a reader does: saves its files and runs its commands."""

import os
import re
import shutil
import subprocess
from contextlib import ExitStack

import httpx

from demo.processes import free_port, running
from tests.support.examples import EXAMPLES
from tests.support.pasting import REPO, blocks, commands_in, section
from tests.support.router import SAAR

_SAVE = re.compile(r"[Ss]ave\s+this\s+as\s+`([^`]+)`:\s*$")


class Reader(ExitStack):
    """Works in a folder that stands for the clone.

    `swaps` replaces text on the pages and in the examples, such as a model server's address.
    `stand_ins` has a shell function for each program that cannot run here as it is.
    """

    def __init__(self, folder, swaps=(), stand_ins="", **environment):
        super().__init__()
        self.folder, self._stand_ins = folder, stand_ins
        port = str(free_port())
        self.url = f"http://127.0.0.1:{port}"
        self.http = self.enter_context(httpx.Client(base_url=self.url, timeout=60, trust_env=False))
        self._swaps = {"http://127.0.0.1:8080": self.url, **dict(swaps)}
        self.environment = os.environ | {
            "PATH": f"{SAAR.parent}{os.pathsep}{os.environ['PATH']}",
            "SAAR_PORT": port,
            "SAAR_URL": self.url,
            "no_proxy": "127.0.0.1",
            **environment,
        }
        (folder / "charts").symlink_to(REPO / "charts")
        for example in shutil.copytree(EXAMPLES, folder / "examples").rglob("*.yaml"):
            example.write_text(self._swapped(example.read_text()))

    def follow(self, page, *headings):
        """What the commands print, under those headings or on the whole page."""
        texts = [section(page, heading) for heading in headings] or [page.read_text()]
        self.save_files(page)
        commands = [command for block in blocks("".join(texts)) for command in commands_in(block)]
        return "".join(map(self.run, commands))

    def save_files(self, page):
        for block in blocks(page.read_text()):
            if file := _SAVE.search(block.before):
                (self.folder / file[1]).write_text(self._swapped(block.body))

    def run(self, command):
        """Variables last from one command to the next, and a router until the reader is closed."""
        command = self._swapped(command)
        if serve := re.match(r"(?:\S*/)?(saar serve [^&]*)", command):
            words = ["bash", "-c", f"cd '{self.folder}' && exec {serve[1]}"]
            log = self.folder / "router.log"
            self.enter_context(running(words, f"{self.url}/ready", log, env=self.environment))
            return ""
        script = f"{self._stand_ins}\nset -aeo pipefail\n{command}\nenv -0 > .environment"
        done = subprocess.run(
            ["bash", "-c", script],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
        pairs = (self.folder / ".environment").read_text().split("\0")[:-1]
        self.environment = dict(pair.split("=", 1) for pair in pairs)
        return done.stdout

    def _swapped(self, text):
        for old, new in self._swaps.items():
            text = text.replace(old, new)
        return text
