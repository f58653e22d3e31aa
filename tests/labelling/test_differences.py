from hypothesis import given, settings
from hypothesis import strategies as st

from judgeops.labelling.differences import differences
from judgeops.model.transcript.steps import steps_of
from tests.support.images import GREEN, RED, data_url
from tests.support.transcripts import calling

WORDS = st.lists(st.sampled_from(["alpha ", "bravo ", "charlie. ", "\n", " ", "好", "🙂"]))
TEXT = WORDS.map("".join)


def marked(one, other):
    found = differences(steps_of(one), steps_of(other))
    return found and tuple(
        [text[start:end] for _, start, end in side]
        for text, side in zip((one, other), found, strict=True)
    )


@settings(max_examples=300)
@given(TEXT, TEXT, TEXT, TEXT)
def test_what_is_not_marked_is_the_same_and_the_order_does_not_matter(head, one, other, tail):
    texts = head + one + tail, head + other + tail
    found = differences(*map(steps_of, texts))
    assert differences(*map(steps_of, texts[::-1])) == (found and found[::-1])
    if found:
        left = [
            [it for at, it in enumerate(text) if not any(a <= at < b for _, a, b in side)]
            for text, side in zip(texts, found, strict=True)
        ]
        assert left[0] == left[1]


def test_words_are_marked_unless_the_outputs_have_little_in_common():
    one, other = "The train leaves at 9 from Oslo.", "The train leaves at 10 from Oslo. Hurry!"
    assert marked(one, other) == (["9"], ["10", " Hurry!"])
    assert marked(one, one) == ([], [])
    assert marked(one, "Sorry, I have no timetable at hand.") is None


def test_another_tool_is_a_difference_and_another_call_does_not_make_later_ones_differ():
    book, cancel, seat = (calling(name, name, '{"flight": "HAT001"}') for name in "bcs")
    assert differences(steps_of([book]), steps_of([cancel])) == ([(1, 0, 0)], [(1, 0, 0)])
    look = calling("l", "look", "everywhere")
    shorter, longer = differences(steps_of([book, seat]), steps_of([look, book, seat]))
    assert (shorter, {step for step, _, _ in longer}) == ([], {1})


def test_outputs_beyond_the_bounds_are_still_compared():
    for unit in ("word ", "a line\n"):
        half = unit * 100_000
        assert marked(f"{half}X{half}", f"{half}Y{half}") == (["X"], ["Y"])


def test_the_same_words_with_another_image_are_not_the_same():
    red, green = (steps_of(f"Here is the chart: ![]({data_url(it)})") for it in (RED, GREEN))
    assert differences(red, green) == ([(None, 0, 0)], [(None, 0, 0)])
    assert differences(red, red) == ([], [])
