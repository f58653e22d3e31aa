"""A set's pages are grouped by the stage of the work."""

import re

import pytest

from judgeops.demo import JUDGE, SET, load_set
from tests.support.web import client


def navigation(page):
    """Each bar of the set, as its links' labels. A star marks the current one."""
    bars = re.findall(r'<nav class="(?:stages|tabs)".*?</nav>', page.text, re.S)
    links = (re.findall(r"<a ([^>]*)>([^<]*)</a>", bar) for bar in bars)
    return [[label + "*" * ("aria-current" in tag) for tag, label in bar] for bar in links]


@pytest.mark.parametrize(
    ("path", "stage", "pages"),
    [
        ("", "Decide", ["Report*", "Holdout"]),
        ("/files", "Data", ["Items", "Import and export*", "Rubric", "Manage"]),
        ("/campaigns/draw", "Labels", ["Campaigns*", "Agreement", "Adjudication"]),
        (f"/errors?judge={JUDGE}", "Improve", ["Judges", "A better judge*"]),
        ("/drift", "Watch", None),
    ],
)
def test_a_page_shows_its_stage_and_only_that_stages_pages(workspace, path, stage, pages):
    load_set(workspace)
    names = ["Data", "Labels", "Decide", "Improve", "Watch"]
    stages = [name + "*" * (name == stage) for name in names]
    shown = navigation(client(workspace, "lead").get(f"/sets/{SET}{path}"))
    assert shown == ([stages, pages] if pages else [stages])


def test_a_developer_is_not_offered_a_leads_pages(workspace):
    load_set(workspace)
    assert navigation(client(workspace, "developer").get(f"/sets/{SET}/items")) == [
        ["Data*", "Decide", "Improve", "Watch"],
        ["Items*", "Import and export", "Rubric"],
    ]
