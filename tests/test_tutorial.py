"""The tutorial can be followed as it is written."""

from scripts.tutorial import SCREENSHOTS, follow


def test_the_tutorial_certifies_a_judge_and_catches_its_change(browser, closing_pages, tmp_path):
    follow(browser, tmp_path / "tutorial", tmp_path)
    taken = {path.name for path in tmp_path.glob("*.png")}
    assert taken == {path.name for path in SCREENSHOTS.iterdir()}
