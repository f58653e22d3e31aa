"""The form of a pull's settings: from options to its controls, and back."""

from typing import Any, NamedTuple

from werkzeug.datastructures import MultiDict

from judgeops.errors import InputError, quoted
from judgeops.files.mapping.answers import with_decimal_point
from judgeops.files.options import ReadOptions
from judgeops.files.table.cells import is_among, text_of
from judgeops.model.scales import SCALES
from judgeops.pulling.options import PullOptions
from judgeops.pulling.results import Pull
from judgeops.pulling.scores import PEOPLE
from judgeops.validation import validated

LABELS = {
    "since": "From this date on",
    "sample": "Share of the traces",
    "where": "Only traces with",
    "by": "Strata",
    "keep": "Other fields to keep",
    "span": "Span",
    "input": "Part of the input",
    "output": "Part of the output",
    "holdout": "Holdout share",
    "judge": "Take",
    "human": "Take",
    "criterion": "Criterion",
    "threshold": "Score that just passes",
    "lower_is_better": "Direction",
    "higher_is_better": "Direction",
    "map": "What other values mean",
    "question": "Question",
    "scale": "Scale",
    "values": "Values",
    "passing": "Values that pass",
    "range": "Range",
    "pass_mark": "Pass mark",
    "all": "Read every trace again",
}
SCALE_CHOICES = {"": "From the values"} | {
    name: scale.title for name, scale in SCALES.items() if not (scale.paired or scale.per_item)
}
_TEXTS = ("since", "span", "input", "output", "question", "scale")
_NUMBERS = ("sample", "holdout", "pass_mark")
_LISTS = ("by", "keep", "values", "passing", "range")
_DIRECTIONS = ("lower_is_better", "higher_is_better")

Form = MultiDict[str, str]


class ScoreRow(NamedTuple):
    """The controls of one score. A name that begins with PEOPLE is that of people's scores."""

    name: str
    taken: bool
    criterion: str
    threshold: str
    direction: str

    @property
    def plain_name(self) -> str:
        return self.name.removeprefix(PEOPLE)


def sent_rows(form: Form) -> list[ScoreRow]:
    taken = form.getlist("take")
    controls = (form.getlist(name) for name in ("score", "criterion", "threshold", "direction"))
    return [
        ScoreRow(name, name in taken, criterion.strip(), threshold.strip(), direction)
        for name, criterion, threshold, direction in zip(*controls, strict=False)
    ]


def sent_options(form: Form) -> PullOptions:
    texts = {name: form.get(name, "").strip() for name in (*_TEXTS, *_NUMBERS, *_LISTS)}
    options: dict[str, Any] = {name: text for name, text in texts.items() if text}
    for name in options.keys() & _NUMBERS:
        options[name] = with_decimal_point(options[name])
    for name in options.keys() & _LISTS:
        options[name] = [part.strip() for part in options[name].split(",") if part.strip()]
    options["map"], options["where"] = dict(_pairs(form, "map")), {}
    for field, value in _pairs(form, "where"):
        options["where"].setdefault(field, []).append(value)
    rows = [row for row in sent_rows(form) if row.taken]
    options |= {
        "judge": [row.name for row in rows if row.name == row.plain_name],
        "human": [row.plain_name for row in rows if row.name != row.plain_name],
        "criterion": {row.plain_name: row.criterion for row in rows if row.criterion} or None,
        "threshold": {row.name: with_decimal_point(row.threshold) for row in rows if row.threshold}
        or None,
    }
    options |= {it: [row.name for row in rows if row.direction == it] for it in _DIRECTIONS}
    return validated(PullOptions, options, "")


def texts_of(options: PullOptions) -> dict[str, str]:
    texts = {name: text_of(getattr(options, name)) for name in (*_TEXTS, *_NUMBERS)}
    texts |= {name: ", ".join(map(text_of, getattr(options, name) or ())) for name in _LISTS}
    wanted = (f"{name}={value}" for name, values in options.where.items() for value in values)
    return texts | {
        "since": texts["since"].removesuffix("T00:00:00+00:00"),
        "where": "\n".join(wanted),
        "map": "\n".join(f"{written}={meant}" for written, meant in options.map.items()),
    }


def rows_of(options: PullOptions, preview: Pull | None) -> list[ScoreRow]:
    """A row for each score that was found, and for each that the options take."""
    taken = dict.fromkeys([*options.judge, *(PEOPLE + name for name in options.human)], True)
    for score in preview.scores if preview else ():
        name = PEOPLE + score.name if score.kind == "person" else score.name
        taken[name] = taken.get(name, False) or score.read_as is not None
    criteria = options.criterion if isinstance(options.criterion, dict) else {}
    thresholds = ReadOptions(threshold=options.threshold)
    rows = []
    for name, is_taken in taken.items():
        names = name, name.removeprefix(PEOPLE)
        numbers = (text_of(thresholds.threshold_for(it)) for it in names)
        ways = (way for it in names for way in _DIRECTIONS if is_among(it, getattr(options, way)))
        threshold = next(filter(None, numbers), "")
        rows.append(ScoreRow(name, is_taken, criteria.get(names[1], ""), threshold, next(ways, "")))
    return rows


def _pairs(form: Form, name: str) -> list[tuple[str, str]]:
    pairs = []
    for line in filter(str.strip, form.get(name, "").splitlines()):
        left, equals, right = line.partition("=") if name == "where" else line.rpartition("=")
        if not equals:
            raise InputError(f"In “{LABELS[name]}”, the line {quoted(line)} needs an equals sign.")
        pairs.append((left.strip(), right.strip()))
    return pairs
