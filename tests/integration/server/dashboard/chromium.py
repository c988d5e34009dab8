"""Headless Chromium, installed with apt-get where it is missing."""

import os
import shutil
from contextlib import closing, contextmanager

from playwright.sync_api import sync_playwright

from tests.support.apt import apt_install

# Chromium would call home at every start.
ONLY_LOOPBACK = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


def _program():
    if found := next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None):
        return found
    can_install = os.geteuid() == 0 and shutil.which("apt-get")
    assert can_install, "Put chromium on PATH. The tests install it only as root, with apt-get."
    apt_install("chromium")
    return shutil.which("chromium")


@contextmanager
def chromium():
    """It occupies this thread's event loop, so `asyncio.run` fails inside the block."""
    program = _program()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=ONLY_LOOPBACK)
        with closing(browser):
            yield browser
