"""A small simulated set on each kind of scale, with a judge and raters who read its texts."""

import csv
import json
import random
import re
import uuid
from dataclasses import dataclass, field

import tomli_w

from judgeops.model.definition import Criterion
from tests.support.judge_server import Raw, Say

GRADES = {"scale": "ordinal", "values": ["1", "2", "3", "4", "5"]}
WORDS = {"scale": "ordinal", "values": ["great", "good", "weak", "awful"]}
NUMBERS = {"scale": "numeric", "range": [0, 10]}
KINDS = {
    "grades": {"quality": GRADES},
    "passing_grades": {"quality": GRADES | {"passing": ["4", "5"]}},
    "best_first": {"quality": WORDS | {"passing": ["great", "good"]}},
    "numbers": {"quality": NUMBERS},
    "pass_mark": {"quality": NUMBERS | {"pass_mark": 5.5}},
    "low_is_good": {"quality": NUMBERS | {"lower_is_better": True, "pass_mark": 4.5}},
    "checklist": {"quality": {"scale": "checklist"}},
    "pairs": {"quality": {"scale": "pairwise"}},
    "pass_fail": {"quality": {"scale": "binary"}},
    "two_scales": {"quality": {"scale": "binary"}, "style": NUMBERS},
}
CHECKS = {"Answers the question": 3, "Cites a source": 1, "Invents a fact": -2}


def quality_of(text):
    return int(re.search(r"worth (\d+)", str(text))[1]) / 100


def answer(criterion, question, texts, error):
    """What someone says of the outputs in `texts`, who misreads their quality by `error`."""
    seen = min(max(quality_of(texts[0]) + error, 0), 0.999)
    match criterion["scale"]:
        case "binary":
            return "pass" if seen > 0.5 else "fail"
        case "pairwise":
            return "a" if seen > quality_of(texts[1]) else "b"
        case "checklist":
            points = next(points for text, points in CHECKS.items() if text in question)
            return "met" if (seen > 0.3 + abs(points) / 10) == (points > 0) else "not met"
        case "numeric":
            return str(round(10 * (1 - seen if criterion.get("lower_is_better") else seen), 1))
    values = criterion["values"]
    best_first = values[0] in criterion.get("passing", ())
    return values[int(len(values) * (0.999 - seen if best_first else seen))]


def noise(size, *seed):
    return random.Random(repr(seed)).gauss(0, size)


@dataclass
class Simulated:
    """`shift` moves all the judges' answers, as a silent upgrade does. `alerts` are those sent."""

    kind: str
    shift: float = 0
    alerts: list = field(default_factory=list)

    @property
    def criteria(self):
        return {
            name: {"question": f"How is the {name}?"} | it for name, it in KINDS[self.kind].items()
        }

    def criterion_in(self, text):
        return self.criteria["style" if "How is the style?" in text else "quality"]

    def item(self, n, system=None, lift=0):
        worth = min(random.Random(n).randrange(90) + 4 * (n % 3) + lift, 99)
        item = {"id": f"i{n}", "input": f"question {n}", "output": f"Reply {n} is worth {worth}."}
        item |= {"topic": "ab"[n % 2], "channel": "xy"[n // 2 % 2], "system": system or f"s{n % 3}"}
        if self.kind == "pairs":
            item["output_b"] = f"Other {n} is worth {random.Random(-n - 1).randrange(99)}."
            item["system_b"] = f"s{(n + 1) % 3}"
        if self.kind == "checklist":
            listed = list(CHECKS.items())[n % 2 :]
            item["checks"] = [{"text": t, "points": p, "tags": [t.split()[-1]]} for t, p in listed]
        return item

    def answers(self, item, who, size):
        """The start of a row of labels or verdicts, and the answer, for each question."""
        texts = [item["output"], item.get("output_b")]
        for name, criterion in self.criteria.items():
            checks = item["checks"] if self.kind == "checklist" else [{}]
            for text in (check.get("text") for check in checks):
                row = {"item_id": item["id"], "criterion": name} | ({"check": text} if text else {})
                yield row, answer(criterion, text, texts, noise(size, who, item["id"]))

    def write(self, folder, size, labelled):
        """A set folder in which three raters have labelled the first items."""
        folder.mkdir(parents=True)
        judges = {name: {"endpoint": "local", "model": name} for name in ("good", "rough")}
        definition = {"name": self.kind, "strata": ["topic"], "holdout": 0.6, "judges": judges}
        if any(Criterion(**it).passing for it in self.criteria.values()):
            definition["limits"] = {"false_pass": 0.4, "false_failure": 0.4}
        (folder / "set.toml").write_text(tomli_w.dumps(definition | {"criteria": self.criteria}))
        items = [self.item(n) for n in range(size)]
        write_lines(folder / "items.jsonl", items)
        labels = [
            row | {"rater": rater, "label": said}
            for item in items[:labelled]
            for rater in ("ann", "bob", "cy")
            for row, said in self.answers(item, rater, 0.05)
        ]
        write_table(folder / "labels.csv", labels)
        return folder

    def __call__(self, request):
        """The reply of a judge's endpoint, and of the webhook for alerts."""
        if "messages" not in request.body:
            self.alerts.append(request.body)
            return Raw(200)
        texts = [request.part("output") or request.part("output_a"), request.part("output_b")]
        model = request.body["model"]
        size = 0.2 if model == "rough" else 0.02
        error = noise(size, model, texts[0]) + self.shift
        return Say(answer(self.criterion_in(request.prompt), request.prompt, texts, error))

    def label(self, rater, most=1000):
        """Have a `Rater` answer what waits for them, and count the cards."""
        for done in range(most):
            if not (card := rater.take()):
                return done
            texts = [part.content for part in card.parts if part.graded]
            error, answers = noise(0.08, rater.actor.name, texts[0]), {}
            for asked in card.questions:
                criterion = self.criterion_in(asked.question)
                said = answer(criterion, asked.question, texts, error)
                if criterion["scale"] == "numeric":
                    choice = float(said)
                elif criterion["scale"] == "pairwise":
                    choice = "ab".index(said)
                else:
                    choice = [it.lower() for it in asked.choices].index(said)
                answers[asked.criterion] = {"choice": choice, "rubric": asked.rubric}
            sent = {"uid": uuid.uuid4().hex, "handle": card.handle, "answers": answers}
            reply = rater.send(sent | {"seconds": 9})
            assert reply.saved, reply.refused
        return most


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def write_table(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path
