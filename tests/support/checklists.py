"""Items with their own checks, and files of them."""

import json

from judgeops.access import OPERATOR
from judgeops.sets.uploads import import_paths
from tests.support.rating import number_in, submission

MET, NOT_MET, NOT_APPLICABLE = range(3)
CITES = {"text": "Cites a source", "points": 3, "tags": ["accuracy"]}
RUDE = {"text": "Is rude", "points": -2, "tags": ["tone", "accuracy"]}


def item(number, checks, **fields):
    texts = {"input": f"question {number}", "output": f"answer {number}"}
    return {"id": f"i{number}", **texts, "checks": checks, **fields}


def twelve_items():
    """They have 26 checks among them."""
    return [item(n, [CITES, RUDE, *([f"Names case {n}"] if n < 2 else [])]) for n in range(12)]


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def store(workspace, tmp_path, items, settings="", actor=OPERATOR):
    """Import a folder as the set `tickets`."""
    folder = tmp_path / "tickets"
    folder.mkdir(exist_ok=True)
    (folder / "set.toml").write_text(f'{settings}\n[criteria.checks]\nscale = "checklist"\n')
    write_lines(folder / "items.jsonl", items)
    return import_paths(workspace, actor, [folder])


def answer_each(rater, card, choose):
    """`choose` takes the item's number and the check's text."""
    number, sent = number_in(card.parts[0].content), submission(card, 0)
    for question in card.questions:
        sent["answers"][question.criterion]["choice"] = choose(number, question.question)
    assert rater.send(sent).saved == [sent["uid"]]
