"""The scorers of an Inspect log: which model grades, what it is asked, and with what settings."""

import re
from collections import Counter
from typing import Any

from judgeops.files.importers.attempts import field_name
from judgeops.files.importers.graded import Foreign
from judgeops.files.importers.inspect_samples import (
    InspectSample,
    InspectScore,
    answer,
    as_list,
    text,
)
from judgeops.files.importers.questions import GraderQuestion
from judgeops.files.importers.settings import settings_hash
from judgeops.files.table.cells import text_of
from judgeops.model.definition import UNBLINDING
from judgeops.model.identity import fold

_QUESTION = "Is the output correct, going by its reference?"
_DEFAULTS = {"include_history": False, "partial_credit": False, "reducer": "majority"}
_PARTS = {"question": "[input]", "answer": "[output]", "criterion": "[reference]"}
_VARIABLE = re.compile(r"(?<!\{)\{(\w+)[^{}]*\}")
_FILE = re.compile(r"\S+\.\w{1,8}|\w+://\S+")
_NONCE = re.compile(r"\b[0-9a-f]{8}\b")
_REPLY_FORMAT = re.compile(
    r"After assessing the submitted answer, reply with .*is one of CP?I\.\n", re.DOTALL
)
"""Inspect's default instructions, which only say how to write the grade."""
_LONGEST_QUESTION = 300
_PROMPTS_COMPARED = 50


class _Scorer(Foreign):
    name: str
    options: dict[str, Any] | None = None


class _Dataset(Foreign):
    sample_ids: list[str] | None = None


class _Config(Foreign):
    epochs: int | None = None


class EvalSpec(Foreign):
    task: str
    model: str
    model_generate_config: dict[str, Any] | None = None
    model_roles: dict[str, Any] | None = None
    scorers: list[_Scorer] | None = None
    dataset: _Dataset = _Dataset()
    config: _Config = _Config()


class Scorer:
    """`kind` is the scorer's function, and `name` that of its scores."""

    def __init__(self, spec: EvalSpec, name: str, kind: str, options: dict[str, Any]) -> None:
        self.name, self.kind, self._options = name, kind, options
        role = (spec.model_roles or {}).get(text_of(options.get("model_role", "grader")))
        candidate = {"model": spec.model, "config": spec.model_generate_config}
        models = as_list(options.get("model") or role or candidate)
        self._models = [m if isinstance(m, dict) else {"model": m} for m in models]
        self._by_model = "model_graded" in name or options.get("model") or options.get("model_role")
        template = options.get("template")
        in_log = isinstance(template, str) and not _FILE.fullmatch(template)
        self._template: str = str(template) if in_log else ""
        self._template_unknown = not in_log and bool(template or "model_graded" not in name)
        self._prompts: list[list[str]] = []

    def observe(self, score: InspectScore, sample: InspectSample) -> None:
        """Learn from a score what the log's header leaves out."""
        if grading := score.grading:
            self._by_model = True
            if self._template_unknown and len(self._prompts) < _PROMPTS_COMPARED:
                prompt = text(grading[0].get("content"), sample)
                self._prompts.append(_unfilled(prompt, sample).splitlines())

    @property
    def judge(self) -> str | None:
        """None for a rule."""
        names = (text_of(model.get("model")) for model in self._models)
        return "+".join(names) if self._by_model else None

    @property
    def template(self) -> str:
        """Empty for Inspect's own. One that is in a file or inside a custom scorer is not logged,
        and is taken to be the lines that most samples' grading prompts share."""
        if not self._prompts:
            return self._template
        counts = Counter(line for prompt in self._prompts for line in set(prompt))
        shared = (
            [line for line in prompt if 2 * counts[line] > len(self._prompts)]
            for prompt in self._prompts
        )
        return max("\n".join(lines) for lines in _longest(list(shared)))

    @property
    def question(self) -> GraderQuestion | None:
        instructions = text_of(self._options.get("instructions"))
        if template := self.template:
            names = _PARTS | {"instructions": instructions, "grader_nonce": "code"}
            asked = _VARIABLE.sub(lambda match: names.get(match[1], f"[{match[1]}]"), template)
        elif self.name.startswith("model_graded"):
            asked = f"{_QUESTION}\n\n{instructions}"
        else:
            return None
        asked = asked.strip()
        variables = set(_VARIABLE.findall(template)) - {*_PARTS, "instructions", "grader_nonce"}
        show = tuple(sorted(field_name(name) for name in variables if fold(name) not in UNBLINDING))
        if len(asked) <= _LONGEST_QUESTION and "\n" not in asked:
            return GraderQuestion(asked, show=show) if asked else None
        lines = [line.strip() for line in asked.splitlines() if line.strip().endswith("?")]
        if len(lines) == 1 and len(lines[0]) <= _LONGEST_QUESTION and not instructions:
            return GraderQuestion(lines[0], asked, show=show)
        return GraderQuestion("Does the output pass, going by the guidance?", asked, show=show)

    @property
    def settings(self) -> str:
        options = {
            name: value
            for name, value in self._options.items()
            if name not in ("model", "model_role") and value != _DEFAULTS.get(name)
        }
        models = {
            str(at): {"config": model.get("config"), "base_url": model.get("base_url")}
            for at, model in enumerate(self._models)
        }
        template = self.template or ("fact" if self.kind.endswith("model_graded_fact") else "")
        return settings_hash(options | {"template": template, "models": models})


def scorers_of(spec: EvalSpec) -> dict[str, Scorer]:
    """By the name of their scores. Inspect numbers a scorer that is used twice."""
    scorers, seen = {}, Counter[str]()
    for scorer in spec.scorers or ():
        name = f"{scorer.name}{seen[scorer.name] or ''}"
        scorers[name] = Scorer(spec, name, scorer.name, scorer.options or {})
        seen[scorer.name] += 1
    return scorers


def _longest(prompts: list[list[str]]) -> list[list[str]]:
    most = max(map(len, prompts))
    return [lines for lines in prompts if len(lines) == most]


def _unfilled(prompt: str, sample: InspectSample) -> str:
    """A grading prompt with the sample's own texts turned back into the template's variables."""
    values = {text_of(value): name for name, value in (sample.metadata or {}).items()}
    values["\n".join(as_list(sample.target))] = "criterion"
    values[sample.input if isinstance(sample.input, str) else ""] = "question"
    values[answer(sample)] = "answer"
    prompt = _NONCE.sub("{grader_nonce}", _REPLY_FORMAT.sub("", prompt))
    present = sorted((value for value in values if value.strip() and value in prompt), key=len)
    if not present:
        return prompt
    pattern = "|".join(rf"(?<![\w{{]){re.escape(value)}(?!\w)" for value in reversed(present))
    return re.sub(pattern, lambda match: f"{{{values[match[0]]}}}", prompt)
