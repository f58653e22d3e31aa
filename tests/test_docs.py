"""The manual's commands run, its links lead somewhere, and the command reference is current."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import click
import pytest

from scripts.cli_reference import PAGE, contexts, reference
from tests.support.needs import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
PAGES_ABOUT_CODE = [
    page for page in PAGES if page.parent.name == "methods" or page.name == "architecture.md"
]
COMMANDS = {context.command_path: context.command for context in contexts()}

# 1, 3 and 4 are answers (unfit, undecided, stale), not errors.
PRELUDE = """
set -e
judgeops() { command judgeops "$@" || case $? in 1 | 3 | 4) ;; *) exit 2 ;; esac; }
"""


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page, *languages):
    text = page.read_text(encoding="utf-8")
    found = re.findall(r"^( *)```(\w*)\n(.*?)^\1```", text, re.M | re.S)
    return [dedent(code) for _, language, code in found if language in languages]


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "sh")], ids=name_of)
def test_the_pages_commands_run(page, tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-c", PRELUDE + "".join(blocks(page, "sh"))],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_commands_that_need_a_server_or_a_key_name_real_options(page):
    code = "".join(blocks(page, "console", "yaml")).replace("\\\n", " ")
    for line in re.findall(r"(?:^|\$ |run: |=\S+ )(judgeops [a-z].*)", code, re.M):
        words = shlex.split(line, comments=True)
        command = COMMANDS.get(" ".join(words[:3])) or COMMANDS[" ".join(words[:2])]
        options = {name for each in command.params for name in each.opts + each.secondary_opts}
        assert {word.split("=")[0] for word in words if word.startswith("--")} <= options, line


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=name_of)
def test_links_lead_to_files_and_headings(page):
    text = page.read_text(encoding="utf-8")
    for path, heading in re.findall(r"\]\((?!https?:|data:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8").lower(), re.M)
            assert heading in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


def test_the_readme_leads_to_every_page():
    linked = re.findall(r"\]\((docs/[^)#]*\.md)", (ROOT / "README.md").read_text(encoding="utf-8"))
    assert {name_of(page) for page in PAGES} - set(linked) == {"README.md"}


@pytest.fixture(scope="module")
def words():
    """Every word of the source."""
    packages = ("judgeops", "labeling_ui", "benchmarks")
    sources = [path for package in packages for path in (ROOT / package).rglob("*.py")]
    return {word for path in sources for word in re.findall(r"\w+", path.read_text("utf-8"))}


@pytest.mark.parametrize("page", PAGES_ABOUT_CODE, ids=name_of)
def test_the_code_that_a_page_names_exists(page, words):
    text = page.read_text(encoding="utf-8")
    for path in re.findall(r"`([\w/]+(?:\.py|/))`", text):
        assert (ROOT / path).exists() or (ROOT / "judgeops" / path).exists(), path
    names = re.findall(r"`([\w.]+)`", text)
    parts = {
        part for name in names if not name.endswith((".py", ".txt")) for part in name.split(".")
    }
    assert {part for part in parts - words if not re.match(r"JUDGEOPS_|[\da-f]{7}", part)} == set()


def test_the_command_reference_is_current():
    assert PAGE.read_text(encoding="utf-8") == reference(), "run python scripts/cli_reference.py"


def test_every_command_has_help_with_an_example():
    commands = {path: each for path, each in COMMANDS.items() if not isinstance(each, click.Group)}
    assert [path for path, each in commands.items() if path not in (each.help or "")] == []


def test_help_loads_no_heavy_library():
    code = "import sys, judgeops.cli; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert loaded & {"numpy", "pydantic", "sqlalchemy", "flask", "rich", "httpx"} == set()
