"""A lead undoes an import and retires items on the Data tab."""

import judgeops
from judgeops.sets.opening import open_pool
from tests.support.simulated_traffic import add_traffic
from tests.support.web import (
    assert_accessible,
    client,
    screenshots,
    serving,
    signed_in_page,
    token,
)


def fields(n):
    return {"sent": f"2026-0{1 + n // 20}-15", "queue": "<b>old</b>" if n % 2 else "new"}


def test_undo_retire_and_reinstate_in_a_browser(workspace, browser, tmp_path):
    add_traffic(workspace, range(60), fields=fields)
    add_traffic(workspace, range(60, 80), fields=fields)

    def pool_size():
        return open_pool(workspace, "tickets").within("all").sum()

    def confirm(button):
        assert_accessible(page)
        page.get_by_role("button", name=button).click()
        page.get_by_text("Done:").wait_for()

    with serving(workspace) as url:
        page = signed_in_page(browser, workspace, url, "lead")
        page.goto("/sets/tickets/data")
        page.get_by_role("link", name="Undo import 2").click()
        assert "20 items, 20 labels and 20 verdicts" in page.inner_text("main")
        screenshots(page, tmp_path / "undo")
        confirm("Undo the import")
        assert pool_size() == 60

        page.get_by_label("Items from before").fill("2026-02-01")
        page.get_by_label("Dated by").select_option("sent")
        page.get_by_role("button", name="Retire by age").click()
        confirm("Retire the items")
        assert pool_size() == 40
        page.get_by_text("Retire by a field").click()
        page.get_by_label("Field", exact=False).last.select_option("queue")
        page.get_by_label("Value").fill("<b>old</b>")
        page.get_by_role("button", name="Retire by field").click()
        confirm("Retire the items")
        assert pool_size() == 20
        assert "where queue = <b>old</b>" in page.inner_text("main")
        assert_accessible(page)
        screenshots(page, tmp_path / "data")
        page.get_by_role("link", name="Reinstate").click()
        confirm("Reinstate the items")
        assert pool_size() == 40

        page.get_by_role("link", name="Undo import 1").click()
        confirm("Undo the import")
        assert page.url == f"{url}/"


def test_only_a_lead_can_and_it_works_over_http(workspace):
    add_traffic(workspace, range(60), fields=fields)
    add_traffic(workspace, range(60, 80), fields=fields)
    developer = client(workspace, "developer")
    for path in ("undo", "retire?older_than=0", "reinstate"):
        assert developer.post(f"/sets/tickets/data/{path}").status_code == 403
    with serving(workspace) as url, judgeops.Client(url, token(workspace, "lead")) as team:
        assert [it.added["items"] for it in team.list_imports("tickets").imports] == [20, 60]
        stamp = team.undo_import("tickets", preview=True).stamp
        for _ in range(2):  # a request that is sent again undoes nothing more
            assert team.undo_import("tickets", stamp=stamp).done
        team.retire_items("tickets", where=["queue=new"])
        assert team.list_sets().sets[0].items == 30
