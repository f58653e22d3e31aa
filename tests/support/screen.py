"""Work on the rater's screen, in either browser."""

import pytest
from playwright.sync_api import expect

from tests.support.rating import number_in
from tests.support.web import signed_in_page

expect.set_options(timeout=15_000)

in_each_browser = pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)


def start(browser, workspace, url, name="rater-1", **options):
    page = signed_in_page(browser, workspace, url, "rater", name, **options)
    page.get_by_role("button", name="I agree").press("Enter")
    page.locator("#item, #rest [data-state=finished]").filter(visible=True).wait_for()
    return page


def shown(page):
    page.locator("#item").wait_for()
    return f"i{number_in(page.locator('#item').inner_text())}"


def label(page, key="1"):
    item = shown(page)
    page.keyboard.press(key)
    return item


def saved(page):
    expect(page.locator("#saving")).to_have_text("Saved")


def set_number(field, number):
    """In Firefox, Playwright's `fill` does not replace what a number field holds."""
    field.evaluate(
        "(it, n) => { it.value = n; it.dispatchEvent(new Event('input', { bubbles: true })); }",
        number,
    )


def tap(button):
    """A touch that is sent to Firefox's desktop build presses no button, so there it is a click."""
    if button.page.context.browser.browser_type.name == "chromium":
        button.tap()
    else:
        button.click()


def set_offline(page, offline):
    """Firefox cannot be told to go offline, so there every request fails."""
    if page.context.browser.browser_type.name == "chromium":
        page.context.set_offline(offline)
    elif offline:
        page.route("**/*", lambda route: route.abort())
    else:
        page.unroute_all(behavior="wait")
