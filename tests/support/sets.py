"""Small sets, made up for tests."""

from judgeops.model.definition import SetDefinition
from judgeops.model.records import Contents, Item, Label, Verdict


def definition(**changes):
    base = {
        "name": "tickets",
        "strata": ["topic"],
        "criteria": {"correct": {"question": "Is it right?"}},
        "judges": {"cheap": {}, "sealed": {"role": "evaluation"}},
    }
    return SetDefinition.model_validate(base | changes)


def contents(size=30, start=0, **changes):
    """People fail every third item, `cheap` passes every second, and `sealed` copies people."""
    numbers = range(start, start + size)
    truth = {n: "pass" if n % 3 else "fail" for n in numbers}
    return Contents(
        definition(**changes),
        items=[
            Item(f"i{n}", f"question {n}", f"answer {n}", fields={"topic": "ab"[n % 5 == 0]})
            for n in numbers
        ],
        labels=[Label(f"i{n}", "correct", "rater-1", truth[n]) for n in numbers],
        verdicts=[
            *(Verdict(f"i{n}", "correct", "cheap", "fail" if n % 2 else "pass") for n in numbers),
            *(Verdict(f"i{n}", "correct", "sealed", truth[n], rationale="sealed") for n in numbers),
        ],
    )
