"""What a viewer does with the dashboard."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.integration.server.dashboard.showcase import KEYS

REFRESH_MS = 5000

expect.set_options(timeout=60_000)


def sign_in(page, site, key=KEYS["platform"], address="/ui"):
    page.goto(site.router.url + address)
    expect(page.get_by_label("API key")).to_be_focused()
    page.keyboard.type(f"{key}\n")


def section(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title))


def row(page, title, name):
    """The cells of a table's row, by their column."""
    header = page.get_by_role("rowheader", name=name)
    found = section(page, title).get_by_role("row").filter(has=header)
    expect(found).to_have_count(1)
    cells = found.locator("td").all()
    return {cell.get_attribute("data-label"): cell.inner_text().strip() for cell in cells}


def after_refresh(page, locator):
    """Lets the page's timer run until `locator` is visible."""
    for _ in range(300):
        page.clock.fast_forward(REFRESH_MS)
        try:
            return expect(locator).to_be_visible(timeout=500)
        except AssertionError:
            continue
    raise AssertionError(f"{locator} never showed")


def tab_to(page, target):
    expect(target).to_be_visible()
    for _ in range(60):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    raise AssertionError(f"the keyboard never reaches {target}")


def figure(scope, name):
    """The value under a heading of the tiles or of a card's facts."""
    return scope.locator(f'dt:text-is("{name}") + dd')


def audit(page, width):
    found = Axe().run(page)
    assert found.violations_count == 0, found.generate_report()
    assert page.evaluate("document.documentElement.scrollWidth") <= width
