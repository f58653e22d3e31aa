"""A lead previews, sets up and repeats a pull in the app."""

import pytest

from tests.support.pulled_sets import Pulled
from tests.support.web import assert_accessible, client, screenshots, serving, signed_in_page


def test_a_first_pull_and_the_next_in_a_browser(workspace, langfuse, browser, tmp_path):
    def traffic(values, first=0):
        for number, value in enumerate(values, first):
            langfuse.trace(f"t{number}", metadata={"<b>desk</b>": "ab"[number % 2]})
            langfuse.score(f"t{number}", "clarity", value, model="judge-1")

    traffic([0.9, 0.2, 0.6])
    langfuse.annotate("t0", "clarity", False)
    with serving(workspace) as url:
        page = signed_in_page(browser, workspace, url, "lead")
        page.goto("/")
        page.get_by_role("link", name="pull traces from").click()
        page.get_by_label("Name of the set").fill("support")
        page.get_by_role("button", name="Preview").click()
        page.get_by_text("Some scores cannot be read yet").wait_for()
        assert "--threshold" not in page.inner_text("main")
        assert page.locator("select[name=scale] option").count() == 5
        assert "<b>desk</b>" in page.inner_text("main")
        assert_accessible(page)
        screenshots(page, tmp_path / "preview")

        page.get_by_label("Score that just passes").first.fill("0.7")
        page.get_by_label("Strata").fill("<b>desk</b>")
        page.get_by_role("button", name="Pull", exact=True).click()
        page.get_by_text("Created the set support with 3 items").wait_for()
        traffic([0.8], first=3)
        page.get_by_role("button", name="Pull now").click()
        page.get_by_text("Added 1 item and 1 verdict").wait_for()
        langfuse.fault = lambda number, path: (401, {}, {})
        page.get_by_role("button", name="Pull now").click()
        page.get_by_text("refused the key").first.wait_for()
        assert_accessible(page)
        screenshots(page, tmp_path / "sources")

        langfuse.fault = lambda number, path: None
        page.get_by_role("link", name="Settings…").click()
        page.get_by_role("button", name="Pull", exact=True).click()
        page.get_by_text("Nothing is new").wait_for()
    stored = Pulled(workspace)
    assert list(stored.verdicts("clarity").values()) == ["pass", "fail", "fail", "pass"]
    assert stored.labels() == {("t0", "user-1", "assisted"): "fail"}
    assert stored.pool.definition.strata == ("<b>desk</b>",)


@pytest.mark.parametrize("path", ["/pull", "/api/v1/sets/support/pull"])
def test_a_developer_cannot_pull(workspace, langfuse, path):
    developer = client(workspace, "developer")
    assert developer.post(path, json={"source": "prod"}).status_code == 403
    assert langfuse.requests == []
