from judgeops.access import OPERATOR
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from tests.support.routes import in_use, plant
from tests.support.sets import contents
from tests.support.web import assert_accessible, client, serving, signed_in_page, violations

HOSTILE = "/..\"'><img src=x id=planted>{{7*7}}%41&amp;?#中"

GRADES = """\
Ticket;Asked;Said;Kind;Ours;Robot
007;Where is it?;On its way;shipping;good;PASS
008;Refund?;No idea;billing;fail;PASS
"""


def pages(planted):
    """The path of each page that a lead can open."""
    lead, query = client(planted.workspace, "lead"), {"baseline": "sealed"}
    query |= dict.fromkeys(("judge", "candidate"), planted.values["judge"])
    for _, method, path in planted.requests():
        if method == "GET" and not path.startswith("/static/"):
            with lead.get(path, query_string=query) as response:
                if (
                    response.mimetype == "text/html"
                    and "Content-Disposition" not in response.headers
                ):
                    yield f"{path}?{response.request.query_string.decode()}"


def test_every_page_is_accessible_fits_a_phone_and_keeps_hostile_text_as_text(browser, workspace):
    planted = plant(workspace, HOSTILE)
    with in_use(planted), serving(workspace) as url:
        page = signed_in_page(browser, workspace, url, "lead", f"lead{HOSTILE}")
        requested, faults = [], []
        page.on("request", lambda request: requested.append(request.url))
        page.on("pageerror", lambda error: faults.append((page.url, str(error))))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        for number, path in enumerate(pages(planted)):
            page.emulate_media(color_scheme=("light", "dark")[number % 2])
            page.set_viewport_size({"width": 375, "height": 800})
            page.goto(path)
            assert page.locator("#planted").count() == 0, path
            if page.evaluate("document.documentElement.scrollWidth") > 375:
                faults.append((page.title(), "wider than a phone"))
            faults += [(page.title(), each) for each in violations(page)]
        page.goto("/")
        page.get_by_role("link", name=planted.values["name"], exact=True).click()
        assert page.get_by_role("heading", level=1).inner_text() == planted.values["name"]
    assert faults == []
    assert all(each.startswith(url) for each in requested)


def test_a_lead_creates_a_set_by_mapping_columns(browser, workspace, tmp_path):
    (tmp_path / "grades.csv").write_text(GRADES)
    with serving(workspace) as url:
        page = signed_in_page(browser, workspace, url, "lead")
        page.get_by_role("link", name="Create a set from a file").click()
        page.locator("[type=file]").set_input_files(tmp_path / "grades.csv")
        roles = ("id", "input", "output", "by", "human", "judge")
        for column, role in zip(GRADES.splitlines()[0].split(";"), roles, strict=True):
            page.get_by_label(f"What {column} holds").select_option(f"{role}:{column}")
            page.wait_for_selector("#preview[aria-busy=false]")
        assert page.get_by_text("On its way").is_visible()
        page.get_by_label("Scale").select_option("binary")
        page.get_by_role("button", name="Create the set").click()
        page.get_by_role("alert").filter(has_text="'good'").wait_for()
        assert_accessible(page)
        page.get_by_label("“good” means").select_option("pass")
        page.get_by_role("button", name="Create the set").click()
        page.wait_for_url("**/sets/grades")
    pool = open_pool(workspace, "grades")
    assert [(item.id, item.output) for item in pool.items([0, 1])] == [
        ("007", "On its way"),
        ("008", "No idea"),
    ]
    assert (pool.definition.strata, pool.definition.holdout) == (("Kind",), 1)
    assert pool.labels["correct"].reference.tolist() == [0, 1]
    assert pool.verdicts(pool.version("Robot", "correct")).values.tolist() == [0, 0]


def test_long_names_stay_whole_and_leave_the_controls_in_view(browser, workspace):
    judge, person = "gpt-4o-mini-2024-07-18-strict-v2", "w" * 200
    made = contents(judges={"cheap": {}, "sealed": {"role": "evaluation"}, judge: {}})
    import_contents(workspace, OPERATOR, made)
    client(workspace, "rater", person).post("/rate/withdraw")
    with serving(workspace) as url:
        page = signed_in_page(browser, workspace, url, "lead")
        for width in (375, 800, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            page.goto("/")
            assert (
                page.get_by_role("link", name=judge).evaluate("a => a.getClientRects().length") == 1
            )
            page.goto("/people")
            row = page.get_by_role("row").filter(has_text="withdrew their labels")
            box = row.get_by_role("button", name="Disable").bounding_box()
            assert box["x"] + box["width"] < width
