"""White space on the rater's screen, measured in a real browser."""

import pytest

from judgeops.access import OPERATOR
from judgeops.model.records import Contents, Item
from judgeops.sets.importing import import_contents
from tests.support.rating import draw
from tests.support.screen import in_each_browser
from tests.support.sets import definition
from tests.support.web import assert_accessible, serving, signed_in_page

TEXT = (
    "**Steps** for w*h*d:\n1. alpha\n3. bravo    charlie\n\n\n- delta\n+ echo\n"
    "foxtrot\n    golf\n\thotel\n```\nindia\n    juliet\n```\n|a|b|\n|-|-|\n|kilo|C:\\*.txt|\nlima"
)
POSITIONS = """(element, words) => words.map((word) => {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  while (!walker.nextNode().data.includes(word));
  const range = new Range(), at = walker.currentNode.data.indexOf(word);
  range.setStart(walker.currentNode, at);
  range.setEnd(walker.currentNode, at + word.length);
  return range.getBoundingClientRect().toJSON();
})"""
WORDS = ("alpha", "bravo", "charlie", "delta", "foxtrot", "golf", "hotel", "india", "juliet")


def assert_as_written(element):
    assert element.text_content() == TEXT
    assert "".join(element.inner_text().split()) == "".join(TEXT.split())
    box = dict(zip(WORDS, element.evaluate(POSITIONS, WORDS), strict=True))
    line = box["bravo"]["top"] - box["alpha"]["top"]
    assert line > 10
    assert box["delta"]["top"] - box["bravo"]["top"] == pytest.approx(3 * line, abs=2)
    assert box["charlie"]["left"] - box["bravo"]["right"] > 12
    assert box["golf"]["left"] - box["foxtrot"]["left"] > 12
    assert box["hotel"]["left"] - box["foxtrot"]["left"] > 12
    assert box["juliet"]["left"] - box["india"]["left"] > 12


@in_each_browser
def test_guidelines_guidance_texts_and_results_keep_their_signs_and_spaces(workspace, browser):
    criteria = {"correct": {"question": "Right?", "guidance": TEXT}}
    item = Item("i1", [{"role": "tool", "content": TEXT}], TEXT, fields={"topic": "a"})
    made = definition(criteria=criteria, guidelines=TEXT)
    import_contents(workspace, OPERATOR, Contents(made, [item]))
    draw(workspace, 1)
    with serving(workspace) as url:
        page = signed_in_page(browser, workspace, url, "rater")
        assert_as_written(page.locator(".prose > .text").first)
        page.get_by_role("button", name="I agree").click()
        for selector in ("#item .graded .prose", "#item .turn .text", ".guidance"):
            assert_as_written(page.locator(selector))
        assert_accessible(page)
        page.context.close()
