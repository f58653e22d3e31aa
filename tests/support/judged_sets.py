"""Sets whose judges call the endpoint `local`."""

from judgeops.access import OPERATOR, Actor
from judgeops.judges.run import run_judge
from judgeops.model.records import Contents, Item, Label
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from tests.support.sets import definition

DEVELOPER = Actor("developer", "developer")
JUDGES = {
    "cheap": {"endpoint": "local", "model": "small"},
    "sealed": {"role": "evaluation", "endpoint": "local", "model": "secret-model"},
}
PAIRWISE = {"better": {"question": "Which is better?", "scale": "pairwise"}}


def number(request):
    return int(request.part("input").split()[1])


def honest(request):
    """Passes the answers that `store_set` made right, and picks the right one of a pair."""
    if request.part("output_a"):
        return "a" if "right" in request.part("output_a") else "b"
    return "pass" if "right" in request.part("output") else "fail"


def judged_contents(size=30, *, pairs=False, **changes):
    """Every third answer is wrong, and a rater says so."""
    right = [bool(n % 3) for n in range(size)]
    items = [
        Item(f"i{n}", f"question {n}", f"{'right' if ok else 'wrong'} answer {n}.")
        for n, ok in enumerate(right)
    ]
    for n, item in enumerate(items):
        item.fields["topic"] = "ab"[n % 2]
        item.output_b = f"{'wrong' if right[n] else 'right'} reply {n}." if pairs else None
    criterion, values = ("better", ("b", "a")) if pairs else ("correct", ("fail", "pass"))
    changes = {"judges": JUDGES, "holdout": 0} | ({"criteria": PAIRWISE} if pairs else {}) | changes
    labels = [Label(f"i{n}", criterion, "rater-1", values[ok]) for n, ok in enumerate(right)]
    return Contents(definition(**changes), items, labels)


def store_set(workspace, size=30, **changes):
    import_contents(workspace, OPERATOR, judged_contents(size, **changes))
    return open_pool(workspace, "tickets")


def stored_verdicts(workspace, judge="cheap"):
    """The current version's verdicts, by item id."""
    pool = open_pool(workspace, "tickets")
    version = pool.version(judge, pool.definition.criterion_name(None))
    found = pool.verdict_records(version, range(pool.size)) if version else ()
    return {verdicts[0].item_id: verdicts for _, verdicts in found}


def calibrate(workspace, server, judge="sealed", **changes):
    """Store a set on which `judge` is fit, and give its version."""
    store_set(workspace, 240, holdout=1, **changes)
    server.answer = honest
    version = run_judge(workspace, OPERATOR, "tickets", judge).versions["correct"]
    server.requests = []
    return version


def outputs(count=20):
    """A candidate with two trials of each task. Every fourth output is wrong."""
    return [
        {
            "id": f"o{n}",
            "task": f"t{n // 2}",
            "trial": n % 2 + 1,
            "family": f"f{n // 4}",
            "topic": "ab"[n // 2 % 2],
            "input": f"question {n}",
            "output": f"{'right' if n % 4 else 'wrong'} attempt {n}",
        }
        for n in range(count)
    ]
