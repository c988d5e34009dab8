"""Draws the manual's pictures of the dashboard: `make screenshot`."""

import io
import re
import signal
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from demo.processes import free_port
from router.chart_library.fetch import fetch
from tests.integration.server.dashboard.chromium import chromium
from tests.integration.server.dashboard.showcase import KEYS, showcase
from tests.integration.test_demo import demo, read_until

TRAFFIC_SECONDS = 240
FLEET_HEIGHT = 1219


def capture(browser, address, key, awaited, file, **options):
    page = browser.new_page(viewport={"width": 1280, "height": 600})
    page.goto(address)
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")
    page.locator(awaited).first.wait_for()
    picture = Image.open(io.BytesIO(page.screenshot(full_page=True, **options)))
    picture.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1).save(file, optimize=True)


def draw_session(browser, file):
    with TemporaryDirectory() as folder, showcase(Path(folder)) as site:
        address = f"{site.router.url}/ui#id={site.checkout[3].headers['x-vsr-replay-id']}"
        capture(browser, address, KEYS["platform"], ".turns", file)


def draw_fleet(browser, file):
    port = free_port()
    with demo("--dashboard", "--port", str(port)) as tour:
        key = re.search(r"admin's key: (\S+)", read_until(tour, "Ctrl-C"))[1]
        time.sleep(TRAFFIC_SECONDS)
        clip = {"x": 0, "y": 0, "width": 1280, "height": FLEET_HEIGHT}
        capture(browser, f"http://127.0.0.1:{port}/ui#fleet", key, "canvas", file, clip=clip)
        tour.send_signal(signal.SIGINT)
        tour.wait()


if __name__ == "__main__":
    fetch()
    images = Path(sys.argv[1])
    with chromium() as running:
        draw_session(running, images / "dashboard.png")
        draw_fleet(running, images / "fleet.png")
