"""A tool's labelling page in Chromium: its size, and the wait from a key press to the next item."""

import shutil
import statistics
from dataclasses import dataclass

from playwright.sync_api import sync_playwright

from benchmarks.speed.labelling_tools import HOST, Tool

_READING_MILLISECONDS = 400

# The times are kept in sessionStorage, since one of the tools loads a new page for each item.
_STOPWATCH = """(selector) => {
  const clock = (time) => performance.timeOrigin + time;
  addEventListener("keydown", (event) => (sessionStorage.pressed = clock(event.timeStamp)), true);
  new MutationObserver(() => {
    const task = document.querySelector(selector)?.textContent.match(/Task \\d+/)?.[0];
    if (!task || task === sessionStorage.task) return;
    sessionStorage.task = task;
    const painted = new MessageChannel();
    painted.port1.onmessage = () => {
      sessionStorage.waited = clock(performance.now()) - sessionStorage.pressed;
      sessionStorage.shown = Number(sessionStorage.shown ?? 0) + 1;
    };
    requestAnimationFrame(() => painted.port2.postMessage(0));
  }).observe(document, { subtree: true, childList: true, characterData: true });
}"""


@dataclass(frozen=True)
class Screen:
    """`page_bytes` crossed the network before the first key press, with an empty cache."""

    page_bytes: int
    key_seconds: float


def measure_screen(tool: Tool, items: int) -> Screen:
    """Each wait runs from the last key of an item until the next item's text has been painted."""
    url, sizes, waits = f"http://{HOST}:{tool.port}", list[int](), []
    chromium = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    with sync_playwright() as playwright:
        loopback_only = f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}"
        browser = playwright.chromium.launch(executable_path=chromium, args=[loopback_only])
        page = browser.new_page()
        page.set_default_timeout(180_000)
        cookies = tool.sign_in().cookies.items()
        page.context.add_cookies([{"name": k, "value": v, "url": url} for k, v in cookies])
        page.add_init_script(f"({_STOPWATCH})({tool.text!r})")
        network = page.context.new_cdp_session(page)
        network.send("Network.enable")
        network.send("Network.setBlockedURLs", {"urls": ["*heidi-tips*"]})  # its server calls out
        network.on(
            "Network.loadingFinished", lambda event: sizes.append(event["encodedDataLength"])
        )
        page.goto(url + tool.page)
        page.wait_for_function("() => sessionStorage.shown")
        page.wait_for_timeout(2000)
        page_bytes = int(sum(sizes))
        for shown in range(1, items + 1):
            for key in tool.keys:
                page.wait_for_timeout(_READING_MILLISECONDS)
                page.keyboard.press(key)
            page.wait_for_function("shown => sessionStorage.shown > shown", arg=shown, polling=100)
            waits.append(float(page.evaluate("() => sessionStorage.waited")) / 1000)
        browser.close()
    return Screen(page_bytes, statistics.median(waits))
