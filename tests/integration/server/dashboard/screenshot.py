"""Draws the README's picture of a session: `make screenshot`."""

import io
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from tests.integration.server.dashboard.chromium import chromium
from tests.integration.server.dashboard.showcase import KEYS, showcase


def draw(file):
    with TemporaryDirectory() as folder, showcase(Path(folder)) as site, chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 600})
        page.goto(f"{site.router.url}/ui#id={site.checkout[3].headers['x-vsr-replay-id']}")
        page.get_by_label("API key").fill(KEYS["platform"])
        page.keyboard.press("Enter")
        page.locator(".turns").wait_for()
        picture = Image.open(io.BytesIO(page.screenshot(full_page=True)))
    file.parent.mkdir(parents=True, exist_ok=True)
    picture.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1).save(file, optimize=True)


if __name__ == "__main__":
    draw(Path(sys.argv[1]))
