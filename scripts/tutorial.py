"""Follow docs/tutorial.md in Chromium and take its screenshots: python scripts/tutorial.py"""

import io
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import Browser, Locator, expect, sync_playwright

ROOT = Path(__file__).resolve().parents[1]
TUTORIAL = ROOT / "docs" / "tutorial.md"
SCREENSHOTS = ROOT / "docs" / "images" / "tutorial"
WIDTH = 1100
TIMEOUT_MS = 120_000


class Reader:
    """Someone who types only the tutorial's commands, and uses only the controls that it names."""

    def __init__(self, browser: Browser, folder: Path, screenshots: Path) -> None:
        self.text = " ".join(TUTORIAL.read_text(encoding="utf-8").split())
        self.folder, self.screenshots = folder, screenshots
        shutil.copytree(ROOT / "examples" / "tutorial", folder)
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith("JUDGEOPS_")
        } | {
            "JUDGEOPS_HOME": str(folder),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        }
        self.page = browser.new_page(viewport={"width": WIDTH, "height": 640})
        self.page.set_default_timeout(TIMEOUT_MS)

    def told(self, words: str) -> None:
        if words not in self.text:
            raise LookupError(f"The tutorial does not say {words}")

    def run(self, command: str, status: int = 0) -> str:
        self.told(f"$ {command}")
        done = subprocess.run(
            command.split(), cwd=self.folder, env=self.environment, capture_output=True, text=True
        )
        if done.returncode != status:
            raise RuntimeError(f"{command} exited {done.returncode}:\n{done.stdout}{done.stderr}")
        return done.stdout

    @contextmanager
    def serving(self) -> Iterator[str]:
        self.told("$ judgeops serve")
        command = ["judgeops", "serve", "--port", "0"]
        with subprocess.Popen(
            command, cwd=self.folder, env=self.environment, stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                yield next(line.split()[-1] for line in server.stdout if "Serving on" in line)
            finally:
                server.terminate()

    def control(self, name: str) -> Locator:
        """The button or link with this name, in which N stands for a number."""
        self.told(f"**{name}**")
        pattern = re.compile("^" + re.sub(r"\bN\b", r"\\d+", re.escape(name)) + "$")
        buttons, links = (self.page.get_by_role(role, name=pattern) for role in ("button", "link"))
        return buttons.or_(links).first

    def press(self, *names: str) -> None:
        for name in names:
            self.control(name).click()
            self.page.wait_for_load_state()

    def field(self, label: str) -> Locator:
        self.told(f"**{label}**")
        return self.page.get_by_label(re.compile(rf"^\s*{re.escape(label)}")).first

    def fill(self, label: str, value: str) -> None:
        self.told(f"`{value}`")
        self.field(label).fill(value)
        self.field(label).blur()

    def choose(self, field: Locator, option: str) -> None:
        self.told(f"**{option}**")
        field.select_option(label=option)

    def sees(self, words: str) -> None:
        self.told(words)
        expect(self.page.locator("main")).to_contain_text(words, timeout=TIMEOUT_MS)

    def waits_for(self, words: str) -> None:
        """Reload the page until a background job has put these words on it."""
        for _ in range(TIMEOUT_MS // 1000):
            if words in self.page.inner_text("main"):
                break
            self.page.wait_for_timeout(1000)
            self.page.reload()
        self.sees(words)

    def screenshot(self, name: str, height: int) -> None:
        self.told(f"(images/tutorial/{name}.png)")
        self.page.evaluate("scrollTo(0, 0)")
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": height}
        taken = Image.open(io.BytesIO(self.page.screenshot(full_page=True, clip=clip)))
        small = taken.convert("RGB").quantize(64, Image.Quantize.FASTOCTREE)
        small.save(self.screenshots / f"{name}.png", optimize=True)


def upload(reader: Reader) -> None:
    def settle() -> None:
        reader.page.wait_for_selector("#preview[aria-busy=false] #more", state="attached")

    reader.press("Create a set from a file")
    reader.field("File").set_input_files(reader.folder / "tickets.csv")
    settle()
    reader.choose(reader.page.get_by_label("What topic holds"), "Stratum")
    settle()
    reader.fill("Question", "Does the answer agree with the reference?")
    settle()
    reader.screenshot("upload", 960)
    reader.press("Create the set")
    reader.sees("Certifying a good judge should take")


def add_judge(reader: Reader) -> None:
    reader.press("Improve")
    reader.fill("Name", "grader")
    reader.press("Add judge")
    reader.choose(reader.field("Items"), "All")
    reader.press("Start the run")
    reader.sees("800 verdicts")


def draw(reader: Reader) -> None:
    reader.press("Decide", "Draw N items")
    reader.fill("Items", "240")
    reader.press("Update the forecast")
    reader.screenshot("draw", 760)
    reader.press("Draw N items")


def label(reader: Reader) -> None:
    reader.press("Label", "I agree, start labelling")
    item = reader.page.locator("#item")
    item.wait_for()
    reader.screenshot("label", 480)
    first = item.inner_text()
    answer = "pass" if len(set(re.findall(r"(\d+) days", first))) == 1 else "fail"
    reader.page.get_by_role("button", name=answer).click()
    expect(item).not_to_have_text(first, use_inner_text=True)
    expect(reader.page.locator("#saving")).to_have_text("Saved", timeout=TIMEOUT_MS)
    reader.run("python simulate_raters.py")


def certify(reader: Reader) -> None:
    reader.press("Sets", "Check (one try)")
    if "undecided" in reader.page.inner_text(".finding"):
        draw(reader)
        reader.run("python simulate_raters.py")
        reader.press("Sets", "Certify")
    reader.sees("grader is fit")
    reader.screenshot("fit", 756)
    reader.run("judgeops check tickets --judge grader")


def watch(reader: Reader) -> None:
    reader.press("Monitor it", "Start monitoring")
    reader.waits_for("Baseline taken")
    reader.run("touch model-changed")
    reader.press("Check now")
    reader.waits_for("Incident ended unfit")
    reader.screenshot("incident", 712)
    reader.run("judgeops check tickets --judge grader", status=1)


def follow(browser: Browser, folder: Path, screenshots: Path) -> None:
    reader = Reader(browser, folder, screenshots)
    reader.run("python make_tickets.py")
    invitation = reader.run("judgeops invite lead --role lead")
    with reader.serving() as url:
        reader.page.goto(url + re.search(r"https?://[^/]+(\S+)", invitation)[1])
        upload(reader)
        add_judge(reader)
        draw(reader)
        label(reader)
        certify(reader)
        watch(reader)


if __name__ == "__main__":
    with sync_playwright() as playwright, TemporaryDirectory() as scratch:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        follow(chromium, Path(scratch, "tutorial"), SCREENSHOTS)
